"""How much each row looks like each level, according to models that never saw the row or its group."""

from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import check_random_state

from riskmodels.crossliers.forest import SMOOTHING, grow
from riskmodels.encoding import Column, Encoder
from riskmodels.folds import assign_folds, number_groups

MOST_ASKED = 16  # Levels a row, so that time and memory do not grow with the levels.
MOST_TRAINING_ROWS = 100_000
"""For one model, unless that leaves under 100 rows a level."""
MOST_BOOSTED_LEVELS = 10  # Boosting grows a tree for each, whereas the forest's cost stays level.
FEWEST_BOOSTED_ROWS = 200  # With LightGBM's 20 rows a leaf, fewer leave it few splits to make.


class UnusableCategory(ValueError):
    """The category leaves nothing to compare a row with."""


def binned(column: Column, codes: np.ndarray) -> np.ndarray:
    """Small whole numbers for one column's codes. 0 is a gap, and levels with under three rows share a bin."""
    bins, seen = np.zeros(len(codes), dtype=np.uint16), ~np.isnan(codes)
    if column.counts is not None:
        bins[seen] = 1 + np.minimum(codes[seen], min(sum(count >= 3 for count in column.counts), 60_000))
    elif seen.any():
        # Quantiles of the distinct values too, or a column that is mostly zero would get two bins.
        values, steps = np.sort(codes[seen]), np.linspace(0, 1, 64, endpoint=False)
        edges = np.union1d(*(ranked[(steps * len(ranked)).astype(int)] for ranked in (values, np.unique(values))))
        bins[seen] = 1 + np.searchsorted(edges, codes[seen])
    return bins


@dataclass(frozen=True)
class Declarations:
    """Rows as the scorers read them. `bins` is features by rows, and levels and groups are numbered from 0."""

    bins: np.ndarray
    ordered: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    prior: np.ndarray
    """Each level's share of the rows."""
    witnesses: np.ndarray
    """How many groups declared each level."""
    unseen: np.ndarray
    """The rows that are judged like all others, but from which no model learns."""

    @classmethod
    def of(cls, encoder: Encoder, codes: np.ndarray, labels: np.ndarray, groups: Any = None) -> Self:
        group = number_groups(groups, len(labels))
        if group.max() == 0:
            raise UnusableCategory("All rows are in one group, and rows of one group never score each other.")
        counts = np.bincount(labels)
        return cls(
            bins=np.stack([binned(column, codes[:, i]) for i, column in enumerate(encoder.columns)]),
            ordered=np.array([column.levels is None for column in encoder.columns]),
            labels=labels.astype(np.int32),
            groups=group,
            prior=counts / len(labels),
            witnesses=np.bincount(np.unique(group * len(counts) + labels) % len(counts)),
            unseen=np.zeros(len(labels), dtype=bool),
        )


@dataclass(frozen=True)
class Likeness:
    """`probability[row, j]` is the chance that such a row declares level `asked[row, j]`; column 0 is its own level.

    The other columns are all the other levels or, where those are many, a random few that stand for them.
    """

    asked: np.ndarray
    probability: np.ndarray
    votes: np.ndarray
    """Trees by rows by two: the favourite level, and the favourite other than the row's own or -1."""


