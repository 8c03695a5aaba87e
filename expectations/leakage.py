"""Columns that give the outcome away: they predict it almost perfectly, or exist only after a test."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from expectations.shares import Contrast, compare_shares
from riskmodels.encoding import Column
from riskmodels.folds import assign_folds
from riskmodels.ranking import Estimate, auc, auc_estimate

PERFECT_AUC = 0.99
SUSPECT_AUC = 0.95
LOWEST_CREDIBLE_AUC = 0.9
STANDING_APART = 3
"""A suspect column is a leak if the next best misranks this many times as many pairs."""
FEWEST_OF_A_CLASS = 10
FEWEST_ROWS = 50
BINS = 32
FOLDS = 5
BEYOND_DOUBT = 1e-5
SLIPS = 0.02
"""The share of rows that may break a pattern, through clerical error, without hiding it."""


@dataclass(frozen=True)
class Leak:
    """`contrast` holds the shares of rows in which the column says something: untested against tested for after_test,
    and the commoner against the rarer outcome for after_outcome."""

    column: str
    kind: Literal["predicts", "after_outcome", "after_test"]
    contrast: Contrast = Contrast()


def can_judge(outcome: np.ndarray) -> bool:
    """Whether there are enough outcomes to tell a leak from luck."""
    return len(outcome) >= FEWEST_ROWS and min(outcome.sum(), len(outcome) - outcome.sum()) >= FEWEST_OF_A_CLASS


def single_column_aucs(frame: pd.DataFrame, outcome: np.ndarray, units: np.ndarray, seed: int) -> dict[str, Estimate]:
    """How well each column alone ranks the outcome, best first. Rows of one unit never predict each other."""
    folds = assign_folds(outcome.astype(int), FOLDS, groups=units, random_state=seed)
    aucs = {
        str(name): auc_estimate(outcome, _best_score(values, outcome, folds), groups=units)
        for name, values in frame.items()
    }
    return dict(sorted(aucs.items(), key=lambda item: -item[1].value))


def outcome_leaks(frame: pd.DataFrame, outcome: np.ndarray, aucs: dict[str, Estimate]) -> list[Leak]:
    """Columns that are all but perfect, far better than every other, or say something for one outcome only.

    Where an outcome is simply easy to predict, strong columns trail off gradually, and none stands apart.
    """
    values = np.array([estimate.value for estimate in aucs.values()])
    misranked = 1 - np.append(values, 0.5)
    apart = (values >= SUSPECT_AUC) & (misranked[1:] >= STANDING_APART * misranked[:-1])
    lowest = values[apart].min(initial=PERFECT_AUC)
    leaks = []
    for name, estimate in aucs.items():
        if estimate.value >= lowest and estimate.low >= LOWEST_CREDIBLE_AUC:
            leaks.append(Leak(name, "predicts"))
        elif leak := _after_outcome(frame[name], outcome):
            leaks.append(leak)
    return leaks


def after_test(values: pd.Series, tested: np.ndarray, clusters: np.ndarray | None) -> Leak | None:
    """A column that is empty for the untested, or holds one placeholder for them that the tested do not have."""
    if tested.all() or not tested.any():
        return None
    filled = compare_shares(values.notna().to_numpy(), tested, clusters)
    if filled.first <= SLIPS * filled.second and filled.p_value <= BEYOND_DOUBT:
        return Leak(str(values.name), "after_test", filled)
    # A rule such as "always test those with a record" also leaves the untested with one value, but not only them.
    unusual = compare_shares(_unlike_the_usual(values, ~tested), tested, clusters)
    if unusual.first <= SLIPS and unusual.second >= 1 - SLIPS and unusual.p_value <= BEYOND_DOUBT:
        return Leak(str(values.name), "after_test", unusual)
    return None


def _after_outcome(values: pd.Series, outcome: np.ndarray) -> Leak | None:
    """Such as a fine: one value or none for the commoner outcome, and anything else only with the rarer."""
    rarer = outcome == (outcome.mean() <= 0.5)
    unusual = _unlike_the_usual(values, ~rarer)
    contrast = compare_shares(unusual, rarer)
    # With one more row taken to be wrong, a run of luck in a small table cannot pass for certainty.
    certain = (unusual & ~rarer).sum() + 1 <= SLIPS * unusual.sum()
    return Leak(str(values.name), "after_outcome", contrast) if certain and contrast.second >= 1 / 3 else None


def _unlike_the_usual(values: pd.Series, among: np.ndarray) -> np.ndarray:
    """Rows that do not have the commonest value of the rows `among`; a gap counts as a value."""
    codes = pd.factorize(values)[0] + 1
    return codes != np.bincount(codes[among]).argmax()


def _best_score(values: pd.Series, outcome: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The outcome rate of each row's level or bin in the other folds, or the number itself if that ranks better."""
    column = Column.fit(values)
    codes = column.encode(values)
    gap = np.isnan(codes)
    if column.levels is not None or gap.all():
        return _rates_out_of_fold(np.where(gap, 0, codes + 1).astype(int), outcome, folds)
    edges = np.unique(np.quantile(codes[~gap], np.arange(1, BINS) / BINS, method="lower"))
    # A value on an edge gets a cell of its own, so that a common one such as zero is not mixed with its neighbours.
    cells = np.where(gap, 0, 1 + edges.searchsorted(codes) + edges.searchsorted(codes, side="right"))
    signed = codes if auc(outcome, codes) >= 0.5 else -codes
    gaps_at = np.inf if gap.any() and outcome[gap].mean() > outcome.mean() else -np.inf
    scores = _rates_out_of_fold(cells, outcome, folds), np.where(gap, gaps_at, signed)
    return max(scores, key=lambda score: auc(outcome, score))


def _rates_out_of_fold(cells: np.ndarray, outcome: np.ndarray, folds: np.ndarray) -> np.ndarray:
    place, size = cells * FOLDS + folds, (cells.max() + 1) * FOLDS
    cases, rows = (np.bincount(place, weight, size).reshape(-1, FOLDS) for weight in (outcome, None))
    other_cases, other_rows = (count.sum(axis=1, keepdims=True) - count for count in (cases, rows))
    return ((other_cases + outcome.mean()) / (other_rows + 1))[cells, folds]
