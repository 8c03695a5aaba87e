"""From likeness to scores, weights and suggestions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from riskmodels.crossliers.likeness import Declarations, Likeness, cross_predict
from riskmodels.crossliers.rates import level_rates, route_rates
from riskmodels.metrics.ranking import Z_95, Estimate
from riskmodels.platt import platt

RARE_WITNESSES = 10  # Each model sees half of them, about enough for one leaf.
RARE_SHARE = 0.01  # Below it, even a row that fits its level well gets a low probability.
DOUBTFUL_BITS = -4.0  # Odds of 1 to 16 that the declaration is false.
USEFUL_AUC = 0.6  # Nearer to chance, the order of the scores is mostly noise.
PAIRS_TO_CALIBRATE = 200_000  # Ample for a slope and an offset.


@dataclass(frozen=True)
class Assessment:
    """Everything that is learned about a set of declarations."""

    rows: Declarations
    likeness: Likeness
    false_rate: np.ndarray
    """For each level, the share that declares it among the rows least like it: an upper bound, never an estimate."""
    auc: np.ndarray
    """For each level, the chance that a row which declares it looks more like it than a row which does not."""

    @classmethod
    def of(cls, rows: Declarations, *, quick: bool = False, n_jobs: int = 1, random_state: Any = None) -> Self:
        likeness = cross_predict(rows, quick=quick, n_jobs=n_jobs, random_state=random_state)
        return cls(rows, likeness, *level_rates(rows, likeness))

    @cached_property
    def weak(self) -> bool:
        """Whether the features may predict the levels too poorly for the scores to mean anything."""
        return bool(self.overall_auc.low < USEFUL_AUC)

    @property
    def vague(self) -> np.ndarray:
        """The levels whose rows look much like all others."""
        return self.auc < USEFUL_AUC

    @property
    def rare(self) -> np.ndarray:
        """The rows against which little speaks but that few declare their level."""
        prior, witnesses = self.rows.prior[self.rows.labels], self.rows.witnesses[self.rows.labels]
        return (witnesses < RARE_WITNESSES) | ((prior < RARE_SHARE) & (self.probability > prior / 4))

    @property
    def doubtful(self) -> np.ndarray:
        """The rows that score high, or with values that speak against their level or do nothing for a rare one."""
        expected = np.where(self.rows.witnesses < RARE_WITNESSES, 0.5, np.minimum(self.rows.prior, 0.5))
        return (self.directed > DOUBTFUL_BITS) | (self.probability < expected[self.rows.labels])

    @property
    def overall_auc(self) -> Estimate:
        """The mean over the rows of levels with a second witness. Its variance is that under chance, and so ample."""
        rows = self.rows
        weight = rows.prior * (rows.witnesses > 1)
        weight /= weight.sum()
        variance = (1 / rows.witnesses + 1 / np.maximum(rows.groups.max() + 1 - rows.witnesses, 1)) / 12
        # The variance is doubled, since two levels have one and the same AUC.
        value, error = float(weight @ self.auc), float(np.sqrt(2 * weight**2 @ variance))
        return Estimate(value, error, max(0.0, value - Z_95 * error), min(1.0, value + Z_95 * error))

    @cached_property
    def probability(self) -> np.ndarray:
        """Of each row's own level. One unseen witness is allowed for, or being rare would count as being wrong."""
        rows = self.rows
        floor = (rows.prior / rows.witnesses)[rows.labels]
        return np.clip(self.likeness.probability[:, 0] + floor * (1 - self.likeness.probability[:, 0]), 0, 1 - 1e-6)

    @cached_property
    def directed(self) -> np.ndarray:
        """log2(false rate * (1 - p) / p), for each row."""
        false_rate, probability = self.false_rate[self.rows.labels], self.probability
        resembled, confidence = self._resembled()
        excess = np.maximum(route_rates(self.rows, resembled, confidence) - false_rate, 0)
        return np.log2((false_rate + confidence * excess) * (1 - probability) / probability)

    def expose(self) -> np.ndarray:
        """-log2 p, for each row, with p calibrated by Platt's method on pairs of a row and a level."""
        count, asked = self.likeness.asked.shape
        margin = logit(np.clip(self.likeness.probability, 0.1 / count, 1 - 0.1 / count), dtype=float)
        sample = margin[:: 1 + margin.size // PAIRS_TO_CALIBRATE]
        own = np.arange(sample.size) % asked == 0
        weight = np.where(own, 1, (len(self.rows.prior) - 1) / (asked - 1))
        slope, offset = platt(sample.ravel(), own, weight)
        return -np.log2(expit(slope * margin[:, 0] + offset))

    def trust(self) -> np.ndarray:
        """The chance that each row's label is right, were the false rates exact."""
        false_rate, declared = self.false_rate[self.rows.labels], self.probability
        honest = max(1 - self.false_rate.sum(), 0.05)
        true = np.clip((declared - false_rate) / honest, 0.005, 0.995)
        return 1 - false_rate * (1 - true) / (false_rate + honest * true)

    def suggestions(self, which: np.ndarray) -> np.ndarray:
        """The other level that each of these rows looks most like."""
        asked, prior = self.likeness.asked[which, 1:], self.rows.prior
        if asked.shape[1] == len(prior) - 1:
            honest = self.likeness.probability[which, 1:] - self.false_rate[asked]
            return asked[np.arange(len(which)), honest.argmax(axis=1)]
        runner_up, commonest = np.argsort(prior)[-2:]
        winner, _ = _plurality(self.likeness.votes[:, which, 1])
        return np.where(winner >= 0, winner, np.where(self.rows.labels[which] == commonest, runner_up, commonest))

    def _resembled(self) -> tuple[np.ndarray, np.ndarray]:
        """The level that each row looks most like, its own included, and how surely, from 0 to 1."""
        asked, probability = self.likeness.asked, self.likeness.probability
        if asked.shape[1] < len(self.rows.prior):
            return _plurality(self.likeness.votes[:, :, 0])
        return asked[np.arange(len(asked)), probability.argmax(axis=1)], probability.max(axis=1)


def _plurality(votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's commonest vote, and its share. `votes` is trees by rows, with -1 for an abstention."""
    shares = np.stack([(votes == vote).mean(axis=0) * (vote >= 0) for vote in votes])
    return votes[shares.argmax(axis=0), np.arange(votes.shape[1])], shares.max(axis=0)
