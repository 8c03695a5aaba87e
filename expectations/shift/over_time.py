"""Comparing a column where rows have a time: like season with like, and the periods in which it changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from expectations.shift.columns import Movement, Stacked, Test
from expectations.shift.course import LONGEST_EPISODE, MOST_CHANGES, Calendar, Span
from riskmodels.metrics.weights import as_weights

SEARCH_SHARE = 0.1
"""Of a column's false alarms, for a change in only the latest periods; and as much for an episode."""
MIN_EPISODE_SIZE = 0.2  # Twice that of a lasting change, since real months differ a little and an episode is over.
MATCHED = 0.9  # Of the current rows. The seasons are allowed for only if the reference has those of nearly all.
FEWEST_TO_MATCH = 5  # Reference rows in a week or month. Fewer would each weigh too much.
LEVELS_FOLLOWED = 5  # The commonest. Any other is followed once it has moved.
MANY_VALUES = 10  # A column with no more is a flag or a grade, from which no usual value can be subtracted.
DAYS_ALIKE = 2  # The weather of one day says much about the next.


@dataclass(frozen=True)
class Traced:
    movements: list[Movement]
    seasonal: bool = False
    """It was compared with the same seasons."""
    steady: bool = True
    """It neither moved nor needed an excuse, so its rows can be compared as they are."""


def trace(stacked: Stacked, calendar: Calendar | None, test: Test, *, search: bool = False) -> Traced:
    """The column's movements beyond its season, each with the periods in which it shows.

    With `search`, also those that too few periods show for the two sides to differ as wholes.
    """
    if calendar is None:
        movements = test(stacked, 1)
        return Traced(movements, steady=not movements)
    return _trace(stacked, calendar, test, search, MOST_CHANGES)


def _trace(stacked: Stacked, calendar: Calendar, test: Test, search: bool, tries: int) -> Traced:
    tests = 1 / (1 - 2 * SEARCH_SHARE) if search else 1
    plain = test(stacked, tests)
    courses = [calendar.course(series, stacked.weight) for series in _series(stacked, plain)]
    # No earlier row shows the seasons of the first year, so its rows join the reference.
    is_current = stacked.is_current & calendar.after_first_year
    seasonal = any(course.seasonal for course in courses) and _matched(stacked, is_current, calendar) is not None
    compare = _Comparer(_less_its_season(stacked, calendar) if seasonal else stacked, calendar, test, seasonal)
    movements = plain
    if seasonal or (plain and calendar.has_seasons):
        movements = compare(is_current if seasonal else stacked.is_current, tests)
    span = max(courses, key=lambda course: course.clarity).change
    # Where months differ anyway, as winters do, a change must stand out among them too.
    noisy = calendar.has_seasons and any(course.dispersion > 1 for course in courses)
    movements = [] if span is None and noisy else movements
    traced = Traced(movements, seasonal, steady=not (plain or seasonal))
    if span is None or not (movements or search):
        return traced

    rows, current = calendar.within(span), np.unique(calendar.period[stacked.is_current & (calendar.period >= 0)])
    if span.last is None:
        later = len(current) and span.first > calendar.starts[current[0]]
        found = compare(rows, 1 if movements else len(current) / SEARCH_SHARE) if later else []
        dated = _dated(found, span, movements) or [replace(movement, span=span) for movement in movements]
        return Traced(dated, seasonal, traced.steady and not dated)

    found = compare(rows, len(calendar.starts) * LONGEST_EPISODE / SEARCH_SHARE)
    episode = _dated([each for each in found if each.size >= MIN_EPISODE_SIZE], span, movements)
    if not (episode or noisy):
        return traced
    others, beyond = stacked.where(~rows), []
    if tries > 1 and others.is_current.any() and not others.is_current.all():
        beyond = _trace(others, calendar.where(~rows), test, search, tries - 1).movements
    return Traced(max(filter(None, [episode, beyond]), key=_end, default=[]), seasonal, steady=False)


def _end(movements: list[Movement]) -> pd.Timestamp:
    """What lasts matters more than what is over, and the latest episode more than an older one."""
    span = movements[0].span
    return span.last if span and span.last else pd.Timestamp.max


