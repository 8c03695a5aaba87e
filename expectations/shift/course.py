"""A series by period, split into its season, its change and its noise.

The periods' means are fitted by weighted least squares. The season is none, two harmonics, or a level for each month;
a change is a step, a ramp or an episode that ends again. A penalised fit chooses among them, as in change-point
regression, and what is left gives the dispersion: how much more the periods differ than their rows explain.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import chdtrc, chdtri, ndtri, stdtrit

from riskmodels.metrics.weights import as_weights

FEWEST_ROWS = 10  # Of a period. Fewer are often mistyped dates, and their mean is far from normal.
LONGEST_EPISODE = 11  # Months. A longer one is two steps.
BY_CHANCE = 0.001  # How seldom noise may pass for a season, which costs a test some power and nothing else.
CLEAR = 16.0
"""The chi-squared at which a change can be dated: four standard errors. It is a finding only after a test of rows."""
MOST_CHANGES = 3  # Taken out before the noise is measured, so that one fault does not hide the next.
FEWEST_DEGREES = 4  # Of freedom. With fewer, the noise between periods cannot be measured.
OVERDISPERSED = 0.01  # Below this level the periods count as noisier than their rows explain.


@dataclass(frozen=True)
class Span:
    """The periods that start from `first` to `last`; without a `last`, all that follow."""

    first: pd.Timestamp
    last: pd.Timestamp | None = None


@dataclass(frozen=True)
class Course:
    seasonal: bool = False
    change: Span | None = None
    clarity: float = 0.0
    """The change's chi-squared, in units of the noise."""
    dispersion: float = 1.0


