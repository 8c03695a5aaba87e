"""Reading the table that a spec names."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from audits.data.weights import weighted_rows
from audits.spec import Query, Spec
from expectations.errors import InputError
from expectations.messages import shown
from expectations.reading.limits import MAX_LEVELS
from expectations.reading.parsing.times import PERIOD_NUMBERS
from expectations.reading.reader import Data, read
from expectations.reading.table import ColumnRule, Table
from expectations.roles import Roles


def load_table(
    spec: Spec, data: Path | str | pd.DataFrame | None = None, *, known: Mapping[str, ColumnRule] | None = None
) -> Table:
    """The spec's table, or `data` in its place. `known` holds the rules that read the reference rows."""
    table = read(_data_of(spec) if data is None else data, spec.roles, spec.read, known)
    _check_levels(spec.roles, table)
    _check_ages(spec, table)
    return weighted_rows(table, spec.roles.weight)


def _data_of(spec: Spec) -> Data:
    if not isinstance(spec.data, Query):
        return spec.data
    from expectations.reading.sources.database import open_query

    return partial(open_query, spec.data.query, spec.data.url_env)


def _check_levels(roles: Roles, table: Table) -> None:
    in_use = {*roles.required, *roles.features_of(list(table.rules))} - {roles.id, roles.entity}
    for name, rule in table.rules.items():
        if name in in_use and (rule.type == "text" or len(rule.levels) > MAX_LEVELS):
            raise InputError(
                f'{table.source}: column "{shown(name)}" is past the limit of {MAX_LEVELS:,} levels. '
                "If it names rows or holds free text, put it under `id`, `entity` or `ignore`."
            )


def _check_ages(spec: Spec, table: Table) -> None:
    outcome, time = spec.columns.outcome, table.rules.get(spec.columns.time or "")
    if outcome and outcome.known_after and time and time.counts == PERIOD_NUMBERS:
        raise InputError(
            f'{table.source}: column "{shown(spec.columns.time)}" numbers its periods, so it cannot tell which rows '
            f"are {outcome.known_after} old. Give it dates, or remove `known_after`."
        )
