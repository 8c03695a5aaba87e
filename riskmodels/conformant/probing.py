"""Reading a user's logistic regression, whatever its preprocessing, by changing one column at a time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.validation import check_is_fitted

from riskmodels.conformant.logistic import Logistic, per_class
from riskmodels.encoding import Column, Encoder, as_frame

ROWS_TO_VERIFY = 1000  # A departure that touches one row in 200 all but surely shows.
# Loose enough for a model that computes in single precision.
TOLERANCE = 1e-4
UNSEEN = "a level that no table has"


def is_fitted(model: Any) -> bool:
    try:
        if isinstance(model, BaseEstimator):
            check_is_fitted(model)
    except NotFittedError:
        return False
    return model is not None


def _known_levels(model: Any) -> dict[str, np.ndarray]:
    """The levels of every fitted encoder of categories inside a model, by column name."""
    inner = [step[1] for step in getattr(model, "steps", None) or getattr(model, "transformers_", [])]
    if hasattr(model, "best_estimator_"):
        inner = [model.best_estimator_]
    if isinstance(model, OneHotEncoder) and hasattr(model, "feature_names_in_"):
        return dict(zip(model.feature_names_in_, model.categories_, strict=False))
    return {name: levels for step in inner for name, levels in _known_levels(step).items()}


@dataclass(frozen=True)
class UserTable:
    """Turns codes back into the kind of table that the user's model takes."""

    X: Any
    encoder: Encoder
    examples: dict[int, pd.Series]
    """For each category by position, one raw value a level."""

    @classmethod
    def of(cls, X: Any, encoder: Encoder, model: Any = None) -> Self:
        """Whatever a fitted model one-hot encodes becomes a category, with all the levels that the model knows."""
        known, frame, columns, examples = _known_levels(model), as_frame(X), list(encoder.columns), {}
        for j, column in enumerate(encoder.columns):
            if column.levels is None and column.name not in known:
                continue
            values = frame[column.name]
            if column.name in known:
                values = pd.concat([values.astype(object), pd.Series(known[column.name], dtype=object)])
                columns[j] = Column.fit(values.astype("category").rename(column.name))
            examples[j] = values.iloc[np.unique(columns[j].encode(values), return_index=True)[1]].infer_objects()
        return cls(X, Encoder(columns), examples)

    def table(self, codes: np.ndarray) -> Any:
        """Gaps become the mean or the most frequent level."""
        codes, columns = np.nan_to_num(codes), self.encoder.columns
        table = pd.DataFrame(codes * [column.scale for column in columns] + [column.mean for column in columns])
        for j, raw in self.examples.items():
            table[j] = raw.array[codes[:, j].astype(int)]
        return table.set_axis(self.X.columns, axis=1) if isinstance(self.X, pd.DataFrame) else table.to_numpy()

    def fit(self, model: Any, codes: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Any:
        """A fitted copy of the model."""
        keyword = f"{model.steps[-1][0]}__sample_weight" if hasattr(model, "steps") else "sample_weight"
        return clone(model).fit(self.table(codes), y, **({} if (weight == 1).all() else {keyword: weight}))

    def probe(self, model: Any, training: np.ndarray) -> Logistic:
        """The model's terms. Refuses a model that they do not reproduce on the `training` codes."""
        if not hasattr(model, "predict_proba"):
            raise ValueError(
                f"logistic must be a logistic regression, but {type(model).__name__} has no probabilities."
            )
        columns = self.encoder.columns
        steps = [np.arange(max(len(column.levels), 1)) if column.levels is not None else [1] for column in columns]
        moved = np.repeat(np.arange(len(columns)), [len(step) for step in steps])
        codes = np.zeros((len(moved) + 1, len(columns)))
        codes[np.arange(len(moved)), moved] = np.concatenate(steps)
        logits = _logits(model, self.table(codes))
        intercept, effects = logits[-1], []
        for j, column in enumerate(columns):
            change = logits[:-1][moved == j] - logits[-1]
            if column.counts:
                average = np.average(change, weights=column.counts, axis=0)
                unseen = self._unseen_logits(model, j)
                change = np.vstack([change, average if unseen is None else unseen - logits[-1]]) - average
                intercept = intercept + average
            effects.append(change)
        logistic = Logistic(self.encoder, np.asarray(model.classes_), intercept, effects)
        self._verify(model, logistic, training)
        return logistic

    def _unseen_logits(self, model: Any, j: int) -> np.ndarray | None:
        table = pd.DataFrame(self.table(np.zeros((1, len(self.encoder.columns)))))
        table.isetitem(j, [UNSEEN])
        try:
            return _logits(model, table if isinstance(self.X, pd.DataFrame) else table.to_numpy())[0]
        except ValueError, TypeError:
            return None

    def _verify(self, model: Any, logistic: Logistic, training: np.ndarray) -> None:
        codes = np.nan_to_num(training[:: max(1, len(training) // ROWS_TO_VERIFY)])
        error = np.abs(softmax(logistic.logits(codes), axis=1) - model.predict_proba(self.table(codes))).max()
        if not error < TOLERANCE:
            raise ValueError(
                "logistic must have log-odds that add up over the columns and are linear in each number, but this "
                f"model departs from that by {error:.2g} in probability. Put any interactions, logarithms or bins "
                "in the table itself."
            )


def _logits(model: Any, table: Any) -> np.ndarray:
    if hasattr(model, "decision_function"):
        return per_class(np.asarray(model.decision_function(table), dtype=float).reshape(len(table), -1))
    return per_class(np.log(np.maximum(model.predict_proba(table), np.finfo(float).tiny)))