@dataclass(frozen=True)
class Calendar:
    """Each row's `time`, and the `period` that it falls in as a position in `starts`; -1 for a row without one."""

    time: pd.DatetimeIndex
    period: np.ndarray
    starts: pd.DatetimeIndex
    are_dates: bool = True
    """Numbered periods and years have no seasons."""

    @classmethod
    def of(cls, time: pd.Series, starts: pd.Series, *, are_dates: bool = True) -> Self:
        """`starts` gives the start of each row's period."""
        counts = starts.value_counts()
        kept = pd.DatetimeIndex(counts.index[counts >= FEWEST_ROWS]).sort_values()
        return cls(pd.DatetimeIndex(time), kept.get_indexer(starts), kept, are_dates)

    def where(self, rows: np.ndarray) -> Self:
        return replace(self, time=self.time[rows], period=self.period[rows])

    def within(self, span: Span) -> np.ndarray:
        stop = len(self.starts) if span.last is None else self.starts.searchsorted(span.last, "right")
        return (self.period >= self.starts.searchsorted(span.first)) & (self.period < stop)

    @cached_property
    def after_first_year(self) -> np.ndarray:
        """The rows whose season the table has had the time to show before."""
        if not (self.are_dates and self.starts.month.nunique() > 1):
            return np.zeros(len(self.time), dtype=bool)
        dated = self.period >= 0
        return np.asarray(self.time >= self.time[dated].min() + pd.DateOffset(years=1)) & dated

    @cached_property
    def has_seasons(self) -> bool:
        return bool(self.after_first_year.any())

    @cached_property
    def month(self) -> np.ndarray:
        """From 0 to 11; 12 for a row without a time."""
        return np.nan_to_num(self.time.month - 1, nan=12).astype(int)

    @cached_property
    def week(self) -> np.ndarray:
        """Four to a month, so that dates which stand for whole months fall alike in every year."""
        return 4 * self.month + np.nan_to_num((self.time.day - 1) // 8).astype(int)

    def course(self, values: np.ndarray, weight: np.ndarray | None = None) -> Course:
        """Of a number for each row; NaN for a row that has none."""
        known = (self.period >= 0) & ~np.isnan(values)
        period, values, weight = self.period[known], values[known], as_weights(weight, len(known))[known]
        mass = np.bincount(period, weight)
        filled = mass > 0
        means = np.bincount(period, weight * values) / np.where(filled, mass, 1)
        if filled.sum() < 2 or not np.ptp(values):
            return Course()
        # Where the period decides the value, as it does a season's name, the rows count as if one of them differed.
        variance = max(np.average((values - means[period]) ** 2, weights=weight), values.var() / len(values))
        # Each mean is divided by its standard error, with Kish's effective sample size.
        precision = mass[filled] / np.sqrt(variance * np.bincount(period, weight**2)[filled])
        return _course(self.starts[: len(mass)][filled], means[filled], precision, self.has_seasons)


@dataclass(frozen=True)
class _Fit:
    """Of one kind of season, with its changes taken out one after the other."""

    penalty: float
    squares: float
    change: Span | None
    gain: float
    left: float
    degrees: int

    def loss(self, noise: float) -> float:
        return self.squares / noise - max(self.gain / noise - CLEAR, 0) + self.penalty


def _course(starts: pd.DatetimeIndex, means: np.ndarray, precision: np.ndarray, has_seasons: bool) -> Course:
    designs = [np.ones((len(starts), 1))]
    if has_seasons:
        month = starts.month.to_numpy()[:, None]
        angles = 2 * np.pi * month / 12 * [1, 2]
        designs += [np.hstack([designs[0], np.sin(angles), np.cos(angles)]), month == np.unique(month)]
    bounds, shapes = _changes(len(starts))
    spans = starts, bounds
    fits = [_fit(design * precision[:, None], means * precision, shapes * precision, spans) for design in designs]
    noise = max(1.0, min((fit.left / fit.degrees for fit in fits if fit.degrees >= FEWEST_DEGREES), default=1.0))
    best = min(fits, key=lambda fit: fit.loss(noise))
    clarity = best.gain / noise
    return Course(best is not fits[0], best.change if clarity >= CLEAR else None, clarity, _dispersion(best))


def _changes(periods: int) -> tuple[np.ndarray, np.ndarray]:
    """The start and stop of every step, ramp and episode; and its shape over the periods."""
    lasting = [(start, periods) for start in range(periods - 1, 0, -1)]
    episodes = [(a, b) for a in range(1, periods) for b in range(a + 1, min(a + LONGEST_EPISODE + 1, periods))]
    bounds, at = np.array([*lasting, *episodes, *lasting]), np.arange(periods)
    shapes = ((at >= bounds[:, :1]) & (at < bounds[:, 1:])).astype(float)
    shapes[-len(lasting) :] = shapes[-len(lasting) :].cumsum(axis=1)
    return bounds, shapes


def _fit(design: np.ndarray, means: np.ndarray, shapes: np.ndarray, spans: tuple[pd.DatetimeIndex, np.ndarray]) -> _Fit:
    (starts, bounds), basis = spans, orth(design)
    residual, degrees = means - basis @ (basis.T @ means), len(means) - basis.shape[1]
    tiny = 1e-9 * (shapes**2).sum(axis=1)
    shapes = shapes - shapes @ basis @ basis.T
    penalty = chdtri(basis.shape[1] - 1, BY_CHANCE) if basis.shape[1] > 1 else 0.0
    fit = _Fit(penalty, residual @ residual, None, 0.0, residual @ residual, degrees)
    for _ in range(MOST_CHANGES):
        lengths = (shapes**2).sum(axis=1)
        gains = (shapes @ residual) ** 2 / np.where(lengths > tiny, lengths, np.inf)
        # Of shapes that fit alike, the first is the latest step.
        best = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))
        left, degrees = fit.left - gains[best], fit.degrees - 1
        if not gains[best] or (fit.change and (degrees < FEWEST_DEGREES or gains[best] < CLEAR * left / degrees)):
            break
        if fit.change is None:
            start, stop = bounds[best]
            span = Span(starts[start], starts[stop - 1] if stop < len(starts) else None)
            fit = replace(fit, change=span, gain=gains[best])
        fit, direction = replace(fit, left=left, degrees=degrees), shapes[best] / np.sqrt(lengths[best])
        residual = residual - direction * (direction @ residual)
        shapes = shapes - np.outer(shapes @ direction, direction)
    return fit


def _dispersion(fit: _Fit) -> float:
    """As in quasi-likelihood; widened as Student's t is, since few periods measure it only roughly."""
    if fit.degrees < FEWEST_DEGREES or not chdtrc(fit.degrees, fit.left) < OVERDISPERSED:
        return 1.0
    return float(fit.left / fit.degrees * (stdtrit(fit.degrees, BY_CHANCE / 2) / ndtri(BY_CHANCE / 2)) ** 2)
