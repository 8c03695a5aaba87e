"""The column of sampling weights: how to recognise one, and what it must hold."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from expectations.errors import InputError
from expectations.messages import counted, listed, shown
from expectations.reading.table import Remark, Table

# Beside the plain names, those of Stata, the US census, IPUMS and NHANES. A bare "weight" is as often in kilograms.
SAMPLING_WEIGHT = re.compile(
    r"(sample|sampling|survey|svy|design|population|pop|p)(weights?|wgt|wt)|fnlwgt|pwgtp|perwt|wt(int|mec)\dyr"
)


def names_a_weight(name: str) -> bool:
    return bool(SAMPLING_WEIGHT.fullmatch(re.sub(r"[\W_]", "", name).lower()))


def unusable(values: pd.Series) -> np.ndarray:
    """The rows that hold no number of zero or more."""
    numbers = values if pd.api.types.is_float_dtype(values) else pd.to_numeric(values.astype(str), errors="coerce")
    return ~(np.isfinite(numbers) & (numbers >= 0)).to_numpy()


def weighted_rows(table: Table, name: str | None) -> Table:
    """Without the rows that stand for nobody. A column that is absent is left for the contract to report."""
    if name is None or name not in table.frame:
        return table
    values, column = table.frame[name], f'{table.source}: column "{shown(name)}"'
    if len(bad := np.flatnonzero(unusable(values))):
        raise InputError(
            f"{column} is empty, negative or no finite number in {counted(len(bad), 'row')} (first: "
            f"{listed((bad[:3] + 1).tolist())}), but a `weight` says how many rows of the population a row stands for."
            "\nCorrect those rows, give them 0 to leave them out, or name another column under `columns.weight`."
        )
    weights = values.astype(float)
    if not weights.any():
        raise InputError(f"{column} is 0 in every row, so no row counts. Name another column under `columns.weight`.")
    table = replace(table, frame=table.frame.assign(**{name: weights}))
    if weights.all():
        return table
    count = int((weights == 0).sum())
    text, kept = f"Left out for a weight of 0: {counted(count, 'row')}.", np.flatnonzero(weights)
    remark = Remark("zero_weights", "info", name, text, "", {"count": count})
    frame, own = (None if rows is None else rows.iloc[kept].reset_index(drop=True) for rows in (table.frame, table.own))
    return replace(table, frame=frame, own=own, remarks=(*table.remarks, remark), kept=kept)
