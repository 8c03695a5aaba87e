"""Excel workbooks: which sheet holds the table, and its values as people see them."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl.utils import coordinate_to_tuple

from expectations.errors import InputError
from expectations.messages import listed, shown, suggestion
from expectations.reading.limits import MAX_WORKBOOK_BYTES, check_bytes, check_shape
from expectations.reading.options import ReadOptions
from expectations.reading.sources.header import HEAD_ROWS, Head, find_header, is_blank, matches
from expectations.reading.sources.raw import RawTable, Wanted, parts_of_rows, text_of
from expectations.reading.sources.rows import only_records
from expectations.reading.sources.sheets import Sheet, xls_sheets, xlsx_sheets
from expectations.spelling import folded


def open_workbook(path: Path, source: str, wanted: Wanted, options: ReadOptions, *, zipped: bool) -> RawTable:
    check_bytes(source, path.stat().st_size, MAX_WORKBOOK_BYTES)
    with _decoding(source):
        sheets = list((xlsx_sheets if zipped else xls_sheets)(path, source))
    sheet, head = _choose_sheet(sheets, source, wanted, options.sheet)
    header, remarks = find_header(head, wanted, options.header, source)
    line, names = head[header]
    # The first edition read 62% as 0.62, unless it was text.
    earlier = {folded(name) for name, rule in wanted.items() if rule and rule.edition == 1 and rule.unit != "%"}
    fractions = {i for i, name in enumerate(names) if folded(name) in earlier}

    def fitted(values: list[Any]) -> list[Any]:
        """With one more column, which holds whatever stands past the header."""
        beyond = next((value for value in values[len(names) :] if value is not None), None)
        return [*values[: len(names)], *[None] * (len(names) - len(values)), beyond]

    rows = ((number, fitted(values)) for number, values in _rows(sheet, source, fractions) if number > line)
    advice = "holds a formula without a result. Open the workbook in a spreadsheet program, and save it."
    places = {cell: coordinate_to_tuple(cell) for cell in reversed(sheet.unsaved)}
    faults = {column - 1: f"{source}: cell {cell} {advice}" for cell, (row, column) in places.items() if row > line}
    layout = {"format": "Excel", "sheet": shown(sheet.title), "header line": str(line)}
    parts = parts_of_rows(rows, len(names) + 1)
    return only_records(RawTable(source, names, parts, "row {}".format, layout, remarks, faults=faults), options)


@contextmanager
def _decoding(source: str) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception:  # On a damaged file, both libraries raise errors of a dozen unrelated classes.
        raise InputError(
            f"{source} is damaged, has a password, or is a binary file but no workbook. Save it as plain .xlsx."
        ) from None


def _choose_sheet(sheets: list[Sheet], source: str, wanted: Wanted, name: str | None) -> tuple[Sheet, Head]:
    allowed = [sheet for sheet in sheets if (folded(sheet.title) == folded(name) if name else sheet.visible)]
    if not allowed:
        raise InputError(f'{source} has no sheet "{shown(name)}". {suggestion(name or "", (s.title for s in sheets))}')
    heads = [(sheet, _head(sheet, source)) for sheet in allowed]
    found = [max((matches(row, wanted) for _, row in head), default=-1) for _, head in heads]
    if len(best := [each for each, count in zip(heads, found, strict=True) if count == max(found)]) > 1 and best[0][1]:
        raise InputError(
            f"{source} has several sheets that could hold the table: {listed(sheet.title for sheet, _ in best)}.\n"
            f'Name one in the spec, as in `read: {{sheet: "{shown(best[0][0].title)}"}}`, or save that sheet alone.'
        )
    return best[0]


def _head(sheet: Sheet, source: str) -> Head:
    rows = ((number, [text_of(value) or "" for value in values]) for number, values in _rows(sheet, source))
    return list(islice(((number, cells) for number, cells in rows if not all(map(is_blank, cells))), HEAD_ROWS))


def _rows(sheet: Sheet, source: str, fractions: Collection[int] = ()) -> Iterator[tuple[int, list[Any]]]:
    """A merged cell's value holds for all of its rows, in its first column."""
    size, merged = 0, {(top, left - 1): bottom for left, top, _, bottom in sheet.merged if bottom > top}
    held: dict[int, tuple[int, Any]] = {}
    with _decoding(source):
        for number, cells in enumerate(sheet.rows(), 1):
            values = [_as_shown(*cell, fraction=i in fractions) if cell[1] else cell[0] for i, cell in enumerate(cells)]
            while values and values[-1] is None:
                values.pop()
            for i, (bottom, value) in held.items():
                if values and number <= bottom:
                    values += [None] * (i + 1 - len(values))
                    values[i] = value
            held |= {i: (merged[number, i], value) for i, value in enumerate(values) if (number, i) in merged}
            # A workbook stores a repeated text once, so its own size understates this.
            size += sum(len(value) for value in values if isinstance(value, str))
            check_bytes(source, size, MAX_WORKBOOK_BYTES)
            check_shape(source, number, len(values))
            if values:
                yield number, values


def _as_shown(value: Any, style: str, *, fraction: bool) -> Any:
    """A cell's format gives an id its leading zeros, and makes 62% of 0.62. A quoted or escaped % is only a sign."""
    if type(value) is int and re.fullmatch("00+", style):
        return str(value).zfill(len(style))
    if type(value) in (int, float) and not fraction and "%" in re.sub(r'"[^"]*"|[\\_*].', "", style):
        percent = f"{Decimal(str(value)).scaleb(2):f}"
        return f"{percent}0%" if "." in percent[-4:-3] else f"{percent}%"  # 1.2340 cannot pass for a thousand.
    return value
