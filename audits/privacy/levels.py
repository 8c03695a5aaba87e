"""Levels that could be somebody's name or address: no model learns one, and nothing public names one."""

from typing import Any

import numpy as np
import pandas as pd

from audits.data.records import Records
from riskmodels.encoding import FEWEST_ROWS_TO_NAME, POOLED

MANY_ENTITIES = 10  # Fewer are sites or offices, such as four hospitals, which an audit is there to compare.


def of_one_entity(codes: np.ndarray, size: int, entities: np.ndarray | None) -> np.ndarray:
    """For each of `size` codes, whether all its rows belong to one entity of many. A negative code is no level."""
    if entities is None or len(pd.unique(entities)) < MANY_ENTITIES:
        return np.zeros(size, dtype=bool)
    codes, entities = codes[codes >= 0], entities[codes >= 0]
    any_owner = np.zeros(size, dtype=entities.dtype)
    any_owner[codes] = entities
    return np.bincount(codes, entities != any_owner[codes], size) == 0


def private_levels(values: pd.Series, entities: np.ndarray | None, fewest: int = FEWEST_ROWS_TO_NAME) -> pd.Index:
    """The levels that occur, but in under ten rows or for one entity of many. Numbers and dates have none."""
    if not isinstance(values.dtype, pd.CategoricalDtype | pd.StringDtype):
        return pd.Index([], dtype="str")
    codes, levels = pd.factorize(values)
    rare = np.bincount(codes[codes >= 0], minlength=len(levels)) < fewest
    return pd.Index(levels[rare | of_one_entity(codes, len(levels), entities)], dtype="str")


def pooled(frame: pd.DataFrame, records: Records, rows: Any) -> pd.DataFrame:
    """These `rows` of some of the records' columns, ready for a fit: their private levels are one level, POOLED.

    A model reads every level that it does not know as that one, so it needs no name to score these rows again.
    """
    frame, entities = frame.iloc[rows], records.entities_of(rows)
    private = {name: private_levels(values, entities) for name, values in frame.items()}
    return frame.assign(**{name: _pool(frame[name], levels) for name, levels in private.items() if len(levels)})


def _pool(values: pd.Series, levels: pd.Index) -> pd.Series:
    values = values.astype("category")
    kept = values.cat.categories.difference(levels).union([POOLED])
    return values.cat.set_categories(kept).mask(values.isin(levels), POOLED)
