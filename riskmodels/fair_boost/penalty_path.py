"""One run of boosting under a rising Cramér penalty, in which every prefix of the trees is a point of the trade-off."""

from functools import partial
from itertools import pairwise
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from riskmodels.boosted import MIN_ROWS_TO_STOP_EARLY, ROUNDS_ON_TINY_TABLES, subset
from riskmodels.fair_boost.cramer import CramerObjective
from riskmodels.fair_boost.rows import Rows
from riskmodels.folds import assign_folds
from riskmodels.metrics.parity import trade_off_point
from riskmodels.platt import platt

PENALTIES = np.concatenate([[0], np.geomspace(0.02, 50, 27)])  # From no visible effect to parity, a third more a step.
TREES_A_STEP = 7  # At a learning rate of 0.1, they cover half the way to a step's optimum.
FOLDS = 3  # Each fold repeats the whole path, so they are few.
ENOUGH_HELD_BACK = 25_000  # They give an AUC between even groups to within 0.004.
ON_SHARES = {"objective": "cross_entropy"}
# Histograms are quicker by rows, but their sums would then depend on the number of threads.
BY_ROWS = {"force_col_wise": False, "force_row_wise": True, "num_threads": 1}
# Free to pick any set of a category's levels, trees meet the penalty by memorising who is in which group.
AGAINST_MEMORISING = {"max_cat_threshold": 2, "cat_l2": 100.0}


class PenaltyPath:
    """Boosts on all rows and, to see how each step does on new rows, on folds."""

    def __init__(self, rows: Rows, protected: np.ndarray, categorical: list[int], parameters: dict[str, Any]) -> None:
        self.rows, self.protected = rows, protected
        self.parameters: dict[str, Any] = parameters | ON_SHARES | BY_ROWS
        self.dataset = lightgbm.Dataset(
            rows.codes, rows.outcome, weight=rows.weight, categorical_feature=categorical, params=self.parameters
        ).construct()

    def trace(self, most_rounds: int, n_jobs: int) -> tuple[lightgbm.Booster, pd.DataFrame]:
        """The booster on all rows, and how each of its steps does out of fold."""
        folds = self._folds()
        first, rounds = self._stop_early(folds[0], most_rounds)
        runs = [(np.zeros_like(folds[0]), None), (folds[0], first), *((held, None) for held in folds[1:])]
        (booster, trees), *on_folds = Parallel(n_jobs=n_jobs, require="sharedmem")(
            delayed(self._boost)(held, rounds, begun) for held, begun in runs
        )
        margins = [_margins(self.rows.codes[held], *run) for run, held in zip(on_folds, folds, strict=True)]
        unseen = self.rows.take(np.concatenate([np.flatnonzero(held) for held in folds]))
        steps = [
            trade_off_point(margin, unseen.outcome, unseen.weight, unseen.sensitive, unseen.units)
            | platt(margin, unseen.outcome, unseen.weight)._asdict()
            for margin in np.hstack(margins)
        ]
        return booster, pd.DataFrame({"penalty": PENALTIES, "trees": trees}).join(pd.DataFrame(steps))

    def _folds(self) -> list[np.ndarray]:
        """The rows that each fold holds back. A large table needs fewer folds."""
        labels = (self.rows.outcome > 0).astype(int)
        fold = assign_folds(labels, FOLDS, groups=self.rows.units, random_state=self.parameters["seed"])
        if fold.max() < FOLDS - 1:
            raise ValueError(f"Judging fairness on unseen rows takes at least {FOLDS} rows or values of groups.")
        return [fold == k for k in range(min(FOLDS, 1 + FOLDS * ENOUGH_HELD_BACK // len(fold)))]

    def _without_penalty(self, held: np.ndarray, rounds: int, **stopping: Any) -> lightgbm.Booster:
        rest = subset(self.dataset, ~held)
        return lightgbm.train(self.parameters, rest, rounds, keep_training_booster=True, **stopping)

    def _stop_early(self, held: np.ndarray, most: int) -> tuple[lightgbm.Booster, int]:
        """A booster without the `held` rows at the number of rounds that suits them best, and that number."""
        if len(held) < MIN_ROWS_TO_STOP_EARLY:
            rounds = min(most, ROUNDS_ON_TINY_TABLES)
            return self._without_penalty(held, rounds), rounds
        stop = lightgbm.early_stopping(10, verbose=False, min_delta=1e-4)
        booster = self._without_penalty(held, most, valid_sets=[subset(self.dataset, held)], callbacks=[stop])
        while booster.current_iteration() > booster.best_iteration:
            booster.rollback_one_iter()
        return booster, booster.best_iteration

    def _boost(
        self, held: np.ndarray, rounds: int, begun: lightgbm.Booster | None
    ) -> tuple[lightgbm.Booster, list[int]]:
        """The booster without the `held` rows, and its number of trees at each penalty."""
        booster = begun or self._without_penalty(held, rounds)
        # LightGBM cannot go on where it found nothing to split on.
        if trees_a_step := TREES_A_STEP * booster.feature_importance().any():
            # Its verbosity is set for each thread, and the booster may have been begun in another.
            booster.reset_parameter(AGAINST_MEMORISING | {"verbosity": -1})
        outcome, weight, member = self.rows.outcome[~held], self.rows.weight[~held], self.rows.member[~held]
        damping = 2 * self.parameters["learning_rate"]
        objective = CramerObjective(outcome, weight, member, self.protected, damping)
        trees = [booster.num_trees()]
        for penalty in PENALTIES[1:]:
            for _ in range(trees_a_step):
                booster.update(fobj=partial(objective, penalty))
            trees.append(booster.num_trees())
        return lightgbm.Booster(model_str=booster.model_to_string(num_iteration=-1)), trees


def _margins(codes: np.ndarray, booster: lightgbm.Booster, trees: list[int]) -> np.ndarray:
    """By step and row. Each tree is walked once."""
    added = np.zeros((len(trees), len(codes)))
    for step, (start, stop) in enumerate(pairwise([0, *trees])):
        if stop > start:
            added[step] = booster.predict(codes, start, stop - start, raw_score=True, num_threads=1)
    return added.cumsum(axis=0)
