"""CSV and its relatives. Arrow splits the fields; Python's reader looks at the head and names lines."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from expectations.errors import InputError
from expectations.limits import MAX_LINE_BYTES, check_shape
from expectations.names import counted, folded, listed, shown
from expectations.options import ReadOptions
from expectations.parsing.numbers import POINT_IF_NO_COMMA
from expectations.sources.header import HEAD_ROWS, find_header, is_blank, matches, title_remarks
from expectations.sources.raw import Part, RawTable, Skippable
from expectations.sources.rows import only_records
from expectations.sources.text import TextFile, undecodable
from expectations.table import Remark

DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
SAMPLE_LINES = 50
SAMPLE_CHARACTERS = 20_000
MOST_LINES_NAMED = 20


def open_delimited(file: TextFile, wanted: Collection[str], options: ReadOptions, *, whole: bool) -> RawTable:
    delimiter = options.delimiter or _delimiter(file, wanted)
    filled = ((line, cells) for line, _, cells in _walk(file, delimiter) if not all(map(is_blank, cells)))
    head = list(islice(filled, HEAD_ROWS))
    check_shape(file.source, file.lines - 1 if whole else 0, max((len(cells) for _, cells in head), default=0))
    header = find_header(head, wanted, options.header, file.source)
    line, names = head[header]
    # Stray separators may end the header, the rows or both.
    named = max(i + 1 for i, name in enumerate(names) if not is_blank(name))
    widths = Counter(len(cells) for _, cells in head[header + 1 :] if len(cells) >= named)
    width = max(widths, key=lambda width: (widths[width], width == len(names)), default=len(names))
    header_end = next(end for start, end, _ in _walk(file, delimiter) if start == line)

    body = _Body(file, delimiter, header_end, width, options)
    remarks = title_remarks(head, header, file.source)
    layout = {
        "format": "text, gzip" if file.packed else "text",
        "encoding": file.encoding,
        "delimiter": DELIMITERS.get(delimiter, shown(delimiter)),
        "header line": str(line),
    }
    decimal = {",": ".", ";": None}.get(delimiter, POINT_IF_NO_COMMA)
    raw = RawTable(file.source, names[:named], body.parts(remarks), body.place, layout, remarks, decimal)
    return only_records(raw, options)


def _delimiter(file: TextFile, wanted: Collection[str]) -> str:
    """The one under which a line holds the spec's columns; among equals, the one that CleverCSV rates highest."""
    with file.open() as text:
        lines = [line.rstrip("\r\n")[:SAMPLE_CHARACTERS] for line in islice(text, SAMPLE_LINES) if line.strip()]
    found = {
        mark: max((matches(next(csv.reader([line], delimiter=mark)), wanted) for line in lines), default=0)
        for mark in DELIMITERS
    }
    best = [mark for mark in DELIMITERS if found[mark] == max(found.values()) and any(mark in line for line in lines)]
    if len(best) < 2:
        return best[0] if best else max(found, key=found.__getitem__)
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    sample = "\n".join(lines[: max(5, SAMPLE_CHARACTERS // max(map(len, lines)))]).replace("\0", "")
    dialects = {mark: SimpleDialect(mark, '"', "") for mark in best}
    scores = ConsistencyDetector().compute_consistency_scores(sample, list(dialects.values()))
    return max(best, key=lambda mark: scores[dialects[mark]].Q or 0)


def _walk(file: TextFile, delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's first line, last line and cells."""
    with file.open() as text:
        reader, end = csv.reader(text, delimiter=delimiter), 0
        try:
            for cells in reader:
                start, end = end + 1, reader.line_num
                yield start, end, cells
        except csv.Error:
            raise InputError(
                f"{file.source}, line {end + 1}: a cell is past the limit of 128 KB, or its quote is never closed."
            ) from None


@dataclass(frozen=True)
class _Body:
    """The records below the header."""

    file: TextFile
    delimiter: str
    header_end: int
    width: int
    options: ReadOptions

    def records(self) -> Iterator[tuple[int, int, list[str]]]:
        return (record for record in _walk(self.file, self.delimiter) if record[0] > self.header_end)

    def place(self, position: int) -> str:
        lines = (line for line, _, cells in self.records() if len(cells) == self.width)
        return f"line {next(islice(lines, position, None), self.file.lines)}"

    def parts(self, remarks: list[Remark]) -> Iterator[Part]:
        rows = 0
        try:
            for batch in self._batches():
                yield Part(batch.columns, np.arange(rows, rows + len(batch)))
                rows += len(batch)
        except pa.ArrowInvalid as error:
            if "UTF8" in str(error):
                raise undecodable(self.file.source) from None
            self._account_for_lines(remarks)
            if next(self.records(), None):
                raise InputError(f"{self.file.source} cannot be split into fields. Export it again.") from None
        else:
            if self.header_end + rows != self.file.lines:
                self._account_for_lines(remarks)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        def on_uneven(row: pyarrow.csv.InvalidRow) -> str:
            cells = next(csv.reader(io.StringIO(row.text[:100_000], newline=""), delimiter=self.delimiter), [])
            return "skip" if self.options.ragged_rows == "skip" or self._is_dispensable(cells) else "error"

        names = [str(position) for position in range(self.width)]
        with pa.input_stream(self.file.path, "gzip" if self.file.packed else None) as stream:
            yield from pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=self.header_end,
                    encoding=self.file.encoding,
                    block_size=4 * MAX_LINE_BYTES,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, newlines_in_values=self.file.has_quotes, invalid_row_handler=on_uneven
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )

    def _is_dispensable(self, cells: list[str]) -> bool:
        label = next((cell for cell in cells if not is_blank(cell)), None)
        return label is None or folded(label) in map(folded, self.options.skip_rows)

    def _account_for_lines(self, remarks: list[Remark]) -> None:
        """There are more lines than rows. Find out whether any of them is a record that was lost."""
        uneven: list[int] = []
        asked: list[int] = []
        for line, end, cells in self.records():
            if end > line and any(self._holds_a_row(cell) for cell in cells):
                raise InputError(
                    f"{self.file.source}, line {line}: a quote opens here and swallows the rows up to line {end}. "
                    "Close it, or remove it."
                )
            if len(cells) == self.width or all(map(is_blank, cells)):
                continue
            if not self._is_dispensable(cells) and self.options.ragged_rows == "stop":
                raise self._uneven(line, cells)
            (asked if self._is_dispensable(cells) else uneven).append(line)
        if asked:
            text = f"Left out of {self.file.source}, as `read.skip_rows` asks: line {listed(asked)}."
            remarks.append(Remark("skipped_rows", "info", None, text, evidence={"count": len(asked)}))
        if uneven:
            text = (
                f"{counted(len(uneven), 'row')} of {self.file.source} had too few or too many fields and "
                f"{'was' if len(uneven) == 1 else 'were'} left out: line {listed(uneven)}."
            )
            evidence = {"count": len(uneven), "lines": uneven[:MOST_LINES_NAMED]}
            remarks.append(Remark("ragged_rows", "warning", None, text, "Correct these lines in the file.", evidence))

    def _holds_a_row(self, cell: str) -> bool:
        """Whether a cell of several lines has as many separators as a record, where prose would add a space."""
        separators, spaced = cell.count(self.delimiter), cell.count(self.delimiter + " ")
        return "\n" in cell.replace("\r", "\n") and separators >= self.width - 1 and 2 * spaced < max(separators, 1)

    def _uneven(self, line: int, cells: list[str]) -> Skippable:
        cause = "A value is absent" if len(cells) < self.width else "A value may hold the separator without quotes"
        return Skippable(
            f"{self.file.source}, line {line}: this row has {counted(len(cells), 'field')}, but the others have "
            f"{self.width}. {cause}, so its values cannot be matched to columns.\n"
            "Correct the line, or leave such rows out, with a warning, by `read: {ragged_rows: skip}` in the spec.",
            {"ragged_rows": "skip"},
        )
