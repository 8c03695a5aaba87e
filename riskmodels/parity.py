"""How far a score tells groups apart."""

import warnings
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype
from scipy.special import kolmogi, stdtrit

from riskmodels.base import check_aligned
from riskmodels.encoding import as_frame, factorize, level_name
from riskmodels.ranking import auc_influence, cluster_codes, dense_ranks, standard_error

UNKNOWN = "unknown"
MIN_ROWS = 100
MIN_ENTITIES = 10
MOST_VALUES_UNBANDED = 20
MEASURES = ["auc", "error", "low", "high", "bound", "ks", "ks_low", "ks_high"]


def as_groups(sensitive_features: Any) -> pd.DataFrame:
    """Each sensitive column as a category of text. Gaps are "unknown"; numbers with many values fall in quartiles.

    Numbers that are codes keep their levels if they come as text or as a pandas category.

    >>> as_groups(pd.Series([1, 2, None], name="sex"))["sex"].tolist()
    ['1', '2', 'unknown']
    """
    if isinstance(sensitive_features, pd.Series | pd.Categorical | dict) or np.ndim(sensitive_features) == 1:
        name = getattr(sensitive_features, "name", None)
        columns = sensitive_features if isinstance(sensitive_features, dict) else {name or "group": sensitive_features}
        frame = pd.DataFrame(columns)
    else:
        frame = pd.DataFrame(sensitive_features)
    frame = as_frame(frame).infer_objects()
    return pd.DataFrame({name: _levels(values) for name, values in frame.items()}, index=frame.index)


def intersections(groups: pd.DataFrame) -> pd.DataFrame:
    """A column for each pair of attributes, and one for all of three or more. Unknown in one is unknown in all."""
    names = list(groups.columns)
    crossed = [*combinations(names, 2), *([tuple(names)] if len(names) > 2 else [])]
    return pd.DataFrame({" × ".join(names): _crossed(groups[list(names)]) for names in crossed}, index=groups.index)


@dataclass(frozen=True)
class Parity:
    """The largest gaps between a judged group and everyone else; NaN when no group can be judged."""

    sensitive_auc: float
    low: float
    """A simultaneous 95% lower bound on the sensitive AUC. A limit is broken only when this is above it."""
    high: float
    ks: float
    table: pd.DataFrame
    """A row for each group: attribute, group, intersection, n, judged and, for the judged, `higher` (it scores above
    the rest), its sensitive `auc` with `error`, 95% interval `low` to `high` and simultaneous `bound`, and `ks` with
    `ks_low` and `ks_high`. Intersections inform; they do not count towards the fields above."""


def parity(
    scores: Any, *, sensitive_features: Any, groups: Any = None, intersect: bool = False, min_rows: float = MIN_ROWS
) -> Parity:
    """Compare each group's scores with everyone else's.

    Parameters
    ----------
    scores : array of shape (n,)
        Rows without a score are left out.
    sensitive_features : frame, series or array
        Read by `as_groups`.
    groups : array of shape (n,), optional
        Rows that share a value are one entity, and count as one cluster in the intervals.
    intersect : bool
        Whether the table also lists the intersections of the attributes.
    min_rows : int
        A group is judged if it and the rest each have this many rows, from at least ten entities.
    """
    attributes = as_groups(sensitive_features)
    check_aligned(scores, sensitive_features=sensitive_features, groups=groups)
    scores = np.asarray(scores, dtype=float)
    if scores.ndim != 1:
        raise ValueError(f"Expected one score a row, not shape {scores.shape}. Pass predict_proba(X)[:, 1].")
    scored = ~np.isnan(scores)
    ranks, clusters = dense_ranks(scores[scored]), cluster_codes(groups, scored)
    columns = pd.concat([attributes, intersections(attributes)], axis=1) if intersect else attributes
    rows = [
        {"attribute": name, "intersection": name not in attributes, **row}
        for name, values in columns[scored].items()
        for row in _compare_levels(values, ranks, clusters, min_rows)
    ]
    table = pd.DataFrame(rows, columns=["attribute", "group", "intersection", "n", "judged", "higher", *MEASURES, "df"])
    table = _with_intervals(table.astype({"intersection": bool, "judged": bool, **dict.fromkeys(MEASURES, float)}))
    single = table[~table["intersection"]]
    return Parity(*(float(single[name].max()) for name in ("auc", "bound", "high", "ks")), table)


def sensitive_auc(scores: Any, *, sensitive_features: Any) -> float:
    """How well the scores alone pick out a group from the rest, for the group where that is easiest; 0.5 is parity.

    Groups under 100 rows are left out, since chance alone sets them apart. If that leaves none, as in a small
    table, those that hold a tenth of the rows are used. `parity` gives each group, with intervals.

    >>> sensitive_auc([0.1, 0.4, 0.35, 0.8], sensitive_features=["a", "a", "b", "b"])
    0.75
    """
    return _describe(scores, sensitive_features).sensitive_auc


