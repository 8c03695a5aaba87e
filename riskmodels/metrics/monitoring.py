"""Sequential tests of a score over periods: has its AUC fallen, and are its probabilities still the right size?

Each test compares a window of the latest periods with those before it, as a change-point test does. The caller's
`critical` value allows for looking again every period. Scores are reduced to counts by rank within their period, so
a window costs the same however many rows it holds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from riskmodels.metrics.ranking import Estimate, auc_estimate, auc_with_interval
from riskmodels.metrics.weights import as_counts, as_weights, mass_below

BINS = 200
"""Ties within a bin move an AUC by about 0.0001."""
BANDS = 20
"""Of rank, within each of which the chance of a test counts as even."""
FEWEST_OF_EACH = 20
"""Rows with and without the outcome. With fewer, the normal approximation fails this far out in its tail."""
SMALLEST_FALL = 0.03
"""In a large table any fall is beyond chance, so it must also be this large."""
SHORTEST_DECLINE = 3
"""A fall that is spread over fewer periods could be one bad batch that straddles two of them."""
ALIKE_RANK, ALIKE_RATE = 0.05, 1.25
"""Periods were selected alike if the tested have about the same mean rank, and are about as many."""
EDGE = 1e-4
"""Keeps log-odds finite."""


@dataclass(frozen=True)
class Fall:
    """The AUC in the periods from `start` up to `stop`, beside that of the periods which it is held against."""

    start: int
    stop: int
    before: Estimate
    after: Estimate

    @property
    def size(self) -> float:
        return self.before.value - self.after.value

    @property
    def z(self) -> float:
        """On the logit scale, where an AUC's error hardly depends on its value."""
        values = np.clip([self.before.value, self.after.value], EDGE, 1 - EDGE)
        errors = np.array([self.before.error, self.after.error]) / (values * (1 - values))
        return float((logit(values[0]) - logit(values[1])) / max(np.hypot(*errors), EDGE))

    @property
    def is_collapse(self) -> bool:
        """Most of the lead over chance is gone."""
        return self.size > (self.before.value - 0.5) / 2

    def is_clear(self, critical: float) -> bool:
        return self.size >= SMALLEST_FALL and self.z > critical


@dataclass(frozen=True)
class Offset:
    """Calibration in the large: what must be added to the predicted log-odds for them to give the observed rate."""

    value: float = np.nan
    error: float = np.nan
    predicted: float = np.nan
    observed: float = np.nan
    rows: int = 0

    def is_clear(self, smallest: float, critical: float) -> bool:
        """At least this large, and surely more than the quarter of it that any fitted model may be off."""
        return abs(self.value) >= smallest and abs(self.value) - critical * self.error > smallest / 4


