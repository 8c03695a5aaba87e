"""What a candidate may learn from, and what it hands back."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from audits.data.examiners import averaging_weights
from audits.data.records import Records
from audits.measures import has_both_outcomes
from audits.privacy.levels import pooled
from audits.results import Skip
from audits.training.selection import LEAST_RATE
from riskmodels.metrics.diagnostics import MIN_CASES

if TYPE_CHECKING:
    from audits.training.change import Change
    from riskmodels import SelectiveRiskModel
    from riskmodels.base import TableClassifier


@dataclass(frozen=True)
class Sample:
    """Rows ready for an estimator's `fit`."""

    X: pd.DataFrame
    y: np.ndarray
    weight: np.ndarray
    groups: np.ndarray
    sensitive: pd.DataFrame


@dataclass(frozen=True)
class Training:
    """The fitting rows, with inspectors' corrections. Nothing that shapes a candidate reads any other row.

    A sample's weights hold the examiners' effects, so a candidate learns the risk averaged over them.
    """

    records: Records
    selection: SelectiveRiskModel | None = None
    """The training fit of the selection model."""
    change: Change | None = None
    """If set, only the fitting rows since then."""

    @property
    def seed(self) -> int:
        return self.records.spec.seed

    @property
    def monotone(self) -> dict[str, int]:
        return {name: 1 if way == "rises" else -1 for name, way in self.records.spec.constraints.monotone.items()}

    @cached_property
    def _rows(self) -> np.ndarray:
        return self.records.fitting & self.change.rows(self.records) if self.change else self.records.fitting

    @cached_property
    def observed(self) -> Sample:
        """The rows with an observed outcome."""
        rows = np.flatnonzero(self._rows & self.records.observed)
        return self._sample(rows, self.records.outcome[rows], averaging_weights(self.records, rows))

    @cached_property
    def everyone(self) -> Sample:
        """The observed rows, and each untested row twice: as a case with weight p and as none with 1 - p."""
        records = self.records
        known = np.flatnonzero(self._rows & records.observed)
        untested = np.flatnonzero(self._rows & ~records.tested)
        if self.selection is None or len(untested) == 0:
            return self.observed
        ones, zeros = np.ones(len(untested)), np.zeros(len(untested))
        risk = self.selection.predict_proba(records.frame.iloc[untested], decision=zeros)[:, 1]
        if self.selection.prevalence_:
            risk = self._within_prevalence(risk, known, untested, self.selection.prevalence_)
        return self._sample(
            np.concatenate([known, untested, untested]),
            np.concatenate([records.outcome[known], ones, zeros]),
            np.concatenate([averaging_weights(records, known, efficient=False), risk, 1 - risk]),
        )

    def _within_prevalence(
        self, risk: np.ndarray, known: np.ndarray, untested: np.ndarray, prevalence: tuple[float, float]
    ) -> np.ndarray:
        """The model keeps the prevalence with its own risks for the tested. Their real outcomes can add up to more."""
        records = self.records
        ours, theirs = fitting_weights(records, untested), fitting_weights(records, known)
        low, high = (np.array(prevalence) * (ours.sum() + theirs.sum()) - theirs @ records.outcome[known]) / ours.sum()
        rate = np.clip(np.clip(np.average(risk, weights=ours), low, high), LEAST_RATE, 1 - LEAST_RATE)
        log_odds = logit(risk.clip(1e-9, 1 - 1e-9))
        return expit(log_odds + brentq(lambda shift: np.average(expit(log_odds + shift), weights=ours) - rate, -50, 50))

    def _sample(self, rows: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Sample:
        records = self.records
        weight = weight * fitting_weights(records, rows)
        X = pooled(records.frame[records.features], records, np.unique(rows)).loc[rows].reset_index(drop=True)
        return Sample(
            X, y.astype(int), weight, records.units[rows], records.sensitive.iloc[rows].reset_index(drop=True)
        )


@dataclass(frozen=True)
class Fit:
    """A fitted candidate. A fair one also brings the other points of its trade-off, each with its own `settings`."""

    model: TableClassifier
    settings: dict[str, Any] = field(default_factory=dict)
    frontier: tuple[Fit, ...] = ()
    met_limit: bool = False
    """It was tuned to the fairness limit, and kept it with a margin on fitting rows that it did not train on."""


def fitting_weights(records: Records, rows: np.ndarray) -> np.ndarray:
    """Penalties count weight as rows, so these average 1 over the fitting rows, whatever their unit."""
    weights = records.weights
    return np.ones(len(rows)) if weights is None else (weights[rows] / weights[records.fitting].mean()).round(9)


def require_training(records: Records) -> None:
    """Raise Skip unless candidates can be fitted."""
    if not records.spec.train:
        raise Skip("The spec says `train: false`, so no model was fitted.")
    if records.roles.outcome is None:
        raise Skip("There is no outcome to learn. Add `outcome: COLUMN` under `columns`.")
    if not records.features:
        raise Skip("No column is left as a feature. List some under `columns.features`.")
    if not has_both_outcomes(records, records.fitting):
        amount = "hold" if records.weights is None else "are weighted so that they are worth"
        raise Skip(
            f"The training rows {amount} fewer than {MIN_CASES} rows with, or without, the outcome: too few to "
            "learn from."
        )
