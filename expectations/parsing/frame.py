"""Typing a whole table, in which one column can settle another's ambiguous spelling."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from expectations.errors import InputError
from expectations.gathering import Gathered
from expectations.options import ReadOptions
from expectations.parsing.cells import Ambiguous, Cells, Parsed
from expectations.parsing.columns import Hints, parse_column
from expectations.parsing.levels import parse_text
from expectations.roles import Roles
from expectations.table import ColumnRule


def parse_columns(
    rows: Gathered, roles: Roles, options: ReadOptions, known: Mapping[str, ColumnRule]
) -> dict[str, Parsed]:
    """What a column's own values leave open is settled by the spec, else the other columns, else the `known` rules."""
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
    decimal = _agreed([column.rule.decimal for column in parsed.values()])
    dates = _agreed([column.rule.dates for column in parsed.values()])
    usual_decimal = _agreed([piece.raw.decimal or "either" for piece in rows.pieces])
    for cells, hints in waiting:
        before = hints.known or ColumnRule("text")
        mark = hints.decimal or decimal or before.decimal or (usual_decimal if usual_decimal != "either" else None)
        try:
            parsed[cells.name] = parse_column(
                cells, replace(hints, decimal=mark, dates=hints.dates or dates or before.dates)
            )
        except InputError:
            if cells.name in in_use:
                raise
            parsed[cells.name] = parse_text(cells)
    quiet = {"remarks": [], "strays": np.empty(0, dtype=int)}
    return {name: parsed[name] if name in in_use else replace(parsed[name], **quiet) for name in rows.names}  # type: ignore[arg-type]


def _agreed(votes: list[str | None]) -> str | None:
    cast = set(votes) - {None}
    return cast.pop() if len(cast) == 1 else None
