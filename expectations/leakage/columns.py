"""Columns that give the outcome away: they predict it almost perfectly, or exist only after the decision."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.metrics import roc_curve

from expectations.shares import Contrast, compare_shares
from riskmodels.encoding import Column
from riskmodels.folds import assign_folds
from riskmodels.metrics.ranking import Estimate, auc, auc_estimate
from riskmodels.metrics.weights import as_counts, as_weights

STRONG = 0.95  # Just below the AUC of 0.97 with which COMPAS's `is_recid`, a real leak, restates its outcome.
NEAR_PERFECT = 0.98  # Just above the 0.975 of the best honest column in the Wisconsin breast cancer table.
CREDIBLE = 0.9  # For the lower end of the AUC's interval, since among many columns one is strong by luck.
STANDING_APART = 3  # Times as many misranked pairs in the next best column. Honest strong columns trail off instead.
FEWEST_ROWS, FEWEST_OF_A_CLASS = 50, 10  # Two of each outcome in each fold; with fewer, luck passes for a leak.
BINS, FOLDS = 32, 5  # A bin holds about 3% of the rows, fine enough to show a column that bends or jumps.
BEYOND_DOUBT = 1e-5  # A p-value that 500 tests together reach by chance in about one table in 200.
SLIPS = 1 / 40  # Clerical errors break a pattern in a row or two of a hundred, and must not hide it.
MOST_OF_A_SIDE = 0.8  # Not all, since a count or an amount found at a test can be zero there too.

Kind = Literal["predicts", "after_outcome", "after_test", "after_refusal"]


@dataclass(frozen=True)
class Leak:
    """`contrast` holds the shares of rows in which the column says something: untested against tested for after_test
    and after_refusal, and the commoner against the rarer outcome for after_outcome."""

    column: str
    kind: Kind
    contrast: Contrast = Contrast()


@dataclass(frozen=True)
class Strength:
    """How well one column ranks the outcome, and whether one cut of it all but restates the outcome."""

    auc: Estimate
    restates: bool


def can_judge(outcome: np.ndarray) -> bool:
    """Whether there are enough outcomes to tell a leak from luck."""
    return len(outcome) >= FEWEST_ROWS and min(outcome.sum(), len(outcome) - outcome.sum()) >= FEWEST_OF_A_CLASS


def strengths(
    frame: pd.DataFrame, outcome: np.ndarray, units: np.ndarray, seed: int, weight: np.ndarray | None = None
) -> dict[str, Strength]:
    """Of each column alone, strongest first. Rows of one unit never predict each other."""
    folds = assign_folds(outcome.astype(int), FOLDS, groups=units, random_state=seed)
    found, weight = {}, as_counts(as_weights(weight, len(outcome)))
    for name, values in frame.items():
        score = _best_score(values, outcome, folds, weight)
        estimate = auc_estimate(outcome, score, groups=units, weight=weight)
        strong = estimate.value >= STRONG and estimate.low >= CREDIBLE
        found[str(name)] = Strength(estimate, strong and _restates(score, outcome, weight))
    return dict(sorted(found.items(), key=lambda item: -item[1].auc.value))


def standing_apart(found: dict[str, Strength]) -> list[str]:
    """Strong columns that are far better than all others. For an outcome that is easy to predict, they trail off."""
    values = np.array([strength.auc.value for strength in found.values()])
    misranked = 1 - np.append(values, 0.5)
    apart = (values >= STRONG) & (misranked[1:] >= STANDING_APART * misranked[:-1])
    lowest = values[apart].min(initial=np.inf)
    return [name for name, s in found.items() if s.auc.value >= lowest and s.auc.low >= CREDIBLE]


def outcome_leaks(
    frame: pd.DataFrame, outcome: np.ndarray, found: dict[str, Strength], weight: np.ndarray | None = None
) -> list[Leak]:
    """Columns that restate the outcome, are all but perfect where no other is, or speak for one outcome only."""
    apart, leaks = standing_apart(found), []
    for name, strength in found.items():
        if strength.restates or (name in apart and strength.auc.value >= NEAR_PERFECT):
            leaks.append(Leak(name, "predicts"))
        elif leak := _after_outcome(frame[name], outcome, weight):
            leaks.append(leak)
    return leaks


def after_decision(
    values: pd.Series, tested: np.ndarray, clusters: np.ndarray | None, weight: np.ndarray | None = None
) -> Leak | None:
    """A column that says something for enough of the tested and, slips aside, for none of the others; or the reverse.

    A rule such as "test everyone with a record" or "refuse everyone with arrears" also leaves one side with one value.
    But the other side shares that value, and it is a number or a flag, whereas the reason for a refusal is a word.
    """
    if tested.all() or not tested.any():
        return None
    filled, varied = values.notna().to_numpy(), values.nunique() > 2
    worded = varied and not is_numeric_dtype(values)
    patterns: list[tuple[Kind, np.ndarray, float]] = [
        ("after_test", filled, 0),
        ("after_test", _unlike_the_usual(values, ~tested), MOST_OF_A_SIDE if varied else 1 - SLIPS),
        ("after_refusal", _unlike_the_usual(values, tested) if worded else filled, MOST_OF_A_SIDE),
    ]
    for kind, says, enough in patterns:
        shares = compare_shares(says, tested, clusters, weight=weight)
        own, other = (shares.second, shares.first) if kind == "after_test" else (shares.first, shares.second)
        if own >= enough and other <= SLIPS * own and shares.p_value <= BEYOND_DOUBT:
            return Leak(str(values.name), kind, shares)
    return None


def _restates(score: np.ndarray, outcome: np.ndarray, weight: np.ndarray) -> bool:
    """A real cause, however strong, leaves a middle range in doubt, or marks many more rows than have the outcome."""
    rarer = np.average(outcome, weights=weight) <= 0.5
    cases = outcome == rarer
    fpr, tpr, _ = roc_curve(cases, pd.Series(score if rarer else -score).rank(), sample_weight=weight)
    balanced_accuracy, mostly_right = (tpr + 1 - fpr) / 2, tpr * (weight @ cases) >= fpr * (weight @ ~cases)
    return bool((mostly_right & (balanced_accuracy >= STRONG)).any())


def _after_outcome(values: pd.Series, outcome: np.ndarray, weight: np.ndarray | None) -> Leak | None:
    """Such as a fine: one value or none for the commoner outcome, and another for a third or more of the rarer."""
    rarer = outcome == (np.average(outcome, weights=weight) <= 0.5)
    unusual = _unlike_the_usual(values, ~rarer)
    contrast = compare_shares(unusual, rarer, weight=weight)
    # With one more row taken to be wrong, a run of luck in a small table cannot pass for certainty.
    weight = as_weights(weight, len(outcome))
    certain = weight @ (unusual & ~rarer) + weight[~rarer].mean() <= SLIPS * (weight @ unusual)
    return Leak(str(values.name), "after_outcome", contrast) if certain and contrast.second >= 1 / 3 else None


def _unlike_the_usual(values: pd.Series, among: np.ndarray) -> np.ndarray:
    """Rows that do not have the commonest value of the rows `among`; a gap counts as a value."""
    codes = pd.factorize(values)[0] + 1
    return codes != np.bincount(codes[among]).argmax()


def _best_score(values: pd.Series, outcome: np.ndarray, folds: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The outcome rate of each row's level or bin in the other folds, or the number itself if that ranks better."""
    column = Column.fit(values)
    codes = column.encode(values)
    gap = np.isnan(codes)
    if column.levels is not None or gap.all():
        return _rates_out_of_fold(np.where(gap, 0, codes + 1).astype(int), outcome, folds, weight)
    edges = np.unique(np.quantile(codes[~gap], np.arange(1, BINS) / BINS, method="lower"))
    # A value on an edge gets a cell of its own, so that a common one such as zero is not mixed with its neighbours.
    cells = np.where(gap, 0, 1 + edges.searchsorted(codes) + edges.searchsorted(codes, side="right"))
    signed = codes if auc(outcome, codes, weight) >= 0.5 else -codes
    gaps_at = np.inf if gap.any() and outcome[gap].mean() > outcome.mean() else -np.inf
    scores = _rates_out_of_fold(cells, outcome, folds, weight), np.where(gap, gaps_at, signed)
    return max(scores, key=lambda score: auc(outcome, score, weight))


def _rates_out_of_fold(cells: np.ndarray, outcome: np.ndarray, folds: np.ndarray, weight: np.ndarray) -> np.ndarray:
    place, size = cells * FOLDS + folds, (cells.max() + 1) * FOLDS
    cases, rows = (np.bincount(place, mass, size).reshape(-1, FOLDS) for mass in (weight * outcome, weight))
    other_cases, other_rows = (count.sum(axis=1, keepdims=True) - count for count in (cases, rows))
    return ((other_cases + cases.sum() / rows.sum()) / (other_rows + 1))[cells, folds]
