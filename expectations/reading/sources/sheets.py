"""The sheets of .xlsx and .xls files, in one form."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import xlrd
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils import range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from expectations.reading.limits import MAX_WORKBOOK_BYTES, check_bytes

# Unless it holds every cell in memory, openpyxl tells of neither of these.
MERGED = re.compile(rb'mergeCell ref="(\w+:\w+)"')
UNSAVED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')

Cell = tuple[Any, str]
"""A value and its number format."""


class Sheet(NamedTuple):
    title: str
    visible: bool
    rows: Callable[[], Iterator[list[Cell]]]
    merged: list[tuple[int, int, int, int]]
    """The first column, first row, last column and last row of each range, from 1."""
    unsaved: list[str]
    """The cells, such as C2, with a formula that was never calculated."""


def xlsx_sheets(path: Path, source: str) -> Iterator[Sheet]:
    reader = ExcelReader(io.BytesIO(path.read_bytes()), read_only=True, data_only=True, keep_links=False)
    check_bytes(source, sum(item.file_size for item in reader.archive.infolist()), MAX_WORKBOOK_BYTES)
    reader.read()
    parts = {sheet.name: part.target for sheet, part in reader.parser.find_sheets()}

    def rows(sheet: Any) -> Iterator[list[Cell]]:
        sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
        for cells in sheet.iter_rows():
            yield [(cell.value, cell.number_format if getattr(cell, "has_style", False) else "") for cell in cells]

    for sheet in reader.wb.worksheets:
        xml = reader.archive.read(parts[sheet.title])
        merged = [range_boundaries(cells.decode()) for cells in MERGED.findall(xml)]
        unsaved = [cell.decode() for cell in UNSAVED.findall(xml)] if b"<f" in xml else []
        yield Sheet(sheet.title, sheet.sheet_state == "visible", partial(rows, sheet), merged, unsaved)


def xls_sheets(path: Path, source: str) -> Iterator[Sheet]:
    book = xlrd.open_workbook(path, logfile=io.StringIO(), formatting_info=True, ragged_rows=True)

    def read(cell: Any) -> Cell:
        value, style = cell.value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str
        if cell.ctype == xlrd.XL_CELL_DATE:
            return from_excel(value, MAC_EPOCH if book.datemode else WINDOWS_EPOCH, is_timedelta_format(style)), style
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            return int(value) if value.is_integer() else value, style
        return {xlrd.XL_CELL_TEXT: value, xlrd.XL_CELL_BOOLEAN: bool(value)}.get(cell.ctype), style

    def rows(sheet: Any) -> Iterator[list[Cell]]:
        return ([*map(read, cells)] for cells in sheet.get_rows())

    for sheet in book.sheets():
        merged = [(left + 1, top + 1, right, bottom) for top, bottom, left, right in sheet.merged_cells]
        yield Sheet(sheet.name, not sheet.visibility, partial(rows, sheet), merged, [])
