"""Columns that are broken in a period of the current rows, however many sound periods lie around it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from audits.data.comparison import Batch, Comparison
from audits.data.periods import BATCHES, counted_in, period_name, periods_of
from audits.results import Finding
from expectations.breakage import Breakage, Usual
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
"""By name: the positions of its rows in the batch, and how many entities they are of."""


def broken_columns(comparison: Comparison) -> Iterator[Finding]:
    before, after = comparison.reference, comparison.current
    earlier, current = _periods(before), _periods(after)
    for name in comparison.shared:
        usual = Usual(before.frame[name])
        broken = {period: kind for period, kind in _breakages(usual, after.frame[name], current).items() if kind}
        if not broken or _is_a_habit(list(_breakages(usual, before.frame[name], earlier).values())):
            continue
        code, what = WORDS[list(broken.values())[-1]]
        where = after.name if list(broken) == [""] else listed(broken, most=4)
        rows = sum(len(current[period][0]) for period in broken)
        summary = (
            f'Column "{name}" {what} in {where} ({rows:,} rows), unlike in {before.name}. A model that reads it '
            "cannot be trusted on those rows."
        )
        yield Finding(
            code,
            "critical",
            name,
            summary,
            ACTION,
            {"rows": rows, "periods": list(filter(None, broken))},
            rows / len(after),
        )


def _breakages(usual: Usual, values: pd.Series, periods: Periods) -> dict[str, Breakage | None]:
    return {period: usual.breakage(values.iloc[rows], entities) for period, (rows, entities) in periods.items()}


def _is_a_habit(breakages: list[Breakage | None]) -> bool:
    """Such as a question that only some surveys ask, or a rate that holds for a month.

    A run of broken periods at the end of the reference is no habit, but where the breakage began.
    """
    broken = [kind is not None for kind in breakages]
    return any(broken) and (broken[0] or broken != sorted(broken))


def _periods(batch: Batch) -> Periods:
    records, frame = batch.records, batch.frame
    time, entity = records.roles.time, records.roles.entity
    positions = {"": np.arange(len(frame))}
    if time in frame and (counts := counted_in(records)) != BATCHES:
        starts = periods_of(frame[time], counts)
        positions = {period_name(start, counts): rows for start, rows in sorted(starts.groupby(starts).indices.items())}
    return {
        period: (rows, frame[entity].iloc[rows].nunique() if entity in frame else len(rows))
        for period, rows in positions.items()
    }
