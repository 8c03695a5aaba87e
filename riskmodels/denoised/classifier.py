"""The estimator: weigh the rows, choose the trees, and calibrate."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import lightgbm
import numpy as np
import pandas as pd
from sklearn.utils import Tags

from riskmodels.base import check_aligned
from riskmodels.boosted import BoostedClassifier
from riskmodels.crossliers.assessment import Assessment
from riskmodels.crossliers.likeness import Declarations
from riskmodels.denoised.choice import best_of_all, best_weighted
from riskmodels.denoised.link import calibrated
from riskmodels.denoised.trials import Trials, held_back, margins

FEWEST_GROUPS = 50  # Models that learn from half of fewer groups cannot judge a label.
MOST_CLASSES = 200  # Each round grows a tree a class, so more would mean tens of thousands of trees.
AMPLE_ROWS = 50_000  # From here a few trees judge a label about as well as many.


class DenoisedClassifier(BoostedClassifier):
    """LightGBM on rows weighted by how well their labels fit, as judged by models that never saw them.

    The weights distort probabilities, so these are calibrated afterwards on rows that shaped neither the weights nor
    the trees. They are calibrated to the labels as recorded, since the share of wrong labels cannot be known.

    Parameters
    ----------
    weighting : {"posterior", "denoise"}
        "posterior" weighs a row by the chance that its label is right. "denoise" is the thesis's weight, the log-odds
        of the row's label, which drops every row below even odds and so may drop a rare class altogether.
    learning_rate : float
        As in LightGBM, and doubled with more than two classes.
    num_leaves : int
        Of the small trees. They compete on held-back rows with fine trees, whose size follows the table's.
    n_estimators, monotone, n_jobs, random_state
        As in `BoostedClassifier`.

    Attributes
    ----------
    weights_ : ndarray of shape (rows,)
        What each training row's `sample_weight` was multiplied by. All 1 with fewer than 50 rows or groups, and where
        the rows held back showed that posterior weights do harm.
    booster_ : lightgbm.Booster
    link_ : ndarray
        The calibration, as `riskmodels.denoised.link` lays it out.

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
        num_leaves: int = 8,
        monotone: dict[str, int] | None = None,
        n_jobs: int = 1,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_estimators=n_estimators,
            learning_rate=learning_rate,
            num_leaves=num_leaves,
            monotone=monotone,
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
        used, self.weights_ = weight > 0, np.ones(len(labels))
        groups = None if groups is None else np.asarray(groups)[used]
        self.weights_[used] = self._train(codes[used], labels[used], weight[used], groups)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        codes = self._codes(X)
        return calibrated(self.link_, margins(self.booster_, codes, n_jobs=self.n_jobs))

    def contributions(self, X: Any) -> pd.DataFrame:
        """With more than two classes, towards each row's likeliest class."""
        codes = self._codes(X)
        shapley_values = np.asarray(self.booster_.predict(codes, pred_contrib=True, num_threads=self.n_jobs))
        by_class = shapley_values.reshape(len(codes), -1, codes.shape[1] + 1)[:, :, :-1]
        towards = self.predict_proba(X).argmax(axis=1) if len(self.classes_) > 2 else 0
        return self._by_feature(X, self.link_[0] * by_class[np.arange(len(codes)), towards])

    def _train(self, codes: np.ndarray, labels: np.ndarray, weight: np.ndarray, groups: Any) -> np.ndarray:
        """Fit the booster and its link, and give each row's trust."""
        dataset, folds = self._dataset(codes, labels, weight), held_back(labels, groups, self.random_state)
        trusts = self._trusts(codes, labels, groups, folds)
        choose = best_of_all if self.weighting == "posterior" else best_weighted
        best = choose(Trials(dataset, codes, labels, weight, folds, trusts, self.n_estimators), self._parameters())
        self.booster_ = lightgbm.train(best.parameters, dataset.set_weight(weight * best.trust), best.rounds)
        self.link_ = best.link
        return best.trust

    def _trusts(self, codes: np.ndarray, labels: np.ndarray, groups: Any, folds: list[np.ndarray]) -> np.ndarray:
        """For each fold, every row's weight according to models that never saw the fold."""
        if (len(labels) if groups is None else len(pd.unique(groups))) < FEWEST_GROUPS:
            return np.ones((len(folds), len(labels)))
        rows = Declarations.of(self.encoder_, codes, np.unique(labels, return_inverse=True)[1], groups)
        weigh = Assessment.trust if self.weighting == "posterior" else _log_odds_weights
        # A quick look will do where several are averaged, or rows abound.
        quick = len(folds) > 1 or len(labels) > AMPLE_ROWS
        assess = partial(Assessment.of, quick=quick, n_jobs=self.n_jobs, random_state=self.random_state)
        return np.stack([weigh(assess(replace(rows, unseen=held))) for held in folds])

    def _parameters(self) -> dict[str, Any]:
        # Each tree sees two thirds of the features, but at least four, or a narrow table would lose its interactions.
        share = np.clip(4 / self.n_features_in_, 2 / 3, 1)
        parameters = super()._parameters() | {"feature_fraction": share, "feature_pre_filter": False}
        if (classes := len(self.classes_)) > 2:
            # A round grows a tree for each class, so take longer steps and spare the splits that gain next to nothing.
            parameters |= {"objective": "multiclass", "num_class": classes}
            parameters |= {"learning_rate": 2 * self.learning_rate, "min_gain_to_split": 0.3}
        # No tree may move a margin by more than 1: with a rare class, Newton's steps overshoot and diverge.
        return parameters | {"max_delta_step": 1 / parameters["learning_rate"]}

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
