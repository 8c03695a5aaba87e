"""One run of boosting under a rising Cramér penalty, in which every prefix of the trees is a point of the trade-off."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from riskmodels.boosted import MIN_ROWS_TO_STOP_EARLY, ROUNDS_ON_TINY_TABLES
from riskmodels.fair_boost.cramer import CramerObjective
from riskmodels.folds import assign_folds
from riskmodels.metrics.parity import trade_off_point
from riskmodels.metrics.ranking import cluster_codes
from riskmodels.platt import platt

PENALTIES = np.concatenate([[0], np.geomspace(0.02, 50, 27)])
TREES_A_STEP = 7
FOLDS = 3
ENOUGH_HELD_BACK = 25_000
# Free to pick any set of a category's levels, trees meet the penalty by memorising who is in which group.
AGAINST_MEMORISING = {"max_cat_threshold": 2, "cat_l2": 100.0}


@dataclass(frozen=True)
class PenaltyPath:
    """The encoded training rows, their groups as `protected_groups` gives them, and LightGBM's parameters."""

    codes: np.ndarray
    labels: np.ndarray
    weight: np.ndarray
    member: np.ndarray
    protected: np.ndarray
    categorical: list[int]
    parameters: dict[str, Any]

    def trace(
        self, sensitive: pd.DataFrame, groups: Any, most_rounds: int, n_jobs: int
    ) -> tuple[lightgbm.Booster, pd.DataFrame]:
        """The booster on all rows, and how each of its steps does out of fold."""
        fold = assign_folds(self.labels, FOLDS, groups=groups, random_state=self.parameters["seed"])
        if fold.max() < FOLDS - 1:
            raise ValueError(f"Judging fairness on unseen rows takes at least {FOLDS} rows or values of groups.")
        held_back = [fold == k for k in range(min(FOLDS, 1 + FOLDS * ENOUGH_HELD_BACK // len(fold)))]
        rounds = self._rounds_before_penalty(held_back[0], most_rounds)
        (booster, trees, _), *folds = Parallel(n_jobs=n_jobs, prefer="threads")(
            delayed(self._boost)(held, rounds) for held in [np.zeros(len(fold), dtype=bool), *held_back]
        )
        rows = np.concatenate([np.flatnonzero(held) for held in held_back])
        labels, weight, clusters = self.labels[rows], self.weight[rows], cluster_codes(groups, rows)
        steps = [
            trade_off_point(margin, labels, weight, sensitive.iloc[rows], clusters)
            | platt(margin, labels, weight)._asdict()
            for margin in np.hstack([margins for *_, margins in folds])
        ]
        return booster, pd.DataFrame({"penalty": PENALTIES, "trees": trees}).join(pd.DataFrame(steps))

    def _dataset(self, rows: np.ndarray) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            self.codes[rows], self.labels[rows], weight=self.weight[rows], categorical_feature=self.categorical
        )

    def _rounds_before_penalty(self, held: np.ndarray, most: int) -> int:
        if len(held) < MIN_ROWS_TO_STOP_EARLY:
            return min(most, ROUNDS_ON_TINY_TABLES)
        stop = lightgbm.early_stopping(10, verbose=False, min_delta=1e-4)
        return lightgbm.train(
            self.parameters, self._dataset(~held), most, valid_sets=[self._dataset(held)], callbacks=[stop]
        ).best_iteration

    def _boost(self, held: np.ndarray, rounds: int) -> tuple[lightgbm.Booster, list[int], np.ndarray]:
        """The booster without the `held` rows, its number of trees at each penalty, and their margins at each."""
        booster = lightgbm.train(self.parameters, self._dataset(~held), rounds, keep_training_booster=True)
        # LightGBM cannot go on where it found nothing to split on.
        if trees_a_step := TREES_A_STEP * booster.feature_importance().any():
            booster.reset_parameter(AGAINST_MEMORISING)
        damping = 2 * self.parameters["learning_rate"]
        objective = CramerObjective(self.labels[~held], self.weight[~held], self.member[~held], self.protected, damping)
        trees = [booster.num_trees()]
        for penalty in PENALTIES[1:]:
            for _ in range(trees_a_step):
                booster.update(fobj=partial(objective, penalty))
            trees.append(booster.num_trees())
        return lightgbm.Booster(model_str=booster.model_to_string()), trees, _margins(booster, trees, self.codes[held])


def _margins(booster: lightgbm.Booster, trees: list[int], codes: np.ndarray) -> np.ndarray:
    added = np.zeros((len(trees), len(codes)))
    for step, (start, stop) in enumerate(pairwise([0, *trees])):
        if stop > start and len(codes):
            added[step] = booster.predict(codes, start, stop - start, raw_score=True, num_threads=1)
    return added.cumsum(axis=0)
