"""findings.json: the audit for programs, as strict JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from audits.audit import Audit
from audits.data.history import EarlierRun
from audits.privacy.groups import hides_totals
from audits.report.unanswered import unanswered
from audits.results import Finding
from audits.scorers import Candidate, Existing
from expectations.reading.table import Table

FORMAT = 1
FINDING_KEYS = ("check", "code", "severity", "subject", "summary", "action", "size", "evidence")


def findings_json(audit: Audit, *, folder: Path | None, mlflow_run_id: str | None) -> dict[str, Any]:
    """The content of findings.json. A check that ran only in part is under `skipped` as "<check>:part"."""
    audit = audit.public
    evidence = audit.evidence
    return strict(
        {
            "format": FORMAT,
            "name": evidence.records.spec.name,
            "run_id": audit.run_id,
            "started": audit.started,
            "folder": folder,
            "mlflow_run_id": mlflow_run_id,
            "stopped": audit.stopped,
            "data": _data(evidence.records.table, with_means=audit.stopped or not hides_totals(evidence.records)),
            "findings": entries(audit),
            "skipped": _skipped(audit),
            "unanswered": list(unanswered(audit)),
            "models": _models(audit),
            "promotion": audit.contest.promotion.reason if audit.contest else None,
        }
    )


def entries(audit: Audit) -> list[dict[str, Any]]:
    return strict([{key: getattr(finding, key) for key in FINDING_KEYS} for finding in audit.findings])


def read_findings(path: Path) -> tuple[Finding, ...]:
    """The findings in an earlier run's findings.json."""
    names = {field.name for field in fields(Finding)}
    earlier = json.loads(path.read_bytes())["findings"]
    return tuple(Finding(**{key: value for key, value in entry.items() if key in names}) for entry in earlier)


def read_run(path: Path) -> EarlierRun:
    """Which run a findings.json is of."""
    told = json.loads(path.read_bytes())
    data = told["data"]
    return EarlierRun(told["run_id"], datetime.fromisoformat(told["started"]), data["source"], data["rows"])


def strict(value: Any) -> Any:
    """The value in JSON's own types, with null for a number that is undefined or infinite."""
    match value:
        case str():
            return str(value)
        case Mapping() | pd.Series():
            return {str(key): strict(item) for key, item in value.items()}
        case list() | tuple() | pd.Index():
            return [strict(item) for item in value]
        case set() | frozenset():
            return strict(sorted(value))
        case np.ndarray():
            return strict(value.tolist())
        case _ if pd.isna(value):
            return None
        case bool() | np.bool_():
            return bool(value)
        case int() | np.integer():
            return int(value)
        case float() | np.floating():
            return float(value) if math.isfinite(value) else None
        case date():
            return value.isoformat()
    return str(value)


def _data(table: Table, *, with_means: bool) -> dict[str, Any]:
    columns = {name: _column(values, table.rules[str(name)].type) for name, values in table.frame.items()}
    if not with_means:
        columns = {name: facts | {"mean": None} if "mean" in facts else facts for name, facts in columns.items()}
    return {"source": table.source, "digest": table.digest, "rows": len(table.frame), "columns": columns}


def _column(values: pd.Series, kind: str) -> dict[str, Any]:
    profile = {"type": kind, "missing": values.isna().sum()}
    match kind:
        case "numeric" | "flag":
            return profile | {"mean": values.mean()}
        case "time":
            return profile | {"first": values.min(), "last": values.max()}
    return profile | {"levels": values.nunique()}


def _skipped(audit: Audit) -> list[dict[str, str]]:
    skipped = []
    for section in audit.sections:
        if section.status == "skipped":
            skipped.append({"check": section.check, "reason": section.reason})
        skipped += [{"check": f"{section.check}:part", "reason": reason} for reason in section.result.unchecked]
    return skipped


def _models(audit: Audit) -> list[dict[str, Any]]:
    models: tuple[Candidate | Existing, ...] = (*audit.candidates, *(audit.contest.existing if audit.contest else ()))
    return [{"name": model.name, **model.metrics, "champion": model is audit.promoted} for model in models]
