"""Gathers the candidates and the champion, picks the challenger and asks for the decision on it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from audits.catalogue import CHECKS, RECIPES, Attempt, attempt
from audits.data.records import Records
from audits.evidence import Evidence, ModelEvidence
from audits.measures import has_both_outcomes, held_out_metrics, parity_on
from audits.scorers import Candidate, existing_score
from audits.training.promotion import decide
from audits.training.selection import outcome_draws
from riskmodels.metrics.partial_auc import auc_draws
from riskmodels.metrics.ranking import Z_95, auc, auc_estimate

DRAWS = 100


def hold_contest(evidence: Evidence, *fitted: Attempt[Candidate]) -> Attempt[ModelEvidence]:
    return attempt(CHECKS["promotion"], _hold, evidence, tuple(each.output for each in fitted if each.output))


def _hold(given: Evidence, candidates: tuple[Candidate, ...]) -> ModelEvidence:
    evidence = ModelEvidence(given.records, given.history, candidates=candidates, incumbent=_incumbent(given))
    evidence = _estimate_for_everyone(evidence)
    return replace(evidence, promotion=decide(evidence, pick_challenger(evidence.records, evidence.candidates)))


def _incumbent(evidence: Evidence) -> Candidate | None:
    champion = evidence.history.champion
    if champion is None or champion.model is None or champion.risk is None:
        return None
    records = evidence.records
    # In a coarse table many records share their values, and so their key; the held-out ones always were held out.
    lookalike = records.held_out & (records.units != records.keys) & (records.entities is None)
    risk = np.where(champion.seen & ~lookalike, np.nan, champion.risk)
    method = RECIPES[champion.candidate].method if champion.candidate in RECIPES else ""
    title = f"Champion, version {champion.version}"
    return Candidate("champion", title, method, champion.model, risk, {}, held_out_metrics(records, risk))


def _estimate_for_everyone(evidence: ModelEvidence) -> ModelEvidence:
    """Draw outcomes for the untested held-out rows from a fit that reads every score, so that it favours none."""
    records, rows = evidence.records, evidence.records.held_out
    if not evidence.candidates or records.tested[rows].all() or not has_both_outcomes(records, rows):
        return evidence
    scores = pd.DataFrame({model.name: model.risk[rows] for model in evidence.models})
    if existing := existing_score(records):
        scores[existing.name] = existing.risk[rows]
    outcomes = outcome_draws(records, rows, scores.dropna(axis=1, how="all"), draws=DRAWS)
    return replace(
        evidence,
        candidates=tuple(_with_auc_for_everyone(model, records, outcomes) for model in evidence.candidates),
        incumbent=evidence.incumbent and _with_auc_for_everyone(evidence.incumbent, records, outcomes),
        drawn_outcomes=outcomes,
    )


def _with_auc_for_everyone(model: Candidate, records: Records, drawn_outcomes: np.ndarray) -> Candidate:
    """By Rubin's rule, the interval covers both the spread of the draws and the luck of which rows were held out."""
    rows = records.held_out & ~np.isnan(model.risk)
    if not rows.any():
        return model
    outcomes, risk = drawn_outcomes[:, rows[records.held_out]], model.risk[rows]
    draws = auc_draws(outcomes, risk)
    error = np.hypot(draws.std(), auc_estimate(outcomes[0], risk, groups=records.entities_of(rows)).error)
    middle = np.median(draws)
    low, high = np.clip([middle - Z_95 * error, middle + Z_95 * error], 0, 1)
    estimate = {"auc_everyone": middle, "auc_everyone_low": low, "auc_everyone_high": high}
    return replace(model, metrics=model.metrics | estimate)


def pick_challenger(records: Records, candidates: tuple[Candidate, ...]) -> Candidate | None:
    """The best AUC on the validation rows among those that exceed the fairness limit least there, if at all."""
    rows, limit = records.validation, records.spec.fairness.max_sensitive_auc
    known = rows & records.observed

    def rank(candidate: Candidate) -> tuple[float, float]:
        excess = 0.0
        if limit is not None and records.roles.sensitive:
            gap = parity_on(records, rows, candidate.risk)
            # A model tuned to the limit has shown its margin already; asking twice would fail it by chance.
            excess = (gap.low if candidate.met_limit else gap.safe_limit) - limit
        accuracy = auc(records.outcome[known], candidate.risk[known])
        return float(np.fmax(excess, 0)), -float(np.nan_to_num(accuracy))

    return min(candidates, key=rank, default=None)
