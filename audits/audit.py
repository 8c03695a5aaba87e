"""A finished audit: all that the report, findings.json and MLflow draw on."""

from dataclasses import dataclass
from datetime import datetime

from audits.evidence import Evidence
from audits.results import SEVERITIES, Finding, Section


@dataclass(frozen=True)
class Audit:
    run_id: str
    started: datetime
    evidence: Evidence
    sections: tuple[Section, ...]
    """Every check in report order, and each candidate that was skipped or failed."""
    stopped: bool = False
    """The data broke its contract, so nothing else was checked."""

    @property
    def findings(self) -> list[Finding]:
        """Worst first."""
        findings = [finding for section in self.sections for finding in section.result.findings]
        return sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity))

    def section(self, check: str) -> Section | None:
        return next((section for section in self.sections if section.check == check), None)
