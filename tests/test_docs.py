"""The docs are run: their Python, their command lines, their specs and their links."""

import doctest
import importlib
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from audits.spec import parse_spec
from audits.spec.plain_yaml import parse_yaml
from flows.cli import app
from tests.support.command import PROGRAMS, user_environment

ROOT = Path(__file__).parents[1]
PACKAGES = ("flows", "audits", "expectations", "riskmodels")
TUTORIAL = ROOT / "docs" / "tutorial.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for package in PACKAGES
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>>" in path.read_text()
]


def tokens(page):
    parsed = MarkdownIt().enable("table").parse(page.read_text())
    return [token for parent in parsed for token in (parent, *(parent.children or ()))]


def blocks(page, *languages):
    return [token for token in tokens(page) if token.type == "fence" and token.info.partition(" ")[0] in languages]


def spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def execute(block, page, namespace):
    """A traceback names the page's own line."""
    exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), namespace)


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = user_environment()
    environment["PATH"] = f"{PROGRAMS}:{environment['PATH']}"
    for block in blocks(TUTORIAL, "python", "yaml", "sh", "text"):
        match shlex.split(block.info):
            case ["python"]:
                execute(block, TUTORIAL, {})
            case ["yaml", title]:
                Path(title.removeprefix("title=")).write_text(block.content)
            case ["sh"]:
                done = subprocess.run(["sh", "-ec", block.content], env=environment, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr
            case _:
                loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                assert doctest.OutputChecker().check_output(block.content, done.stdout, loosely), done.stdout
    assert any((tmp_path / "riskscope-workspace" / "signatures").rglob("*.json"))


@each([page for page in PAGES if page != TUTORIAL and blocks(page, "python")])
def test_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in blocks(page, "python"):
        execute(block, page, namespace)


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
def test_docstring_examples_hold(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed


def test_every_public_name_is_on_the_python_page():
    text = (ROOT / "docs" / "python.md").read_text()
    assert not [
        name for package in PACKAGES for name in importlib.import_module(package).__all__ if f"{name}(" not in text
    ]


def parse_command(line, *, whole):
    """Prose may name a command or an option without the rest, but nothing that does not exist."""
    command, words = typer.main.get_command(app), shlex.split(line, comments=True)[1:]
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    if hasattr(command, "commands"):
        assert words in ([], ["--help"], ["--version"], ["COMMAND", "--help"]), line
    elif whole:
        command.make_context(command.name, words)
    else:
        known = {"--help", *(option for parameter in command.params for option in parameter.opts)}
        assert {word for word in words if word.startswith("-")} <= known, line


@each(PAGES)
def test_command_lines_parse(page):
    for block in blocks(page, "sh", "bash", "console", "ini"):
        for line in re.findall(r"(?m)(?:^|\$ |bin/)(riskscope .*)", block.content.replace("\\\n", "")):
            parse_command(line, whole=True)
    for span in spans(page):
        if span.startswith("riskscope "):
            parse_command(span, whole=False)


def test_every_command_is_on_the_commands_page():
    named = {span.split()[1] for span in spans(ROOT / "docs" / "commands.md") if span.startswith("riskscope ")}
    assert set(typer.main.get_command(app).commands) <= named


@each([page for page in PAGES if blocks(page, "yaml")])
def test_spec_fragments_are_valid(page):
    rest = {"name": "a", "data": "a.csv", "columns": {"outcome": "y"}}
    for block in blocks(page, "yaml"):
        parse_spec(rest | parse_yaml(block.content.encode(), page.name))


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    headings = [found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES)
def test_links_lead_somewhere(page):
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in tokens(page)]
    for target in (target for target in targets if target and ":" not in target):
        file, _, anchor = target.partition("#")
        path = page.parent / file if file else page
        assert path.exists() and (not anchor or anchor in anchors(path)), target
