"""What checks read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from audits.data.history import History
from audits.data.records import Records

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel
    from riskmodels.base import TableClassifier


@dataclass(frozen=True)
class Candidate:
    """A fitted model and how it did."""

    name: str
    title: str
    method: str
    """How it works, in a sentence for the model card."""
    model: TableClassifier
    settings: dict[str, Any]
    risk: np.ndarray
    """One entry for each record; NaN on the fitting rows."""
    metrics: dict[str, float]
    """On held-out rows: auc, auc_low, auc_high, brier, log_loss, sensitive_auc and group_ks; NaN where undefined."""
    frontier: tuple[Candidate, ...] = ()
    met_limit: bool = False


@dataclass(frozen=True)
class Promotion:
    """Whether the challenger becomes the champion."""

    challenger: str | None
    promote: bool
    reason: str
    waiting: bool = False
    """It passed its test, but the spec leaves promotion to a person."""


@dataclass(frozen=True)
class Evidence:
    """Data checks get the first two fields, checks of decisions also `selection`, and checks of models the rest."""

    records: Records
    history: History = field(default_factory=History)
    selection: SelectiveRiskModel | None = None
    """The audit fit of the selection model."""
    candidates: tuple[Candidate, ...] = ()
    promotion: Promotion | None = None
    incumbent: Candidate | None = None
    """The champion from before this run. Its risk is NaN on the rows that it has seen."""
    drawn_outcomes: np.ndarray | None = None
    """Outcomes of the held-out rows, (draws, rows), with the untested filled in; None if all were tested."""

    @property
    def models(self) -> tuple[Candidate, ...]:
        """The candidates and the incumbent."""
        return (*self.candidates, self.incumbent) if self.incumbent else self.candidates

    @property
    def challenger(self) -> Candidate | None:
        """The candidate that did best on the validation rows."""
        return next((c for c in self.candidates if self.promotion and c.name == self.promotion.challenger), None)

    @property
    def in_use(self) -> Candidate | None:
        """The model that scores after this run."""
        return self.challenger if self.promotion and self.promotion.promote else self.incumbent
