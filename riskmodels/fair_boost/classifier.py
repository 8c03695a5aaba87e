"""Gradient boosting that pays a penalty for giving groups different scores."""

import warnings
from copy import copy
from numbers import Real
from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from riskmodels.base import check_aligned
from riskmodels.boosted import BoostedClassifier
from riskmodels.fair_boost.penalty_path import PenaltyPath
from riskmodels.fair_boost.rows import Rows
from riskmodels.metrics.groups import NO_GROUPS, as_groups, protected_groups
from riskmodels.metrics.parity import weakest_meeting
from riskmodels.metrics.ranking import cluster_codes


class FairBoostClassifier(BoostedClassifier):
    """LightGBM with a penalty on the Cramér distance between each group's scores and everyone else's.

    One run of boosting traces the whole trade-off: it starts without the penalty, and then raises it a third every
    few trees. The same run on folds tells how each step does on rows that it did not train on, and calibrates it.
    Scoring needs no sensitive column.

    Parameters
    ----------
    max_sensitive_auc : float, optional
        Use the weakest penalty that meets this limit out of fold, with a margin of one standard error. A small group
        that is no further from parity than chance would put it meets any limit. If no penalty does, warn and use the
        fairest.
    penalty : float
        The penalty to use without a limit: the nearest on the path, which runs from 0 to 50.
    n_estimators : int
        The most trees to grow before the penalty starts.
    learning_rate, num_leaves, monotone, random_state
        As in `BoostedClassifier`.
    n_jobs : int
        How many folds to fit at once.

    Attributes
    ----------
    penalty_ : float
    limit_met_ : bool or None
        None without a limit, or without groups to compare.
    path_ : DataFrame
        For each `penalty`: its `trees`, and out of fold its `auc`, `sensitive_auc`, `ks`, the `safe_limit` that it
        meets, and the `slope` and `offset` that calibrate it.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> group, skill = rng.integers(2, size=2000), rng.normal(size=2000)
    >>> X = pd.DataFrame({"skill": skill, "proxy": group + rng.normal(size=2000)})
    >>> y = skill + 2 * group + rng.logistic(size=2000) > 1
    >>> FairBoostClassifier(max_sensitive_auc=0.55, random_state=0).fit(X, y, sensitive_features=group).limit_met_
    True
    """

    def __init__(
        self,
        *,
        max_sensitive_auc: float | None = None,
        penalty: float = 1.0,
        n_estimators: int = 200,
        learning_rate: float = 0.1,
        num_leaves: int = 12,
        monotone: dict[str, int] | None = None,
        n_jobs: int = 1,
        random_state: Any = None,
    ) -> None:
        self.max_sensitive_auc = max_sensitive_auc
        self.penalty = penalty
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.monotone = monotone
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None, groups: Any = None
    ) -> Self:
        """Rows that share a value of `groups` stay in one fold."""
        check_scalar(self.penalty, "penalty", Real, min_val=0)
        if self.max_sensitive_auc is not None:
            check_scalar(self.max_sensitive_auc, "max_sensitive_auc", Real, min_val=0.5, max_val=1)
        codes, labels, weight = self._learn(X, y, sample_weight)
        check_aligned(X, groups=groups)
        member, protected = protected_groups(sensitive_features, X)
        self.limit_met_: bool | None = None
        if not protected.any():
            warnings.warn(NO_GROUPS, stacklevel=2)
            self._whole_path = self._boost(codes, labels, weight, groups)
            self.path_ = pd.DataFrame(
                {"penalty": [0.0], "trees": self._whole_path.num_trees(), "slope": 1.0, "offset": 0.0}
            )
            return self._stop_at(0)
        rows = Rows(codes, labels, weight, as_groups(sensitive_features), member, cluster_codes(groups)).merged()
        path = PenaltyPath(rows, protected, self.encoder_.categorical, self._parameters())
        self._whole_path, self.path_ = path.trace(self.n_estimators, self.n_jobs)
        return self._stop_at(
            self._nearest(self.penalty) if self.max_sensitive_auc is None else self._meeting(self.max_sensitive_auc)
        )

    def at(self, penalty: float) -> Self:
        """The model at the nearest penalty of `path_`. Nothing is fitted again."""
        check_is_fitted(self, "path_")
        other = copy(self).set_params(max_sensitive_auc=None, penalty=penalty)
        other.limit_met_ = None
        return other._stop_at(self._nearest(penalty))

    def _nearest(self, penalty: float) -> int:
        return int((self.path_["penalty"] - penalty).abs().argmin())

    def _meeting(self, limit: float) -> int:
        step = weakest_meeting(self.path_["safe_limit"], limit)
        if np.isnan(self.path_["sensitive_auc"][step]):
            warnings.warn("No group has enough rows and entities to judge max_sensitive_auc by.", stacklevel=3)
            return self._nearest(self.penalty)
        self.limit_met_ = bool(self.path_["safe_limit"][step] <= limit)
        if not self.limit_met_:
            warnings.warn(
                f"No penalty meets max_sensitive_auc={limit:g} with a margin on rows that it did not train on. "
                f"Using the fairest, which reaches {self.path_['sensitive_auc'][step]:.3f}.",
                stacklevel=3,
            )
        return step

    def _stop_at(self, step: int) -> Self:
        point = self.path_.iloc[step]
        self.booster_ = lightgbm.Booster(model_str=self._whole_path.model_to_string(num_iteration=int(point["trees"])))
        self.penalty_ = float(point["penalty"])
        self.calibration_ = (float(point["slope"]), float(point["offset"]))
        return self
