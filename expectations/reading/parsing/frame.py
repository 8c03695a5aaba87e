"""Typing a whole table, in which one column can settle another's ambiguous spelling."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from expectations.errors import InputError
from expectations.reading.gathering import Gathered
from expectations.reading.options import ReadOptions
from expectations.reading.parsing.cells import Ambiguous, Cells, Parsed
from expectations.reading.parsing.columns import Hints, parse_column
from expectations.reading.parsing.levels import parse_text
from expectations.reading.parsing.numbers import POINT_IF_NO_COMMA
from expectations.reading.table import ColumnRule
from expectations.roles import Roles


def parse_columns(
    rows: Gathered, roles: Roles, options: ReadOptions, known: Mapping[str, ColumnRule]
) -> dict[str, Parsed]:
    """A column that is not in use causes no error and no remark."""
    in_use = {*roles.required, *roles.features_of(list(rows.names))}
    parsed: dict[str, Parsed] = {}
    waiting: list[tuple[Cells, Hints]] = []
    for name in rows.names:
        cells = Cells(name, rows.column(name), rows.source, rows.locate, options.missing_in(name), rows.start)
        hints = Hints(roles, options, known.get(name), options.decimal, options.dates)
        try:
            parsed[name] = parse_column(cells, hints)
        except InputError as error:
            if name in in_use and not isinstance(error, Ambiguous):
                raise
            waiting.append((cells, hints))
    settled = [column.rule for column in parsed.values()]
    for cells, hints in waiting:
        try:
            parsed[cells.name] = parse_column(cells, _with_context(hints, settled, rows))
        except InputError:
            if cells.name in in_use:
                raise
            parsed[cells.name] = parse_text(cells)
    return {
        name: parsed[name] if name in in_use else Parsed(parsed[name].values, parsed[name].rule) for name in rows.names
    }


def _with_context(hints: Hints, others: list[ColumnRule], rows: Gathered) -> Hints:
    """The spec comes first, then the other columns, then the reference rows, then the custom of the format."""
    before = hints.known or ColumnRule("text")
    customs = {piece.raw.decimal for piece in rows.pieces}
    custom = None if None in customs else _agreed(customs) or POINT_IF_NO_COMMA
    decimal = hints.decimal or _agreed(rule.decimal for rule in others) or before.decimal or custom
    return replace(hints, decimal=decimal, dates=hints.dates or _agreed(rule.dates for rule in others) or before.dates)


def _agreed(votes: Iterable[str | None]) -> str | None:
    cast = set(votes) - {None}
    return cast.pop() if len(cast) == 1 else None
