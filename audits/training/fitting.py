"""The stages that fit models."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from audits.catalogue import CHECKS, RECENT_RECIPES, RECIPES, Attempt, Recipe, attempt
from audits.data.corrections import corrected
from audits.data.records import Records
from audits.evidence import DecisionEvidence, Evidence
from audits.measures import held_out_metrics
from audits.probing import Probe
from audits.probing.monotone import broken_rules
from audits.scorers import Candidate
from audits.training.change import Change, find_change
from audits.training.samples import Fit, Training, require_training
from audits.training.selection import audit_fit, training_fit

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel


def fit_selection(evidence: Evidence) -> Attempt[DecisionEvidence]:
    def fit() -> DecisionEvidence:
        return DecisionEvidence(evidence.records, evidence.history, selection=audit_fit(evidence.records))

    return attempt(CHECKS["testing_policy"], fit)


def fit_training_selection(evidence: Evidence) -> Attempt[SelectiveRiskModel]:
    def fit() -> SelectiveRiskModel:
        require_training(evidence.records)
        evidence.records.fitted_examiners  # noqa: B018  Once here, or each candidate's thread would fit them anew.
        return training_fit(corrected(evidence.records, evidence.history.judgements))

    return attempt(RECIPES["selective"].check, fit)


def fit_candidate(recipe: Recipe, evidence: Evidence, selection: Attempt[SelectiveRiskModel]) -> Attempt[Candidate]:
    if selection.setback and selection.setback.check == recipe.check.name:
        return Attempt(setback=selection.setback)

    used = selection.output if recipe.uses_selection else None
    return attempt(recipe.check, _fit, recipe, evidence, used, None)


def look_for_change(evidence: Evidence) -> Attempt[Change]:
    def look() -> Change:
        require_training(evidence.records)
        return find_change(evidence.records)

    return attempt(RECENT_RECIPES["boosted_recent"].check, look)


def fit_on_recent_rows(recipe: Recipe, evidence: Evidence, change: Change) -> Attempt[Candidate]:
    """Without a selection model of its own it would overstate the risk of the untested, and could not be promoted."""
    records = corrected(evidence.records, evidence.history.judgements)
    recent = records.fitting & change.rows(records)
    selection = attempt(recipe.check, training_fit, records, recent).output if recipe.uses_selection else None
    return attempt(recipe.check, _fit, recipe, evidence, selection, change)


def _fit(recipe: Recipe, evidence: Evidence, selection: SelectiveRiskModel | None, change: Change | None) -> Candidate:
    require_training(evidence.records)
    training = Training(corrected(evidence.records, evidence.history.judgements), selection, change)
    candidate = _judge(recipe, import_module(recipe.check.module).fit(training), evidence.records)
    return replace(
        candidate,
        settings=candidate.settings | ({"since": f"{change.since:%Y-%m-%d}"} if change else {}),
        change=change,
        rests_on_selection=selection is not None,
        barred=candidate.barred or (selection is not None and not selection.converged_),
    )


def _judge(recipe: Recipe, fit: Fit, records: Records) -> Candidate:
    risk = np.full(len(records.frame), np.nan)
    risk[~records.fitting] = fit.model.predict_proba(records.frame.loc[~records.fitting, records.features])[:, 1]
    frontier = tuple(_judge(recipe, point, records) for point in fit.frontier)
    metrics = held_out_metrics(records, risk)
    candidate = Candidate(
        recipe.name, recipe.title, recipe.method, fit.model, risk, fit.settings, metrics, frontier, fit.met_limit
    )
    breaks = broken_rules(Probe(records, candidate))
    return replace(candidate, breaks=breaks, barred=bool(breaks))
