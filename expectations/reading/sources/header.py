"""Finding the row that names the columns, and matching its names to the spec's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from statistics import median

from expectations.errors import InputError
from expectations.messages import shown
from expectations.reading.parsing.cells import GAP_WORDS, GAPS, PADDING
from expectations.reading.table import Remark
from expectations.spelling import folded

HEAD_ROWS = 200
TITLE_ROWS = 10
SEPARATORS = PADDING + ",;|"
"""A cell of nothing else is what is left of stray separators."""
NUMBER = r"[-+]?\d+([.,]\d+)?"

Head = list[tuple[int, list[str]]]
"""The first rows that hold anything, each with its line."""


def is_blank(cell: str | None) -> bool:
    return not cell or not cell.strip(SEPARATORS)


def matches(row: list[str], wanted: Collection[str]) -> int:
    return len(set(map(folded, row)).intersection(map(folded, wanted)))


def find_header(head: Head, wanted: Collection[str], line: int | None, source: str) -> tuple[int, list[Remark]]:
    """The header's position in `head`, and a remark if titles stand above it."""
    header = _header(head, wanted, line, source)
    text = f"The header of {source} is on line {head[header][0]}. The lines above it were not read as data."
    return header, [Remark("title_rows", "info", None, text, "", {"header_line": head[header][0]})] if header else []


def _header(head: Head, wanted: Collection[str], line: int | None, source: str) -> int:
    """The row with most of the spec's columns, else the first full one."""
    if not head:
        raise InputError(f"{source} is empty. Export it again, with a header and at least one row.")
    if line is not None:
        return next((i for i, (number, _) in enumerate(head) if number >= line), len(head) - 1)
    filled = [sum(not is_blank(cell) for cell in row) for _, row in head]
    usual = median(filled)
    # pandas leaves the first cell of its header empty.
    first_full = next(i for i, (_, row) in enumerate(head) if filled[i] + is_blank(row[0]) > 2 / 3 * usual)
    found = [matches(row, wanted) for _, row in head]
    if max(found) > 1 or found[first_full]:
        return max(range(len(head)), key=lambda i: (found[i], i >= first_full, -i))
    # A single match below an equally full row is a value that happens to equal a column's name.
    if max(found) and filled[found.index(1)] not in filled[: found.index(1)]:
        return found.index(1)
    first_full = next(
        (i for i in range(first_full + 1, len(head) - 1)[:TITLE_ROWS] if _after_titles(head, i)), first_full
    )
    if first_full + 1 < len(head) and _numbers(head[first_full][1]) >= _numbers(head[first_full + 1][1]) > set():
        raise InputError(
            f"{source}, line {head[first_full][0]}: this looks like data, not like the names of columns.\n"
            f"Add a header row. If this is one, say `read: {{header: {head[first_full][0]}}}` in the spec."
        )
    return first_full


def _after_titles(head: Head, i: int) -> bool:
    """A title can be as wide as the table. Then an empty line follows it, and names above the first numbers."""
    (above, _), (line, names), (below, record) = head[i - 1 : i + 2]
    numbers = _numbers(record)
    if not (above + 1 < line == below - 1 and numbers and len(names) == len(record)) or _numbers(names):
        return False
    words = {folded(name) for name in names} - {*map(folded, GAPS), *GAP_WORDS}
    return len(words) == len(names) and not any(_numbers(row) >= numbers for _, row in head[1:i])


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def column_names(
    header: list[str], wanted: Collection[str], source: str, *, may_repeat: Callable[[str], bool]
) -> list[str]:
    """Each column's name: as `wanted` has it where it differs only in case or spaces, else tidied."""
    names = [unicodedata.normalize("NFC", " ".join(cell.strip(PADDING).split())) for cell in header]
    names = [unnamed(i) if is_blank(name) else re.sub(r'^"(.+)"$', r"\1", name) for i, name in enumerate(names)]
    names = [cell if cell in wanted else name for cell, name in zip(header, names, strict=True)]
    present = set(names)
    absent = {folded(name): name for name in reversed(list(wanted)) if name not in present}
    names = [name if name in wanted else absent.get(folded(name), name) for name in names]
    for name, count in Counter(names).items():
        if count > 1 and not may_repeat(name):
            raise InputError(
                f'{source} has {count} columns called "{shown(name)}". Rename one, or `ignore` that name.',
                without_rows=f"{source} has {count} columns of one name.",
            )
    return names


def _numbers(row: list[str]) -> set[int]:
    return {i for i, cell in enumerate(row) if re.fullmatch(NUMBER, cell.strip())}