def group_ks(scores: Any, *, sensitive_features: Any) -> float:
    """The largest gap in selection rate between a group and the rest at any threshold: their KS distance.

    It uses the groups that `sensitive_auc` does, and sees the crossing distributions which that misses.

    >>> group_ks([0.1, 0.9, 0.4, 0.6], sensitive_features=["a", "a", "b", "b"])
    0.5
    """
    return _describe(scores, sensitive_features).ks


def _describe(scores: Any, sensitive_features: Any) -> Parity:
    for min_rows in (MIN_ROWS, min(MIN_ROWS, len(scores) / 10)):
        result = parity(scores, sensitive_features=sensitive_features, min_rows=min_rows)
        if result.table["judged"].any():
            return result
    warnings.warn("There is only one group, or the others are too small to compare it with.", stacklevel=3)
    return result


def _levels(values: pd.Series) -> pd.Categorical:
    if is_datetime64_any_dtype(values):
        values = values.dt.year
    if is_numeric_dtype(values) and values.nunique() > MOST_VALUES_UNBANDED:
        codes, names = _bands(values.to_numpy(dtype=float, na_value=np.nan))
    else:
        codes, names = factorize(values)
    return _categorical(codes, [*(UNKNOWN if name.casefold() == UNKNOWN else name for name in names), UNKNOWN])


def _categorical(codes: np.ndarray, names: list[str]) -> pd.Categorical:
    """Equal names merge, and "unknown" comes last."""
    levels = pd.Index(sorted(dict.fromkeys(names), key=UNKNOWN.__eq__), dtype="str")
    return pd.Categorical.from_codes(levels.get_indexer(names)[codes], levels).remove_unused_categories()


def _bands(numbers: np.ndarray) -> tuple[np.ndarray, list[str]]:
    finite = np.isfinite(numbers)
    distinct, counts = np.unique(numbers[finite], return_counts=True)
    below = counts.cumsum()[:-1] / counts.sum()
    edges = np.unique([distinct[1:][np.abs(below - share).argmin()] for share in (0.25, 0.5, 0.75)])
    narrowest = np.diff([distinct[0], *edges]).min()
    edges = edges.round(max(0, 1 - int(np.floor(np.log10(narrowest)))))
    texts = [level_name(edge) for edge in edges]
    names = [f"under {texts[0]}", *(f"{low} to under {high}" for low, high in pairwise(texts)), f"{texts[-1]} or more"]
    return np.where(finite, np.digitize(numbers, edges), -1), names


def _crossed(groups: pd.DataFrame) -> pd.Categorical:
    cells = groups.groupby(list(groups.columns), observed=True)
    names = [UNKNOWN if UNKNOWN in cell else ", ".join(cell) for cell in cells.size().index]
    return _categorical(cells.ngroup().to_numpy(), names)


def _compare_levels(
    values: pd.Series, ranks: np.ndarray, clusters: np.ndarray | None, min_rows: float
) -> list[dict[str, Any]]:
    codes = values.cat.codes.to_numpy()
    rows = []
    for code, n in enumerate(np.bincount(codes)):
        if n > 0:
            gap = _gap(codes == code, ranks, clusters) if min(n, len(codes) - n) >= min_rows else {}
            rows.append({"group": values.cat.categories[code], "n": int(n), "judged": bool(gap), **gap})
    return rows


def _gap(member: np.ndarray, ranks: np.ndarray, clusters: np.ndarray | None) -> dict[str, Any]:
    """One group against the rest; empty if either has too few entities."""
    sides = (member, ~member)
    independent = np.array([side.sum() for side in sides], dtype=float)
    if clusters is not None:
        sizes = [np.bincount(clusters[side]) for side in sides]
        if min(np.count_nonzero(size) for size in sizes) < MIN_ENTITIES:
            return {}
        # Kish's count of independent rows, if all the rows of an entity were alike.
        independent = np.array([size.sum() ** 2 / (size @ size) for size in sizes])
    value, influence = auc_influence(member.astype(float), ranks)
    inside, outside = (np.bincount(ranks, side).cumsum() / side.sum() for side in sides)
    ks = np.abs(inside - outside).max()
    ks_reach = kolmogi(0.05) * np.sqrt((1 / independent).sum())
    return {
        "higher": value > 0.5,
        "auc": max(value, 1 - value),
        "error": standard_error(influence, clusters),
        "df": max(1, independent.min() - 1),
        "ks": ks,
        "ks_low": max(0, ks - ks_reach),
        "ks_high": min(1, ks + ks_reach),
    }


def _with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    df = table.pop("df").astype(float)
    judged = table["judged"].groupby(table["attribute"]).transform("sum")
    mirrored = (judged == 2) & (table.groupby("attribute")["group"].transform("size") == 2)
    comparisons = (table["judged"] / (1 + mirrored)).groupby(table["intersection"]).transform("sum").clip(lower=1)
    reach = stdtrit(df, 0.975) * table["error"]
    return table.assign(
        low=(table["auc"] - reach).clip(lower=0.5),
        high=(table["auc"] + reach).clip(upper=1),
        bound=(table["auc"] - stdtrit(df, 1 - 0.025 / comparisons) * table["error"]).clip(lower=0.5),
    )