@dataclass(frozen=True)
class Tally:
    """Weight by period and bin of rank: of all `rows`, of those with a `known` outcome, and of `cases`."""

    rows: np.ndarray
    known: np.ndarray
    cases: np.ndarray
    predicted: np.ndarray
    """The scores of the known rows, weighted and added up."""
    sampled: np.ndarray
    """The number of known rows, whatever they weigh."""
    case_squares: np.ndarray
    other_squares: np.ndarray
    """The squared weights of the known rows with and without the outcome, on which the errors depend."""
    design_effect: float = 1.0
    """How much rows of one entity, by being alike, inflate a variance."""

    @classmethod
    def of(
        cls,
        period: np.ndarray,
        score: np.ndarray,
        outcome: np.ndarray,
        groups: np.ndarray | None = None,
        weight: np.ndarray | None = None,
    ) -> Self:
        """`period` numbers the periods from 0, and `outcome` is NaN for the untested."""
        weight, rank = as_counts(as_weights(weight, len(score))), np.empty(len(score))
        for rows in pd.Series(score).groupby(period).indices.values():
            below, tied = mass_below(score[rows], weight[rows])
            rank[rows] = (below + tied / 2) / weight[rows].sum()
        cell, known = period * BINS + (rank * BINS).astype(int), ~np.isnan(outcome)
        cases, others = weight * (outcome == 1), weight * (outcome == 0)

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(cell, values, minlength=(period.max(initial=-1) + 1) * BINS).reshape(-1, BINS)

        effect = 1.0
        if groups is not None and (alone := auc_estimate(outcome, rank, weight=weight).error) > 0:
            effect = float(np.fmax((auc_estimate(outcome, rank, groups=groups, weight=weight).error / alone) ** 2, 1))
        predicted = total(weight * np.where(known, score, 0))
        squares = total(cases**2), total(others**2)
        return cls(total(weight), total(cases + others), total(cases), predicted, total(known), *squares, effect)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, periods: slice | list[int]) -> Tally:
        counts = self.rows[periods], self.known[periods], self.cases[periods], self.predicted[periods]
        sizes = self.sampled[periods], self.case_squares[periods], self.other_squares[periods]
        return Tally(*counts, *sizes, self.design_effect)

    @property
    def can_judge(self) -> bool:
        return self._rarer_outcome(np.ones(BINS)) >= FEWEST_OF_EACH

    def _rarer_outcome(self, share: np.ndarray) -> float:
        """The effective number of cases, or of others if that is less, with this share of each bin counted."""
        sides = (self.cases, self.case_squares), (self.known - self.cases, self.other_squares)
        return min(mass.sum(axis=0) @ share * mass.sum() / max(squares.sum(), 1) for mass, squares in sides)

    @cached_property
    def propensity(self) -> np.ndarray:
        """For each bin, the share of its band that has an outcome."""
        known, rows = (counts.reshape(-1, BANDS, BINS // BANDS).sum(axis=(0, 2)) for counts in (self.known, self.rows))
        return np.repeat(np.divide(known, rows, out=np.ones(BANDS), where=rows > 0), BINS // BANDS)

    @property
    def tested_ranks(self) -> tuple[float, float]:
        """The mean and the standard deviation of the known rows' ranks; 0.5 and 0.29 if they are drawn evenly."""
        ranks, known = (np.arange(BINS) + 0.5) / BINS, self.known.sum(axis=0)
        mean = float(np.average(ranks, weights=known))
        return mean, float(np.sqrt(np.average((ranks - mean) ** 2, weights=known)))

    def selected_like(self, other: Tally) -> bool:
        if not (self.known.any() and other.known.any()):
            return False
        rates = [side.known.sum() / side.rows.sum() for side in (self, other)]
        return abs(self.tested_ranks[0] - other.tested_ranks[0]) < ALIKE_RANK and max(rates) < ALIKE_RATE * min(rates)

    def auc(self, like: Tally | None = None) -> Estimate:
        """With DeLong's error. Against another tally, each rank is tested as seldom as it is in either.

        A score that chooses its own tests ranks the tested less well without having decayed. These overlap weights
        take that out of a comparison.
        """
        weight = np.ones(BINS)
        if like is not None:
            np.divide(like.propensity, self.propensity, out=weight, where=like.propensity < self.propensity)
        cases, others = self.cases.sum(axis=0), (self.known - self.cases).sum(axis=0)
        if self._rarer_outcome(weight) < FEWEST_OF_EACH:
            return Estimate()
        case_share, other_share = (weight / (counts @ weight) for counts in (cases, others))
        outranks = np.cumsum(others * other_share) - others * other_share / 2
        outranked = 1 - np.cumsum(cases * case_share) + cases * case_share / 2
        value = float((cases * case_share) @ outranks)
        variance = self.case_squares.sum(axis=0) @ (case_share * (outranks - value)) ** 2
        variance += self.other_squares.sum(axis=0) @ (other_share * (outranked - value)) ** 2
        return auc_with_interval(value, float(np.sqrt(variance * self.design_effect)))

    def offset(self, ranks: tuple[float, float] = (0, 1)) -> Offset:
        """Among the known rows within these ranks. The scores must be probabilities."""
        bins = slice(round(ranks[0] * BINS), round(ranks[1] * BINS))
        filled = self.known[:, bins] > 0
        known, cases, predicted, case_squares, other_squares = (
            counts[:, bins][filled]
            for counts in (self.known, self.cases, self.predicted, self.case_squares, self.other_squares)
        )
        rows = known.sum()
        found = min(_kish(cases, case_squares), _kish(known - cases, other_squares))
        expected = (
            min(predicted.sum(), rows - predicted.sum()) / max(rows, 1) * _kish(known, case_squares + other_squares)
        )
        # Expected counts will do, or a batch without a single case would pass unjudged.
        if max(found, expected) < FEWEST_OF_EACH:
            return Offset()
        log_odds, found = logit(np.clip(predicted / known, EDGE, 1 - EDGE)), np.clip(cases.sum(), 0.5, rows - 0.5)
        value = brentq(lambda shift: known @ expit(log_odds + shift) - found, -50, 50)
        fitted = expit(log_odds + value)
        # The sandwich: what the weights do to the variance of the residuals' sum. Without weights, nothing.
        above, below = (1 - fitted) ** 2, fitted**2
        inflation = (case_squares @ above + other_squares @ below) / (cases @ above + (known - cases) @ below)
        error = np.sqrt(self.design_effect * inflation / (known @ (fitted * (1 - fitted))))
        return Offset(value, float(error), predicted.sum() / rows, cases.sum() / rows, int(self.sampled[:, bins].sum()))

    def windows(self, first: int = 0) -> Iterator[tuple[int, Tally]]:
        """Each run of periods that ends with the latest and starts no earlier than `first`, shortest first."""
        return ((start, self[start:]) for start in range(len(self) - 1, first - 1, -1))

    def dips(self, critical: float) -> list[Fall]:
        """The single periods that rank clearly worse than all others."""
        falls = (self._against([p for p in range(len(self)) if p != at], [at]) for at in range(len(self)))
        return [fall for fall in falls if fall.is_clear(critical)]

    def fall(self, critical: float, earlier: Estimate | None = None) -> Fall | None:
        """The clearest fall that lasts until the latest period. `earlier` is the AUC before the first."""
        # One bad period in the past must not lower the bar for all later ones.
        sound = sorted(set(range(len(self))) - {dip.start for dip in self.dips(critical)})
        falls = [self._against([p for p in sound if p < start], range(start, len(self))) for start, _ in self.windows()]
        if earlier is not None:
            falls += [Fall(start, len(self), earlier, window.auc()) for start, window in self.windows()]
        falls = sorted((fall for fall in falls if not np.isnan(fall.size)), key=lambda fall: -fall.start)
        clear = sorted((fall for fall in falls if fall.is_clear(critical)), key=lambda fall: -fall.z)
        clearest = next((fall for fall in clear if not self._has_good_period(fall.start, critical)), None)
        return clearest if clearest and falls[0].size > clearest.size / 2 else None

    def declines_slowly(self, critical: float) -> bool:
        """Whether a slope through several periods describes their AUCs better than any step does."""
        judged = [period for period in range(len(self)) if self[[period]].can_judge]
        if len(judged) <= SHORTEST_DECLINE:
            return False
        aucs = [self[[period]].auc() for period in judged]
        values, errors = np.array([(auc.value, max(auc.error, EDGE)) for auc in aucs]).T
        # A slope may also fit best where a break comes on top of a decline.
        steps = (self._against([before], [after]) for before, after in pairwise(judged))
        if any(step.is_clear(critical) and step.size > np.ptp(values) / 2 for step in steps):
            return False

        def misfit(span: tuple[int, int]) -> float:
            shape = np.interp(np.arange(len(values)), span, [0, 1])
            return float(np.polyfit(shape, values, 1, w=1 / errors, full=True)[1].sum())

        first, last = min(combinations(range(len(values)), 2), key=misfit)
        return last - first >= SHORTEST_DECLINE

    def _has_good_period(self, start: int, critical: float) -> bool:
        """One that is clearly better than the rest of the window, which is then no single fall."""
        window = range(start, len(self))
        return any(self._against([at], [p for p in window if p != at]).is_clear(critical) for at in window)

    def _against(self, others: list[int], periods: Sequence[int]) -> Fall:
        before, after = self[others], self[list(periods)]
        return Fall(
            min(periods, default=0), max(periods, default=0) + 1, before.auc(like=after), after.auc(like=before)
        )


def _kish(mass: np.ndarray, squares: np.ndarray) -> float:
    """The effective sample size, from sums of weights and of their squares. The lightest row weighs 1."""
    return float(mass.sum() ** 2 / max(squares.sum(), 1))
