"""Audits put together by hand, for testing what presents them."""

from datetime import UTC, datetime

import pandas as pd

from audits.audit import Audit
from audits.data.history import History
from audits.evidence import Evidence, ModelEvidence
from audits.results import Finding, Result, Section
from tests.support.records import records_of


def finding(check, code="code", severity="warning", subject=None, **fields):
    summary = fields.pop("summary", f"{check} found {code} in {subject}.")
    return Finding(code, severity, subject, summary, check=check, **fields)


def section(check, *findings, question="data", status="ran", reason="", **result):
    return Section(check, check.title(), question, status, Result(findings=findings, **result), reason)


def audit_of(*sections, records=None, before=None, stopped=False, **contest):
    frame = pd.DataFrame({"weight": [1.0, 2.0, None, 5.0], "port": ["a", "b", "b", None], "violation": [0, 1, 0, 1]})
    records = records or records_of(frame, columns={"outcome": "violation"})
    evidence = Evidence(records, History(findings=before))
    contest = ModelEvidence(records, **contest) if contest else None
    return Audit(
        "20250101-090000-abc123", datetime(2025, 1, 1, 9, tzinfo=UTC), evidence, sections, stopped, contest=contest
    )
