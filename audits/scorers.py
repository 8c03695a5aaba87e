"""Whatever gives rows a risk: a candidate, the champion, or a column of scores. A test of one serves them all."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from audits.data.records import Records

if TYPE_CHECKING:
    from audits.training.change import Change
    from riskmodels.base import TableClassifier

NAMES_A_PROBABILITY = re.compile(r"prob(?!lem|ation)|chance|likelihood|(?<![a-z])(pd|p)(?![a-z])", re.IGNORECASE)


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
    is_probability: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class Candidate(Scorer):
    """A fitted model and how it did."""

    model: TableClassifier
    settings: dict[str, Any]
    metrics: dict[str, float]
    """On held-out rows: auc, auc_low, auc_high, brier, log_loss, sensitive_auc and group_ks; NaN where undefined."""
    frontier: tuple[Candidate, ...] = ()
    met_limit: bool = False
    change: Change | None = None
    """Set if it was fitted only on the rows since then."""
    rests_on_selection: bool = False
    """It is the selection model, or learned from the risks that this gave the untested."""
    barred: bool = False
    """It rests on a selection model that failed its diagnostics, so it cannot be the challenger."""


def existing_score(records: Records) -> Scorer | None:
    """The spec's `score`, turned so that higher is riskier; as the chance of the outcome, if it is a probability."""
    score = records.spec.columns.score
    if score is None:
        return None
    values, better = records.frame[score.column].to_numpy(), score.higher == "better"
    is_probability = score.probability
    if is_probability is None:
        # A rank or an index also runs from 0 to 1, and would be accused of promising what it never did.
        is_probability = could_be_probability(values) and bool(NAMES_A_PROBABILITY.search(score.column))
    if is_probability:
        chances = values / 100 if np.sum(values > 1) > np.sum(values <= 1) / 100 else values
        risk = 1 - chances if better else chances
    else:
        risk = -values if better else values
    method = "Not known to this audit, which sees the score's values but not how they are made."
    return Scorer("existing", "The existing score", method, None, risk, is_probability=is_probability)


def could_be_probability(values: np.ndarray) -> bool:
    """A flag of 0 and 1 is none."""
    return not np.any((values < 0) | (values > 1)) and bool(np.any((values > 0) & (values < 1)))
