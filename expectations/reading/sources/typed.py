"""Sources whose values bring their own types: Parquet, Feather, JSON and pandas frames."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expectations.errors import InputError
from expectations.reading.limits import MAX_PART_BYTES, check_bytes, check_shape
from expectations.reading.sources.raw import CELLS_IN_PART, Part, RawTable, column_of, parts_of_rows, simplified
from expectations.reading.sources.text import TextFile


def data_row(position: int) -> str:
    return f"row {position + 1}"


def open_frame(frame: pd.DataFrame, wanted: Collection[str], source: str = "The frame") -> RawTable:
    check_shape(source, *frame.shape)
    if indexed := [name for name in frame.index.names if name in wanted and name not in frame.columns]:
        frame = frame.reset_index(indexed)
    parts = iter([Part([column_of(_plain(values)) for _, values in frame.items()], np.arange(len(frame)))])
    return RawTable(source, [*map(str, frame.columns)], parts, data_row, {"format": "frame"})


def open_parquet(path: Path, source: str, *, whole: bool) -> RawTable:
    from pyarrow.parquet import ParquetFile, read_schema

    # Text stays packed until its size is known: one long value, repeated, would fill any memory.
    texts = [field.name for field in read_schema(path) if field.type in (pa.string(), pa.large_string())]
    file = ParquetFile(path, pre_buffer=False, read_dictionary=texts)
    names = file.schema_arrow.names
    if whole:
        check_shape(source, file.metadata.num_rows, len(names))
        check_bytes(source, sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
    return _of_batches(
        source, names, file.iter_batches(CELLS_IN_PART // max(len(names), 16), use_threads=False), "Parquet"
    )


def open_feather(path: Path, source: str) -> RawTable:
    file = pa.ipc.open_file(pa.OSFile(str(path)), options=pa.ipc.IpcReadOptions(use_threads=False))
    return _of_batches(source, file.schema.names, map(file.get_batch, range(file.num_record_batches)), "Feather")


def open_json(file: TextFile) -> RawTable:
    """An array of records, or one record a line. A key that a record lacks is a gap, so the names take a pass."""
    with file.open() as text:
        content = text.read(1024)
        if is_array := content.lstrip().startswith("["):
            check_bytes(file.source, len(content := content + text.read(MAX_PART_BYTES)), MAX_PART_BYTES)
    unit, array = ("record", _loaded(content)) if is_array else ("line", None)
    alone = not is_array and file.line_ends <= 1

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        with file.open() as lines:
            loaded: Iterator[Any] = (_loaded(line) if line.strip() else {} for line in lines)
            for number, record in enumerate(array if isinstance(array, list) else loaded, 1):
                if not isinstance(record, dict) or (number == 1 and _holds_the_table(record, alone)):
                    raise InputError(
                        f"{file.source}, {unit} {number}: this is not a flat JSON object. The file must hold an array "
                        'of records, or one a line, as in {"id": 1, "weight": 8.5}.'
                    )
                if record:
                    yield number, record

    names: dict[str, None] = {}
    for _, record in records():
        names |= dict.fromkeys(record)
        check_shape(file.source, 0, len(names))
    parts = parts_of_rows(((number, [*map(record.get, names)]) for number, record in records()), len(names))
    return RawTable(
        file.source, list(names), parts, f"{unit} {{}}".format, {"format": "JSON", "encoding": file.encoding}
    )


def _holds_the_table(record: dict[str, Any], alone: bool) -> bool:
    """As in {"weight": {"0": 8.5}}, or in a file of nothing but {"count": 2, "data": [{...}, {...}]}."""
    nested = [value for value in record.values() if isinstance(value, dict | list)]
    wrapped = alone and any(isinstance(value, list) and value and isinstance(value[0], dict) for value in nested)
    return wrapped or 0 < len(nested) == len(record)


def _loaded(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return None


def _of_batches(source: str, names: list[str], batches: Iterable[pa.RecordBatch], kind: str) -> RawTable:
    kept = [i for i, name in enumerate(names) if not name.startswith("__index_level_")]
    check_shape(source, 0, len(kept))

    def parts() -> Iterator[Part]:
        rows = 0
        for batch in batches:
            check_bytes(source, sum(map(_text_bytes, batch.columns)), MAX_PART_BYTES)
            yield Part([simplified(batch.column(i)) for i in kept], rows + np.arange(len(batch)))
            rows += len(batch)

    return RawTable(source, [names[i] for i in kept], parts(), data_row, {"format": kind})


def _text_bytes(cells: pa.Array) -> int:
    if not (pa.types.is_dictionary(cells.type) and cells.type.value_type in (pa.string(), pa.large_string())):
        return 0
    return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices), min_count=0).as_py()


def _plain(values: pd.Series) -> pd.Series:
    """Periods and intervals by their names, also where they are a category's levels, as `pd.cut` leaves them."""
    dtype = values.cat.categories.dtype if isinstance(values.dtype, pd.CategoricalDtype) else values.dtype
    by_name = isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype | pd.SparseDtype)
    return values.astype(object).map(str, na_action="ignore").astype("str") if by_name else values
