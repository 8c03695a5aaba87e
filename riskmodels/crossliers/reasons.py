"""What makes a row odd, in terms that an inspector can check against the table: single values and similar rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import kl_div
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_random_state

from riskmodels.crossliers.likeness import Declarations
from riskmodels.crossliers.rates import CLEARLY_DIFFERENT

SIMILAR_ROWS = 3  # As many as an inspector will look up.
MOST_COMPARED_ROWS = 50_000  # Bounds the time of a search by brute force.
MOST_COMPARED_FEATURES = 10  # In more dimensions all rows are about equally far apart.
RELEVANT_BITS = 0.1  # A feature that tells less makes a value only 7% commoner under its own level.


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
        bits = [_bits(rows, feature, which, suggested, told) for feature, told in enumerate(relevance)]
        return cls(suggested, np.column_stack(bits), _similar(rows, which, relevance, rng), relevance)


@dataclass(frozen=True)
class _Counts:
    """For pairs of a row and a level: `among` the level's other rows, how many have a value `near` the row's."""

    near: np.ndarray
    among: np.ndarray
    overall: np.ndarray
    """The share of all rows that do."""

    @classmethod
    def of(cls, rows: Declarations, feature: int, which: np.ndarray, levels: np.ndarray) -> Self:
        bins = rows.bins[feature].astype(np.int64)
        value, width = bins[which], bins.max() + 1
        reach = width // 16 * (value > 0) * rows.ordered[feature]
        low, high = np.maximum(value - reach, np.minimum(value, 1)), np.minimum(value + reach + 1, width)
        below = np.append(0, np.cumsum(np.bincount(bins)))
        pairs, itself = np.sort(rows.labels * width + bins), levels == rows.labels[which]
        near = np.searchsorted(pairs, levels * width + high) - np.searchsorted(pairs, levels * width + low) - itself
        return cls(near, np.bincount(rows.labels)[levels] - itself, (below[high] - below[low]) / len(bins))

    @property
    def lift(self) -> np.ndarray:
        """log2 of how much commoner such values are under the level than overall."""
        return np.log2((self.near / self.overall + 2) / (self.among + 2))


def _bits(rows: Declarations, feature: int, which: np.ndarray, suggested: np.ndarray, relevance: float) -> np.ndarray:
    """log2 of how much commoner each row's value is under the suggested level than under the declared.

    Among many values some are commoner by chance. So in a feature of little relevance, only clear differences count.
    """
    counts = _Counts.of(rows, feature, which, np.stack([suggested, rows.labels[which]]))
    under_suggested, under_declared = counts.lift
    expected = counts.among * counts.near.sum(axis=0) / counts.among.sum(axis=0)
    deviance = 2 * (kl_div(counts.near, expected) + kl_div(counts.among - counts.near, counts.among - expected))
    believed = (relevance >= RELEVANT_BITS) | (deviance.sum(axis=0) >= CLEARLY_DIFFERENT)
    return np.where(believed, under_suggested - under_declared, 0)


def _relevance(rows: Declarations, rng: np.random.Generator) -> np.ndarray:
    """How many bits each feature, on its own, tells about the level."""
    sample = rng.permutation(len(rows.labels))[:5000]
    counts = (_Counts.of(rows, feature, sample, rows.labels[sample]) for feature in range(len(rows.bins)))
    return np.array([each.lift.mean() for each in counts])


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


def _places(rows: Declarations, feature: int, rng: np.random.Generator) -> np.ndarray:
    """Coordinates for each bin: numbers along a line with gaps off it, and levels all about equally far apart."""
    width = int(rows.bins[feature].max()) + 1
    if rows.ordered[feature]:
        return np.append(-1, np.linspace(0, 2, width - 1))[:, None]
    directions = np.eye(width) if width <= 8 else rng.normal(size=(width, 8))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) / np.sqrt(2)
