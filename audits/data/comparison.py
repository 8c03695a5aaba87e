"""Which rows are the reference, and which the current batch that is compared with it."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from audits.data.history import Champion
from audits.data.periods import BATCHES, counted_in, period_name, periods_of
from audits.data.records import Records
from audits.data.split import HELD_OUT_SHARE, STRAY_DATES, latest
from audits.evidence import Evidence
from audits.formats import day
from audits.results import Skip
from expectations.leakage.rows import identifiers
from expectations.reading.parsing.times import PERIOD_NUMBERS
from expectations.shift.columns import Movement, Stacked
from expectations.shift.course import Calendar
from riskmodels.metrics.ranking import cluster_codes
from riskmodels.metrics.weights import as_weights

MOST_SEEN_BY_CHANCE = 0.05  # Leaving out more new rows than this would itself look like a shift.
NAMES_A_PERIOD = re.compile("year|yr|fy|quarter|qtr|month|week|day|period", re.IGNORECASE)
FISCAL_YEARS = [pd.offsets.YearEnd(month=last) for last in range(1, 13)]
ROWS_TO_MATCH = 5000  # Enough to meet every month or weekday many times.


@dataclass(frozen=True)
class Batch:
    """Some rows of a table, and what to call them in a sentence."""

    name: str
    records: Records
    rows: np.ndarray

    def __len__(self) -> int:
        return int(self.rows.sum())

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.records.frame[self.rows]

    @property
    def decision(self) -> np.ndarray:
        return self.records.decision[self.rows]

    @property
    def weights(self) -> np.ndarray | None:
        return self.records.weights_of(self.rows)


@dataclass(frozen=True)
class Comparison:
    reference: Batch
    current: Batch
    against_training: bool = False
    """Whether the reference is the champion's training rows, which are old enough for `known_after`."""

    @cached_property
    def shared(self) -> list[str]:
        """What describes a row on both sides, less identifiers, dates and their parts, which always differ."""
        before, after = self.reference.records.table, self.current.records.table
        naming = identifiers(before.frame, self.current.records.roles)
        return [
            name
            for name in self.current.records.describing
            if name in before.frame
            and before.rules[name].type == after.rules[name].type != "time"
            and name not in naming
            and not _restates_time(self.current.records, name)
        ]

    @cached_property
    def columns(self) -> list[str]:
        """Those that do not look like identifiers today either."""
        naming = identifiers(self.current.records.frame, self.current.records.roles)
        return [name for name in self.shared if name not in naming]

    @cached_property
    def is_current(self) -> np.ndarray:
        """For the reference rows followed by the current ones."""
        return np.arange(len(self.reference) + len(self.current)) >= len(self.reference)

    @cached_property
    def clusters(self) -> np.ndarray | None:
        """The entities of the reference rows followed by the current ones; a row without one stands alone."""
        entity = self.current.records.roles.entity
        if entity is None:
            return None
        sides = [batch.frame.reindex(columns=[entity])[entity] for batch in (self.reference, self.current)]
        codes = pd.factorize(pd.concat(sides))[0]
        return cluster_codes(np.where(codes < 0, -1 - np.arange(len(codes)), codes))

    @cached_property
    def weights(self) -> np.ndarray | None:
        """Of the reference rows followed by the current ones."""
        batches = self.reference, self.current
        if all(batch.weights is None for batch in batches):
            return None
        sides = [as_weights(batch.weights, len(batch)) for batch in batches]
        # Each side may count its population in another unit.
        return np.concatenate([side / side.mean() for side in sides])

    @cached_property
    def calendar(self) -> Calendar | None:
        """Of the reference rows followed by the current ones; None unless they follow each other in time too."""
        records, name = self.current.records, self.current.records.roles.time
        rule = self.reference.records.table.rules.get(name or "")
        if (counts := counted_in(records)) == BATCHES or not rule or (rule.type, rule.counts) != ("time", counts):
            return None
        before, after = self.reference.frame[name], self.current.frame[name]
        if not before.quantile(1 - STRAY_DATES) <= after.median():
            return None
        time = pd.concat([before, after], ignore_index=True)
        return Calendar.of(time, periods_of(time, counts), are_dates=counts != PERIOD_NUMBERS)

    def period_name(self, start: pd.Timestamp) -> str:
        return period_name(start, counted_in(self.current.records))

    def is_old_news(self, movement: Movement) -> bool:
        """An episode that lies wholly in rows that were given as the reference, or that the champion was fitted on."""
        if not (self.calendar and movement.span and movement.span.last):
            return False
        given = self.reference.records is not self.current.records
        return given and not (self.calendar.within(movement.span) & self.is_current).any()

    def stacked(self, name: str) -> Stacked:
        return Stacked.of(self.reference.frame[name], self.current.frame[name], self.clusters, self.weights)


def _restates_time(records: Records, name: str) -> bool:
    """Such as `month` beside a date: it is named so, and its values pair off with one part of the calendar."""
    if records.time is None or not NAMES_A_PERIOD.search(name):
        return False
    rows = records.sample(ROWS_TO_MATCH, (records.time.notna() & records.frame[name].notna()).to_numpy())
    values, time = records.frame[name].iloc[rows], records.time.iloc[rows].dt
    parts = (
        time.quarter,
        time.month,
        time.isocalendar()["week"],
        time.day,
        time.dayofweek,
        *map(time.to_period, [*FISCAL_YEARS, *"QMW"]),
    )
    return any(values.nunique() == part.nunique() == values.groupby(part).nunique().sum() for part in parts)


def comparison_of(evidence: Evidence) -> Comparison:
    """The reference table against the rows that the champion has not seen, else the earlier rows against the latest.

    Raises Skip where there is nothing to compare.
    """
    records, history = evidence.records, evidence.history
    if history.reference is None:
        return _by_time(records)
    new = _new_rows(records, history.champion)
    if not new.any():
        raise Skip("There are no new rows: the champion was trained on all of them. Run again when more have come.")
    reference = Records(records.spec, history.reference)
    against_training = records.spec.shift.reference is None
    name = "the champion's training rows" if against_training else "the reference table"
    return Comparison(
        Batch(name, reference, np.ones(len(reference.frame), dtype=bool)),
        Batch("the current rows" if new.all() else "the rows that the champion has not seen", records, new),
        against_training,
    )


def _new_rows(records: Records, champion: Champion | None) -> np.ndarray:
    # Without an id or a time, rows are recognised by their values. Where those repeat, only odd rows would seem new.
    if champion is None or (records.time is None and champion.seen_by_chance > MOST_SEEN_BY_CHANCE):
        return np.ones(len(records.frame), dtype=bool)
    return ~champion.seen


def _by_time(records: Records) -> Comparison:
    time = records.time
    if time is None:
        raise Skip(
            "There is nothing to compare the rows with. Name a date under `columns.time`, or an earlier table under "
            "`shift.reference`. Once there is a champion, new rows are compared with its training rows."
        )
    dated = time.notna().to_numpy()
    current = latest(time, dated, HELD_OUT_SHARE)
    if not current.any():
        raise Skip("All rows are from one period. Name an earlier table under `shift.reference` to compare them with.")
    start, counts = time[current].min(), records.table.rules[str(time.name)].counts
    since = f"the rows from {start.year if counts == 'years' else day(start)} on"
    return Comparison(
        Batch("the earlier rows", records, dated & ~current),
        Batch("the latest rows" if counts == PERIOD_NUMBERS else since, records, current),
    )
