"""What earlier runs left behind, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from audits.results import Finding
from expectations.reading.table import Table

if TYPE_CHECKING:
    from riskmodels.base import TableClassifier

JUDGEMENT_COLUMNS = ["key", "fingerprint", "answer", "true_category", "declared", "score"]


@dataclass(frozen=True)
class Champion:
    """The model in use when the run began."""

    version: str
    candidate: str
    features: list[str]
    seen: np.ndarray
    """For each of today's rows, whether it was on the training side of the champion's split."""
    risk: np.ndarray | None = None
    """Its risk for each of today's rows; None where only the data is checked."""
    reference_risk: np.ndarray | None = None
    """Its risk for each row of the reference sample."""
    model: TableClassifier | None = None
    seen_by_chance: float = 0.0
    """The share of new rows that would pass for seen, since their values happen to equal a training row's."""


@dataclass(frozen=True)
class History:
    reference: Table | None = None
    """The spec's `shift.reference`, else a sample of the champion's training rows."""
    champion: Champion | None = None
    findings: tuple[Finding, ...] | None = None
    """The last run's findings; None on a first run."""
    judgements: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=JUDGEMENT_COLUMNS))
    """The latest answer (confirmed, correct or unsure) on each judged record, with the queue's key and fingerprint."""
