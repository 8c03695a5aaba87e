"""Sensitive columns as groups, and which groups are large enough to judge."""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from riskmodels.base import check_aligned
from riskmodels.encoding import as_frame, factorize, level_name, typed
from riskmodels.metrics.weights import as_counts

UNKNOWN = "unknown"
MIN_ROWS = 100  # With 50 rows, random scores reach a sensitive AUC of 0.57.
MIN_ENTITIES = 10  # An error that is clustered on fewer is itself too uncertain.
FEWEST_SHOWN = 5  # The rate of a smaller group would tell on its members.
MOST_VALUES_UNBANDED = 20  # Up to here, numbers are more often codes or grades than measurements.
NO_GROUPS = "sensitive_features holds no two groups large enough to compare, so this model ignores fairness."


def as_groups(
    sensitive_features: Any, weight: np.ndarray | None = None, bands: Mapping[str, Sequence[float]] | None = None
) -> pd.DataFrame:
    """Each sensitive column as a category of text. Gaps are "unknown"; numbers with many values fall in quartiles.

    Numbers that are codes keep their levels if they come as text or as a pandas category. `bands` gives, by column,
    where to cut instead.

    >>> as_groups(pd.Series([1, 2, None], name="sex"))["sex"].tolist()
    ['1', '2', 'unknown']
    """
    if isinstance(sensitive_features, pd.Series | pd.Categorical | dict) or np.ndim(sensitive_features) == 1:
        name = getattr(sensitive_features, "name", None)
        columns = sensitive_features if isinstance(sensitive_features, dict) else {name or "group": sensitive_features}
        frame = pd.DataFrame(columns)
    else:
        frame = pd.DataFrame(sensitive_features)
    frame = as_frame(frame)
    groups = {name: _levels(typed(values), weight, (bands or {}).get(str(name), ())) for name, values in frame.items()}
    return pd.DataFrame(groups, index=frame.index)


def groups_of_rows(rows: Any, sensitive_features: Any) -> pd.DataFrame:
    """As `as_groups`, but refuses groups that cannot be paired with the `rows`."""
    for values in sensitive_features.values() if isinstance(sensitive_features, dict) else [sensitive_features]:
        check_aligned(rows, sensitive_features=values)
    return as_groups(sensitive_features)


def crossings(attributes: list[str]) -> dict[str, list[str]]:
    """The intersections to look at, by name: each pair of attributes, and all of three or more."""
    crossed = [*combinations(attributes, 2), *([attributes] if len(attributes) > 2 else [])]
    return {" × ".join(names): list(names) for names in crossed}


def in_stratum(attribute: Any, column: Any, stratum: Any) -> str:
    """The name of an attribute's groups among the rows of one stratum."""
    return f"{attribute}, where {column} is {stratum}"


def with_intersections(groups: pd.DataFrame) -> pd.DataFrame:
    """The attributes, then their intersections. A row that is unknown in one attribute is so in its intersections."""
    crossed = {name: _crossed(groups[names]) for name, names in crossings(list(groups.columns)).items()}
    return pd.concat([groups, pd.DataFrame(crossed, index=groups.index)], axis=1)


def protected_groups(sensitive_features: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """What a fair model trains on: each row's group under each attribute, and which groups it must protect.

    Groups are numbered through all attributes. Those too small to judge share a number, and are not protected.
    """
    attributes = groups_of_rows(X, sensitive_features)
    member, protected = np.empty((len(attributes), 0), dtype=np.int32), np.empty(0, dtype=bool)
    for _, values in attributes.items():
        codes = values.cat.codes.to_numpy()
        rows = np.bincount(codes)
        large = np.minimum(rows, len(codes) - rows) >= rows_to_judge(len(codes))
        if large.any():
            number = len(protected) + np.where(large, large.cumsum() - 1, large.sum())
            member = np.column_stack([member, number[codes].astype(np.int32)])
            protected = np.concatenate([protected, large[large], np.zeros(int(not large.all()), dtype=bool)])
    return member, protected


def large_groups(groups: pd.Series, min_rows: float = MIN_ROWS) -> pd.Series:
    """For each level of a column of groups, whether both it and the rest have this many rows."""
    rows = groups.value_counts(sort=False)
    return np.minimum(rows, len(groups) - rows) >= min_rows


def rows_to_judge(rows: int) -> float:
    """In a small table, a group that holds a tenth of it matters, however few rows that is."""
    return min(MIN_ROWS, rows / 10)


def _levels(values: pd.Series, weight: np.ndarray | None, edges: Sequence[float]) -> pd.Categorical:
    if is_datetime64_any_dtype(values):
        values = values.dt.year
    if is_numeric_dtype(values) and (edges or values.nunique() > MOST_VALUES_UNBANDED):
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        codes, names = _bands(numbers, edges or _quartiles(numbers, weight))
    else:
        codes, names = factorize(values)
    return _categorical(codes, [*(UNKNOWN if name.casefold() == UNKNOWN else name for name in names), UNKNOWN])


def _categorical(codes: np.ndarray, names: list[str]) -> pd.Categorical:
    """Equal names merge, and "unknown" comes last."""
    levels = pd.Index(sorted(dict.fromkeys(names), key=UNKNOWN.__eq__), dtype="str")
    return pd.Categorical.from_codes(levels.get_indexer(names)[codes], levels).remove_unused_categories()


def _quartiles(numbers: np.ndarray, weight: np.ndarray | None) -> list[float]:
    finite = np.isfinite(numbers)
    distinct, which = np.unique(numbers[finite], return_inverse=True)
    counts = np.bincount(which, None if weight is None else as_counts(weight[finite]))
    below = counts.cumsum()[:-1] / counts.sum()
    edges = np.unique([distinct[1:][np.abs(below - share).argmin()] for share in (0.25, 0.5, 0.75)])
    narrowest = np.diff([distinct[0], *edges]).min()
    return edges.round(max(0, 1 - int(np.floor(np.log10(narrowest))))).tolist()


def _bands(numbers: np.ndarray, edges: Sequence[float]) -> tuple[np.ndarray, list[str]]:
    texts = [level_name(edge) for edge in edges]
    names = [f"under {texts[0]}", *(f"{low} to under {high}" for low, high in pairwise(texts)), f"{texts[-1]} or more"]
    return np.where(np.isfinite(numbers), np.digitize(numbers, edges), -1), names


def _crossed(groups: pd.DataFrame) -> pd.Categorical:
    cells = groups.groupby(list(groups.columns), observed=True)
    names = [UNKNOWN if UNKNOWN in cell else ", ".join(cell) for cell in cells.size().index]
    return _categorical(cells.ngroup().to_numpy(), names)
