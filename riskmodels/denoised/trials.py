"""Boosting tried out on folds: how many rounds it takes, how well it then does, and how to calibrate it."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np

from riskmodels.boosted import subset
from riskmodels.denoised.link import fit_link, log_loss
from riskmodels.folds import assign_folds

FOLDS = 5
ROWS_TO_CALIBRATE = 2000
MINORITY_ROWS_TO_CALIBRATE = 300
PATIENCE = 12
WORTHWHILE_GAIN = 0.001
"""As a share of the loss."""
CAUTION = 0.01
"""Keener trees must lower the loss by this share, since they also gain by imitating the weights."""
CLEAR_GAIN = 0.005
"""Trees without weights must lower it by this share, lest they win by luck on a small table."""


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
    """A booster for each fold, and the round after which their mean loss on the rows held back was least."""

    parameters: dict[str, Any]
    boosters: list[lightgbm.Booster]
    rounds: int
    loss: float

    @property
    def rounds_on_all_rows(self) -> int:
        return self.rounds * FOLDS // (FOLDS - 1)


@dataclass(frozen=True)
class Trials:
    """The rows and folds on which every trial is run."""

    dataset: lightgbm.Dataset
    codes: np.ndarray
    labels: np.ndarray
    weight: np.ndarray
    folds: list[np.ndarray]
    most_rounds: int

    def best(self, shapes: list[dict[str, Any]], trusts: np.ndarray) -> Trial:
        """The best of these sets of parameters, keenest first, with each fold weighted by its row of `trusts`."""
        parts = [self._parts(held, self.weight * trust) for held, trust in zip(self.folds, trusts, strict=True)]
        best = self._run(shapes[0], parts, np.inf)
        for parameters in shapes[1:]:
            to_beat = best.loss * (1 + CAUTION)
            trial = self._run(parameters, parts, to_beat)
            best = trial if trial.loss < to_beat else best
        return best

    def without_weights(self, parameters: dict[str, Any], loss: float) -> Trial | None:
        """A trial that trusts every row and clearly beats this loss, if there is one."""
        parts, to_beat = [self._parts(held, self.weight) for held in self.folds], loss * (1 - CLEAR_GAIN)
        trial = self._run(parameters, parts, to_beat)
        if trial.loss >= to_beat:
            return None
        # The rows that misled the weights often hide in interactions, which trees with every feature find sooner.
        complete = self._run(parameters | {"feature_fraction": 1.0}, parts, trial.loss)
        return complete if complete.loss < trial.loss else trial

    def calibrate(self, trial: Trial) -> tuple[np.ndarray, float]:
        """The link that suits the labels as recorded, and the trial's loss on them with it."""
        judged = [
            (margins(booster, self.codes[held], trial.rounds), self.labels[held], self.weight[held])
            for booster, held in zip(trial.boosters, self.folds, strict=True)
        ]
        link = fit_link(*map(np.concatenate, zip(*judged, strict=True)))
        return link, float(np.mean([log_loss(link, *fold) for fold in judged]))

    def _parts(self, held: np.ndarray, weight: np.ndarray) -> list[lightgbm.Dataset]:
        # A subset forgets weights that are set before it is constructed.
        return [subset(self.dataset, rows).construct().set_weight(weight[rows]) for rows in (~held, held)]

    def _run(self, parameters: dict[str, Any], parts: list[list[lightgbm.Dataset]], rival: float) -> Trial:
        boosters = [lightgbm.Booster(parameters, known).add_valid(held, "held") for known, held in parts]
        losses: list[float] = []
        while len(losses) < self.most_rounds and _promising(losses, rival):
            for booster in boosters:
                booster.update()
            losses.append(float(np.mean([booster.eval_valid()[0][2] for booster in boosters])))
        return Trial(parameters, boosters, int(np.argmin(losses)) + 1, min(losses))


def margins(booster: lightgbm.Booster, codes: np.ndarray, rounds: int | None = None, n_jobs: int = 1) -> np.ndarray:
    """Rows by classes."""
    scores = np.asarray(booster.predict(codes, raw_score=True, num_iteration=rounds, num_threads=n_jobs))
    return scores if scores.ndim == 2 else np.column_stack([np.zeros_like(scores), scores])


def _promising(losses: list[float], rival: float) -> bool:
    """Whether as many rounds again, at the recent pace, would gain something and beat the rival's loss."""
    if len(losses) <= PATIENCE:
        return True
    pace = (min(losses[:-PATIENCE]) - min(losses)) / PATIENCE
    return min(losses) - pace * len(losses) < min(rival, (1 - WORTHWHILE_GAIN) * min(losses))
