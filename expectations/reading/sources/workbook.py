"""Excel workbooks."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import openpyxl

from expectations.errors import InputError
from expectations.messages import listed, shown, suggestion
from expectations.reading.limits import MAX_WORKBOOK_BYTES, check_bytes, check_shape
from expectations.reading.options import ReadOptions
from expectations.reading.sources.header import HEAD_ROWS, Head, find_header, is_blank, matches, title_remarks
from expectations.reading.sources.raw import RawTable, parts_of_rows, text_of
from expectations.reading.sources.rows import only_records
from expectations.spelling import folded

DAMAGE = (zipfile.BadZipFile, KeyError, ParseError, ValueError, TypeError, IndexError)


def open_workbook(path: Path, source: str, wanted: Collection[str], options: ReadOptions) -> RawTable:
    check_bytes(source, path.stat().st_size, MAX_WORKBOOK_BYTES)
    content = io.BytesIO(path.read_bytes())
    try:
        check_bytes(source, sum(item.file_size for item in zipfile.ZipFile(content).infolist()), MAX_WORKBOOK_BYTES)
        workbook = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
    except InputError:
        raise
    except DAMAGE:
        raise _damaged(source) from None
    sheet, head = _choose_sheet(workbook, source, wanted, options.sheet)
    header = find_header(head, wanted, options.header, source)
    line, names = head[header]
    width = len(names) + 1  # One more, which holds whatever stands past the header.

    def fitted(values: list[Any]) -> list[Any]:
        beyond = next((value for value in values[len(names) :] if value is not None), None)
        return [*values[: len(names)], *[None] * (len(names) - len(values)), beyond]

    rows = ((number, fitted(values)) for number, values in _rows(sheet, source) if number > line)
    layout = {"format": "Excel", "sheet": shown(sheet.title), "header line": str(line)}
    remarks = title_remarks(head, header, source)
    return only_records(RawTable(source, names, parts_of_rows(rows, width), "row {}".format, layout, remarks), options)


def _damaged(source: str) -> InputError:
    return InputError(f"{source} is damaged, or not an Excel workbook. Save it as .xlsx or CSV; unpack a zip file.")


def _choose_sheet(workbook: Any, source: str, wanted: Collection[str], name: str | None) -> tuple[Any, Head]:
    sheets = [sheet for sheet in workbook.worksheets if name or sheet.sheet_state == "visible"]
    if name and not (sheets := [sheet for sheet in sheets if folded(sheet.title) == folded(name)]):
        raise InputError(f'{source} has no sheet "{shown(name)}". {suggestion(name, workbook.sheetnames)}')
    heads = {sheet: head for sheet in sheets if (head := _head(sheet, source))}
    found = {sheet: max(matches(row, wanted) for _, row in head) for sheet, head in heads.items()}
    best = [sheet for sheet in heads if found[sheet] == max(found.values())]
    if len(best) > 1:
        raise InputError(
            f"{source} has several sheets that could hold the table: {listed(sheet.title for sheet in best)}.\n"
            f'Name one in the spec, as in `read: {{sheet: "{shown(best[0].title)}"}}`, or save that sheet alone.'
        )
    return (best[0], heads[best[0]]) if best else (None, [])


def _head(sheet: Any, source: str) -> Head:
    rows = ((number, [text_of(value) or "" for value in values]) for number, values in _rows(sheet, source))
    return list(islice(((number, cells) for number, cells in rows if not all(map(is_blank, cells))), HEAD_ROWS))


def _rows(sheet: Any, source: str) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    size = 0
    try:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            values = [_value(cell) for cell in cells]
            while values and values[-1] is None:
                values.pop()
            # A workbook stores a repeated text once, so its own size understates this.
            size += sum(len(value) for value in values if isinstance(value, str))
            check_bytes(source, size, MAX_WORKBOOK_BYTES)
            check_shape(source, number, len(values))
            if values:
                yield number, values
    except InputError:
        raise
    except DAMAGE:
        raise _damaged(source) from None


def _value(cell: Any) -> Any:
    """An id is often stored as a number and given its leading zeros by the cell's format."""
    value = cell.value
    if type(value) is int and cell.has_style and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value
