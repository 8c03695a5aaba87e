"""Boosting tried out on folds: how many rounds it takes, how well it then does, and how to calibrate it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np

from riskmodels.boosted import subset
from riskmodels.denoised.link import fit_link
from riskmodels.folds import assign_folds

FOLDS = 5  # Each model then sees 80% of the rows, so its rounds and calibration carry over.
ROWS_TO_CALIBRATE = 2000  # They give a rate to about a percentage point.
MINORITY_ROWS_TO_CALIBRATE = 300  # They give a rare class's rate to about 6% of itself.
PATIENCE = 12  # Rounds over which the pace is measured, since a single round's gain is noise.
MIN_GAIN = 0.001  # As a share of the loss. Less does not repay twice the rounds.


def held_back(labels: np.ndarray, groups: Any, random_state: Any) -> list[np.ndarray]:
    """The rows of each fold, for as many folds as it takes to calibrate."""
    fold = assign_folds(labels, FOLDS, groups=groups, random_state=random_state)
    if fold.max() == 0:  # A single group can only be judged by its own rows.
        fold = assign_folds(labels, FOLDS, random_state=random_state)
    rows, minority = np.bincount(fold), np.bincount(fold, labels != np.bincount(labels).argmax())
    too_few = (rows.cumsum() < ROWS_TO_CALIBRATE) | (minority.cumsum() < MINORITY_ROWS_TO_CALIBRATE)
    return [fold == number for number in range(len(rows))][: too_few.sum() + 1]


@dataclass(frozen=True)
class Trial:
    """How to fit on all rows, and how well that did on the rows held back."""

    parameters: dict[str, Any]
    trust: np.ndarray
    rounds: int
    link: np.ndarray
    weighted_loss: float
    """Which chose the rounds, since boosting on weighted rows does not aim at the labels as recorded."""
    loss: float
    """On the labels as recorded and after calibration, so that any two trials compare."""


@dataclass(frozen=True)
class Trials:
    """The rows and folds to try parameters on. `trusts` has a line of weights for each fold."""

    dataset: lightgbm.Dataset
    codes: np.ndarray
    labels: np.ndarray
    weight: np.ndarray
    folds: list[np.ndarray]
    trusts: np.ndarray
    most_rounds: int

    def run(self, parameters: dict[str, Any], rival: float = np.inf, fewest_rounds: int = 1) -> Trial:
        """Boost all folds in step, while that promises to lower the weighted loss and to beat the rival's."""
        boosters = [lightgbm.Booster(parameters, known).add_valid(held, "held") for known, held in self._parts]
        losses: list[float] = []
        while len(losses) < self.most_rounds and (len(losses) < fewest_rounds or _promising(losses, rival)):
            for booster in boosters:
                booster.update()
            losses.append(float(np.mean([booster.eval_valid()[0][2] for booster in boosters])))
        too_early = min(fewest_rounds, len(losses)) - 1
        rounds = too_early + int(np.argmin(losses[too_early:])) + 1
        link, loss = self._calibrate(boosters, rounds)
        on_all_rows = min(self.most_rounds, rounds * FOLDS // (FOLDS - 1))
        return Trial(parameters, self.trusts.mean(axis=0), on_all_rows, link, min(losses), loss)

    @cached_property
    def _parts(self) -> list[list[lightgbm.Dataset]]:
        """Each fold's known and held rows. A subset forgets weights that are set before it is constructed."""
        return [
            [subset(self.dataset, rows).construct().set_weight(weight[rows]) for rows in (~held, held)]
            for held, weight in zip(self.folds, self.weight * self.trusts, strict=True)
        ]

    def _calibrate(self, boosters: list[lightgbm.Booster], rounds: int) -> tuple[np.ndarray, float]:
        by_fold = [
            (margins(booster, self.codes[held], rounds), self.labels[held], self.weight[held])
            for booster, held in zip(boosters, self.folds, strict=True)
        ]
        return fit_link(*map(np.concatenate, zip(*by_fold, strict=True)))


def margins(booster: lightgbm.Booster, codes: np.ndarray, rounds: int | None = None, n_jobs: int = 1) -> np.ndarray:
    """Rows by classes."""
    scores = np.asarray(booster.predict(codes, raw_score=True, num_iteration=rounds, num_threads=n_jobs))
    return scores if scores.ndim == 2 else np.column_stack([np.zeros_like(scores), scores])


def _promising(losses: list[float], rival: float) -> bool:
    """Whether as many rounds again, at the recent pace, would gain something and beat the rival's loss."""
    if len(losses) <= PATIENCE:
        return True
    pace = (min(losses[:-PATIENCE]) - min(losses)) / PATIENCE
    return min(losses) - pace * len(losses) < min(rival, (1 - MIN_GAIN) * min(losses))
