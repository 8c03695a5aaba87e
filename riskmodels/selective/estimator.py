"""The scikit-learn estimator. Compiled code, PyMC and ArviZ load only when a fit or the posterior needs them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from riskmodels.base import TableClassifier, check_aligned
from riskmodels.encoding import Encoder, as_frame
from riskmodels.folds import number_groups
from riskmodels.selective import inputs
from riskmodels.selective.parameters import Parameters
from riskmodels.selective.prevalence import Prevalence, possible_range, range_from_random
from riskmodels.selective.terms import Terms

if TYPE_CHECKING:
    import pymc

    from riskmodels.selective.contrasts import Effects
    from riskmodels.selective.posterior.inference import Draws

CHOICES = {
    "unobservables": ("normal", "uniform"),
    "link": ("logit", "probit"),
    "method": ("auto", "nuts", "laplace", "quick"),
}
BUILT_ON_DEMAND = ("posterior_", "model_")


class SelectiveRiskModel(TableClassifier):
    """Risk for everyone, from outcomes that are known only where someone decided to test.

    The risk is x·β + Z, where Z is what the decision-maker saw and the table lacks. The decision follows α times that
    risk, plus x·δ: the departures from a purely risk-based policy.

    Parameters
    ----------
    prevalence : float, (float, float) or None
        The share with the outcome among all rows, or its range. By default, the range that `random` rows give, if any.
    anchors : sequence of str
        Features that moved decisions only through risk. They identify α, and so the departures.
    decision_only, risk_only : sequence of str
        Columns that move the decision but not the risk; and those that the decision-maker could not know.
    unobservables : {"normal", "uniform"}
    link : {"logit", "probit"}
    alpha : float or None
        Holds α at a known value. A wrong one invents departures, so it is estimated by default.
    curves : bool
        Whether numeric features get a curve where the data call for one.
    method : {"auto", "nuts", "laplace", "quick"}
        "auto" is NUTS, and from 40,000 rows or 1.2 million rows times terms Laplace with importance sampling. Both
        draw round after round until they pass ArviZ's diagnostics. "quick" is Laplace unchecked: enough to predict,
        never for verdicts.
    draws : int
        A round, over all chains. Importance sampling takes half as many, and a quarter from 250,000 rows.
    n_jobs : int
        Chains that run at once.
    random_state : int, RandomState or None

    Attributes
    ----------
    posterior_ : ArviZ data
        `risk_coef` (β) and `policy_coef` (δ) by `term`, for standardised numbers and levels, and `sample_stats`.
    model_ : pymc.Model
        The model that NUTS samples. It holds the rows.
    method_ : {"nuts", "laplace", "quick"}
    diagnostics_ : dict of float
        The method that gave the draws, and how well it did.
    doubts_ : list of str
        Why the fit cannot carry verdicts. `reliable_` is true if there are none.
    misfits_, sampler_doubts_ : list of str
        The doubts about the model, and those about the computation. "quick" has the latter only if it found no mode.
    converged_ : bool
        Whether the optimiser found the mode.
    prevalence_ : (float, float) or None
    anchors_, decision_only_ : tuple of str
        The constraints in force.
    decided_ : ndarray of bool
        The rows on which someone decided. None is, if all were tested or only at random.
    outcome_counts_ : (int, int)
        How many known outcomes are of each class.
    clustered_ : bool
        Whether any entity has several rows.
    duplicates_ : dict
        Each number that is left out for repeating or totalling others, with those.
    term_names_, curved_ : list of str
        The model's terms, and the features that got a curve.

    References
    ----------
    Balachandar, Garg and Pierson, "Domain constraints improve risk prediction when outcome data is missing", ICLR 2024.

    Examples
    --------
    >>> from riskmodels.simulate import simulate_testing
    >>> past = simulate_testing(2000, random_state=0)
    >>> model = SelectiveRiskModel(prevalence=past.prevalence, anchors=["x0", "x1"], method="quick", random_state=0)
    >>> risk = model.fit(past.X, past.y).predict_proba(past.X)[:, 1]
    >>> bool(abs(risk.mean() - past.prevalence) < 1e-3)
    True
    """

    def __init__(
        self,
        *,
        prevalence: Prevalence | None = None,
        anchors: Sequence[str] = (),
        decision_only: Sequence[str] = (),
        risk_only: Sequence[str] = (),
        unobservables: str = "normal",
        link: str = "logit",
        alpha: float | None = None,
        curves: bool = True,
        method: str = "auto",
        draws: int = 2000,
        n_jobs: int = 1,
        random_state: Any = None,
    ) -> None:
        self.prevalence = prevalence
        self.anchors = anchors
        self.decision_only = decision_only
        self.risk_only = risk_only
        self.unobservables = unobservables
        self.link = link
        self.alpha = alpha
        self.curves = curves
        self.method = method
        self.draws = draws
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        tested: Any = None,
        random: Any = None,
        groups: Any = None,
        sensitive_features: Any = None,
    ) -> Self:
        """Fit to outcomes that are NaN where unknown.

        `sample_weight` says how many rows of the population each stands for; only the weights' ratios matter.
        `tested` tells rows whose outcome is pending from the untested, and `random` marks those tested at random.
        `groups` names each row's entity, which widens the intervals. `sensitive_features` enter both equations, so that
        their groups can be compared at equal risk; prediction averages over them unless it is given them too.
        """
        from riskmodels.selective.contrasts import Contrasts
        from riskmodels.selective.study import Study

        for name, allowed in CHOICES.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {getattr(self, name)!r}.")
        self._learn_columns(X)
        check_aligned(X, y=y, tested=tested, random=random, groups=groups)
        check_aligned(X, sample_weight=sample_weight if isinstance(sample_weight, pd.Series) else None)
        self.classes_, outcome = inputs.outcomes(y)
        rows, at_random = inputs.targets(outcome, tested, random, sample_weight)
        anchors, decision_only, risk_only = inputs.roles(as_frame(X), self.anchors, self.decision_only, self.risk_only)
        prevalence = range_from_random(outcome, at_random, rows[2])
        if self.prevalence is not None:
            prevalence = possible_range(self.prevalence, outcome, rows[2])

        sensitive, entities = inputs.sensitive_groups(X, sensitive_features), number_groups(groups, len(outcome))
        codes = self._learn_terms(as_frame(X), sensitive, decision_only, rows)
        self.study_ = Study(
            terms=self.terms_,
            matrix=self.terms_.lines(codes),
            rows=rows,
            entities=entities if entities.max() + 1 < len(codes) else None,
            decision_only=decision_only,
            risk_only=risk_only,
            sensitive=tuple(sensitive.columns),
            preferred=(*anchors, *sensitive.columns),
            probit=self.link == "probit",
            uniform=self.unobservables == "uniform",
            alpha=self.alpha,
        )
        self.contrasts_ = Contrasts.fit(self.study_, codes, sensitive)
        self.decided_, self.outcome_counts_ = rows[1] != 0, (int((rows[0] < 0).sum()), int((rows[0] > 0).sum()))
        self.clustered_, self.duplicates_ = self.study_.entities is not None, self.study_.duplicates
        self.term_names_ = list(self.terms_.table.index)
        self.curved_ = list(self.terms_.table.query("kind == 'curve'")["feature"].unique())
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        return self._infer(prevalence, anchors, self.method, start=None)

    def _learn_terms(
        self, frame: pd.DataFrame, sensitive: pd.DataFrame, decision_only: tuple[str, ...], rows: np.ndarray
    ) -> np.ndarray:
        """The terms read every column, but `encoder_` keeps only those that scoring needs. Returns the codes of all."""
        added = sensitive.drop(columns=self.encoder_.names, errors="ignore")
        self._sensitive, self.decision_only_ = list(added.columns), decision_only
        everything = Encoder(self.encoder_.columns + Encoder.fit(added).columns)
        self.encoder_ = Encoder([column for column in self.encoder_.columns if column.name not in decision_only])
        codes = everything.codes(pd.concat([frame.reset_index(drop=True), added], axis=1))
        self.terms_ = Terms.fit(everything, codes, rows, curves=self.curves)
        return codes

    def under(self, *, prevalence: Prevalence | None, anchors: Sequence[str]) -> Self:
        """A quick fit to the same rows under other constraints."""
        start = self._mode() if anchors and self.anchors_ else None
        return copy.copy(self)._infer(self._possible(prevalence), tuple(anchors), "quick", start)

    def departure_shifts(self, prevalence: Prevalence) -> np.ndarray:
        """How far the departure of each of `contrasts_` moves under another prevalence."""
        from riskmodels.selective.posterior.laplace import mode_near

        problem = self.study_.problem(self._possible(prevalence), self.anchors_)
        modes = np.vstack([self.draws_.laplace.mode, mode_near(problem, self.study_.gram, self._mode())])
        before, after = self.contrasts_.effects(*self.draws_.laplace.marginal_effects(modes)).departures
        return after - before

    def _possible(self, prevalence: Prevalence | None) -> tuple[float, float] | None:
        outcome, _, weight = self.study_.rows
        known = np.where(outcome == 0, np.nan, outcome > 0)
        return None if prevalence is None else possible_range(prevalence, known, weight)

    def _mode(self) -> np.ndarray:
        """With the anchors' effects on the decision written out, so that a fit that frees them can start here."""
        mode = self.draws_.laplace.mode
        on_risk, on_decision, _ = self.draws_.laplace.marginal_effects(mode[None])
        return np.concatenate([on_risk[0], on_decision[0], mode[-2:]])

    def _infer(self, prevalence: Any, anchors: tuple[str, ...], method: str, start: np.ndarray | None) -> Self:
        from riskmodels.selective.adequacy import misfits
        from riskmodels.selective.posterior.inference import infer
        from riskmodels.selective.posterior.laplace import find_mode

        for name in BUILT_ON_DEMAND:
            self.__dict__.pop(name, None)
        study = self.study_
        self.prevalence_ = prevalence if study.selective else None
        # A category whose levels are all rare has no term, and so anchors nothing.
        self.anchors_ = tuple(name for name in anchors if study.anchored([name]).any())
        laplace = find_mode(study.problem(prevalence, anchors), study.gram, start)
        self.misfits_, cores = misfits(study, laplace), effective_n_jobs(self.n_jobs)
        self.draws_: Draws = infer(laplace, study, method, self.draws, self._seed, cores=cores, retry=not self.misfits_)
        self.parameters_ = Parameters(self.draws_.centre, study.probit, study.uniform)
        self.method_, self.sampler_doubts_ = self.draws_.sample.method, self.draws_.doubts
        unchecked = ['The method "quick" does not check its approximation.'] if method == "quick" else []
        self.doubts_ = self.misfits_ + self.sampler_doubts_ + unchecked
        self.converged_, self.reliable_ = laplace.converged, not self.doubts_
        self.diagnostics_ = self.draws_.diagnostics | {"reliable": float(self.reliable_)}
        return self

    def predict_proba(self, X: Any, decision: Any = None, *, sensitive_features: Any = None) -> np.ndarray:
        """The chance of each class: before any decision, or given `decision` (1 tested, 0 not, NaN unknown).

        It is taken at the posterior's mean, which keeps scoring fast; `risk_draws` gives its uncertainty.
        """
        check_is_fitted(self)
        risk = self._risks([self.parameters_], X, decision, sensitive_features)[0]
        return np.column_stack([1 - risk, risk])

    def risk_draws(
        self, X: Any, decision: Any = None, draws: int = 200, *, sensitive_features: Any = None
    ) -> np.ndarray:
        """The risk under each of `draws` posterior draws, as (draws, rows)."""
        return self._risks(self.parameter_draws(draws), X, decision, sensitive_features)

    def parameter_draws(self, draws: int) -> list[Parameters]:
        """Draws spread evenly over the chains."""
        check_is_fitted(self, "draws_", msg="%(name)s has no posterior: it is unfitted, or was restored from data.")
        picked = self.draws_.parameters(np.linspace(0, len(self.draws_.points) - 1, draws).astype(int))
        return [Parameters(row, self.study_.probit, self.study_.uniform) for row in picked]

    def effects(self) -> Effects:
        """What each of `contrasts_` does to the risk and the decision."""
        return self.contrasts_.effects(*self.draws_.laplace.marginal_effects(self.draws_.points))

    def contributions(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        by_feature = np.array([self.terms_.of([name]) for name in self.encoder_.names]).T
        weights = by_feature * self.parameters_.risk_coef[:, None]
        parts = [block @ weights for _, block in self._blocks(X, with_decision=False)]
        return self._by_feature(X, np.vstack([np.empty((0, weights.shape[1])), *parts]))

    def _risks(self, settings: list[Parameters], X: Any, decision: Any, sensitive_features: Any) -> np.ndarray:
        risks = np.empty((len(settings), len(as_frame(X))))
        check_aligned(X, decision=decision)
        tested = None if decision is None else inputs.flags(decision, "decision")
        for rows, block in self._blocks(X, decision is not None, sensitive_features):
            for risk, parameters in zip(risks, settings, strict=True):
                index = block @ parameters.risk_coef
                if tested is None:
                    risk[rows] = parameters.risk(index)
                else:
                    risk[rows] = parameters.risk_given(index, block @ parameters.decision_coef, tested[rows])
        return risks.clip(0, 1)

    def _blocks(self, X: Any, with_decision: bool, sensitive_features: Any = None) -> Iterator[tuple[slice, Any]]:
        """The terms of a table to be scored. Those of columns that are not read stay at their average."""
        columns = {column.name: column for column in self.terms_.design.encoder.columns}
        if self.decision_only_ and not isinstance(X, pd.DataFrame):
            X = as_frame(X)
        read = dict(zip(self.encoder_.names, self._codes(X).T, strict=True))
        if with_decision and self.decision_only_:
            decided_by = Encoder([columns[name] for name in self.decision_only_])
            read |= zip(decided_by.names, decided_by.codes(X).T, strict=True)
        if sensitive_features is not None and self._sensitive:
            read |= inputs.group_codes([columns[name] for name in self._sensitive], X, sensitive_features)
        unread = np.full(len(read[self.encoder_.names[0]]), np.nan)
        averaged = self.terms_.of(columns.keys() - read.keys())
        for rows, block in self.terms_.blocks(np.array([read.get(name, unread) for name in columns]).T):
            block[:, averaged] = 0
            yield rows, block

    @cached_property
    def posterior_(self) -> Any:
        from riskmodels.selective.posterior.export import to_arviz

        return to_arviz(self.draws_, self.term_names_)

    @cached_property
    def model_(self) -> pymc.Model:
        from riskmodels.selective.posterior.pymc_model import build

        return build(self.draws_.laplace.problem, self.term_names_)

    def save_posterior(self, path: str | Path, *, rename: Callable[[str], str] = str) -> None:
        """Write the posterior, which holds no rows, as NetCDF. `rename` gives each term's name in the file."""
        from riskmodels.selective.posterior.export import save

        save(self.draws_, [*map(rename, self.term_names_)], path)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in BUILT_ON_DEMAND}

    def _state(self) -> dict[str, Any]:
        return {
            "terms": self.terms_.to_data(),
            "parameters": self.parameters_.values.tolist(),
            "probit": self.parameters_.probit,
            "uniform": self.parameters_.uniform,
            "decision_only": list(self.decision_only_),
            "sensitive": self._sensitive,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.terms_ = Terms.from_data(state["terms"])
        self.parameters_ = Parameters(np.array(state["parameters"]), state["probit"], state["uniform"])
        self.decision_only_, self._sensitive = tuple(state["decision_only"]), state["sensitive"]
