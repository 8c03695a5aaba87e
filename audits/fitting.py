"""The stages that fit models, and the judging of each candidate on held-out rows."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from sklearn.metrics import brier_score_loss, log_loss

from audits.catalogue import CHECKS, RECIPES, Recipe, attempt
from audits.evidence import Candidate, Evidence
from audits.records import Records
from audits.results import Section, Skip
from audits.selection import audit_fit, training_fit
from audits.training import Fit, Training
from audits.verdicts import corrected
from riskmodels.metrics.diagnostics import MIN_CASES
from riskmodels.metrics.parity import parity
from riskmodels.metrics.ranking import auc_estimate

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel


def fit_selection(evidence: Evidence) -> Evidence | Section:
    """The evidence with the audit fit."""
    return attempt(CHECKS["testing_policy"], lambda: replace(evidence, selection=audit_fit(evidence.records)))


def require_training(records: Records) -> None:
    """Raise Skip unless candidates can be fitted."""
    if not records.spec.train:
        raise Skip("The spec says `train: false`, so no model was fitted.")
    if records.roles.outcome is None:
        raise Skip("There is no outcome to learn. Add `outcome: COLUMN` under `columns`.")
    if not records.features:
        raise Skip("No column is left as a feature. List some under `columns.features`.")
    if not has_both_outcomes(records, records.fitting):
        raise Skip(
            f"The training rows hold fewer than {MIN_CASES} rows with, or without, the outcome: too few to learn from."
        )


def has_both_outcomes(records: Records, rows: np.ndarray) -> bool:
    return min(np.sum(records.outcome[rows] == 1), np.sum(records.outcome[rows] == 0)) >= MIN_CASES


def fit_training_selection(evidence: Evidence) -> SelectiveRiskModel | Section:
    def fit() -> SelectiveRiskModel:
        require_training(evidence.records)
        return training_fit(corrected(evidence.records, evidence.history.verdicts))

    return attempt(RECIPES["selective"].check, fit)


def fit_candidate(recipe: Recipe, evidence: Evidence, selection: SelectiveRiskModel | Section) -> Candidate | Section:
    if isinstance(selection, Section) and selection.check == recipe.check.name:
        return selection

    def fit() -> Candidate:
        require_training(evidence.records)
        records = corrected(evidence.records, evidence.history.verdicts)
        training = Training(records, None if isinstance(selection, Section) else selection)
        return _judge(recipe, import_module(recipe.check.module).fit(training), evidence.records)

    return attempt(recipe.check, fit)


def _judge(recipe: Recipe, fit: Fit, records: Records) -> Candidate:
    risk = np.full(len(records.frame), np.nan)
    risk[~records.fitting] = fit.model.predict_proba(records.frame.loc[~records.fitting, records.features])[:, 1]
    frontier = tuple(_judge(recipe, point, records) for point in fit.frontier)
    metrics = held_out_metrics(records, risk)
    return Candidate(
        recipe.name, recipe.title, recipe.method, fit.model, fit.settings, risk, metrics, frontier, fit.met_limit
    )


def held_out_metrics(records: Records, risk: np.ndarray) -> dict[str, float]:
    """Accuracy on the held-out rows with an observed outcome, and parity on all of them, wherever `risk` is given."""
    rows = records.held_out & ~np.isnan(risk)
    known = rows & records.observed
    outcome = records.outcome[known]
    metrics = dict.fromkeys(("auc", "auc_low", "auc_high", "brier", "log_loss", "sensitive_auc", "group_ks"), np.nan)
    if known.any():
        auc = auc_estimate(outcome, risk[known], groups=records.entities_of(known))
        metrics |= {"auc": auc.value, "auc_low": auc.low, "auc_high": auc.high}
        metrics["brier"] = brier_score_loss(outcome, risk[known], pos_label=1)
        metrics["log_loss"] = log_loss(outcome, risk[known], labels=[0, 1])
    if rows.any() and records.roles.sensitive:
        gap = parity(risk[rows], sensitive_features=records.sensitive[rows], groups=records.entities_of(rows))
        metrics |= {"sensitive_auc": gap.sensitive_auc, "sensitive_auc_low": gap.low, "group_ks": gap.ks}
    return metrics
