"""Sources whose values bring their own types: Parquet, JSON Lines and pandas frames."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expectations.errors import InputError
from expectations.reading.limits import MAX_PART_BYTES, check_bytes, check_shape
from expectations.reading.sources.raw import (
    CELLS_IN_PART,
    Part,
    RawTable,
    column_of,
    file_line,
    parts_of_rows,
    simplified,
)
from expectations.reading.sources.text import TextFile


def data_row(position: int) -> str:
    return f"row {position + 1}"


def open_frame(frame: pd.DataFrame, wanted: Collection[str]) -> RawTable:
    check_shape("The frame", *frame.shape)
    if indexed := [name for name in frame.index.names if name in wanted and name not in frame.columns]:
        frame = frame.reset_index(indexed)
    by_name = (pd.PeriodDtype, pd.IntervalDtype, pd.SparseDtype)
    columns = [column_of(_spelled(values) if _holds(values, by_name) else values) for _, values in frame.items()]
    parts = iter([Part(columns, np.arange(len(frame)))])
    return RawTable("The frame", [str(name) for name in frame.columns], parts, data_row, {"format": "frame"})


def open_parquet(path: Path, source: str, *, whole: bool) -> RawTable:
    from pyarrow.parquet import ParquetFile, read_schema

    damaged = InputError(f"{source} is a damaged Parquet file. Export it again.")
    try:
        # Text stays packed until its size is known: one long value, repeated, would fill any memory.
        texts = [field.name for field in read_schema(path) if field.type in (pa.string(), pa.large_string())]
        file = ParquetFile(path, pre_buffer=False, read_dictionary=texts)
    except pa.ArrowException:
        raise damaged from None
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    check_shape(source, file.metadata.num_rows if whole else 0, len(names))
    if whole:
        check_bytes(source, sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))

    def parts() -> Iterator[Part]:
        rows = 0
        try:
            for batch in file.iter_batches(CELLS_IN_PART // max(len(names), 16), use_threads=False):
                check_bytes(source, sum(map(_text_bytes, batch.columns)), MAX_PART_BYTES)
                columns = zip(batch.schema.names, batch.columns, strict=True)
                yield Part(
                    [simplified(cells) for name, cells in columns if name in names], rows + np.arange(len(batch))
                )
                rows += len(batch)
        except pa.ArrowException:
            raise damaged from None
        finally:
            file.close()

    return RawTable(source, names, parts(), data_row, {"format": "Parquet"})


def open_json_lines(file: TextFile) -> RawTable:
    """A key that a line lacks is a gap, so the names take a pass of their own."""
    names: dict[str, None] = {}
    for _, record in _json_records(file):
        names |= dict.fromkeys(record)
        check_shape(file.source, 0, len(names))
    rows = ((line, [record.get(name) for name in names]) for line, record in _json_records(file))
    layout = {"format": "JSON Lines", "encoding": file.encoding}
    return RawTable(file.source, list(names), parts_of_rows(rows, len(names)), file_line, layout)


def _text_bytes(cells: pa.Array) -> int:
    if not (pa.types.is_dictionary(cells.type) and cells.type.value_type in (pa.string(), pa.large_string())):
        return 0
    return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices), min_count=0).as_py()


def _json_records(file: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    with file.open() as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{file.source}, line {number}: this is not one JSON object. "
                    'JSON Lines holds one record a line, as in {"id": 1, "weight": 8.5}.'
                )
            yield number, record


def _holds(values: pd.Series, kinds: tuple[type, ...]) -> bool:
    """Also where they are a category's levels, as `pd.cut` leaves them."""
    dtype = values.dtype
    return isinstance(dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype, kinds)


def _spelled(values: pd.Series) -> pd.Series:
    return values.astype(object).map(str, na_action="ignore").astype("str")
