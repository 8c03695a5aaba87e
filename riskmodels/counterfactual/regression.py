"""What the proxies say about a stable feature, with the outcome held fixed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler


@dataclass(frozen=True)
class Regression:
    """One target on the proxies and the class, averaged over the classes so that it needs no outcome to predict."""

    model: Any
    mean: float
    class_shares: np.ndarray
    scale: np.ndarray
    """The proxies' weighted spread, so that a penalty treats a weight as repeated rows."""

    @classmethod
    def fit(
        cls, regressor: Any, proxies: np.ndarray, target: np.ndarray, labels: np.ndarray, weight: np.ndarray
    ) -> Self:
        """Without a row or a proxy to learn from, it predicts a constant."""
        kept = ~np.isnan(target) & (weight > 0)
        proxies, target, weight = proxies[kept], target[kept], weight[kept]
        mean = float(np.average(target, weights=weight)) if kept.any() else 0.0
        if proxies.size == 0:
            return cls(None, mean, np.ones(1), np.ones(1))
        labels = np.unique(labels[kept], return_inverse=True)[1]
        shares = np.bincount(labels, weight) / weight.sum()
        keywords = {} if (weight == 1).all() else {"sample_weight": weight}
        scale = StandardScaler().fit(proxies, sample_weight=weight).scale_
        model = clone(regressor).fit(_with_class(proxies / scale, labels, len(shares)), target, **keywords)
        return cls(model, mean, shares, scale)

    def predict(self, proxies: np.ndarray) -> np.ndarray:
        if self.model is None or len(proxies) == 0:
            return np.full(len(proxies), self.mean)
        proxies, classes = proxies / self.scale, len(self.class_shares)
        as_each = [self.model.predict(_with_class(proxies, np.full(len(proxies), k), classes)) for k in range(classes)]
        return self.class_shares @ np.array(as_each)


def _with_class(proxies: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    return np.column_stack([proxies, labels[:, None] == np.arange(1, classes)])


def derive(regressions: list[Regression], proxies: np.ndarray) -> np.ndarray:
    return np.column_stack([regression.predict(proxies) for regression in regressions])
