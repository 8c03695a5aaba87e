"""CSV and its relatives: which mark separates the fields, and where the table starts."""

import csv
from collections import Counter
from collections.abc import Collection
from itertools import islice

from expectations.messages import shown
from expectations.reading.limits import check_shape
from expectations.reading.options import ReadOptions
from expectations.reading.parsing.numbers import POINT_IF_NO_COMMA
from expectations.reading.sources.header import HEAD_ROWS, find_header, is_blank, matches, title_remarks
from expectations.reading.sources.raw import RawTable, file_line
from expectations.reading.sources.rows import only_records
from expectations.reading.sources.splitting import Body, split_rows
from expectations.reading.sources.text import TextFile

DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
SAMPLE_LINES = 50
SAMPLE_CHARACTERS = 20_000


def open_delimited(file: TextFile, wanted: Collection[str], options: ReadOptions, *, whole: bool) -> RawTable:
    delimiter = options.delimiter or _delimiter(file, wanted)
    with file.open() as text:
        filled = (row for row in split_rows(text, delimiter, file.source) if not all(map(is_blank, row.cells)))
        rows = list(islice(filled, HEAD_ROWS))
    check_shape(file.source, file.line_ends - 1 if whole else 0, max((len(row.cells) for row in rows), default=0))
    head = [(row.line, row.cells) for row in rows]
    header = find_header(head, wanted, options.header, file.source)
    line, header_end, names = rows[header]
    # Stray separators may end the header, the rows or both.
    named = max(i + 1 for i, name in enumerate(names) if not is_blank(name))
    widths = Counter(len(row.cells) for row in rows[header + 1 :] if len(row.cells) >= named)
    width = max(widths, key=lambda width: (widths[width], width == len(names)), default=len(names))

    remarks = title_remarks(head, header, file.source)
    parts = Body(file, delimiter, header_end, width, options).parts(remarks)
    layout = {
        "format": "text, gzip" if file.packed else "text",
        "encoding": file.encoding,
        "delimiter": DELIMITERS.get(delimiter, shown(delimiter)),
        "header line": str(line),
    }
    decimal = {",": ".", ";": None}.get(delimiter, POINT_IF_NO_COMMA)
    return only_records(RawTable(file.source, names[:named], parts, file_line, layout, remarks, decimal), options)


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
