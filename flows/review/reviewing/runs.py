"""A spec's runs, as their folders tell of them."""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from audits.report.findings_json import read_findings
from audits.results import Finding
from audits.spec import Spec
from flows.workspace.layout import Workspace
from flows.workspace.provenance import SPEC
from flows.workspace.requirement import Requirement
from flows.workspace.run_folder import FINDINGS


@dataclass(frozen=True)
class RunSummary:
    id: str
    started: datetime | None = None
    """None if the folder is damaged."""
    rows: int = 0
    alarms: tuple[Finding, ...] = ()
    unanswered: tuple[str, ...] = ()
    promotion: str = ""

    @classmethod
    def of(cls, folder: Path) -> Self:
        try:
            told = json.loads((folder / FINDINGS).read_bytes())
            alarms = tuple(finding for finding in read_findings(folder / FINDINGS) if finding.severity != "info")
            started, unanswered = datetime.fromisoformat(told["started"]), tuple(told.get("unanswered", ()))
            return cls(folder.name, started, told["data"]["rows"], alarms, unanswered, told["promotion"] or "")
        except OSError, ValueError, KeyError, TypeError:
            return cls(folder.name)

    @property
    def counts(self) -> Counter[str]:
        return Counter(finding.severity for finding in self.alarms)


def run_folders(workspace: Workspace, slug: str) -> list[Path]:
    """Latest first."""
    return sorted(workspace.runs(slug).glob("*/"), reverse=True)


def spec_of(workspace: Workspace, folder: Path) -> Spec:
    """The run's own. It may ask for approvals that an administrator has lowered since, so the workspace's count."""
    spec = Spec.model_validate_json((folder / SPEC).read_bytes())
    kept = Requirement.load(workspace, spec.slug)
    return spec.model_copy(update={"approvals": kept.approvals}) if kept.changes else spec