def cross_predict(rows: Declarations, *, quick: bool = False, n_jobs: int = 1, random_state: Any = None) -> Likeness:
    """Blend a forest and, where the levels are few, boosted trees by their out-of-fold likelihood.

    `quick` grows fewer of both, in under half the time.
    """
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    asked = _ask(rows, rng)
    boosted = len(rows.prior) <= MOST_BOOSTED_LEVELS and len(asked) >= FEWEST_BOOSTED_ROWS
    pairs = 4 if quick else int(np.clip((200_000 if boosted else 2_000_000) // len(asked), 6, 32))
    parallel = Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator")
    forest, votes = np.zeros((*asked.shape, len(SMOOTHING)), dtype=np.float32), []
    for probability, vote in parallel(delayed(_tree_pair)(rows, asked, child) for child in rng.spawn(pairs)):
        forest += probability
        votes.append(vote)
    models = [*np.moveaxis(forest / pairs, 2, 0), rows.prior.astype(np.float32)[asked]]
    if boosted:
        models.append(np.take_along_axis(_boost(rows, 2 if quick else 4, n_jobs, rng), asked, axis=1))
    weights = _mixture_weights(np.column_stack([model[:, 0] for model in models]))
    return Likeness(asked, np.einsum("m,mrj->rj", weights, np.stack(models)), np.stack(votes))


def _ask(rows: Declarations, rng: np.random.Generator) -> np.ndarray:
    levels = len(rows.prior)
    steps = np.arange(levels, dtype=np.int32)[None, :]
    if levels > MOST_ASKED:
        steps = rng.integers(1, levels, (len(rows.labels), MOST_ASKED), dtype=np.int32)
        steps[:, 0] = 0
    return (rows.labels[:, None] + steps) % levels


def _folds(rows: Declarations, count: int, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows to learn from and the rows to judge, for each fold that has any."""
    fold = assign_folds(rows.labels, count, groups=rows.groups, random_state=rng.integers(2**31))
    parts, most = [], max(MOST_TRAINING_ROWS, 100 * len(rows.prior))
    for number in range(fold.max() + 1):
        known = np.flatnonzero((fold != number) & ~rows.unseen)
        if len(known) > most:
            known = np.sort(rng.choice(known, most, replace=False))
        parts.append((known.astype(np.uint32), np.flatnonzero(fold == number).astype(np.uint32)))
    return parts


def _tree_pair(rows: Declarations, asked: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each half of the groups, judged by a tree grown on the other half."""
    probability, vote = np.empty((*asked.shape, len(SMOOTHING)), np.float32), np.empty((len(asked), 2), np.int32)
    for known, judged in _folds(rows, 2, rng):
        grow(rows.bins, rows.ordered, rows.labels, rows.prior, known, judged, asked, probability, vote, rng)
    return probability, vote


def _boost(rows: Declarations, fold_count: int, n_jobs: int, rng: np.random.Generator) -> np.ndarray:
    folds, seed = _folds(rows, fold_count, rng), int(rng.integers(2**31))
    probability = np.empty((len(rows.labels), len(rows.prior)), dtype=np.float32)
    fits = Parallel(n_jobs=n_jobs, prefer="threads")(delayed(_boost_fold)(rows, *fold, seed) for fold in folds)
    for (_, judged), predicted in zip(folds, fits, strict=True):
        probability[judged] = predicted
    return probability


def _boost_fold(rows: Declarations, known: np.ndarray, judged: np.ndarray, seed: int) -> np.ndarray:
    """Small trees, few of them and half the features for each: anything keener learns the wrong labels."""
    binary = len(rows.prior) == 2
    parameters = {
        **({"objective": "binary"} if binary else {"objective": "multiclass", "num_class": len(rows.prior)}),
        "num_leaves": 12,
        "learning_rate": 0.2,
        "feature_fraction": 0.5,
        "lambda_l2": 10.0,
        "max_delta_step": 2.0,
        "min_data_in_bin": 1,
        "bin_construct_sample_cnt": 10_000,
        "num_threads": 1,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    categorical = np.flatnonzero(~rows.ordered).tolist()
    dataset = lightgbm.Dataset(rows.bins[:, known].T, rows.labels[known], categorical_feature=categorical)
    booster = lightgbm.train(parameters, dataset, 70 if binary else 35)
    predicted = np.asarray(booster.predict(rows.bins[:, judged].T, num_threads=1))
    return np.column_stack([1 - predicted, predicted]) if binary else predicted


def _mixture_weights(likelihood: np.ndarray) -> np.ndarray:
    """The weights of highest likelihood, by EM. `likelihood` is rows by models."""
    weights = np.full(likelihood.shape[1], 1 / likelihood.shape[1], dtype=np.float32)
    for _ in range(100):
        weights *= np.einsum("r,rm->m", 1 / np.einsum("rm,m->r", likelihood, weights), likelihood, dtype=float)
        weights /= weights.sum()
    return weights
