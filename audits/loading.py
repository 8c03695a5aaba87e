"""Reading the table that a spec names."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from audits.spec import Query, Spec
from expectations.errors import InputError
from expectations.names import shown
from expectations.parsing.times import PERIOD_NUMBERS
from expectations.reading import Data, read
from expectations.table import ColumnRule, Table


def load_table(
    spec: Spec, data: Path | str | pd.DataFrame | None = None, *, known: Mapping[str, ColumnRule] | None = None
) -> Table:
    """The spec's table, or `data` in its place. `known` holds the rules that read the reference rows."""
    table = read(_data_of(spec) if data is None else data, spec.roles, spec.read, known)
    outcome, time = spec.columns.outcome, table.rules.get(spec.columns.time or "")
    if outcome and outcome.known_after and time and time.counts == PERIOD_NUMBERS:
        raise InputError(
            f'{table.source}: column "{shown(spec.columns.time)}" numbers its periods, so it cannot tell which rows '
            f"are {outcome.known_after} old. Give it dates, or remove `known_after`."
        )
    return table


def _data_of(spec: Spec) -> Data:
    if not isinstance(spec.data, Query):
        return spec.data
    from expectations.sources.database import open_query

    return partial(open_query, spec.data.query, spec.data.url_env)
