"""A model or score that is in use, with its track record and the words for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from audits.data.records import Records
from audits.data.track import Track
from audits.results import Finding, Severity
from audits.scorers import Existing, Scorer
from riskmodels.metrics.ranking import Estimate


@dataclass(frozen=True)
class Watched:
    records: Records
    scorer: Scorer
    track: Track
    replaced: bool = False
    """This run puts another model in its place."""

    @property
    def column(self) -> str | None:
        return None if self.scorer.model else self.records.roles.score

    @property
    def is_ours(self) -> bool:
        return not isinstance(self.scorer, Existing)

    @property
    def noun(self) -> str:
        if self.column:
            return f"the score {self.column}"
        if not self.is_ours:
            return self.scorer.title.lower()
        return "the former champion" if self.replaced else "the champion"

    @property
    def name(self) -> str:
        return self.noun[0].upper() + self.noun[1:]

    @property
    def selective(self) -> bool:
        return not self.track.ledger["tested"].all()

    @property
    def among(self) -> str:
        return " among the tested" if self.selective else ""

    @property
    def accepted(self) -> Estimate | None:
        """Its AUC when it was put in use."""
        auc = self.track.tally[:1].auc() if self.track.first else self.track.tested_auc
        return None if auc is None or np.isnan(auc.value) else auc

    def finding(
        self, code: str, severity: Severity, summary: str, action: str, evidence: dict[str, Any], size: float
    ) -> Finding:
        action = "This run replaced it. Review the decisions that it made." if self.replaced else action
        return Finding(code, severity, self.column, summary, action, evidence, size)
