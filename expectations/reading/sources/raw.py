"""A table whose fields are split but not yet typed, as every format delivers it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from expectations.errors import InputError
from expectations.reading.parsing.cells import as_strings
from expectations.reading.parsing.numbers import POINT_IF_NO_COMMA, THOUSANDS_OR_DECIMAL
from expectations.reading.table import ColumnRule, Remark

CELLS_IN_PART = 1_000_000

Wanted = Mapping[str, ColumnRule | None]
"""The names that mark the header, each with the rule that read it before."""


class Skippable(InputError):
    """Some rows are not records. `setting` holds the `read` options that would leave them out."""

    def __init__(self, message: str, setting: dict[str, Any] | None = None, without_rows: str | None = None) -> None:
        super().__init__(message, without_rows=without_rows)
        self.setting = setting or {}


class Part(NamedTuple):
    columns: list[pa.Array]
    positions: np.ndarray
    """Each row's place in its source, which the source can turn into words."""


@dataclass(frozen=True)
class RawTable:
    source: str
    names: list[str]
    parts: Iterator[Part]
    place: Callable[[int], str]
    layout: dict[str, str]
    remarks: list[Remark] = field(default_factory=list)
    """Complete once `parts` is used up."""
    decimal: str | None = POINT_IF_NO_COMMA
    """The mark that this kind of file uses when nothing shows otherwise."""
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The file's own codes for a gap, by column."""
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)
    """Why the column at this position cannot be used."""

    def locate(self, position: int) -> str:
        return f"{self.source}, {self.place(position)}"


def file_line(position: int) -> str:
    return f"line {position}"


def parts_of_rows(rows: Iterable[tuple[int, Sequence[Any]]], width: int) -> Iterator[Part]:
    """From rows of Python values, each with its position."""
    rows = iter(rows)
    while batch := list(islice(rows, max(1, CELLS_IN_PART // max(width, 1)))):
        positions, values = zip(*batch, strict=True)
        yield Part([column_of(column) for column in zip(*values, strict=True)], np.array(positions))


def column_of(values: Any) -> pa.Array:
    """Python values or a pandas column in their common type, else as text."""
    kinds = set(map(type, values)) - {type(None)} if isinstance(values, tuple) or values.dtype == object else set()
    # Arrow would make a date of a number that stands among dates.
    if len(kinds) <= 1 or kinds <= {int, float} or kinds <= {str, float}:
        try:
            return simplified(pa.array(values, from_pandas=True))
        except pa.ArrowException, OverflowError, TypeError, UnicodeError:
            pass
    return _spelled(values)


def simplified(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Text, or one of the four types that typing knows: integers, float64, booleans and microseconds in UTC."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        return simplified(array.dictionary).take(array.indices)
    if types.is_integer(kind) or types.is_float64(kind) or types.is_boolean(kind):
        return array
    if types.is_floating(kind) or (types.is_decimal(kind) and kind.scale):
        return array.cast(pa.string()).cast(pa.float64())  # By its digits: float32's 0.1 is 0.1, not 0.100000001.
    if types.is_timestamp(kind) or types.is_date(kind):
        return array.cast(pa.timestamp("us"), safe=False)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_decimal(kind) or types.is_null(kind):
        return array.cast(pa.string())
    return _spelled(array.to_pylist())


def joined(arrays: list[pa.Array]) -> pa.ChunkedArray:
    """One column from its pieces, as text if their types differ."""
    kinds = {array.type for array in arrays if array.null_count < len(array)} or {pa.string()}
    if len(kinds) > 1 and kinds != {pa.int64(), pa.float64()}:
        texts = [(as_strings(array).cast(pa.string()), pa.types.is_floating(array.type)) for array in arrays]
        return pa.chunked_array(
            [pc.replace_substring_regex(text, THOUSANDS_OR_DECIMAL, r"\00") if typed else text for text, typed in texts]
        )
    kind = kinds.pop() if len(kinds) == 1 else pa.float64()
    return pa.chunked_array(
        [array.cast(kind, False) if array.null_count < len(array) else pa.nulls(len(array), kind) for array in arrays],
        kind,
    )


def text_of(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, sort_keys=True)
    if isinstance(value, date):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).encode(errors="replace").decode()


def _spelled(values: Iterable[Any]) -> pa.Array:
    """Among text, the number 1.125 gets a further zero, so that no decimal comma can make a thousand of it."""
    padded = (re.sub(THOUSANDS_OR_DECIMAL, r"\g<0>0", str(v)) if isinstance(v, float) else v for v in values)
    return pa.array(map(text_of, padded), pa.string())
