"""Shift that no single column shows: a changed relation between two columns, or anything a classifier can find."""

from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd

from expectations.shares import share_z
from expectations.shift.columns import Movement, Stacked
from riskmodels.encoding import FEWEST_ROWS_TO_NAME
from riskmodels.folds import assign_folds
from riskmodels.metrics.ranking import auc

MIN_JOINT_SIZE = 0.2
"""Twice a single column's, since two columns that each moved too little to matter add up here."""
PAIRS_TRIED = 20  # The clearest pairs get the slower test that allows for clusters. The correction counts all pairs.
COLUMNS_TRIED = 6  # Each costs one more prediction, and only two are named.
CLASSIFIER_ROWS = 4000  # A side. It bounds the time, and an h of 0.2 already shows on fewer.
FEWEST_CLASSIFIER_ROWS = 40  # A side: two of LightGBM's smallest leaves, of 20 rows each.


def changed_relations(columns: list[Stacked], *, alpha: float, tests: float) -> list[Movement]:
    """Pairs of columns that are both high or both low in a different share of rows than before."""
    halves = [(stacked, _upper_half(stacked)) for stacked in columns]
    # A half that itself grew would pass for a changed relation with every other column.
    steady = [(stacked, half) for stacked, half in halves if not stacked.compare(half).stands_out(alpha)]
    if len(steady) < 2:
        return []
    columns, high = [stacked for stacked, _ in steady], np.array([half for _, half in steady])
    first, second = np.triu_indices(len(columns), 1)
    counts = []
    sides = ~columns[0].is_current, columns[0].is_current
    for side, weight, size in zip(sides, columns[0].weights, columns[0].sizes, strict=True):
        signs = np.where(high[:, side], np.float32(1), np.float32(-1))
        agreement = signs @ (signs if weight is None else signs * weight).T
        counts += [(agreement[first, second].astype(float).clip(-size, size) + size) / 2, size]
    movements = []
    for pair in np.argsort(-share_z(*counts), kind="stable")[:PAIRS_TRIED]:
        one, other = columns[first[pair]], columns[second[pair]]
        contrast = one.compare(high[first[pair]] == high[second[pair]])
        movement = Movement(one.column.name, "relation", "changed", contrast, other=other.column.name)
        movements.append(movement.bonferroni(tests * len(first)))
    return [movement for movement in movements if movement.contrast.stands_out(alpha, MIN_JOINT_SIZE)]


def changed_combination(columns: list[Stacked], *, alpha: float, tests: float, seed: int) -> list[Movement]:
    """Whether boosted trees tell current rows from reference rows that they were not trained on."""
    if not columns:
        return []
    codes = np.column_stack([stacked.codes for stacked in columns])
    is_current, clusters = columns[0].is_current, columns[0].clusters
    held_out = assign_folds(is_current.astype(int), 2, groups=clusters, random_state=seed) == 0
    training = rows_of_each_side(is_current, CLASSIFIER_ROWS, seed, among=~held_out)
    if np.bincount(is_current[training], minlength=2).min() < FEWEST_CLASSIFIER_ROWS or not held_out.any():
        return []
    categorical = [i for i, stacked in enumerate(columns) if stacked.column.levels is not None]
    booster = _domain_classifier(codes[training], is_current[training], categorical, seed)
    judged = rows_of_each_side(is_current, 2 * CLASSIFIER_ROWS, seed, among=held_out)
    score = booster.predict(codes[judged], num_threads=1)
    contrast = columns[0].where(judged).compare(score > np.median(score))
    movement = Movement("", "combination", "changed", contrast).bonferroni(tests)
    if contrast.second < contrast.first or not movement.contrast.stands_out(alpha, MIN_JOINT_SIZE):
        return []
    first, *others = (columns[i].column.name for i in _most_important(booster, codes[judged], is_current[judged], seed))
    return [replace(movement, column=first, other=others[0] if others else None)]


def rows_of_each_side(is_current: np.ndarray, most: int, seed: int, among: np.ndarray | bool = True) -> np.ndarray:
    """The positions of at most so many random reference rows, and as many current ones."""
    rng = np.random.default_rng(seed)
    sides = [rng.permutation(np.flatnonzero(side & among))[:most] for side in (~is_current, is_current)]
    return np.sort(np.concatenate(sides))


def _upper_half(stacked: Stacked) -> np.ndarray:
    """A split of the rows by this column alone, as even as its values allow."""
    codes = stacked.codes
    if stacked.column.counts is not None:
        # Levels are numbered by frequency, so a cut sets the commonest against the rest. Rare ones stay together.
        codes = np.minimum(codes, sum(count >= FEWEST_ROWS_TO_NAME for count in stacked.column.counts))
    median = pd.Series(codes).median()
    return min(codes > median, codes >= median, np.isnan(codes), key=lambda half: abs(half.mean() - 0.5))


def _domain_classifier(
    codes: np.ndarray, is_current: np.ndarray, categorical: list[int], seed: int
) -> lightgbm.Booster:
    parameters = {
        "objective": "binary",
        "is_unbalance": True,
        "learning_rate": 0.2,
        "num_leaves": 16,
        "max_bin": 31,
        "lambda_l2": 5.0,
        "num_threads": 1,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    dataset = lightgbm.Dataset(codes, is_current.astype(int), categorical_feature=categorical, params=parameters)
    return lightgbm.train(parameters, dataset, num_boost_round=30)


def _most_important(booster: lightgbm.Booster, codes: np.ndarray, is_current: np.ndarray, seed: int) -> np.ndarray:
    """By permutation importance, since the classifier's gains would credit only one of a pair."""
    rng = np.random.default_rng(seed)
    suspects = np.argsort(-booster.feature_importance("gain"), kind="stable")[:COLUMNS_TRIED]
    losses = np.full(len(suspects), auc(is_current, booster.predict(codes, num_threads=1)))
    for i, column in enumerate(suspects):
        shuffled = codes.copy()
        rng.shuffle(shuffled[:, column])
        losses[i] -= auc(is_current, booster.predict(shuffled, num_threads=1))
    return suspects[np.argsort(-losses, kind="stable")[: max(1, np.sum(losses >= losses.max() / 2))]]
