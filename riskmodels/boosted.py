"""Gradient boosting that treats a gap as information: the baseline, and the base of the other boosted models."""

from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.utils import check_random_state

from riskmodels.base import TableClassifier, check_aligned
from riskmodels.folds import assign_folds

MIN_ROWS_TO_STOP_EARLY = 200  # A fifth of fewer rows gives a loss too noisy to stop by.
ROUNDS_ON_TINY_TABLES = 50  # Half of LightGBM's default, since nothing guards against overfitting there.
AMPLE_CASES = 50_000  # With so many of the rarer outcome, a tenth more rows does not repay a second fit.
MOST_UNUSED = 0.12  # The tenth that is held back, with room for uneven groups.


class BoostedClassifier(TableClassifier):
    """LightGBM on a raw table. Every split learns which way gaps go, which is what a missing indicator would give it.

    Parameters
    ----------
    n_estimators : int
        The most trees to grow. The number used is chosen on a fifth of the rows; the model is then refitted on all.
        From 50,000 rows of each outcome it is chosen on a tenth, and there is no second fit.
    learning_rate, num_leaves
        As in LightGBM.
    monotone : dict, optional
        For some columns of numbers, 1 if the risk must rise with it and -1 if it must fall.
    n_jobs : int
        Threads. The default is one, since LightGBM slows tenfold when its threads compete for cores.
    random_state : int, RandomState or None

    Attributes
    ----------
    booster_ : lightgbm.Booster
    calibration_ : (float, float)
        The slope and offset that turn the booster's margin into log-odds.

    References
    ----------
    Pereira Barata (2023), Reliable and fair machine learning for risk assessment, chapter 2.

    Examples
    --------
    >>> X = pd.DataFrame({"weight": [1.0, 9.0, None, 8.0] * 50, "port": ["a", "b", "b", None] * 50})
    >>> BoostedClassifier(random_state=0).fit(X, [0, 1, 0, 1] * 50).predict(X.head(4)).tolist()
    [0, 1, 0, 1]
    """

    def __init__(
        self,
        *,
        n_estimators: int = 400,
        learning_rate: float = 0.1,
        num_leaves: int = 12,
        monotone: dict[str, int] | None = None,
        n_jobs: int = 1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.monotone = monotone
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Rows that share a value of `groups` stay in one fold."""
        codes, labels, weight = self._learn(X, y, sample_weight)
        check_aligned(X, groups=groups)
        self.booster_ = self._boost(codes, labels, weight, groups)
        self.calibration_ = (1.0, 0.0)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        codes = self._codes(X)
        slope, offset = self.calibration_
        margin = np.asarray(self.booster_.predict(codes, raw_score=True, num_threads=self.n_jobs))
        risk = expit(slope * margin + offset)
        return np.column_stack([1 - risk, risk])

    def contributions(self, X: Any) -> pd.DataFrame:
        codes = self._codes(X)
        shapley_values = np.asarray(self.booster_.predict(codes, pred_contrib=True, num_threads=self.n_jobs))[:, :-1]
        return self._by_feature(X, self.calibration_[0] * shapley_values)

    def _parameters(self) -> dict[str, Any]:
        signs = [(self.monotone or {}).get(name, 0) for name in self.encoder_.names]
        return {
            **({"monotone_constraints": signs} if any(signs) else {}),
            "objective": "binary",
            "learning_rate": self.learning_rate,
            "num_leaves": self.num_leaves,
            "lambda_l2": 5.0,
            "num_threads": self.n_jobs,
            "seed": check_random_state(self.random_state).randint(2**31),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }

    def _dataset(self, codes: np.ndarray, labels: np.ndarray, weight: np.ndarray) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            codes, labels, weight=weight, categorical_feature=self.encoder_.categorical, params=self._parameters()
        )

    def _boost(self, codes: np.ndarray, labels: np.ndarray, weight: np.ndarray, groups: Any) -> lightgbm.Booster:
        parameters, dataset = self._parameters(), self._dataset(codes, labels, weight)
        ample = np.bincount(labels, np.minimum(weight, 1)).min() >= AMPLE_CASES
        held = assign_folds(labels, 10 if ample else 5, groups=groups, random_state=parameters["seed"]) == 0
        if len(labels) < MIN_ROWS_TO_STOP_EARLY or held.all():
            return lightgbm.train(parameters, dataset, min(self.n_estimators, ROUNDS_ON_TINY_TABLES))
        stopped = lightgbm.train(
            parameters,
            subset(dataset, ~held),
            self.n_estimators,
            valid_sets=[subset(dataset, held)],
            callbacks=[lightgbm.early_stopping(20, verbose=False, min_delta=1e-5)],
        )
        # One large group can make the held rows far more than a tenth.
        if ample and held.mean() < MOST_UNUSED:
            return stopped
        return lightgbm.train(parameters, dataset, stopped.best_iteration)

    def _state(self) -> dict[str, Any]:
        return {"trees": self.booster_.model_to_string(), "calibration": list(self.calibration_)}

    def _restore(self, state: dict[str, Any]) -> None:
        self.booster_ = lightgbm.Booster(model_str=state["trees"])
        self.calibration_ = tuple(state["calibration"])


def subset(dataset: lightgbm.Dataset, rows: np.ndarray) -> lightgbm.Dataset:
    """The marked rows, without the cost of binning them again."""
    return dataset.subset(np.flatnonzero(rows).tolist())
