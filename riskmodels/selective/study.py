"""A table made ready for the kernel, to which different constraints can be put."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit

from riskmodels.selective.posterior.density import ANCHORED, FIXED_ALPHA, OPEN, Problem, Settings
from riskmodels.selective.robust.propensity import Propensity
from riskmodels.selective.terms import Terms

NUMBER_PRIOR = 3.0  # The paper's standard deviation, in log-odds.
# The intercept must reach rare outcomes. A small level is shrunk more than a number, and a bend more still.
PRIOR_BY_KIND = {"intercept": 5.0, "level": 2.0, "rare": 2.0, "gap": 2.0, "curve": 1.0}
# Through `density.unobservable`, these spread the unobservable's share and correlation over their whole range.
UNOBSERVABLE_PRIOR = {ANCHORED: (3.0, 1.75), OPEN: (0.75, 1.0), FIXED_ALPHA: (0.0, 1.0)}
LEAST_OWN_VARIANCE = 2e-4  # As a share of its variance: about what rounding leaves of a total beside its parts.


@dataclass(frozen=True)
class Study:
    terms: Terms
    matrix: np.ndarray
    rows: np.ndarray
    """As `Problem` has them."""
    entities: np.ndarray | None
    decision_only: tuple[str, ...]
    risk_only: tuple[str, ...]
    sensitive: tuple[str, ...]
    preferred: tuple[str, ...]
    """Of two identical features, one of these is kept."""
    probit: bool
    uniform: bool
    alpha: float | None

    @property
    def selective(self) -> bool:
        """Whether there are decisions to learn from."""
        return bool((self.rows[1] < 0).any() and (self.rows[1] > 0).any())

    @property
    def weighted(self) -> bool:
        return bool(np.ptp(self.rows[2, self.rows[2] > 0]))

    @cached_property
    def gram(self) -> np.ndarray:
        """The terms' covariance, with 1 for the intercept."""
        roots, count = np.sqrt(self.rows[2] / self.rows[2].sum()), self.matrix.size // 2**20 + 1
        parts = map(np.multiply, np.array_split(self.matrix, count, axis=1), np.array_split(roots, count), strict=True)
        return np.sum([part @ part.T for part in parts], axis=0)

    @cached_property
    def duplicates(self) -> dict[str, list[str]]:
        """Each numeric feature that repeats another or is a total of others, with those that stand for it."""
        table, preferred = self.terms.table, self.terms.of(self.preferred)
        numbers = sorted(np.flatnonzero(table["kind"] == "number"), key=lambda j: not preferred[j])
        names, spread = table["feature"].to_numpy()[numbers], np.sqrt(np.diag(self.gram))[numbers] + 1e-9
        correlation = self.gram[np.ix_(numbers, numbers)] / np.outer(spread, spread)
        unexplained, kept, found = correlation.copy(), [], {}
        for i in np.flatnonzero(np.diag(correlation) > 0.5):
            if unexplained[i, i] > LEAST_OWN_VARIANCE:
                unexplained -= np.outer(unexplained[i], unexplained[i]) / unexplained[i, i]
                kept.append(i)
            else:
                weights = np.linalg.solve(correlation[np.ix_(kept, kept)], correlation[kept, i])
                found[names[i]] = names[kept][weights**2 > LEAST_OWN_VARIANCE].tolist()
        return found

    @cached_property
    def idle(self) -> np.ndarray:
        """Terms that are constant or repeat another, and so get no coefficient."""
        return (np.diag(self.gram) < 1e-12) | self.terms.of(self.duplicates)

    @cached_property
    def propensity(self) -> Propensity:
        return Propensity.fit(self)

    @property
    def interactions(self) -> float:
        """How far decisions are from adding up their features' effects: a standard deviation, in log-odds."""
        return self.propensity.interactions if self.selective else 0.0

    def anchored(self, anchors: Any) -> np.ndarray:
        """The anchors' terms. That a value is missing is a fact of its own, which stays free."""
        return self.terms.of(anchors) & (self.terms.table["kind"] != "gap").to_numpy()

    def problem(self, prevalence: tuple[float, float] | None, anchors: Any) -> Problem:
        table = self.terms.table
        anchored = self.anchored(anchors)
        parametrisation = FIXED_ALPHA if self.alpha is not None else ANCHORED if anchored.any() else OPEN
        # Many standardised numbers cannot all have large effects.
        number = NUMBER_PRIOR * min(1.0, np.sqrt(10 / max(1, (table["kind"] == "number").sum())))
        scale = table["kind"].map(PRIOR_BY_KIND).fillna(number).to_numpy(dtype=float) * ~self.idle
        on_risk = scale * ~self.terms.of(self.decision_only)
        on_decision = scale * ~(anchored | self.terms.of(self.risk_only))
        low, high = prevalence if prevalence and self.selective else (np.nan, np.nan)
        if not np.isnan(low):
            on_risk[0] = 1.0 if high > low else 0.0
        rest = np.concatenate([on_decision, UNOBSERVABLE_PRIOR[parametrisation]]) * self.selective
        guess = np.nan_to_num(logit((low + high) / 2))
        settings = Settings(
            *map(float, (self.probit, self.uniform, parametrisation, self.alpha or 0, low, high, guess))
        )
        return Problem(self.matrix, self.rows, anchored.astype(float), np.concatenate([on_risk, rest]), settings)
