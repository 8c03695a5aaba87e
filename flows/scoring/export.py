"""Tables for people to open: written whole or not at all, with ids as text and no live formulas."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from expectations.errors import InputError
from flows.files import replacing

type Frames = pd.DataFrame | Iterable[pd.DataFrame]
"""A table, whole or in parts that have the same columns."""

FORMULA_START = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
PLAIN_NUMBER = r"^-?\d+(\.\d+)?$"
WORKBOOK_ROWS = 1_048_575
WIDEST_COLUMN = 60
FILTER_BUTTON = 4  # Its width beside a heading, in characters.
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_table(frames: Frames, path: Path) -> None:
    """In the format that the file's ending names."""
    writers: dict[str, Callable[[Frames, Path], None]] = {
        ".csv": write_csv,
        ".parquet": write_parquet,
        ".xlsx": write_workbook,
    }
    if path.suffix.lower() not in writers:
        raise InputError(f"{path.name}: the output must end in .csv, .parquet or .xlsx.")
    writers[path.suffix.lower()](frames, path)


def write_csv(frames: Frames, path: Path) -> None:
    """UTF-8. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    first, parts = _parts(frames)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(_inert(pa.array(map(str, first.columns), pa.string())).to_pylist())
    with replacing(path) as file:
        file.write(header.getvalue().encode())
        for table in map(_as_arrow, parts):
            columns = [_inert(column) if column.type == pa.string() else column for column in table.columns]
            pyarrow.csv.write_csv(
                pa.table(columns, table.column_names), file, pyarrow.csv.WriteOptions(include_header=False)
            )


def write_parquet(frames: Frames, path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    first, parts = _parts(frames)
    with replacing(path) as file, ParquetWriter(file, _as_arrow(first).schema) as writer:
        for part in parts:
            writer.write_table(_as_arrow(part))


def write_workbook(
    frames: Frames,
    path: Path,
    *,
    choices: Mapping[str, Sequence[str]] | None = None,
    widths: Mapping[str, int] | None = None,
) -> None:
    """One sheet with a fixed header and filters. `choices` gives columns a drop-down, and `widths` room to write."""
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    first, parts = _parts(frames)
    with replacing(path) as file:
        workbook = Workbook(write_only=True)
        sheet = workbook.create_sheet("Records")
        _lay_out(sheet, first, choices or {}, widths or {})
        try:
            rows = _fill(sheet, [str(name) for name in first.columns], parts)
            sheet.auto_filter.ref = f"A1:{get_column_letter(first.shape[1])}{rows + 1}"
            for name, values in (choices or {}).items():
                _add_drop_down(workbook, sheet, list(first.columns).index(name) + 1, rows, values)
        finally:
            workbook.save(file)  # Only saving closes the sheets' own temporary files.


def _parts(frames: Frames) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
    parts = iter([frames] if isinstance(frames, pd.DataFrame) else frames)
    first = next(parts)
    return first, chain([first], parts)


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    columns = []
    for _, values in frame.items():
        values = values.infer_objects()
        if values.dtype.kind == "M":
            columns.append(pa.array(values.dt.tz_convert(None) if values.dt.tz else values).cast("timestamp[s]", False))
        elif values.dtype.kind in "biuf":
            columns.append(pa.array(values))
        else:
            columns.append(pa.array(values.astype("string")).cast(pa.string()))
    return pa.table(columns, [str(name) for name in frame.columns])


def _inert(text: pa.Array) -> pa.Array:
    live = pc.match_substring_regex(text, FORMULA_START)
    if not pc.any(live).as_py():
        return text
    live = pc.and_not(live, pc.match_substring_regex(text, PLAIN_NUMBER))
    return pc.if_else(live, pc.binary_join_element_wise("'", text, ""), text)


def _cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell.cell import WriteOnlyCell

    if not isinstance(value, str):
        return value
    cell = WriteOnlyCell(sheet, NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", value))
    cell.data_type, cell.number_format = "s", "@"  # Text now, and still text after someone edits the cell.
    return cell


def _lay_out(sheet: Any, frame: pd.DataFrame, choices: Mapping[str, Sequence[str]], widths: Mapping[str, int]) -> None:
    from openpyxl.utils import get_column_letter

    sheet.freeze_panes = "A2"
    for position, (name, values) in enumerate(frame.head(200).items(), 1):
        longest = max(len(str(value)) for value in [name, *values, *choices.get(name, ())])
        width = max(longest + FILTER_BUTTON, widths.get(name, 10))
        sheet.column_dimensions[get_column_letter(position)].width = min(width, WIDEST_COLUMN)


def _fill(sheet: Any, names: list[str], parts: Iterator[pd.DataFrame]) -> int:
    from openpyxl.styles import Font

    header = [_cell(sheet, name) for name in names]
    for cell in header:
        cell.font = Font(bold=True)
    sheet.append(header)
    rows = 0
    for table in map(_as_arrow, parts):
        rows += len(table)
        if rows > WORKBOOK_ROWS:
            raise InputError(f"A workbook holds at most {WORKBOOK_ROWS:,} rows. Write .csv or .parquet instead.")
        for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
            sheet.append([_cell(sheet, value) for value in row])
    return rows


def _add_drop_down(workbook: Any, sheet: Any, position: int, rows: int, values: Sequence[str]) -> None:
    """The choices live on a hidden sheet, since a list within the rule can hold no comma and only 255 characters."""
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    if not values:
        return
    source = workbook.create_sheet(f"Choices{position}")
    source.sheet_state = "hidden"
    for value in values:
        source.append([_cell(source, str(value))])
    rule = DataValidation("list", f"{source.title}!$A$1:$A${len(values)}", allow_blank=True, showErrorMessage=True)
    letter = get_column_letter(position)
    rule.add(f"{letter}2:{letter}{max(rows, 1) + 1}")
    sheet.data_validations.append(rule)
