"""What makes a row odd, in terms that an inspector can check against the table: single values and similar rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_random_state

from riskmodels.crossliers.likeness import Declarations

SIMILAR_ROWS = 3
MOST_COMPARED_ROWS = 50_000
MOST_COMPARED_FEATURES = 10


@dataclass(frozen=True)
class Reasons:
    """`suggested`, `bits` (by feature) and `similar` have an entry for each row asked about."""

    suggested: np.ndarray
    bits: np.ndarray
    similar: list[np.ndarray]
    relevance: np.ndarray

    @classmethod
    def of(cls, rows: Declarations, which: np.ndarray, suggested: np.ndarray, random_state: Any) -> Self:
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
        relevance = _relevance(rows, rng)
        return cls(suggested, _bits(rows, which, suggested), _similar(rows, which, relevance, rng), relevance)


def _bits(rows: Declarations, which: np.ndarray, suggested: np.ndarray) -> np.ndarray:
    """log2 of how much commoner each value of these rows is under the suggested level than under the declared."""
    levels = np.stack([suggested, rows.labels[which]])
    lifts = np.stack([_lift(rows, feature, which, levels) for feature in range(len(rows.bins))], axis=-1)
    return lifts[0] - lifts[1]


def _relevance(rows: Declarations, rng: np.random.Generator) -> np.ndarray:
    """How many bits each feature, on its own, tells about the level."""
    sample = rng.permutation(len(rows.labels))[:5000]
    return np.array([_lift(rows, feature, sample, rows.labels[sample]).mean() for feature in range(len(rows.bins))])


def _similar(
    rows: Declarations, which: np.ndarray, relevance: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """For each of these rows, its nearest in the most relevant features, among a half of the groups without its own."""
    features = np.argsort(-relevance)[:MOST_COMPARED_FEATURES]
    scales = np.sqrt(np.maximum(relevance[features], 0.002))
    places = [scale * _places(rows, feature, rng) for feature, scale in zip(features, scales, strict=True)]

    def points(chosen: np.ndarray) -> np.ndarray:
        return np.hstack([place[rows.bins[f, chosen]] for f, place in zip(features, places, strict=True)], dtype="f4")

    nearest: dict[int, np.ndarray] = {}
    half = rows.groups % 2
    for side in np.unique(half[which]):
        asking, pool = which[half[which] == side], rng.permutation(np.flatnonzero(half != side))[:MOST_COMPARED_ROWS]
        search = NearestNeighbors(n_neighbors=min(SIMILAR_ROWS, len(pool)), algorithm="brute").fit(points(pool))
        nearest |= dict(zip(asking, pool[search.kneighbors(points(asking), return_distance=False)], strict=True))
    return [nearest[row] for row in which]


def _lift(rows: Declarations, feature: int, which: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """log2 of how much commoner values near each row's are under its entry of `levels` than overall, itself aside."""
    bins = rows.bins[feature].astype(np.int64)
    value, width = bins[which], bins.max() + 1
    reach = width // 16 * (value > 0) * rows.ordered[feature]
    low, high = np.maximum(value - reach, np.minimum(value, 1)), np.minimum(value + reach + 1, width)
    below = np.append(0, np.cumsum(np.bincount(bins)))
    overall = (below[high] - below[low]) / len(bins)
    pairs, itself = np.sort(rows.labels * width + bins), levels == rows.labels[which]
    near = np.searchsorted(pairs, levels * width + high) - np.searchsorted(pairs, levels * width + low) - itself
    return np.log2((near / overall + 2) / (rows.prior[levels] * len(bins) - itself + 2))


def _places(rows: Declarations, feature: int, rng: np.random.Generator) -> np.ndarray:
    """Coordinates for each bin: numbers along a line with gaps off it, and levels all about equally far apart."""
    width = int(rows.bins[feature].max()) + 1
    if rows.ordered[feature]:
        return np.append(-1, np.linspace(0, 2, width - 1))[:, None]
    directions = np.eye(width) if width <= 8 else rng.normal(size=(width, 8))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) / np.sqrt(2)
