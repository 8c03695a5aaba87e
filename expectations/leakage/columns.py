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

PERFECT_AUC = 0.99
PERFECT_IF_APART = 0.98
SUSPECT_AUC = 0.95
LOWEST_CREDIBLE_AUC = 0.9
STANDING_APART = 3
"""A column stands apart if the next best misranks this many times as many pairs."""
FEWEST_OF_A_CLASS = 10
FEWEST_ROWS = 50
BINS = 32
FOLDS = 5
BEYOND_DOUBT = 1e-5
SLIPS = 0.02
"""The share of rows that may break a pattern, through clerical error, without hiding it."""
MOST_OF_A_SIDE = 0.8


@dataclass(frozen=True)
class Leak:
    """`contrast` holds the shares of rows in which the column says something: untested against tested for after_test
    and after_refusal, and the commoner against the rarer outcome for after_outcome."""

    column: str
    kind: Literal["predicts", "after_outcome", "after_test", "after_refusal"]
    contrast: Contrast = Contrast()


@dataclass(frozen=True)
class Strength:
    """How well one column ranks the outcome, and whether one cut of it all but restates the outcome."""

    auc: Estimate
    restates: bool


def can_judge(outcome: np.ndarray) -> bool:
    """Whether there are enough outcomes to tell a leak from luck."""
    return len(outcome) >= FEWEST_ROWS and min(outcome.sum(), len(outcome) - outcome.sum()) >= FEWEST_OF_A_CLASS


def strengths(frame: pd.DataFrame, outcome: np.ndarray, units: np.ndarray, seed: int) -> dict[str, Strength]:
    """Of each column alone, strongest first. Rows of one unit never predict each other."""
    folds = assign_folds(outcome.astype(int), FOLDS, groups=units, random_state=seed)
    found = {}
    for name, values in frame.items():
        score = _best_score(values, outcome, folds)
        estimate = auc_estimate(outcome, score, groups=units)
        found[str(name)] = Strength(estimate, estimate.value >= SUSPECT_AUC and _restates(score, outcome))
    return dict(sorted(found.items(), key=lambda item: -item[1].auc.value))


def standing_apart(found: dict[str, Strength]) -> list[str]:
    """Strong columns that are far better than all others. For an outcome that is easy to predict, they trail off."""
    values = np.array([strength.auc.value for strength in found.values()])
    misranked = 1 - np.append(values, 0.5)
    apart = (values >= SUSPECT_AUC) & (misranked[1:] >= STANDING_APART * misranked[:-1])
    lowest = values[apart].min(initial=np.inf)
    return [name for name, s in found.items() if s.auc.value >= lowest and s.auc.low >= LOWEST_CREDIBLE_AUC]


def outcome_leaks(frame: pd.DataFrame, outcome: np.ndarray, found: dict[str, Strength]) -> list[Leak]:
    """Columns that are all but perfect, restate the outcome, or say something for one outcome only."""
    apart, leaks = standing_apart(found), []
    for name, strength in found.items():
        perfect = strength.auc.value >= (PERFECT_IF_APART if name in apart else PERFECT_AUC)
        if (perfect or strength.restates) and strength.auc.low >= LOWEST_CREDIBLE_AUC:
            leaks.append(Leak(name, "predicts"))
        elif leak := _after_outcome(frame[name], outcome):
            leaks.append(leak)
    return leaks


def after_decision(values: pd.Series, tested: np.ndarray, clusters: np.ndarray | None) -> Leak | None:
    """A column that says something only for the tested, or only for the others."""
    if tested.all() or not tested.any():
        return None
    return _after_test(values, tested, clusters) or _after_refusal(values, tested, clusters)


def _after_test(values: pd.Series, tested: np.ndarray, clusters: np.ndarray | None) -> Leak | None:
    """A column that is empty for the untested, or holds one placeholder for them that the tested do not have."""
    filled = compare_shares(values.notna().to_numpy(), tested, clusters)
    if filled.first <= SLIPS * filled.second and filled.p_value <= BEYOND_DOUBT:
        return Leak(str(values.name), "after_test", filled)
    # A rule such as "always test those with a record" also leaves the untested with one value, but not only them.
    unusual = compare_shares(_unlike_the_usual(values, ~tested), tested, clusters)
    # A count or an amount found at the test can be zero there too.
    enough = MOST_OF_A_SIDE if values.nunique() > 2 else 1 - SLIPS
    if unusual.first <= SLIPS and unusual.second >= enough and unusual.p_value <= BEYOND_DOUBT:
        return Leak(str(values.name), "after_test", unusual)
    return None


def _after_refusal(values: pd.Series, tested: np.ndarray, clusters: np.ndarray | None) -> Leak | None:
    """Such as the reason for a refusal: a gap or one word for the tested, and anything else for most of the others."""
    # A rule such as "refuse everyone with arrears" also leaves the tested with one value, but of a number or a flag.
    worded = not is_numeric_dtype(values) and values.nunique() > 2
    says = _unlike_the_usual(values, tested) if worded else values.notna().to_numpy()
    contrast = compare_shares(says, tested, clusters)
    if contrast.second <= SLIPS and contrast.first >= MOST_OF_A_SIDE and contrast.p_value <= BEYOND_DOUBT:
        return Leak(str(values.name), "after_refusal", contrast)
    return None


def _restates(score: np.ndarray, outcome: np.ndarray) -> bool:
    """A real cause, however strong, leaves a middle range in doubt, or marks many more rows than have the outcome."""
    rarer = outcome.mean() <= 0.5
    cases = outcome == rarer
    false_rate, true_rate, _ = roc_curve(cases, pd.Series(score if rarer else -score).rank())
    mostly_right = true_rate * cases.sum() >= false_rate * (~cases).sum()
    return bool((mostly_right & ((true_rate + 1 - false_rate) / 2 >= SUSPECT_AUC)).any())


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
