"""How far a score tells groups apart."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import kolmogi, stdtrit

from riskmodels.base import check_aligned
from riskmodels.metrics.groups import (
    MIN_ENTITIES,
    MIN_ROWS,
    groups_of_rows,
    large_groups,
    rows_to_judge,
    with_intersections,
)
from riskmodels.metrics.ranking import auc, auc_influence, cluster_codes, dense_ranks, standard_error

AS_FAIR = 0.002  # Far within the error of a sensitive AUC, and not worth any accuracy.
MEASURES = ["auc", "error", "low", "high", "bound", "chance", "ks", "ks_low", "ks_high"]

Group = dict[str, Any]
"""One row of the table, as it is gathered."""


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
    `ks_low` and `ks_high`. At parity, all groups stay under their `chance` in three samples of four.
    Intersections inform; they do not count towards the fields above."""

    @property
    def safe_limit(self) -> float:
        """The lowest limit that new rows should keep: a standard error above each group that is beyond chance.

        A model tuned exactly to a limit would break it on half of all samples.
        """
        apart = self.table[~self.table["intersection"] & (self.table["auc"] > self.table["chance"])]
        return float((apart["auc"] + apart["error"]).to_numpy().max(initial=0.5))


def parity(
    scores: Any,
    *,
    sensitive_features: Any,
    groups: Any = None,
    sample_weight: Any = None,
    intersect: bool = False,
    min_rows: float = MIN_ROWS,
    count_unscored: bool = False,
) -> Parity:
    """Compare each group's scores with everyone else's.

    Parameters
    ----------
    scores : array of shape (n,)
        Rows without a score are left out.
    sensitive_features : frame, series or array
        Gaps form the group "unknown", and numbers with more than 20 values are cut at their quartiles.
    groups : array of shape (n,), optional
        Rows that share a value are one entity, and count as one cluster in the intervals.
    sample_weight : array of shape (n,), optional
    intersect : bool
        Whether the table also lists the intersections of the attributes.
    min_rows : int
        A group is judged if it and the rest each have this many rows, from at least ten entities.
    count_unscored : bool
        Whether rows without a score count towards `min_rows`. A large group is then judged on the few rows of it that
        a model was not fitted on, with intervals to match.
    """
    if sensitive_features is None:
        raise ValueError("sensitive_features is None. Pass each row's group.")
    attributes = groups_of_rows(scores, sensitive_features)
    check_aligned(scores, groups=groups, sample_weight=sample_weight)
    scores = np.asarray(scores, dtype=float)
    if scores.ndim != 1:
        raise ValueError(f"Expected one score a row, not shape {scores.shape}. Pass predict_proba(X)[:, 1].")
    weight = np.ones(len(scores)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    scored = ~np.isnan(scores) & (weight > 0)
    ranks, clusters = dense_ranks(scores[scored]), cluster_codes(groups, scored)
    columns = with_intersections(attributes) if intersect else attributes
    compared = {
        name: _compare_levels(
            values[scored],
            large_groups(values if count_unscored else values[scored], min_rows),
            ranks,
            weight[scored],
            clusters,
        )
        for name, values in columns.items()
    }
    table = _table(compared, attributes.columns)
    single = table[~table["intersection"]]
    largest, low, high, ks = (float(single[name].max()) for name in ("auc", "bound", "high", "ks"))
    return Parity(largest, low, high, ks, table)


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


def trade_off_point(
    scores: np.ndarray, y: np.ndarray, weight: np.ndarray, sensitive: pd.DataFrame, groups: Any
) -> dict[str, float]:
    """Where a model stands, from its scores for rows that it did not train on."""
    min_rows = rows_to_judge(len(scores))
    gaps = parity(scores, sensitive_features=sensitive, groups=groups, sample_weight=weight, min_rows=min_rows)
    return {
        "auc": auc(y, scores, weight),
        "sensitive_auc": gaps.sensitive_auc,
        "ks": gaps.ks,
        "safe_limit": gaps.safe_limit,
    }


def weakest_meeting(safe_limits: Any, limit: float) -> int:
    """The first of ever fairer models to meet the limit; if none does, the first that is about as fair as any."""
    safe_limits = np.asarray(safe_limits)
    meets = safe_limits <= limit
    return int((meets if meets.any() else safe_limits <= safe_limits.min() + AS_FAIR).argmax())


def _describe(scores: Any, sensitive_features: Any) -> Parity:
    for min_rows in (MIN_ROWS, rows_to_judge(len(scores))):
        result = parity(scores, sensitive_features=sensitive_features, min_rows=min_rows)
        if result.table["judged"].any():
            return result
    warnings.warn("There is only one group, or the others are too small to compare it with.", stacklevel=3)
    return result


def _compare_levels(
    values: pd.Series, large: pd.Series, ranks: np.ndarray, weight: np.ndarray, clusters: np.ndarray | None
) -> list[Group]:
    codes = values.cat.codes.to_numpy()
    rows = []
    for code, n in enumerate(np.bincount(codes)):
        if n > 0:
            gap = (
                _gap(codes == code, ranks, weight, clusters) if large.iloc[code] and min(n, len(codes) - n) > 1 else {}
            )
            rows.append({"group": values.cat.categories[code], "n": int(n), "judged": bool(gap), **gap})
    return rows


def _gap(member: np.ndarray, ranks: np.ndarray, weight: np.ndarray, clusters: np.ndarray | None) -> dict[str, Any]:
    """One group against the rest; empty if either has too few entities."""
    sides = (member, ~member)
    sizes = [weight[side] if clusters is None else np.bincount(clusters[side], weight[side]) for side in sides]
    if clusters is not None and min(np.count_nonzero(size) for size in sizes) < MIN_ENTITIES:
        return {}
    # Kish's count of independent rows, if all the rows of an entity were alike.
    independent = np.array([size.sum() ** 2 / (size @ size) for size in sizes])
    value, influence = auc_influence(member, ranks, weight)
    inside, outside = (np.bincount(ranks, weight * side).cumsum() / (weight @ side) for side in sides)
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


def _table(compared: dict[str, list[Group]], attributes: pd.Index) -> pd.DataFrame:
    """The attributes' bounds hold all at once, and so, apart from them, do those of the intersections."""
    rows = []
    for intersection in (False, True):
        family = {name: levels for name, levels in compared.items() if (name not in attributes) == intersection}
        comparisons = sum(map(_comparisons, family.values()))
        rows += [
            {"attribute": name, "intersection": intersection, **group, **_intervals(group, comparisons)}
            for name, levels in family.items()
            for group in levels
        ]
    table = pd.DataFrame(rows, columns=["attribute", "group", "intersection", "n", "judged", "higher", *MEASURES])
    return table if rows else table.astype({"intersection": bool, "judged": bool, **dict.fromkeys(MEASURES, float)})


def _comparisons(levels: list[Group]) -> int:
    """Of just two groups, each against the rest is the same comparison."""
    judged = sum(group["judged"] for group in levels)
    return 1 if judged == len(levels) == 2 else judged


def _intervals(group: Group, comparisons: int) -> dict[str, float]:
    if not group["judged"]:
        return {}
    tails = [0.025, 0.025 / comparisons, 0.125 / comparisons]
    alone, jointly, by_chance = stdtrit(group["df"], 1 - np.array(tails)) * group["error"]
    return {
        "low": np.maximum(group["auc"] - alone, 0.5),
        "high": np.minimum(group["auc"] + alone, 1),
        "bound": np.maximum(group["auc"] - jointly, 0.5),
        "chance": 0.5 + by_chance,
    }
