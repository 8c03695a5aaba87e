"""A first spec for a table: one that runs as it is, with every guess explained and the doubtful ones commented out."""

import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from audits.spec import Columns, parse_spec
from audits.spec.plain_yaml import parse_yaml
from audits.spec.proposals import Proposal, propose
from expectations.errors import InputError
from expectations.messages import listed, shown
from expectations.reading.options import ReadOptions
from expectations.reading.reader import read
from expectations.reading.sources.raw import Skippable
from expectations.reading.table import Table
from expectations.roles import Roles

LIST_ROLES = ("sensitive", "features", "ignore", "categorical")
WITHOUT = {"decision": "every row counts as tested", "outcome": "only the data is checked"}
MOST_SKIPS = 20
WIDTH = 110


def draft_spec(data_path: Path | str, relative_to: Path | str, read_section: str = "{}") -> str:
    """The spec's text, with the data's path written from the folder `relative_to`. `read_section` is YAML."""
    path = Path(data_path)
    table, setting, causes = _read(path, _read_options(read_section))
    proposals = propose(table)
    if not any(proposal.sure for proposal in proposals):
        doubtful = {
            proposal.column for proposal in proposals if proposal.role in ("outcome", "decision", "score", "time")
        }
        proposals += [
            Proposal("features", name, "") for name in [c for c in table.frame if c not in doubtful] or table.frame
        ]
    name = re.sub(r"[\W_]+", "-", path.name.split(".")[0]).strip("-").lower()[:60] or "audit"
    lines = [
        f"# Drafted from {table.source}: {len(table.frame):,} rows, {table.frame.shape[1]:,} columns.",
        "# Each role is a guess: read its reason. A doubtful one is commented out; remove its # to use it.",
        f"name: {_scalar(name)}",
        "# purpose: One sentence on what is decided, and about whom.",
        f"data: {_scalar(_path_from(path, Path(relative_to)))}",
        *_read_section(table, setting, causes),
        "columns:",
        *_columns_section(proposals),
        *_features_note(table, proposals),
        *_next_steps({proposal.role for proposal in proposals if proposal.sure}),
    ]
    return "\n".join(lines) + "\n"


def _read_options(section: str) -> dict[str, Any]:
    """Judged as part of a spec, so that a mistake gets the same message."""
    given = parse_yaml(section.encode(), "--read")
    spec = parse_spec({"name": "a", "data": "a", "columns": {"id": "a"}, "read": given}, source="--read")
    return spec.read.model_dump(mode="json", exclude_defaults=True)


def _read(path: Path, setting: dict[str, Any]) -> tuple[Table, dict[str, Any], list[str]]:
    """The table, `setting` with the options that leave out rows which are not records, and why each is needed."""
    causes: list[str] = []
    while True:
        options = ReadOptions(**setting)
        try:
            # With no features, a column that cannot be typed comes back as text instead of stopping the draft.
            rules = read(path, Roles(features=()), options).rules
            unreadable = tuple(name for name, rule in rules.items() if rule.type == "text")
            return read(path, Roles(ignore=unreadable), options), setting, causes
        except Skippable as error:
            if not error.setting or len(causes) == MOST_SKIPS:
                raise
            causes.append(str(error).splitlines()[0])
            for key, value in error.setting.items():
                setting[key] = setting.get(key, []) + value if isinstance(value, list) else value
        except InputError as error:
            if "`read: {" not in str(error):
                raise
            raise InputError(f"{error}\nTo `riskscope init`, give the part in braces as --read '{{...}}'.") from None


def _path_from(path: Path, folder: Path) -> str:
    """Relative where the two are near each other, so that they can move together."""
    path = path.parent.resolve() / path.name
    relative = Path(os.path.relpath(path, folder.resolve()))
    return str(relative if relative.parts.count("..") <= 2 else path)


def _scalar(text: str) -> str:
    """Quoted unless any YAML reader would take it for the same text."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))
    if re.fullmatch(r"[\w./][\w./ -]*(?<! )", text) and tag == yaml.resolver.Resolver.DEFAULT_SCALAR_TAG:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).strip()


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_scalar(key)}: {_inline(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    return _scalar(value) if isinstance(value, str) else str(value)


def _comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def _read_section(table: Table, setting: dict[str, Any], causes: list[str]) -> Iterator[str]:
    codes = [remark for remark in table.remarks if remark.code == "missing_code"]
    if setting or codes:
        yield "read:" if setting else "# read:"
    for cause in causes:
        yield from _comment(cause, "  ")
    for key, value in setting.items():
        yield f"  {key}: {_inline(value)}"
    off = "  # " if setting else "#   "
    if codes:
        yield f"{off}missing:  # these stand apart from the other values, like codes for missing"
    for remark in codes:
        values = ", ".join(f"{value:.12g}" for value in remark.evidence["values"])
        yield f"{off}  {_scalar(str(remark.column))}: [{values}]"
    for remark in table.remarks:
        if remark.code == "stray_text":
            yield from _comment(remark.text)


def _columns_section(proposals: list[Proposal]) -> Iterator[str]:
    taken = {each.column for each in proposals if each.role == "ignore"}
    taken -= {each.column for each in proposals if each.role == "decision"}
    for role in Columns.model_fields:
        mine = [each for each in proposals if each.role == role and (each.sure or each.column not in taken)]
        if mine and role in LIST_ROLES and not any(each.sure for each in mine):
            yield f"  # {role}: [{', '.join(_scalar(each.column) for each in mine)}]  # {mine[0].reason}"
            continue
        if mine and role in LIST_ROLES:
            yield f"  {role}:"
        for proposal in mine:
            value, off = _scalar(proposal.column), "" if proposal.sure else "# "
            if proposal.positive:
                value = f"{{column: {value}, positive: {_scalar(proposal.positive)}}}"
            line = f"    {off}- {value}" if role in LIST_ROLES else f"  {off}{role}: {value}"
            yield f"{line}  # {proposal.reason}" if proposal.reason else line
        if not mine and role in WITHOUT:
            yield f"  # {role}: NAME  # none was found; without one, {WITHOUT[role]}"


def _features_note(table: Table, proposals: list[Proposal]) -> list[str]:
    with_role = {each.column for each in proposals if each.sure and each.role not in ("category", "categorical")}
    features = [shown(name) for name in table.frame if name not in with_role]
    if not features or any(proposal.role == "features" for proposal in proposals):
        return []
    advice = "Ignore any that is not known when the decision is made."
    return _comment(f"The other columns are features: {listed(features, 40)}. {advice}", "  ")


def _next_steps(roles: set[str]) -> Iterator[str]:
    if "decision" in roles:
        yield "# constraints:"
        yield "#   prevalence: 0.08  # the share with the outcome among ALL rows, or a range such as [0.06, 0.10]"
        yield "#   anchors: [NAME]  # features that past decisions used only through risk"
    if {"sensitive", "outcome"} <= roles:
        yield "# fairness:"
        yield "#   max_sensitive_auc: 0.55  # promote no model whose scores tell the groups apart better than this"
