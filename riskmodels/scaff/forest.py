"""A random forest whose splits trade accuracy against parity: the splitting criterion AUC for fairness, SCAFF."""

import warnings
from copy import copy
from math import isqrt
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from scipy.special import expit, logit
from sklearn.utils import check_random_state, check_scalar

from riskmodels.base import TableClassifier, check_aligned
from riskmodels.metrics.groups import NO_GROUPS, protected_groups
from riskmodels.metrics.ranking import cluster_codes
from riskmodels.platt import Line, platt
from riskmodels.scaff import kernels
from riskmodels.scaff.binning import Binning
from riskmodels.scaff.kernels import NODE, Binned
from riskmodels.scaff.sampling import Sampler

Tree = tuple[np.ndarray, np.ndarray]
"""The nodes, and their shares of cases."""
Grown = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A tree, and each feature's gain in it."""


class ScaffForestClassifier(TableClassifier):
    """A forest that splits where (1 - θ)(A_Y - ½) - θ(A_S - ½) is highest, and only where that is positive.

    A_Y is the split's AUC for the outcome within the node, and A_S its highest AUC for any sensitive group against
    the rest. Scoring needs no sensitive column.

    Parameters
    ----------
    theta : float
        From 0, for accuracy alone, to 1, where no split is made.
    n_estimators : int
    max_depth : int or None
    max_features : "sqrt", int or None
        How many features each node tries; None for all.
    max_bins : int
        The most bins for a feature, up to 255. A category's least frequent levels share one.
    bootstrap : bool
    max_samples : int or None
        On a larger table, each tree draws about this many rows, and more where a group or an outcome is rare.
    n_jobs : int
        Threads. They do not change the result.
    random_state : int, RandomState or None

    Attributes
    ----------
    trees_ : list of (nodes, values)
    feature_importances_ : array of shape (n_features,)
        Each feature's share of the gain, weighted by the size of the nodes.
    calibration_ : (float, float) or None
        The slope and offset that `calibrate` found.

    References
    ----------
    Pereira Barata (2023), Reliable and fair machine learning for risk assessment, chapter 5.

    Examples
    --------
    >>> X = pd.DataFrame({"weight": [1.0, 9.0, 2.0, 8.0] * 50, "port": ["a", "a", "b", "b"] * 50})
    >>> forest = ScaffForestClassifier(random_state=0).fit(X, [0, 1, 0, 1] * 50, sensitive_features=X["port"])
    >>> forest.predict(X.head(4)).tolist()
    [0, 1, 0, 1]
    """

    calibration_: Line | None

    def __init__(
        self,
        *,
        theta: float = 0.5,
        n_estimators: int = 100,
        max_depth: int | None = 8,
        max_features: str | int | None = "sqrt",
        max_bins: int = 32,
        bootstrap: bool = True,
        max_samples: int | None = None,
        n_jobs: int = 1,
        random_state: Any = None,
    ) -> None:
        self.theta = theta
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.max_features = max_features
        self.max_bins = max_bins
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None, groups: Any = None
    ) -> Self:
        """Rows that share a value of `groups` enter a tree's bootstrap sample together."""
        (grown,) = self._grow(self._prepare(X, y, sample_weight, sensitive_features, groups), [self.theta])
        return self._keep(grown)

    def fit_each(
        self,
        thetas: list[float],
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any,
        groups: Any = None,
    ) -> list[Self]:
        """A fitted copy of this forest for each θ, which bins the table and draws each tree's rows only once."""
        template = copy(self)
        grown = template._grow(template._prepare(X, y, sample_weight, sensitive_features, groups), thetas)
        return [copy(template).set_params(theta=theta)._keep(trees) for theta, trees in zip(thetas, grown, strict=True)]

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Turn the trees' mean into a probability, from rows that they did not see. The ranking stays as it is.

        At a high θ many trees make no split, which crowds the plain mean around the overall rate.
        """
        check_aligned(X, y=y, sample_weight=sample_weight)
        labels = np.asarray(y) == self.classes_[1]
        weight = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
        self.calibration_ = platt(_log_odds(self._mean_of_trees(X)), labels, weight)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        risk = self._mean_of_trees(X)
        if self.calibration_:
            risk = expit(self.calibration_.slope * _log_odds(risk) + self.calibration_.offset)
        return np.column_stack([1 - risk, risk])

    def contributions(self, X: Any) -> pd.DataFrame:
        bins = self._bins(X)
        total = np.zeros(bins.shape[::-1])
        for tree in self.trees_:
            kernels.add_contributions(total, bins, *tree)
        return self._by_feature(X, total / len(self.trees_))

    def _mean_of_trees(self, X: Any) -> np.ndarray:
        bins = self._bins(X)
        # Threads share out rows, not trees, so that each row's sum is taken in the same order.
        blocks = np.array_split(bins, max(effective_n_jobs(self.n_jobs), bins.shape[1] // 50_000), axis=1)
        return np.concatenate(self._parallel()(delayed(_mean_leaf_value)(self.trees_, block) for block in blocks))

    def _parallel(self) -> Parallel:
        return Parallel(n_jobs=self.n_jobs, prefer="threads")

    def _prepare(self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any, groups: Any) -> Sampler:
        check_scalar(self.max_bins, "max_bins", Integral, min_val=2, max_val=255)
        if self.max_samples is not None:
            check_scalar(self.max_samples, "max_samples", Integral, min_val=1)
        codes, labels, weight = self._learn(X, y, sample_weight)
        check_aligned(X, groups=groups)
        self.binning_ = Binning.fit(self.encoder_, codes, labels, weight, self.max_bins)
        member, protected = protected_groups(sensitive_features, X)
        if not protected.any():
            if self.theta != 0:
                warnings.warn(NO_GROUPS, stacklevel=3)
            member, protected = np.zeros((len(labels), 1)), np.zeros(1, dtype=bool)
        data = Binned.of(self.binning_.bins(codes), self.encoder_.categorical, labels, member, protected)
        units = np.arange(len(labels)) if groups is None else cluster_codes(groups)
        return Sampler.of(data, weight, units if self.bootstrap else None, self.max_samples)

    def _grow(self, sampler: Sampler, thetas: list[float]) -> list[tuple[Grown, ...]]:
        """The trees for each θ."""
        features, rows = sampler.data.bins.shape
        for theta in thetas:
            check_scalar(theta, "theta", Real, min_val=0, max_val=1)
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        depth = check_scalar(rows if self.max_depth is None else self.max_depth, "max_depth", Integral, min_val=1)
        named: dict[Any, Any] = {"sqrt": isqrt(features), None: features}
        width = named.get(self.max_features, self.max_features)
        check_scalar(width, "max_features", Integral, min_val=1, max_val=features)
        seeds = check_random_state(self.random_state).randint(2**31, size=self.n_estimators)
        by_seed = self._parallel()(delayed(_grow_trees)(sampler, thetas, depth, width, seed) for seed in seeds)
        return list(zip(*by_seed, strict=True))

    def _keep(self, grown: tuple[Grown, ...]) -> Self:
        self.trees_ = [(nodes, values) for nodes, values, _ in grown]
        self.calibration_ = None
        gain = np.sum([gain for *_, gain in grown], axis=0)
        self.feature_importances_ = gain / (gain.sum() or 1)
        return self

    def _bins(self, X: Any) -> np.ndarray:
        codes = self._codes(X)
        return self.binning_.bins(codes)

    def _state(self) -> dict[str, Any]:
        return {
            "binning": [rule.tolist() for rule in self.binning_.rules],
            "trees": [
                {"value": values.tolist(), **{name: nodes[name].tolist() for name in NODE.names or ()}}
                for nodes, values in self.trees_
            ],
            "calibration": self.calibration_ and list(self.calibration_),
            "importances": self.feature_importances_.tolist(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.binning_ = Binning(self.encoder_, [np.array(rule, dtype=float) for rule in state["binning"]])
        self.trees_ = [_stored_tree(tree, self.n_features_in_) for tree in state["trees"]]
        self.calibration_ = state["calibration"] and Line(*state["calibration"])
        self.feature_importances_ = np.array(state["importances"])


def _log_odds(share: np.ndarray) -> np.ndarray:
    """Drawn in a little from 0 and 1, which pure leaves reach."""
    return logit(0.001 + 0.998 * share)


def _grow_trees(sampler: Sampler, thetas: list[float], depth: int, width: int, seed: int) -> list[Grown]:
    """A tree for each θ on one sample of the rows, each as if it were grown alone."""
    rng = np.random.default_rng(seed)
    data, weight = sampler.draw(rng)
    trees, state = [], rng.bit_generator.state
    for theta in thetas:
        rng.bit_generator.state = state
        trees.append(kernels.grow(data, weight, float(theta), depth, width, rng))
    return trees


def _mean_leaf_value(trees: list[Tree], bins: np.ndarray) -> np.ndarray:
    bins, total = np.ascontiguousarray(bins), np.zeros(bins.shape[1])
    for tree in trees:
        kernels.add_leaf_values(total, bins, *tree)
    return total / len(trees)


def _stored_tree(tree: dict[str, list[float]], n_features: int) -> Tree:
    """Compiled code checks no index, so a damaged tree must be refused here."""
    nodes = np.zeros(len(tree["value"]), dtype=NODE)
    for name in NODE.names or ():
        nodes[name] = tree[name]
    inner = np.flatnonzero(nodes["left"])
    in_order = (inner < nodes["left"][inner]) & (nodes["left"][inner] < len(nodes) - 1)
    if len(nodes) == 0 or not in_order.all() or nodes["feature"].max() >= n_features:
        raise ValueError("The stored forest is damaged: a node points outside its tree.")
    return nodes, np.array(tree["value"], dtype=float)
