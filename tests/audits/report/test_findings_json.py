import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from audits.evidence import Promotion
from audits.report.findings_json import findings_json, read_findings
from audits.scorers import Candidate
from tests.support.audits import audit_of, finding, section


def as_parsed(audit):
    return json.loads(json.dumps(findings_json(audit, folder=Path("run"), mlflow_run_id=None), allow_nan=False))


def test_evidence_becomes_strict_json():
    evidence = {
        "rows": np.int64(3),
        "flagged": np.True_,
        "undefined": [np.nan, np.float32("inf"), pd.NA, pd.NaT, None],
        "groups": {np.int64(1): {"rates": np.array([0.5, np.nan])}},
        "since": pd.Timestamp("2024-03-04"),
    }
    (parsed,) = as_parsed(audit_of(section("shift", finding("shift", evidence=evidence))))["findings"]
    assert parsed["evidence"] == {
        "rows": 3,
        "flagged": True,
        "undefined": [None] * 5,
        "groups": {"1": {"rates": [0.5, None]}},
        "since": "2024-03-04T00:00:00",
    }


def test_describes_the_columns_and_what_was_skipped():
    parsed = as_parsed(
        audit_of(section("shift", status="skipped", reason="No time."), section("gaps", omitted=("No outcome.",)))
    )
    assert parsed["data"]["rows"] == 4
    assert parsed["data"]["columns"]["weight"] == {"type": "numeric", "missing": 1, "mean": pytest.approx(8 / 3)}
    assert parsed["data"]["columns"]["port"] == {"type": "categorical", "missing": 1, "levels": 2}
    assert parsed["skipped"] == [
        {"check": "shift", "reason": "No time."},
        {"check": "gaps:part", "reason": "No outcome."},
    ]


@pytest.mark.parametrize("promote", [True, False])
def test_only_a_promoted_challenger_is_the_champion(promote):
    candidates = tuple(Candidate(name, "", "", None, None, {}, {"auc": 0.7, "sensitive_auc": np.nan}) for name in "ab")
    parsed = as_parsed(audit_of(candidates=candidates, promotion=Promotion("b", promote, "Because.")))
    assert parsed["models"] == [
        {"name": "a", "auc": 0.7, "sensitive_auc": None, "champion": False},
        {"name": "b", "auc": 0.7, "sensitive_auc": None, "champion": promote},
    ]
    assert parsed["promotion"] == "Because."


def test_findings_are_read_back_as_they_were(tmp_path):
    findings = (finding("shift", subject="Größe", action="Look.", size=0.3, evidence={"level": "a"}),)
    (tmp_path / "findings.json").write_text(json.dumps(as_parsed(audit_of(section("shift", *findings)))))
    assert read_findings(tmp_path / "findings.json") == findings
