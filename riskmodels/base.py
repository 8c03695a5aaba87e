"""What every classifier here shares: input checks, scikit-learn's contract and storage as plain data."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

import riskmodels
from riskmodels.encoding import Encoder, as_frame


def check_aligned(X: Any, **others: Any) -> None:
    """Refuse inputs whose rows cannot be paired, since pairing by position would silently mix up records."""
    for name, other in others.items():
        if other is None:
            continue
        check_consistent_length(X, other)
        indexed = isinstance(X, pd.DataFrame | pd.Series) and isinstance(other, pd.DataFrame | pd.Series)
        if indexed and not X.index.equals(other.index):
            raise ValueError(f"The index of {name} differs from that of the rows. Align them, or pass plain arrays.")


def classes_of(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The distinct classes, and each row's position among them."""
    has_gaps = np.any(pd.isna(np.asarray(y, dtype=object)))  # In a list of words, NumPy would read NaN as "nan".
    y = column_or_1d(y, warn=True)
    if len(y) == 0 or has_gaps:
        raise ValueError("y is empty or contains NaN. Drop the rows without an outcome, or use SelectiveRiskModel.")
    y = pd.Series(y).infer_objects().to_numpy()
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)


class TableClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier of raw tables that can explain a row and be stored as plain data."""

    encoder_: Encoder
    classes_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""

    @abstractmethod
    def contributions(self, X: Any) -> pd.DataFrame:
        """How far each feature raises each row's risk above a typical row's; one column a feature."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """What prediction needs beyond the encoder, as JSON values and without any training row."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None:
        """Take back what `_state` gave."""

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def to_data(self) -> dict[str, Any]:
        """The fitted model as JSON values, enough to predict and explain."""
        check_is_fitted(self)
        return {
            "estimator": type(self).__name__,
            "columns": self.encoder_.to_data(),
            "classes": self.classes_.tolist(),
            "state": self._state(),
        }

    @staticmethod
    def from_data(data: dict[str, Any]) -> TableClassifier:
        """The model that `to_data` described."""
        model = getattr(riskmodels, data["estimator"])()._use(Encoder.from_data(data["columns"]))
        model.classes_ = np.array(data["classes"])
        model._restore(data["state"])
        return model

    def _use(self, encoder: Encoder) -> Self:
        self.encoder_ = encoder
        self.n_features_in_ = len(encoder.columns)
        return self

    def _learn_columns(self, X: Any) -> np.ndarray:
        """Fit the encoder and return the table's codes."""
        frame = as_frame(X)
        if 0 in frame.shape:
            raise ValueError(
                f"The table has {frame.shape[0]} rows and {frame.shape[1]} columns: nothing to learn from."
            )
        if isinstance(X, pd.DataFrame):
            self.feature_names_in_ = frame.columns.to_numpy(dtype=object)
        return self._use(Encoder.fit(frame)).encoder_.codes(frame)

    def _learn(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit the encoder and the classes; return the codes, each row's class position and its weight."""
        codes = self._learn_columns(X)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        check_aligned(X, y=y, sample_weight=sample_weight if isinstance(sample_weight, pd.Series) else None)
        self.classes_, labels = classes_of(y)
        weight = _check_sample_weight(sample_weight, codes, ensure_non_negative=True)
        if len(self.classes_) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise ValueError(f"Only binary classification is supported, but y has {len(self.classes_)} classes.")
        if np.count_nonzero(np.bincount(labels, weight)) < 2:
            raise ValueError("y has only one class, so there is nothing to tell apart.")
        # Penalties count weight as rows, so weights that are all tiny or all huge are scaled until one is 1.
        return codes, labels, weight / np.clip(1, weight[weight > 0].min(), weight.max())

    def _codes(self, X: Any) -> np.ndarray:
        """The codes of a table to be scored."""
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            return self.encoder_.codes(X)
        frame = as_frame(X)
        if (width := frame.shape[1]) != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input."
            )
        return self.encoder_.codes(frame.set_axis(self.encoder_.names, axis=1))

    def _by_feature(self, X: Any, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, columns=self.encoder_.names, index=X.index if isinstance(X, pd.DataFrame) else None)
