"""The sensitive columns as the groups that the spec means: with its bands, and with every way to say "unknown"."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from audits.spec.columns import Sensitive
from expectations.errors import InputError
from expectations.messages import shown
from expectations.reading.parsing.flags import spelling
from expectations.reading.parsing.unknown import says_unknown
from expectations.reading.table import Table


def sensitive_groups(frame: pd.DataFrame, attributes: Sequence[Sensitive], weight: np.ndarray | None) -> pd.DataFrame:
    from riskmodels.metrics.groups import as_groups

    known = pd.DataFrame({each.column: _known(frame[each.column], each) for each in attributes}, index=frame.index)
    return as_groups(known, weight, {each.column: each.bands for each in attributes})


def check_bands(table: Table, attributes: Sequence[Sensitive]) -> None:
    for each in attributes:
        if each.bands and each.column in table.frame and not is_numeric_dtype(_known(table.frame[each.column], each)):
            raise InputError(
                f'{table.source}: column "{shown(each.column)}" has `bands`, but does not hold only numbers. '
                "List the words that stand for no number under its `unknown`, or remove `bands`."
            )


def _known(values: pd.Series, attribute: Sensitive) -> pd.Series:
    """With gaps for the unknown. A column to be cut into bands comes as numbers, if all the rest are."""
    if is_datetime64_any_dtype(values):
        return values
    if is_numeric_dtype(values):
        return values.mask(values.isin(pd.to_numeric(pd.Series(attribute.unknown), errors="coerce")))
    levels, listed = (
        {level: spelling(level) for level in values.dropna().unique()},
        set(map(spelling, attribute.unknown)),
    )
    # A lone letter can stand for anything, except beside these two.
    listed |= {"u"} if {"m", "f"} <= set(levels.values()) else set()
    values = values.mask(
        values.isin([level for level, word in levels.items() if word in listed or says_unknown(level)])
    )
    if attribute.bands and (numbers := pd.to_numeric(values.astype("str"), errors="coerce")).count() == values.count():
        return numbers
    return values
