"""From likeness to scores: how often each level is declared falsely, and how well it can be recognised at all."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, kl_div, logit
from sklearn.linear_model import LogisticRegression

from riskmodels.crossliers.likeness import Declarations, Likeness, cross_predict
from riskmodels.ranking import Z_95, Estimate

TAILS = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.5])
"""The least like a level are sought among these shares of the rows that do not declare it."""
CLEARLY_DIFFERENT = 4.0
"""The Poisson deviance of about two standard errors."""
FEW_WITNESSES = 30
RARE_WITNESSES = 10
RARE_SHARE = 0.01
USEFUL_AUC = 0.6
PAIRS_TO_CALIBRATE = 200_000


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
    def of(cls, rows: Declarations, *, n_jobs: int = 1, random_state: Any = None) -> Self:
        likeness = cross_predict(rows, n_jobs=n_jobs, random_state=random_state)
        declared, among, auc = np.array([_tail(own, len(rows.labels)) for own in _rankings(likeness)]).T
        return cls(rows, likeness, _false_rates(rows, declared, among), auc)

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
    def overall_auc(self) -> Estimate:
        """The mean over the rows of levels with a second witness. Its variance is that under chance, and so ample."""
        rows = self.rows
        weight = rows.prior * (rows.witnesses > 1)
        weight /= weight.sum()
        variance = (1 / rows.witnesses + 1 / np.maximum(rows.groups.max() + 1 - rows.witnesses, 1)) / 12
        # Doubled, since two levels have one and the same AUC.
        value, error = float(weight @ self.auc), float(np.sqrt(2 * weight**2 @ variance))
        return Estimate(value, error, max(0.0, value - Z_95 * error), min(1.0, value + Z_95 * error))

    @property
    def probability(self) -> np.ndarray:
        """Of each row's own level. One unseen witness is allowed for, or being rare would count as being wrong."""
        rows = self.rows
        floor = (rows.prior / rows.witnesses)[rows.labels]
        return np.clip(self.likeness.probability[:, 0] + floor * (1 - self.likeness.probability[:, 0]), 0, 1 - 1e-6)

    def directed(self) -> np.ndarray:
        """log2(false rate * (1 - p) / p), for each row."""
        return np.log2(self.false_rate[self.rows.labels]) - logit(self.probability) / np.log(2)

    def expose(self) -> np.ndarray:
        """-log2 p, for each row, with p calibrated by Platt's method on pairs of a row and a level."""
        count, asked = self.likeness.asked.shape
        margin = logit(np.clip(self.likeness.probability, 0.1 / count, 1 - 0.1 / count), dtype=float)
        sample = margin[:: 1 + margin.size // PAIRS_TO_CALIBRATE]
        own = np.arange(sample.size) % asked == 0
        weight = np.where(own, 1, (len(self.rows.prior) - 1) / (asked - 1))
        platt = LogisticRegression(solver="newton-cholesky").fit(sample.reshape(-1, 1), own, weight)
        return -np.log2(expit(platt.decision_function(margin[:, :1])))

    def trust(self) -> np.ndarray:
        """The chance that each row's label is right, were the false rates exact."""
        false_rate, declared = self.false_rate[self.rows.labels], self.probability
        true = np.clip((declared - false_rate) / max(1 - self.false_rate.sum(), 0.05), 0.005, 0.995)
        kept = max(1 - self.false_rate.sum(), 0.05) + false_rate
        return kept * true / (kept * true + false_rate * (1 - true))

    def suggestions(self, which: np.ndarray) -> np.ndarray:
        """The other level that each of these rows looks most like."""
        asked, prior = self.likeness.asked[which, 1:], self.rows.prior
        if asked.shape[1] == len(prior) - 1:
            honest = self.likeness.probability[which, 1:] - self.false_rate[asked]
            return asked[np.arange(len(which)), honest.argmax(axis=1)]
        runner_up, commonest = np.argsort(prior)[-2:]
        votes = self.likeness.votes[which]
        agreeing = (votes[:, :, None] == votes[:, None, :]).sum(axis=2) * (votes >= 0)
        winner = votes[np.arange(len(which)), agreeing.argmax(axis=1)]
        return np.where(winner >= 0, winner, np.where(self.rows.labels[which] == commonest, runner_up, commonest))


def _rankings(likeness: Likeness) -> list[np.ndarray]:
    """For each level, whether each row that was asked about it declares it, from the least like it to the most."""
    asked = likeness.asked.ravel()
    # Ties must not fall in row order, which may follow the levels.
    jitter = np.random.default_rng(0).random(len(asked)) * 1e-9
    order = np.argsort(2.0 * asked + likeness.probability.ravel() + jitter)
    return np.split(order % likeness.asked.shape[1] == 0, np.cumsum(np.bincount(asked))[:-1])


def _tail(own: np.ndarray, rows: int) -> tuple[float, float, float]:
    """One level's declarations and rows in the tail that bounds its false rate most tightly, and its AUC."""
    declared, others = np.cumsum(own), np.cumsum(~own)
    if others[-1] == 0:
        return declared[-1], rows, 0.5
    among = declared + others * (rows - declared[-1]) / others[-1]
    ends = np.searchsorted(others, TAILS * others[-1])
    end = ends[np.argmin((declared[ends] + 2 + 2 * np.sqrt(declared[ends] + 1)) / among[ends])]
    return declared[end], among[end], others[own].mean() / others[-1]


def _false_rates(rows: Declarations, declared: np.ndarray, among: np.ndarray) -> np.ndarray:
    """One rate for all levels, and a level's own as far as it clearly differs. A group counts as one witness."""
    own = np.log((declared + 0.5) / among)
    common = np.minimum(np.median(own), np.log(rows.prior))
    witnesses_per_row = rows.witnesses / (rows.prior * len(rows.labels))
    deviance = 2 * kl_div(declared, np.exp(common) * among) * witnesses_per_row
    rate = np.exp(own + (common - own) * CLEARLY_DIFFERENT / np.maximum(deviance, CLEARLY_DIFFERENT))
    # The rows of a small level often look unlike it merely because the models have seen so few.
    return np.minimum(rate, rows.prior) * rows.witnesses / (rows.witnesses + FEW_WITNESSES)
