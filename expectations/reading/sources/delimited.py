"""CSV and its relatives: which mark separates the fields, where the table starts, and its rows."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import filterfalse, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions

from expectations.errors import InputError
from expectations.messages import counted, listed, shown
from expectations.reading.limits import MAX_LINE_BYTES, check_shape
from expectations.reading.options import ReadOptions
from expectations.reading.parsing.numbers import POINT_IF_NO_COMMA
from expectations.reading.sources.header import HEAD_ROWS, find_header, is_blank, matches
from expectations.reading.sources.raw import Part, RawTable, Skippable, file_line
from expectations.reading.sources.rows import only_records, skipped_remark
from expectations.reading.sources.text import TextFile
from expectations.reading.table import Remark
from expectations.spelling import folded

DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
SAMPLE = 20_000
BLOCK_CHARACTERS = 4 * 1024**2
LINE_END = "\r\n|\r|\n"


def open_delimited(file: TextFile, wanted: Collection[str], options: ReadOptions, *, whole: bool) -> RawTable:
    delimiter = options.delimiter or _delimiter(file, wanted)
    head = list(islice(_filled_rows(file, delimiter), HEAD_ROWS))
    check_shape(file.source, file.line_ends - 1 if whole else 0, max((len(row) for _, row in head), default=0))
    header, remarks = find_header(head, wanted, options.header, file.source)
    line, names = head[header]
    # Stray separators may end the header, the rows or both.
    named = max(i + 1 for i, name in enumerate(names) if not is_blank(name))
    widths = Counter(len(row) for _, row in head[header + 1 :] if len(row) >= named)
    width = max(widths, key=lambda width: (widths[width], width == len(names)), default=len(names))

    parts = _parts(file, delimiter, line + len(re.findall(LINE_END, " ".join(names))), width, options, remarks)
    mark = DELIMITERS.get(delimiter, shown(delimiter))
    layout = {"format": "text", "encoding": file.encoding, "delimiter": mark, "header line": str(line)}
    decimal = {",": ".", ";": None}.get(delimiter, POINT_IF_NO_COMMA)
    return only_records(RawTable(file.source, names[:named], parts, file_line, layout, remarks, decimal), options)


def _delimiter(file: TextFile, wanted: Collection[str]) -> str:
    """CleverCSV's choice among the marks that would give a line the spec's columns."""
    with file.open() as text:
        lines = [line[:SAMPLE].replace("\0", "") for line in text.readlines(SAMPLE) or [""]]
    marks = [mark for mark in DELIMITERS if any(mark in line for line in lines)] or [","]
    found = {mark: max(matches(next(csv.reader([line], delimiter=mark)), wanted) for line in lines) for mark in marks}
    dialects = [SimpleDialect(mark, '"', "") for mark in marks if found[mark] == max(found.values())]
    scores = ConsistencyDetector().compute_consistency_scores("".join(lines), dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)


def _filled_rows(file: TextFile, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """For a look at the first lines, whose widths differ."""
    with file.open() as text:
        reader, line = csv.reader(text, delimiter=delimiter), 1
        try:
            for cells in reader:
                if not all(map(is_blank, cells)):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise _open_quote(file, line) from None


def _parts(
    file: TextFile, delimiter: str, done: int, width: int, options: ReadOptions, remarks: list[Remark]
) -> Iterator[Part]:
    """The rows below line `done`, by their lines. Those left out are added to `remarks` at the end."""
    skipped, ragged, lines = list[int](), list[int](), list[str]()
    with file.open() as text:
        list(islice(text, done))
        # A quoted cell may run on past a block. Its lines are then split with the next.
        while sum(map(len, lines)) <= MAX_LINE_BYTES and (more := text.readlines(BLOCK_CHARACTERS)):
            columns, misfits, starts = _split(lines := lines + more, delimiter, width)
            numbers = done + starts[:-1] + 1
            for tall in np.flatnonzero(np.diff(starts) > 1):
                if _holds_a_row("".join(lines[starts[tall] : starts[tall + 1]]), delimiter, width):
                    raise _open_quote(file, numbers[tall])
            for row, misfit in misfits.items():
                label = next(filterfalse(is_blank, next(csv.reader([misfit.text[:SAMPLE]], delimiter=delimiter))), "")
                if folded(label) in map(folded, options.skip_rows):
                    skipped.append(int(numbers[row]))
                elif label and options.ragged_rows == "stop":
                    raise _ragged_error(file, numbers[row], misfit.actual_columns, width)
                elif label:
                    ragged.append(int(numbers[row]))
            yield Part(columns, np.delete(numbers, list(misfits)))
            done, lines = done + int(starts[-1]), lines[starts[-1] :]
    if lines:
        raise _open_quote(file, done + 1)
    if skipped:
        remarks.append(skipped_remark(file.source, [*map(file_line, skipped)]))
    if ragged:
        where = f": line {listed(ragged)}"
        note = f"Left out of {file.source}, for too few or too many fields{where}."
        evidence = {"count": len(ragged), "lines": ragged[:20]}
        action = "Correct these lines in the file."
        remarks.append(Remark("ragged_rows", "warning", None, note, action, evidence, private=(where,)))


def _split(lines: list[str], delimiter: str, width: int) -> tuple[list[pa.Array], dict[int, InvalidRow], np.ndarray]:
    """The rows of this width, the others by their number, and where each starts and the last whole one ends."""
    misfits, names = {}, [str(position) for position in range(width)]

    def misfit(row: InvalidRow) -> str:
        misfits[row.number - 1] = row
        return "skip"

    # Arrow gets its own copy and no threads: one that lets go of a Python object while Python exits aborts the process.
    # The added line is the last row, unless a quote is still open. Either way that row is dropped.
    content = pa.BufferOutputStream()
    size = content.write("".join([*lines, "" if lines[-1].endswith(("\r", "\n")) else "\n", "end"]).encode())
    table = pyarrow.csv.read_csv(
        content.getvalue(),
        pyarrow.csv.ReadOptions(column_names=names, block_size=size + 1, use_threads=False),
        ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=misfit
        ),
        ConvertOptions(column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True),
    )
    heights = np.ones(len(table) + len(misfits), dtype=int)
    if len(heights) <= len(lines):
        breaks = sum(pc.count_substring_regex(cells, LINE_END).fill_null(0).to_numpy() for cells in table.columns)
        heights[np.delete(np.arange(len(heights)), list(misfits))] += breaks
        heights[list(misfits)] += np.array([len(re.findall(LINE_END, row.text)) for row in misfits.values()], int)
    table = table if misfits.pop(len(heights) - 1, None) else table[:-1]
    return [cells.combine_chunks() for cells in table.columns], misfits, heights.cumsum() - heights


def _holds_a_row(row: str, delimiter: str, width: int) -> bool:
    """Whether a cell of several lines has as many separators as a record, where prose would add a space."""
    tall = [cell for cell in re.findall(r'"((?:[^"]|"")*)"', row) if re.search(LINE_END, cell)]
    return any(cell.count(delimiter) >= max(width - 1, 2 * cell.count(delimiter + " ") + 1) for cell in tall)


def _open_quote(file: TextFile, line: int) -> InputError:
    return InputError(f"{file.source}, line {line}: a quote opens here and swallows the rows below. Close it.")


def _ragged_error(file: TextFile, line: int, fields: int, width: int) -> Skippable:
    cause = "A value is absent" if fields < width else "A value may hold the separator without quotes"
    return Skippable(
        f"{file.source}, line {line}: this row has {counted(fields, 'field')}, but the others have {width}. "
        f"{cause}, so its values cannot be matched to columns.\n"
        "Correct the line, or leave such rows out, with a warning, by `read: {ragged_rows: skip}` in the spec.",
        {"ragged_rows": "skip"},
    )
