"""An audit: all that the report, findings.json and MLflow draw on."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from audits.evidence import Evidence, ModelEvidence
from audits.results import SEVERITIES, Finding, Section

if TYPE_CHECKING:
    from audits.scorers import Candidate
    from riskmodels import SelectiveRiskModel


@dataclass(frozen=True)
class Audit:
    """The stages fill it in. What one would have made is None if it has not run, was skipped or failed."""

    run_id: str
    started: datetime
    evidence: Evidence
    sections: tuple[Section, ...] = ()
    """Every check in report order, and each candidate that was skipped or failed."""
    stopped: bool = False
    """The data broke its contract, so nothing else was checked."""
    selection: SelectiveRiskModel | None = None
    """The audit fit."""
    contest: ModelEvidence | None = None
    queue: pd.DataFrame | None = None
    """The crossliers for inspectors."""

    @cached_property
    def public(self) -> Audit:
        """What may leave the run folder."""
        from audits.privacy.public import public_version

        return public_version(self)

    @property
    def findings(self) -> list[Finding]:
        """Worst first."""
        findings = [finding for section in self.sections for finding in section.result.findings]
        return sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity))

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        return self.contest.candidates if self.contest else ()

    @property
    def promoted(self) -> Candidate | None:
        """The candidate that this run makes the champion."""
        return self.contest.challenger if self.contest and self.contest.promotion.promote else None

    def section(self, check: str) -> Section | None:
        return next((section for section in self.sections if section.check == check), None)
