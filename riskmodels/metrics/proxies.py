"""Which features give away a sensitive attribute."""

from typing import Any

import numpy as np
import pandas as pd

from riskmodels.encoding import Encoder
from riskmodels.folds import assign_folds
from riskmodels.metrics.groups import MIN_ENTITIES, MIN_ROWS, UNKNOWN
from riskmodels.metrics.ranking import cluster_codes
from riskmodels.metrics.weights import as_weights

MOST_BINS = 12
MOST_LEVELS = 200
PRIOR_ROWS = 10


def proxy_strengths(
    X: pd.DataFrame, sensitive: pd.DataFrame, *, groups: Any = None, weight: Any = None, random_state: Any = None
) -> pd.DataFrame:
    """For each attribute and feature, the `group` that the feature alone picks out best, with its `auc` and `error`.

    Each half of the rows ranks the feature's bins by their share of the group, and the other half scores that
    ranking, so many levels earn nothing by chance. The error is the most that an AUC of ½ can have.
    """
    half = assign_folds(np.zeros(len(X), dtype=int), 2, groups=groups, random_state=random_state)
    encoder, weight = Encoder.fit(X), as_weights(weight, len(X))
    weight = weight / weight.mean()
    bins = [
        _bins(values, column.levels is not None)
        for column, values in zip(encoder.columns, encoder.codes(X).T, strict=True)
    ]
    rows = []
    for attribute, values in sensitive.items():
        error = _errors(values, cluster_codes(groups), weight).dropna()
        member = error.index.get_indexer(values.astype("str")) + 1
        for feature, binned in zip(encoder.names, bins, strict=True):
            if len(error) and feature != attribute:
                aucs = _cross_fitted_aucs(binned, member, half, len(error), weight)
                best = np.argmax(aucs - 2 * error.to_numpy())
                rows.append((attribute, feature, error.index[best], aucs[best], error.iloc[best]))
    return pd.DataFrame(rows, columns=["attribute", "feature", "group", "auc", "error"]).sort_values(
        "auc", ascending=False, kind="stable"
    )


def _bins(values: np.ndarray, categorical: bool) -> np.ndarray:
    """Bin 0 holds the gaps, which can give a group away too."""
    seen = ~np.isnan(values)
    if categorical or not seen.any():
        return np.where(seen, np.minimum(values, MOST_LEVELS) + 1, 0).astype(np.intp)
    edges = np.unique(np.quantile(values[seen], np.arange(1, MOST_BINS) / MOST_BINS, method="lower"))
    return np.where(seen, np.searchsorted(edges, values) + np.searchsorted(edges, values, side="right") + 1, 0)


def _errors(values: pd.Series, clusters: np.ndarray | None, weight: np.ndarray) -> pd.Series:
    """For each known group that can be judged, the error of an AUC if all the rows of an entity were alike."""
    sizes = pd.DataFrame(
        {
            "group": values.to_numpy(),
            "entity": np.arange(len(values)) if clusters is None else clusters,
            "weight": weight,
        }
    )
    sizes = sizes.groupby(["group", "entity"], observed=True)["weight"].sum()
    mass, entities, squares = (part.groupby("group", observed=True).sum() for part in (sizes, sizes > 0, sizes**2))
    rows, rest = values.value_counts()[mass.index], weight.sum() - mass
    judged = (np.minimum(rows, len(values) - rows) >= MIN_ROWS) & (entities >= MIN_ENTITIES) & (mass.index != UNKNOWN)
    error = np.sqrt((squares / mass**2 + (squares.sum() - squares) / rest**2) / 12)
    return error[judged].set_axis(error.index[judged].astype("str"))


def _cross_fitted_aucs(
    bins: np.ndarray, member: np.ndarray, half: np.ndarray, n_groups: int, weight: np.ndarray
) -> np.ndarray:
    """`member` is 0 for rows in none of the groups."""
    shape = (2, n_groups + 1, bins.max() + 1)
    counts = np.bincount(np.ravel_multi_index((half, member, bins), shape), weight, np.prod(shape)).reshape(shape)
    inside, everyone = counts[:, 1:], counts.sum(axis=1, keepdims=True)
    usual = inside.sum(axis=2, keepdims=True) / np.maximum(everyone.sum(axis=2, keepdims=True), 1)
    order = np.argsort((inside + PRIOR_ROWS * usual) / (everyone + PRIOR_ROWS), axis=2, kind="stable")[::-1]
    members, others = (np.take_along_axis(side, order, axis=2) for side in (inside, everyone - inside))
    wins = (members * (others.cumsum(axis=2) - others / 2)).sum(axis=(0, 2))
    return wins / np.maximum((members.sum(axis=2) * others.sum(axis=2)).sum(axis=0), 1)