def _dated(found: list[Movement], span: Span, overall: list[Movement]) -> list[Movement]:
    """A search finds values and levels only. Gaps and new levels are the contract's, which does not search."""
    if any(movement.kind == "levels" for movement in overall):
        # A level that only those periods have is no new one in the current rows. It is why the mix differs.
        found = [replace(each, kind="levels") if each.kind == "new_levels" else each for each in found]
    kinds = {"values", "levels", *(movement.kind for movement in overall)}
    return [replace(each, span=span, of_span=True) for each in found if each.kind in kinds]


@dataclass(frozen=True)
class _Comparer:
    stacked: Stacked
    calendar: Calendar
    test: Test
    seasonal: bool

    def __call__(self, is_current: np.ndarray, tests: float) -> list[Movement]:
        """These rows against the others, allowing for how much the column's periods differ anyway."""
        stacked, calendar = self.stacked, self.calendar
        sides = _matched(stacked, is_current, calendar) if self.seasonal else replace(stacked, is_current=is_current)
        if sides is None:
            return []
        confirmed = []
        for movement in self.test(sides, tests):
            course = calendar.course(_telling(stacked, movement), stacked.weight)
            again = self.test(replace(sides, dispersion=max(course.dispersion, self._rows_alike())), tests)
            confirmed += [each for each in again if each.kind == movement.kind]
        return [replace(each, seasonal=self.seasonal, centred=stacked.centred) for each in confirmed]

    def _rows_alike(self) -> float:
        """Where all rows of a day share one value, as with the weather, they count as one."""
        days = pd.Series(self.stacked.codes).groupby(self.calendar.time).agg(["count", "min", "max"]).query("count > 1")
        by_the_day = days["min"].nunique() > MANY_VALUES and (days["min"] == days["max"]).mean() > MATCHED
        return DAYS_ALIKE * days["count"].mean() if by_the_day else 1.0


def _series(stacked: Stacked, movements: list[Movement]) -> Iterator[np.ndarray]:
    """Numbers for each row whose means by period show a season or a change."""
    codes, gap = stacked.codes, np.isnan(stacked.codes)
    yield gap.astype(float)
    yield from (_telling(stacked, movement) for movement in movements)
    if stacked.column.levels is not None:
        for level in range(min(len(stacked.column.levels), LEVELS_FOLLOWED)):
            yield np.where(gap, np.nan, codes == level)
    elif not gap.all():
        low, median, high = np.quantile(codes[~gap], [0.01, 0.5, 0.99])
        yield (winsorised := codes.clip(low, high))
        yield np.abs(winsorised - median)


def _telling(stacked: Stacked, movement: Movement) -> np.ndarray:
    codes, levels = stacked.codes, stacked.column.levels or []
    if movement.kind == "gaps":
        return np.isnan(codes).astype(float)
    if movement.cut is not None:
        return np.where(np.isnan(codes), np.nan, codes > movement.cut)
    return np.where(np.isnan(codes), np.nan, codes == (levels.index(movement.level) if movement.level else -1))


def _less_its_season(stacked: Stacked, calendar: Calendar) -> Stacked:
    """A strong season would otherwise drown a change. Both sides give the median, so that it favours neither."""
    codes = pd.Series(stacked.codes)
    if stacked.column.levels is not None or codes.nunique() <= MANY_VALUES:
        return stacked
    return replace(stacked, codes=(codes - codes.groupby(calendar.month).transform("median")).to_numpy(), centred=True)


def _matched(stacked: Stacked, is_current: np.ndarray, calendar: Calendar) -> Stacked | None:
    """With the other rows post-stratified to the current rows' weeks of the year, or failing that their months."""
    weight, dated = as_weights(stacked.weight, len(is_current)), calendar.period >= 0
    for season in (calendar.week, calendar.month):
        mass = [np.bincount(season, weight * (side & dated), season.max() + 1) for side in (~is_current, is_current)]
        known = np.bincount(season, ~is_current & dated, season.max() + 1) >= FEWEST_TO_MATCH
        if mass[1][known].sum() > MATCHED * mass[1].sum():
            ratio = np.where(is_current, 1, (mass[1] / np.where(known, mass[0], 1))[season])
            return replace(stacked, is_current=is_current, weight=weight * ratio * (known[season] & dated))
    return None
