"""Boosted trees on counterfactual features."""

from typing import Any, Self

import numpy as np
import pandas as pd

from riskmodels.base import TableClassifier
from riskmodels.boosted import BoostedClassifier
from riskmodels.counterfactual.features import CounterfactualFeatures, Form, Names
from riskmodels.counterfactual.regression import derive
from riskmodels.design import Design
from riskmodels.encoding import Encoder, as_frame


class CounterfactualClassifier(TableClassifier):
    """Boosted trees on linear counterfactual features, explained in terms of the table's own columns.

    Parameters
    ----------
    stable, proxies, form
        As in `CounterfactualFeatures`.
    random_state : int, RandomState or None

    Attributes
    ----------
    slopes_ : array of shape (terms of the proxies, derived features)
    trees_ : BoostedClassifier

    Examples
    --------
    >>> from riskmodels.simulate.proxies import proxy_table
    >>> model = CounterfactualClassifier(["g"], ["a", "b"], random_state=0).fit(*proxy_table(2000, 1.5, random_state=0))
    >>> model.score(*proxy_table(2000, -1.5, random_state=1)) > 0.75
    True
    """

    def __init__(
        self, stable: Names = (), proxies: Names | None = None, *, form: Form = "shared_slope", random_state: Any = None
    ) -> None:
        self.stable = stable
        self.proxies = proxies
        self.form = form
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Rows that share a value of `groups` stay in one fold."""
        _, labels, weight = self._learn(X, y, sample_weight)
        features = CounterfactualFeatures(self.stable, self.proxies, form=self.form).fit(as_frame(X), labels, weight)
        self.stable_, self.design_ = features.stable_, features.design_
        terms = len(self.design_.terms)
        # The regressions are linear, and the trees have no use for their intercepts.
        at_units = derive(features.regressions_, np.eye(terms + 1, terms))
        self.slopes_ = at_units[:-1] - at_units[-1]
        inputs, proxies = self._inputs(X)
        self.mean_terms_ = weight @ proxies / weight.sum()
        self.trees_: TableClassifier = BoostedClassifier(random_state=self.random_state).fit(
            inputs, labels, weight, groups=groups
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        inputs, _ = self._inputs(X)
        return self.trees_.predict_proba(inputs)

    def contributions(self, X: Any) -> pd.DataFrame:
        """Shapley values. A derived feature's is shared among the proxies that moved it the way it went."""
        inputs, proxies = self._inputs(X)
        shapley, names = self.trees_.contributions(inputs).to_numpy(), self.encoder_.names
        values = np.zeros((len(inputs), len(names)))
        values[:, [names.index(name) for name in self.stable_]] = shapley[:, : len(self.stable_)]
        proxy_names = self.design_.encoder.names
        of_proxy = np.eye(len(proxy_names))[[term.column for term in self.design_.terms]]
        departures = proxies - self.mean_terms_
        for slopes, whole in zip(self.slopes_.T, shapley[:, len(self.stable_) :].T, strict=True):
            pushes = (departures * slopes) @ of_proxy
            along = np.maximum(pushes * np.sign(pushes.sum(axis=1, keepdims=True)), 0) + 1e-12
            values[:, [names.index(name) for name in proxy_names]] += (whole / along.sum(axis=1))[:, None] * along
        return self._by_feature(X, values)

    def _inputs(self, X: Any) -> tuple[pd.DataFrame, np.ndarray]:
        """What the trees read, and the proxies' design."""
        codes, names = self._codes(X), self.encoder_.names
        proxies = self.design_.matrix(codes[:, [names.index(name) for name in self.design_.encoder.names]])
        frame = self.encoder_.named(X)
        inputs = pd.concat([frame[self.stable_], pd.DataFrame(proxies @ self.slopes_, frame.index)], axis=1)
        return inputs.set_axis(range(inputs.shape[1]), axis=1), proxies

    def _state(self) -> dict[str, Any]:
        return {
            "stable": self.stable_,
            "proxies": self.design_.encoder.to_data(),
            "terms": self.design_.to_data(),
            "slopes": self.slopes_.T.tolist(),
            "means": self.mean_terms_.tolist(),
            "trees": self.trees_.to_data(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.stable_, self.slopes_ = state["stable"], np.array(state["slopes"]).T
        self.mean_terms_ = np.array(state["means"])
        self.design_ = Design.from_data(Encoder.from_data(state["proxies"]), state["terms"])
        self.trees_ = TableClassifier.from_data(state["trees"])
