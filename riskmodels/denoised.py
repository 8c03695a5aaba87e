"""Boosted trees that give less weight to labels that look wrong."""

from typing import Any, Literal, Self

import lightgbm
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.utils import Tags

from riskmodels.base import check_aligned
from riskmodels.boosted import BoostedClassifier
from riskmodels.crossliers.assessment import Assessment
from riskmodels.crossliers.likeness import Declarations
from riskmodels.folds import assign_folds

FOLDS = 5
ROWS_TO_CALIBRATE = 2000
MINORITY_ROWS_TO_CALIBRATE = 300
FEWEST_GROUPS = 50
MOST_CLASSES = 200


class DenoisedClassifier(BoostedClassifier):
    """LightGBM on rows weighted by how well their labels fit, as judged by models that never saw them.

    The weights distort probabilities, so these are calibrated afterwards on rows that shaped neither the weights nor
    the trees. They are calibrated to the labels as recorded, since the share of wrong labels cannot be known.

    Parameters
    ----------
    weighting : {"posterior", "denoise"}
        "posterior" weighs a row by the chance that its label is right. "denoise" is the thesis's weight, the log-odds
        of the row's label, which drops every row below even odds and so may drop a rare class altogether.
    n_estimators, learning_rate, num_leaves, n_jobs, random_state
        As in `BoostedClassifier`.

    Attributes
    ----------
    weights_ : ndarray of shape (rows,)
        What each training row's `sample_weight` was multiplied by. All 1 with fewer than 50 rows or groups.
    booster_ : lightgbm.Booster
    link_ : ndarray
        The calibration: a slope, then an offset for each class, then the log-odds of each class's floor.

    References
    ----------
    Pereira Barata (2023), Reliable and fair machine learning for risk assessment, chapter 4.

    Examples
    --------
    >>> X = pd.DataFrame({"weight": [*range(100), *range(200, 300)]})
    >>> y = [1] + [0] * 99 + [1] * 100
    >>> model = DenoisedClassifier(random_state=0).fit(X, y)
    >>> int(model.weights_.argmin()), model.predict(X.head(1)).tolist()
    (0, [0])
    """

    def __init__(
        self,
        *,
        weighting: Literal["posterior", "denoise"] = "posterior",
        n_estimators: int = 400,
        learning_rate: float = 0.1,
        num_leaves: int = 12,
        n_jobs: int = 1,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_estimators=n_estimators,
            learning_rate=learning_rate,
            num_leaves=num_leaves,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.weighting = weighting

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Rows that share a value of `groups` never judge each other."""
        if self.weighting not in ("posterior", "denoise"):
            raise ValueError(f'weighting must be "posterior" or "denoise", not {self.weighting!r}.')
        check_aligned(X, groups=groups)
        codes, labels, weight = self._learn(X, y, sample_weight)
        if len(self.classes_) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(self.classes_):,} classes, and boosting grows trees for each. Merge them into at most "
                f"{MOST_CLASSES}, or use crosslier_scores, which takes any number."
            )
        groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
        self.booster_, self.weights_ = self._denoise(codes, labels, weight, groups)
        self.link_ = _fit_link(*self._held_back(codes, labels, weight, groups))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        codes = self._codes(X)
        return _link(self.link_, self._margins(self.booster_, codes))[0]

    def contributions(self, X: Any) -> pd.DataFrame:
        """With more than two classes, towards each row's likeliest class."""
        codes = self._codes(X)
        shapley_values = np.asarray(self.booster_.predict(codes, pred_contrib=True, num_threads=self.n_jobs))
        by_class = shapley_values.reshape(len(codes), -1, codes.shape[1] + 1)[:, :, :-1]
        towards = self.predict_proba(X).argmax(axis=1) if len(self.classes_) > 2 else 0
        return self._by_feature(X, self.link_[0] * by_class[np.arange(len(codes)), towards])

    def _denoise(
        self, codes: np.ndarray, labels: np.ndarray, weight: np.ndarray, groups: np.ndarray
    ) -> tuple[lightgbm.Booster, np.ndarray]:
        trust, used = np.ones(len(labels)), weight > 0
        present, numbered = np.unique(labels[used], return_inverse=True)
        if len(present) > 1 and len(pd.unique(groups[used])) >= FEWEST_GROUPS:
            rows = Declarations.of(self.encoder_, codes[used], numbered, groups[used])
            assessment = Assessment.of(rows, n_jobs=self.n_jobs, random_state=self.random_state)
            trust[used] = assessment.trust() if self.weighting == "posterior" else _log_odds_weights(assessment)
        return self._boost(codes, labels, weight * trust, groups), trust

    def _held_back(
        self, codes: np.ndarray, labels: np.ndarray, weight: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Margins, labels and weights of enough folds to calibrate on, each judged by a whole fit on the other rows."""
        fold = assign_folds(labels, FOLDS, groups=groups, random_state=self.random_state)
        margins, judged = np.zeros((len(labels), len(self.classes_))), np.zeros(len(labels), dtype=bool)
        minority = labels != np.bincount(labels).argmax()
        for number in range(fold.max() + 1):
            known = fold != number
            enough = judged.sum() >= ROWS_TO_CALIBRATE and np.sum(judged & minority) >= MINORITY_ROWS_TO_CALIBRATE
            if weight[known].any() and not enough:
                booster, _ = self._denoise(codes[known], labels[known], weight[known], groups[known])
                margins[~known], judged[~known] = self._margins(booster, codes[~known]), True
        return margins[judged], labels[judged], weight[judged]

    def _margins(self, booster: lightgbm.Booster, codes: np.ndarray) -> np.ndarray:
        margins = np.asarray(booster.predict(codes, raw_score=True, num_threads=self.n_jobs))
        return margins if margins.ndim == 2 else np.column_stack([np.zeros_like(margins), margins])

    def _parameters(self) -> dict[str, Any]:
        many = {"objective": "multiclass", "num_class": len(self.classes_), "max_delta_step": 2.0}
        return super()._parameters() | (many if len(self.classes_) > 2 else {})

    def _state(self) -> dict[str, Any]:
        return {"trees": self.booster_.model_to_string(), "link": self.link_.tolist()}

    def _restore(self, state: dict[str, Any]) -> None:
        self.booster_ = lightgbm.Booster(model_str=state["trees"])
        self.link_ = np.array(state["link"])


def _log_odds_weights(assessment: Assessment) -> np.ndarray:
    probability = np.minimum(2 ** -assessment.expose(), 1 - 1e-9)
    weights = np.maximum(np.log(probability / (1 - probability)), 0)
    if not weights.any():
        raise ValueError('No label is likelier than not, so weighting="denoise" drops every row. Use "posterior".')
    return weights


def _link(link: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Platt's scaling with a floor under each class, as wrong labels leave one. Also gives its two parts."""
    slope, (offsets, floors) = link[0], link[1:].reshape(2, -1)
    scaled, shares = softmax(slope * margins + offsets, axis=1), softmax(np.append(floors, 0))
    return shares[-1] * scaled + shares[:-1], scaled, shares


def _fit_link(margins: np.ndarray, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
    classes, own = margins.shape[1], (np.arange(len(labels)), labels)
    start = np.concatenate([[1], np.zeros(classes), np.full(classes, -4 - np.log(classes))])
    weight = weight / weight.mean() if weight.any() else weight

    def loss(link: np.ndarray) -> tuple[float, np.ndarray]:
        probability, scaled, shares = _link(link, margins)
        pull = weight / probability[own]
        by_margin = (pull * shares[-1] * scaled[own])[:, None] * ((labels[:, None] == np.arange(classes)) - scaled)
        by_floor = shares[:-1] * (np.bincount(labels, pull, classes) - weight.sum())
        gradient = np.concatenate([[np.sum(by_margin * margins)], by_margin.sum(axis=0), by_floor])
        # A weak prior keeps the fit finite where classes separate or one has no rows.
        return 0.05 * np.sum((link - start) ** 2) - weight @ np.log(probability[own]), 0.1 * (link - start) - gradient

    bounds = [(1e-3, None)] + [(None, None)] * 2 * classes
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
