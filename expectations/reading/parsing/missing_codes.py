"""Codes for missing: spotting numbers such as -200 or 999 that probably are, and telling the listed ones apart."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from expectations.messages import listed, shown
from expectations.reading.parsing.cells import Cells
from expectations.reading.parsing.numbers import code_values
from expectations.reading.table import Remark

CODE = re.compile(r"-?(9{1,8}[6-9]|8{3,8}|7{3,8}|9{2,8}\.9{1,2})|-([1-9]|88|77|[1-9]0{2,6})")
SPIKE = 10
"""A value this many times commoner than each of as many neighbours is no chance heap, however near it lies."""


def kinds_of_gap(cells: Cells, values: Any) -> pd.Categorical | None:
    """For each row the code that it held, else "empty" or "filled". None for a column without codes."""
    if not cells.missing:
        return None
    gap, kinds = np.asarray(pd.isna(values)), np.full(len(values), "filled", dtype=object)
    empty = replace(cells, array=cells.array.filter(gap), missing=())
    named, numbers = np.full(len(empty.text), "empty", dtype=object), code_values(empty.text)
    for code, value in zip(cells.missing, code_values(pd.Series(cells.missing)), strict=True):
        named[(empty.text.str.lower() == code.lower()).to_numpy() | (numbers == value)] = code
    kinds[gap] = named[empty.index]
    return pd.Categorical(kinds)


def likely_missing_codes(cells: Cells, values: np.ndarray) -> list[Remark]:
    """A code looks like one, lies at an end of the column, and stands apart from the other values."""
    values = values[~np.isnan(values)]
    if not len(values) or not any(CODE.fullmatch(f"{end:.12g}") for end in (values.min(), values.max())):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    low = _codes_at_start(distinct, counts)
    high = _codes_at_start(distinct[low:][::-1], counts[low:][::-1])
    if not (found := [*range(low), *range(len(distinct) - high, len(distinct))]):
        return []
    codes, count = [f"{distinct[i]:.12g}" for i in found], int(counts[found].sum())
    text = (
        f"holds {listed(codes)} in {count:,} of {len(values):,} filled cells, apart from its other values. "
        "That is probably a code for missing, but it was read as a quantity."
    )
    action = f'If it means missing, add `read: {{missing: {{"{shown(cells.name)}": [{", ".join(codes)}]}}}}`.'
    return [cells.remark("missing_code", "warning", text, action, values=distinct[found].tolist(), count=count)]


def _codes_at_start(distinct: np.ndarray, counts: np.ndarray) -> int:
    """How many of the outermost values are codes. Surveys use up to five, and a scale has four values or more."""
    found = 0
    for size, code in enumerate(distinct[:-4][:5], 1):
        if not CODE.fullmatch(f"{code:.12g}"):
            break
        # One row must lie two spans off, as a long tail's end seldom does; four rows or more, half a span.
        # Where all others are positive their span says nothing: what counts is that a code skips a step below them.
        gap = abs(distinct[size] - code) - (step := np.abs(np.diff(distinct[size:])).min())
        span = max(step, 1) if code < 0 <= distinct[size] else np.ptp(distinct[size:])
        heaped = len(counts) >= size + SPIKE and counts[size - 1] >= SPIKE * counts[size : size + SPIKE].max()
        if gap * min(counts[size - 1], 4) > 2 * span or heaped:
            found = size
    return found
