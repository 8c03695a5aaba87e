"""Whatever gives rows a risk: a candidate, the champion, or a column of scores. A test of one serves them all."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from audits.data.records import Records

if TYPE_CHECKING:
    from riskmodels.base import TableClassifier


@dataclass(frozen=True)
class Scorer:
    name: str
    title: str
    method: str
    """How it works, in a sentence for the model card."""
    model: TableClassifier | None
    """None for a column of scores, for which a test that must call the model is skipped."""
    risk: np.ndarray
    """One entry for each record, and higher is riskier. NaN on rows that cannot judge it, such as its fitting rows."""


@dataclass(frozen=True)
class Candidate(Scorer):
    """A fitted model and how it did."""

    model: TableClassifier
    settings: dict[str, Any]
    metrics: dict[str, float]
    """On held-out rows: auc, auc_low, auc_high, brier, log_loss, sensitive_auc and group_ks; NaN where undefined."""
    frontier: tuple[Candidate, ...] = ()
    met_limit: bool = False


def existing_score(records: Records) -> Scorer | None:
    """The spec's `score`, turned so that higher is riskier."""
    score = records.spec.columns.score
    if score is None:
        return None
    risk = records.frame[score.column].to_numpy() * (-1 if score.higher == "better" else 1)
    method = "Not known to this audit, which sees the score's values but not how they are made."
    return Scorer("existing", "The existing score", method, None, risk)
