"""Splitting delimited text into fields, a block of lines at a time.

Arrow splits a block in which every line is one full row, and Python's slower reader any other. Arrow gets no Python
object: no file, buffer or callback. One of its threads may be the last to let go of it, and if Python is exiting by
then, the process aborts.
"""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from expectations.errors import InputError
from expectations.messages import counted, listed
from expectations.reading.options import ReadOptions
from expectations.reading.sources.header import is_blank
from expectations.reading.sources.raw import Part, Skippable, file_line
from expectations.reading.sources.rows import skipped_remark
from expectations.reading.sources.text import TextFile
from expectations.reading.table import Remark
from expectations.spelling import folded

BLOCK_CHARACTERS = 4 * 1024**2
MOST_LINES_NAMED = 20


class Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]


def split_rows(lines: Iterable[str], delimiter: str, source: str, lines_before: int = 0) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=delimiter), lines_before + 1
    try:
        for cells in reader:
            yield Row(line, lines_before + reader.line_num, cells)
            line = lines_before + reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{source}, line {line}: a cell is past the limit of 128 KB, or its quote is never closed."
        ) from None


@dataclass(frozen=True)
class Body:
    """The rows below the header, each of which should have `width` fields."""

    file: TextFile
    delimiter: str
    header_end: int
    width: int
    options: ReadOptions
    _skipped: list[int] = field(default_factory=list)
    _ragged: list[int] = field(default_factory=list)

    def parts(self, remarks: list[Remark]) -> Iterator[Part]:
        """A row's position is its line. Rows that were left out are added to `remarks` at the end."""
        with self.file.open() as text:
            done = len(list(islice(text, self.header_end)))
            while block := text.readlines(BLOCK_CHARACTERS):
                end = done + len(block)
                if columns := self._split_by_arrow(block):
                    yield Part(columns, np.arange(done, end) + 1)
                else:
                    # A quoted cell may run on past the block.
                    rows = _through(end, split_rows(chain(block, text), self.delimiter, self.file.source, done))
                    yield self._part([row for row in rows if self._keeps(row)])
                    end = rows[-1].last_line
                done = end
        if self._skipped:
            remarks.append(skipped_remark(self.file.source, [*map(file_line, self._skipped)]))
        if self._ragged:
            remarks.append(self._ragged_remark())

    def _split_by_arrow(self, block: list[str]) -> list[pa.Array] | None:
        content = pa.BufferOutputStream()  # A copy in Arrow's own memory.
        size = content.write("".join(block).encode())
        names = [str(position) for position in range(self.width)]
        try:
            table = pyarrow.csv.read_csv(
                content.getvalue(),
                pyarrow.csv.ReadOptions(column_names=names, block_size=size + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != len(block):
            return None
        ends_within_quotes = (table[-1][-1].as_py() or "").endswith(("\n", "\r"))
        return None if ends_within_quotes else table.combine_chunks().to_batches()[0].columns

    def _part(self, rows: list[Row]) -> Part:
        cells = pa.array(list(chain.from_iterable(row.cells for row in rows)), pa.string())
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        columns = [cells.take(np.arange(column, len(cells), self.width)) for column in range(self.width)]
        return Part(columns, np.array([row.line for row in rows], dtype=int))

    def _keeps(self, row: Row) -> bool:
        """A row of another width is refused, unless it is empty or the spec leaves it out."""
        if row.last_line > row.line and any(map(self._holds_a_row, row.cells)):
            raise InputError(
                f"{self.file.source}, line {row.line}: a quote opens here and swallows the rows up to line "
                f"{row.last_line}. Close it, or remove it."
            )
        if len(row.cells) == self.width:
            return True
        if label := next((cell for cell in row.cells if not is_blank(cell)), None):
            if folded(label) in map(folded, self.options.skip_rows):
                self._skipped.append(row.line)
            elif self.options.ragged_rows == "skip":
                self._ragged.append(row.line)
            else:
                raise self._ragged_error(row)
        return False

    def _holds_a_row(self, cell: str) -> bool:
        """Whether a cell of several lines has as many separators as a record, where prose would add a space."""
        separators, spaced = cell.count(self.delimiter), cell.count(self.delimiter + " ")
        return "\n" in cell.replace("\r", "\n") and separators >= self.width - 1 and 2 * spaced < max(separators, 1)

    def _ragged_error(self, row: Row) -> Skippable:
        cause = "A value is absent" if len(row.cells) < self.width else "A value may hold the separator without quotes"
        return Skippable(
            f"{self.file.source}, line {row.line}: this row has {counted(len(row.cells), 'field')}, but the others "
            f"have {self.width}. {cause}, so its values cannot be matched to columns.\n"
            "Correct the line, or leave such rows out, with a warning, by `read: {ragged_rows: skip}` in the spec.",
            {"ragged_rows": "skip"},
        )

    def _ragged_remark(self) -> Remark:
        lines = self._ragged
        text = (
            f"{counted(len(lines), 'row')} of {self.file.source} had too few or too many fields and "
            f"{'was' if len(lines) == 1 else 'were'} left out: line {listed(lines)}."
        )
        evidence = {"count": len(lines), "lines": lines[:MOST_LINES_NAMED]}
        return Remark("ragged_rows", "warning", None, text, "Correct these lines in the file.", evidence)


def _through(line: int, rows: Iterator[Row]) -> list[Row]:
    """The rows up to the one that holds this line, and no line more."""
    taken = [next(rows)]
    while taken[-1].last_line < line:
        taken.append(next(rows))
    return taken
