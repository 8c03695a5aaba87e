"""Plugins as installed packages offer them. The first is the manual's own example."""

import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from expectations.errors import InputError
from flows import audit

MANUAL = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
OTHERS = """
import sys
from audits.evidence import ModelEvidence
from audits.results import Finding, Result, Skip

def crashes(evidence):
    evidence.records.frame["income"] = 0
    raise KeyError("Jane Doe")

def exits(evidence):
    sys.exit()

def misspells(evidence):
    return Result("", (Finding("code", "error", None, "A finding."),))

def skips(evidence):
    raise Skip("Not today.")

def late(evidence: ModelEvidence):
    return Result(f"{len(evidence.candidates)} candidates.")
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """What an installer leaves: the modules, and the package's metadata beside them."""
    files = dict(re.findall(r"```\w+ title=(\S+)\n(.*?)```", MANUAL, re.DOTALL))
    project = tomllib.loads(files["pyproject.toml"])["project"]
    ((group, offered),) = project["entry-points"].items()
    offered |= {name: f"other_rules:{name}" for name in ("crashes", "exits", "misspells", "skips", "late", "absent")}
    (tmp_path / "house_rule.py").write_text(files["house_rule.py"])
    (tmp_path / "other_rules.py").write_text(OTHERS)
    (metadata := tmp_path / "house_rule-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    (metadata / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, offered.items())]))
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for module in ("house_rule", "other_rules"):
        sys.modules.pop(module, None)


def audited(*plugins):
    frame = pd.DataFrame({"income": np.r_[np.full(20, np.nan), np.arange(80.0)], "default": np.tile([0, 1], 50)})
    return audit(frame, columns={"outcome": "default"}, train=False, plugins=plugins)


def test_the_manuals_example_reports_as_any_check_does_and_no_other_plugin_is_imported(installed):
    result = audited("house_rule")
    found = result.findings.set_index("code").loc["no_income"]
    assert (found["check"], found["severity"], found["evidence"]) == ("plugin:house_rule", "warning", {"share": 0.2})
    assert "20% of the rows have no" in result.html
    assert "house-rule 1.0" in result.html
    assert "other_rules" not in sys.modules


def test_a_plugin_that_goes_wrong_is_a_finding_and_harms_no_other_check(installed):
    result = audited("crashes", "exits", "misspells", "absent", "skips", "late", "house_rule")
    failed = result.findings.query("code == 'failed' and severity == 'critical'")["check"]
    assert list(failed) == ["plugin:crashes", "plugin:exits", "plugin:misspells", "plugin:absent"]
    assert result.to_dict()["unanswered"] == ["plugin:skips"]
    assert result.audit.section("plugin:late").result.lead == "0 candidates."
    assert result.audit.evidence.records.frame["income"].max() == 79
    assert "Jane Doe" in result.html
    assert "Jane Doe" not in str(result.to_dict())


@pytest.mark.parametrize(
    ("name", "hint"), [("house_rules", 'Did you mean "house_rule"'), ("os:getcwd", "no installed")]
)
def test_only_what_is_installed_can_be_named(installed, name, hint):
    with pytest.raises(InputError, match=hint):
        audited(name)
