"""A logistic regression on a raw table, as one term for each column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from riskmodels.encoding import Column, Encoder

MAX_LEVELS = 100  # Up to here every level gets an effect, since the ridge penalty tames the rare ones.
MIN_ROWS_PER_LEVEL = 5  # Beyond that, a level with fewer rows would be shrunk to nearly nothing.


def read(encoder: Encoder, X: Any, codes: np.ndarray) -> np.ndarray:
    """Change the encoder's codes of X in place: numbers to standard deviations, unseen levels to one past the last.

    An unseen level is no gap: its row is complete, so the logistic regression alone must decide it.
    """
    frame = encoder.named(X) if encoder.categorical else X
    for j, column in enumerate(encoder.columns):
        if column.levels is None:
            codes[:, j] = (codes[:, j] - column.mean) / column.scale
        else:
            codes[np.isnan(codes[:, j]) & frame[column.name].notna().to_numpy(), j] = len(column.levels)
    return codes


def one_hot(states: np.ndarray, width: int) -> sparse.csr_matrix:
    """A matrix with a one in each column that a row of `states` names."""
    rows, count = states.shape
    return sparse.csr_matrix((np.ones(states.size), states.ravel(), np.arange(rows + 1) * count), shape=(rows, width))


@dataclass(frozen=True, eq=False)
class Logistic:
    """P(class | row) is the softmax of `intercept` plus one term a column. A gap's term is zero, the average.

    `effects[j]` has one column a class. For a number it has one row, the slope per standard deviation; for a category
    one row a level, and a last one for unseen levels.
    """

    encoder: Encoder
    classes_: np.ndarray
    intercept: np.ndarray
    effects: list[np.ndarray]

    @classmethod
    def fit(
        cls, encoder: Encoder, classes: np.ndarray, codes: np.ndarray, labels: np.ndarray, weight: np.ndarray, C: float
    ) -> Self:
        """Fit on codes whose numbers have no gaps. Past the most frequent levels, the rare ones share one effect."""
        blocks = [_block(column, codes[:, j], weight) for j, column in enumerate(encoder.columns)]
        matrices = [block.matrix for block in blocks]
        design = sparse.hstack([*map(sparse.csr_matrix, matrices)]) if encoder.categorical else np.hstack(matrices)
        model = LogisticRegression(C=C, tol=1e-5, max_iter=2000).fit(design, labels, sample_weight=weight)
        coefficients, intercept = per_class(model.coef_.T), per_class(model.intercept_[None])[0]
        effects, start = [], 0
        for block in blocks:
            own = coefficients[start : (start := start + block.matrix.shape[1])]
            intercept = intercept + block.average @ own
            effects.append(block.effects(own))
        return cls(encoder, classes, intercept, effects)

    @classmethod
    def flat(cls, encoder: Encoder) -> Self:
        """The regression with one class, to which every distribution conforms."""
        effects = [np.zeros((len(column.levels or ()) + 1, 1)) for column in encoder.columns]
        return cls(encoder, np.zeros(1), np.zeros(1), effects)

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self.logits(read(self.encoder, X, self.encoder.codes(X))), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def logits(self, codes: np.ndarray) -> np.ndarray:
        logits = np.repeat(self.intercept[:, None], len(codes), axis=1)
        for j in range(len(self.effects)):
            logits += self.term(codes, j)
        return logits.T

    def term(self, codes: np.ndarray, j: int) -> np.ndarray:
        """What column j adds to the logits, by class and row."""
        values, effects = codes[:, j], self.effects[j].T
        if self.encoder.columns[j].levels is None:
            return effects * np.where(np.isnan(values), 0, values)
        with_gap = np.column_stack([effects, np.zeros(len(effects))])
        return with_gap.take(np.fmin(values, effects.shape[1]).astype(np.intp), axis=1)

    def to_data(self) -> dict[str, Any]:
        return {"intercept": self.intercept.tolist(), "effects": [effects.tolist() for effects in self.effects]}

    @classmethod
    def from_data(cls, encoder: Encoder, classes: np.ndarray, data: dict[str, Any]) -> Self:
        return cls(encoder, classes, np.array(data["intercept"]), [np.array(effects) for effects in data["effects"]])


def per_class(logits: np.ndarray) -> np.ndarray:
    """Logits with one column a class, summing to zero, also where scikit-learn gives one column for two classes."""
    logits = np.column_stack([np.zeros(len(logits)), logits]) if logits.shape[1] == 1 else logits
    return logits - logits.mean(axis=1, keepdims=True)


@dataclass(frozen=True)
class _Number:
    """A number's column in the design, standardised by weight so that the penalty treats a weight as repeated rows."""

    matrix: np.ndarray
    average: np.ndarray
    scale: float

    def effects(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients / self.scale


@dataclass(frozen=True)
class _Category:
    """A category's columns in the design. The last is for gaps, which so leave the levels' effects alone."""

    matrix: sparse.csr_matrix
    average: np.ndarray
    level_shares: np.ndarray

    def effects(self, coefficients: np.ndarray) -> np.ndarray:
        by_level = coefficients[np.minimum(np.arange(len(self.level_shares)), len(coefficients) - 2)]
        centred = by_level - self.level_shares @ by_level
        return np.vstack([centred, np.zeros(coefficients.shape[1])])


def _block(column: Column, values: np.ndarray, weight: np.ndarray) -> _Number | _Category:
    if column.counts is None:
        mean = np.average(values, weights=weight)
        scale = max(np.sqrt(np.average((values - mean) ** 2, weights=weight)), 1e-6)
        return _Number(((values - mean) / scale)[:, None], np.array([-mean / scale]), scale)
    pooled = max(MAX_LEVELS, sum(count >= MIN_ROWS_PER_LEVEL for count in column.counts))
    gap = min(len(column.counts), pooled + 1)
    states = np.where(np.isnan(values), gap, np.minimum(values, pooled)).astype(np.intp)
    shares = np.bincount(states, weight, gap + 1) / weight.sum()
    seen = ~np.isnan(values)
    by_level = np.bincount(values[seen].astype(np.intp), weight[seen], len(column.counts))
    return _Category(one_hot(states[:, None], gap + 1), shares, by_level / (by_level.sum() or 1))
