"""Cutting a table's time into periods, and naming them."""

from collections.abc import Sequence

import pandas as pd

from audits.data.records import Records
from expectations.reading.parsing.times import PERIOD_NUMBERS

MOST_PERIODS = 60
"""Five years of months, which one figure can still show."""
BATCHES = "batches"
"""Without a time, the rows that each run brought are a period, numbered as a column of period numbers is."""


def period_starts(time: pd.Series, units: Sequence[str], most: int) -> pd.Series:
    """The start of each row's period, in the first of the `units` that gives no more than so many; else in years."""
    periods = (time.dt.to_period(unit) for unit in units)
    return next((each for each in periods if each.nunique() <= most), time.dt.to_period("Y")).dt.start_time


def counted_in(records: Records) -> str | None:
    """What the time counts, such as years or period numbers; None for dates."""
    if records.time is None or records.time.isna().all():
        return BATCHES
    return records.table.rules[str(records.time.name)].counts


def periods_of(time: pd.Series, counts: str | None) -> pd.Series:
    """Months, as most models are reviewed, unless the time numbers periods of its own."""
    return period_starts(time, "DWMQ" if counts in (PERIOD_NUMBERS, BATCHES) else "MQ", MOST_PERIODS)


def period_number(start: pd.Timestamp) -> int:
    """Numbered periods are kept as days since 1970."""
    return (start - pd.Timestamp(0)).days


def periods_covered(records: Records) -> list[str]:
    """The first and the last, or the only one, as in "2026-03"; none without a time, also if its contract broke."""
    rule = records.table.rules.get(records.roles.time or "")
    if not rule or rule.type != "time" or records.time is None or (counts := counted_in(records)) == BATCHES:
        return []
    ends = (records.time.min(), records.time.max())
    return list(dict.fromkeys(period_name(end, counts) if counts else f"{end:%Y-%m}" for end in ends))


def period_name(start: pd.Timestamp, counts: str | None) -> str:
    if counts in (PERIOD_NUMBERS, BATCHES):
        return f"{'batch' if counts == BATCHES else 'period'} {period_number(start)}"
    return str(start.year) if counts == "years" else f"{start:%B %Y}"
