"""Spotting numbers such as -200 or 999 that probably stand for "not known"."""

import re

import numpy as np

from expectations.messages import listed, shown
from expectations.reading.parsing.cells import Cells
from expectations.reading.table import Remark

NINES = r"-?(9{1,8}[6-9]|8{3,8}|7{3,8}|9{2,8}\.9{1,2})"
ROUND_NEGATIVE = r"-([1-9]|88|77|[1-9]0{2,6})"
FEWEST_OTHER_VALUES = 4
SPIKE = 10
"""How many times commoner than its neighbours a value must be to stand out by its count alone."""


def likely_missing_codes(cells: Cells, values: np.ndarray) -> list[Remark]:
    """A code looks like one, lies at an end of the column, and stands apart from the other values."""
    values = values[~np.isnan(values)]
    if not len(values) or not (_looks_like_code(values.min()) or _looks_like_code(values.max())):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    low = _codes_at_start(distinct, counts)
    high = _codes_at_start(distinct[low:][::-1], counts[low:][::-1])
    found = [*range(low), *range(len(distinct) - high, len(distinct))]
    if not found:
        return []
    codes, count = [_spelled(distinct[i]) for i in found], int(counts[found].sum())
    text = (
        f"holds {listed(codes)} in {count:,} of {len(values):,} filled cells, apart from its other values. "
        "That is probably a code for missing, but it was read as a quantity."
    )
    action = f'If it means missing, add `read: {{missing: {{"{shown(cells.name)}": [{", ".join(codes)}]}}}}`.'
    return [cells.remark("missing_code", "warning", text, action, values=distinct[found].tolist(), count=count)]


def _spelled(value: float) -> str:
    return f"{value:.12g}"


def _looks_like_code(value: float) -> bool:
    return bool(re.fullmatch(f"{NINES}|{ROUND_NEGATIVE}", _spelled(value)))


def _codes_at_start(distinct: np.ndarray, counts: np.ndarray) -> int:
    """How many of the outermost values are codes. Surveys use several, such as -9, -8 and -7."""
    found = 0
    for size in range(1, min(5, len(distinct) - FEWEST_OTHER_VALUES) + 1):
        if not _looks_like_code(distinct[size - 1]):
            break
        if _stands_apart(distinct[size - 1], counts[size - 1], distinct[size:], counts[size:]):
            found = size
    return found


def _stands_apart(code: float, count: int, others: np.ndarray, other_counts: np.ndarray) -> bool:
    gap, span = abs(others[0] - code), abs(others[-1] - others[0])
    spike = count >= SPIKE * other_counts[:10].max()
    if code < 0 <= others.min():
        # -1 beside 0, 1 and 2 may just be the end of a scale.
        return (gap > 1 and (count > 1 or code <= -99)) or (spike and len(others) >= 10)
    if abs(code) < 90:
        return False
    return gap > 2 * span or (count >= 3 and gap > span / 2) or (spike and abs(code) > 900)
