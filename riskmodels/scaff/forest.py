"""A random forest whose splits trade accuracy against parity: the splitting criterion AUC for fairness, SCAFF."""

import warnings
from copy import copy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from scipy.special import expit, logit, pdtr
from sklearn.utils import check_random_state, check_scalar

from riskmodels.base import TableClassifier, check_aligned
from riskmodels.metrics.groups import NO_GROUPS, protected_groups
from riskmodels.metrics.ranking import cluster_codes
from riskmodels.platt import Line, platt
from riskmodels.scaff import kernels
from riskmodels.scaff.kernels import NODE, Binned

# A Poisson(1) count for each value of a random byte: the bootstrap, at a fraction of the cost of drawing rows.
COPIES = np.searchsorted(pdtr(np.arange(8), 1), (np.arange(256) + 0.5) / 256).astype(float)
PRIOR_ROWS = 20

Tree = tuple[np.ndarray, np.ndarray]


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
        n_jobs: int = 1,
        random_state: Any = None,
    ) -> None:
        self.theta = theta
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.max_features = max_features
        self.max_bins = max_bins
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None, groups: Any = None
    ) -> Self:
        """Rows that share a value of `groups` enter a tree's bootstrap sample together."""
        return self._grow(*self._prepare(X, y, sample_weight, sensitive_features, groups))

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
        """A fitted copy of this forest for each θ, which reads and bins the table only once."""
        template = copy(self)
        prepared = template._prepare(X, y, sample_weight, sensitive_features, groups)
        return [copy(template).set_params(theta=theta)._grow(*prepared) for theta in thetas]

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
        bins = self._bins(self._codes(X))
        total = np.zeros(bins.shape[::-1])
        for tree in self.trees_:
            kernels.add_contributions(total, bins, *tree)
        return self._by_feature(X, total / len(self.trees_))

    def _mean_of_trees(self, X: Any) -> np.ndarray:
        bins = self._bins(self._codes(X))
        # Threads share out rows, not trees, so that each row's sum is taken in the same order.
        blocks = np.array_split(bins, max(effective_n_jobs(self.n_jobs), bins.shape[1] // 50_000), axis=1)
        return np.concatenate(self._parallel()(delayed(_mean_leaf_value)(self.trees_, block) for block in blocks))

    def _parallel(self) -> Parallel:
        return Parallel(n_jobs=self.n_jobs, prefer="threads")

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any, groups: Any
    ) -> tuple[Binned, np.ndarray, np.ndarray]:
        check_scalar(self.max_bins, "max_bins", Integral, min_val=2, max_val=255)
        codes, labels, weight = self._learn(X, y, sample_weight)
        check_aligned(X, groups=groups)
        self.binning_ = [
            _edges(values, self.max_bins)
            if column.levels is None
            else _level_bins(values, labels, weight, self.max_bins)
            for column, values in zip(self.encoder_.columns, codes.T, strict=True)
        ]
        bins = self._bins(codes)
        member, protected = protected_groups(sensitive_features, X)
        if not protected.any():
            if self.theta != 0:
                warnings.warn(NO_GROUPS, stacklevel=3)
            member, protected = np.zeros((len(labels), 1)), np.zeros(1, dtype=bool)
        cells = np.ascontiguousarray(2 * member.T + labels, dtype=np.uint32)
        categorical = np.isin(np.arange(len(bins)), self.encoder_.categorical)
        units = np.asarray(np.arange(len(labels)) if groups is None else cluster_codes(groups), dtype=np.uint32)
        n_bins = bins.max(axis=1) + np.int64(1)
        return Binned(bins, n_bins, categorical, (n_bins == 3) & bins.all(axis=1), cells, protected), weight, units

    def _grow(self, data: Binned, weight: np.ndarray, units: np.ndarray) -> Self:
        check_scalar(self.theta, "theta", Real, min_val=0, max_val=1)
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        depth = check_scalar(
            len(weight) if self.max_depth is None else self.max_depth, "max_depth", Integral, min_val=1
        )
        named: dict[Any, Any] = {"sqrt": int(np.sqrt(len(data.bins))), None: len(data.bins)}
        width = named.get(self.max_features, self.max_features)
        check_scalar(width, "max_features", Integral, min_val=1, max_val=len(data.bins))
        seeds = check_random_state(self.random_state).randint(2**31, size=self.n_estimators)
        settings = (float(self.theta), depth, width)
        grown = self._parallel()(
            delayed(_grow_tree)(data, weight, units if self.bootstrap else None, settings, seed) for seed in seeds
        )
        self.trees_ = [(nodes, values) for nodes, values, _ in grown]
        self.calibration_ = None
        gain = np.sum([gain for *_, gain in grown], axis=0)
        self.feature_importances_ = gain / (gain.sum() or 1)
        return self

    def _bins(self, codes: np.ndarray) -> np.ndarray:
        bins = np.empty(codes.shape[::-1], dtype=np.uint8)
        for column, binning, values, into in zip(self.encoder_.columns, self.binning_, codes.T, bins, strict=True):
            if column.levels is None:
                kernels.fill_bins(into, values, binning)
            else:
                into[:] = np.append(binning, 0)[np.fmin(values, len(binning)).astype(np.intp)]
        return bins

    def _state(self) -> dict[str, Any]:
        return {
            "binning": [binning.tolist() for binning in self.binning_],
            "trees": [
                {"value": values.tolist(), **{name: nodes[name].tolist() for name in NODE.names or ()}}
                for nodes, values in self.trees_
            ],
            "calibration": self.calibration_ and list(self.calibration_),
            "importances": self.feature_importances_.tolist(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.binning_ = [np.array(binning, dtype=float) for binning in state["binning"]]
        self.trees_ = [_stored_tree(tree, self.n_features_in_) for tree in state["trees"]]
        self.calibration_ = state["calibration"] and Line(*state["calibration"])
        self.feature_importances_ = np.array(state["importances"])


def _log_odds(share: np.ndarray) -> np.ndarray:
    """Drawn in a little from 0 and 1, which pure leaves reach."""
    return logit(0.001 + 0.998 * share)


def _edges(values: np.ndarray, max_bins: int) -> np.ndarray:
    """Cuts between distinct numbers, at quantiles in which no single number, such as a common 0, fills many bins."""
    distinct, counts = np.unique(values, return_counts=True)
    distinct, counts = distinct[~np.isnan(distinct)], counts[~np.isnan(distinct)]
    cuts = distinct[:-1] / 2 + distinct[1:] / 2
    if len(distinct) <= max_bins:
        return cuts
    for _ in range(3):
        counts = np.minimum(counts, counts.sum() / max_bins)
    below = counts.cumsum()[:-1] / counts.sum()
    return cuts[np.unique(np.searchsorted(below, np.arange(1, max_bins) / max_bins).clip(max=len(cuts) - 1))]


def _level_bins(values: np.ndarray, labels: np.ndarray, weight: np.ndarray, max_bins: int) -> np.ndarray:
    """Each level's bin, in the order of its share of cases, so that a cut parts safer levels from riskier ones."""
    seen = ~np.isnan(values)
    level = values[seen].astype(np.intp)
    pool = np.minimum(np.arange(level.max(initial=0) + 1), max_bins - 1)
    excess = np.bincount(pool[level], (weight * (labels - np.average(labels, weights=weight)))[seen], minlength=1)
    size = np.bincount(pool[level], weight[seen], minlength=1) + PRIOR_ROWS * weight.mean()
    return 1.0 + np.argsort(np.argsort(excess / size, kind="stable"))[pool]


def _grow_tree(
    data: Binned, weight: np.ndarray, units: np.ndarray | None, settings: tuple[float, int, int], seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    if units is not None:
        drawn = kernels.draw_weights(
            weight, units, rng.bit_generator.random_raw(len(units) // 8 + 1).view(np.uint8), COPIES
        )
        # A table of very few units can leave a sample empty.
        weight = drawn if drawn.any() else weight
    return kernels.grow(data, weight, *settings, rng)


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
