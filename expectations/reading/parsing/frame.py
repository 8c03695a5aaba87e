"""Typing a whole table, in which one column can settle another's ambiguous spelling."""

from collections.abc import Mapping

from expectations.errors import InputError
from expectations.messages import shown
from expectations.reading.gathering import Gathered, agreed
from expectations.reading.options import ReadOptions
from expectations.reading.parsing.cells import Cells, Parsed
from expectations.reading.parsing.columns import Hints, parse_column
from expectations.reading.parsing.levels import parse_text
from expectations.reading.table import ColumnRule
from expectations.roles import Roles


def parse_columns(
    rows: Gathered, roles: Roles, options: ReadOptions, known: Mapping[str, ColumnRule]
) -> tuple[dict[str, Parsed], list[InputError]]:
    """A column that cannot be typed stays text. Its error, like any remark, counts only if the column is in use."""
    parsed, waiting, errors = dict[str, Parsed](), list[Cells](), list[InputError]()
    for name in rows.names:
        cells = rows.cells(name, options.missing_in(name))
        try:
            parsed[name] = parse_column(cells, Hints(roles, options, known.get(name), options.decimal, options.dates))
        except InputError:
            waiting.append(cells)
    # The spec comes first, then the other columns, then the reference rows, then the custom of the format.
    decimal = options.decimal or agreed(column.rule.decimal for column in parsed.values())
    dates = options.dates or agreed(column.rule.dates for column in parsed.values())
    in_use = {*roles.required, *roles.features_of(list(rows.names))}
    for cells in waiting:
        before = known.get(cells.name, ColumnRule("text"))
        context = decimal or before.decimal or rows.decimal, dates or before.dates
        try:
            parsed[cells.name] = parse_column(cells, Hints(roles, options, known.get(cells.name), *context))
        except InputError as error:
            cause = f'{cells.source}: column "{shown(cells.name)}" holds a value that cannot be read as the spec asks.'
            errors += [InputError(str(error), without_rows=cause)] if cells.name in in_use else []
            parsed[cells.name] = parse_text(cells)
    parsed |= {name: Parsed(column.values, column.rule) for name, column in parsed.items() if name not in in_use}
    return {name: parsed[name] for name in rows.names}, errors
