"""Columns that are broken in a period of the current rows, however many sound periods lie around it."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from audits.data.comparison import Batch, Comparison
from audits.data.periods import BATCHES, counted_in, period_name, periods_of
from audits.results import Finding
from expectations.breakage import FEWEST_ROWS, Breakage, Usual
from expectations.messages import listed

WORDS: dict[Breakage, tuple[str, str]] = {
    "emptied": ("column_emptied", "is empty, or all but empty,"),
    "stuck": ("column_stuck", "has stopped varying"),
    "outside": ("out_of_range", "lies far outside its usual range for most rows"),
    "recoded": ("new_levels", "has levels that it never had for most rows"),
}
ACTION = (
    "Check the export for a lost source, another unit or a new code list, and mend those rows. If the column is no "
    "longer kept, add it to `ignore`."
)

Periods = dict[str, tuple[np.ndarray, int]]
"""By name: the positions of its rows in the batch, and how many entities or days they are of."""


def broken_columns(comparison: Comparison) -> Iterator[Finding]:
    before, after = comparison.reference, comparison.current
    earlier, current = _periods(before), _periods(after)
    for name in comparison.shared:
        usual = Usual(before.frame[name])
        broken = _broken(usual, after.frame[name], current)
        if broken and _goes_by_the_day(before, name):
            broken = _broken(usual, after.frame[name], _periods(after, independent=after.records.roles.time))
        if not broken or _is_a_habit(list(earlier), _broken(usual, before.frame[name], earlier)):
            continue
        code, what = WORDS[list(broken.values())[-1]]
        where = after.name if list(broken) == [""] else listed(broken, most=4)
        rows = sum(len(current[period][0]) for period in broken)
        summary = (
            f'Column "{name}" {what} in {where} ({rows:,} rows), unlike in {before.name}. A model that reads it '
            "cannot be trusted on those rows."
        )
        # The latest period may be too short to show it. It has no size: a column that stays broken is no worse.
        latest = [period for period, (its_rows, _) in current.items() if len(its_rows) >= FEWEST_ROWS][-1]
        evidence = {"rows": rows, "periods": list(filter(None, broken)), "over": latest not in broken}
        yield Finding(code, "critical", name, summary, ACTION, evidence)


def _broken(usual: Usual, values: pd.Series, periods: Periods) -> dict[str, Breakage]:
    kinds = {period: usual.breakage(values.iloc[rows], independent) for period, (rows, independent) in periods.items()}
    return {period: kind for period, kind in kinds.items() if kind}


def _goes_by_the_day(batch: Batch, name: str) -> bool:
    """Such as the weather, or an interest rate. The rows of one day then count as one."""
    if (time := batch.records.roles.time) not in batch.frame:
        return False
    days = batch.frame[name].groupby(batch.frame[time]).agg(["count", "nunique"]).query("count > 1")
    return len(days) > 1 and (days["nunique"] == 1).mean() > 0.5


def _is_a_habit(periods: list[str], broken: Collection[str]) -> bool:
    """It came and went twice, or hardly went, as with a question that only some surveys ask. One outage is no habit."""
    recoveries = sum(period in broken and later not in broken for period, later in pairwise(periods))
    # The first and the last period may be too short to show it.
    return recoveries > 1 or len(broken) >= max(len(periods) - 2, 2 * len(periods) / 3)


def _periods(batch: Batch, independent: str | None = None) -> Periods:
    records, frame = batch.records, batch.frame
    time, entity = records.roles.time, independent or records.roles.entity
    positions = {"": np.arange(len(frame))}
    if time in frame and (counts := counted_in(records)) != BATCHES:
        starts = periods_of(frame[time], counts)
        positions = {period_name(start, counts): rows for start, rows in sorted(starts.groupby(starts).indices.items())}
    return {
        period: (rows, frame[entity].iloc[rows].nunique() if entity in frame else len(rows))
        for period, rows in positions.items()
    }
