"""A run's files, written aside and then moved into place whole."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from audits.audit import Audit
from audits.checks.crossliers.queue import CSV_COLUMNS
from audits.checks.shift.psi import PAGE
from audits.privacy.names import Names
from audits.report import render
from audits.report.findings_json import findings_json
from flows.files import keep_private
from flows.scoring.export import write_csv
from flows.workspace.layout import Workspace
from flows.workspace.provenance import write_manifest

REPORT = "report.html"
PUBLIC_REPORT = "report-public.html"
FINDINGS = "findings.json"
POSTERIOR = "posterior.nc"
PUBLIC = {PUBLIC_REPORT: REPORT, FINDINGS: FINDINGS, POSTERIOR: POSTERIOR}
"""The files that may leave the run folder, with their names outside."""


def save_check(workspace: Workspace, audit: Audit) -> Path:
    """Keep the report of a `check` that went wrong. It is no run, so it lies apart from them."""
    folder = workspace.create().checks(audit.evidence.records.spec.slug) / audit.run_id
    folder.mkdir(parents=True)
    (folder / REPORT).write_text(render(audit).full, encoding="utf-8")
    keep_private(folder / REPORT)
    _write_findings(folder, findings_json(audit, folder=folder, mlflow_run_id=None))
    return folder


def _write_findings(folder: Path, findings: dict[str, Any]) -> None:
    (folder / FINDINGS).write_text(json.dumps(findings, indent=1, allow_nan=False) + "\n")


@dataclass(frozen=True)
class RunFolder:
    findings: dict[str, Any]
    manifest_digest: str

    @classmethod
    def write(cls, workspace: Workspace, audit: Audit, mlflow_run_id: str | None, drift_page: str = "") -> Self:
        records = audit.evidence.records
        draft, path = (
            workspace.staging(records.spec.slug) / audit.run_id,
            workspace.runs(records.spec.slug) / audit.run_id,
        )
        draft.mkdir(parents=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        report = render(audit)
        (draft / REPORT).write_text(report.full, encoding="utf-8")
        (draft / PUBLIC_REPORT).write_text(report.public, encoding="utf-8")
        findings = findings_json(audit, folder=path, mlflow_run_id=mlflow_run_id)
        _write_findings(draft, findings)
        write_csv(pd.DataFrame(audit.queue, columns=list(CSV_COLUMNS)), draft / "crossliers.csv")
        if audit.selection:
            audit.selection.save_posterior(draft / POSTERIOR, rename=Names(audit.evidence).replaced)
        if drift_page:
            (draft / PAGE).write_text(drift_page, encoding="utf-8")
        keep_private(*(file for file in draft.iterdir() if file.name not in PUBLIC))
        digest = write_manifest(
            draft,
            run_id=audit.run_id,
            mlflow_run_id=mlflow_run_id,
            started=audit.started,
            spec=records.spec,
            data_digest=records.table.digest,
            model=records.model.about if records.model else None,
        )
        return cls(findings, digest)


def publish(workspace: Workspace, slug: str, run_id: str) -> Path:
    """Move a run's folder into place, unless it is there."""
    path = workspace.runs(slug) / run_id
    if not path.exists():
        (workspace.staging(slug) / run_id).rename(path)
    return path


def copy_without_rows(folder: Path, destination: Path) -> Path:
    for name, new_name in PUBLIC.items():
        if (folder / name).exists():
            shutil.copyfile(folder / name, destination / new_name)
    return destination
