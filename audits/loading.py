"""Reading the table that a spec names."""

import hashlib
from pathlib import Path

import pandas as pd

from audits.spec import Spec
from expectations.table import ColumnRule, Table


def load_table(
    spec: Spec, data: Path | pd.DataFrame | None = None, *, known: dict[str, ColumnRule] | None = None
) -> Table:
    """The spec's table, or `data` in its place. `known` holds the rules that read the reference rows."""
    source = spec.data if data is None else data
    frame = source.reset_index(drop=True) if isinstance(source, pd.DataFrame) else pd.read_csv(source)
    roles, rules = spec.roles, {}
    for name, values in list(frame.items()):
        if name in roles.flags:
            positive = roles.positive.get(name)
            frame[name] = (values == positive).where(values.notna()).astype(float) if positive else values.astype(float)
            rules[name] = ColumnRule("flag")
        elif name == roles.time:
            frame[name], rules[name] = pd.to_datetime(values.astype(str)), ColumnRule("time")
        elif name in (roles.id, roles.entity):
            frame[name], rules[name] = values.astype("str"), ColumnRule("text")
        elif name in (*roles.categorical, roles.category) or not pd.api.types.is_numeric_dtype(values):
            frame[name], rules[name] = values.astype("str").astype("category"), ColumnRule("categorical")
        else:
            frame[name], rules[name] = values.astype(float), ColumnRule("numeric")
    return Table(frame, rules, "table", hashlib.sha256(pd.util.hash_pandas_object(frame).to_numpy()).hexdigest())
