"""Gathers the candidates and the champion, picks the challenger and asks for the decision on it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from audits.catalogue import CHECKS, RECENT_RECIPES, RECIPES, Attempt, attempt, title_of
from audits.data.records import Records
from audits.data.track import champion_track
from audits.evidence import DecisionEvidence, Evidence, ModelEvidence
from audits.measures import has_both_outcomes, held_out_metrics
from audits.results import Finding
from audits.scorers import Candidate, Existing, existing_model, existing_score
from audits.training.backtest import sudden_fall
from audits.training.doubts import doubts_on_data
from audits.training.limit import breach
from audits.training.pick import pick_challenger
from audits.training.promotion import decide
from audits.training.selection import auc_over_everyone, outcome_draws

DRAWS = 100  # They give the share of draws that a model wins to about 0.03.


def hold_contest(
    evidence: Evidence,
    data_findings: tuple[Finding, ...],
    audit_fit: Attempt[DecisionEvidence],
    *fitted: Attempt[Candidate],
) -> Attempt[ModelEvidence]:
    def hold() -> ModelEvidence:
        unsound = audit_fit.status == "failed" or bool(audit_fit.output and not audit_fit.output.selection.reliable_)
        candidates = [each.output for each in fitted if each.output]
        incumbent = _incumbent(evidence)
        contest = ModelEvidence(
            evidence.records,
            evidence.history,
            candidates=tuple(replace(c, barred=c.barred or (unsound and c.rests_on_selection)) for c in candidates),
            incumbent=incumbent,
            existing=_existing(evidence.records),
            data_findings=data_findings,
            track=champion_track(evidence, incumbent) if incumbent else None,
        )
        contest = _estimate_for_everyone(contest)
        pick = pick_challenger(contest.records, contest.candidates)
        promotion = replace(decide(contest, pick.challenger), passed_over=pick.passed_over)
        unfair = incumbent is not None and breach(evidence.records, incumbent) is not None
        doubted = any(doubts_on_data(contest)) or sudden_fall(contest) or promotion.doubts or unfair
        return replace(contest, promotion=promotion, is_sound=not doubted)

    return attempt(CHECKS["promotion"], hold)


def _existing(records: Records) -> tuple[Existing, ...]:
    return tuple(
        replace(each, metrics=held_out_metrics(records, each.risk, is_probability=each.is_probability))
        for each in filter(None, (existing_model(records), existing_score(records)))
    )


def _incumbent(evidence: Evidence) -> Candidate | None:
    champion = evidence.history.champion
    if champion is None or champion.model is None or champion.risk is None:
        return None
    records = evidence.records
    # In a coarse table many records share their values, and so their key; the held-out ones always were held out.
    lookalike = records.held_out & (records.units != records.keys) & (records.entities is None)
    risk = np.where(champion.seen & ~lookalike, np.nan, champion.risk)
    method = recipe.method if (recipe := (RECIPES | RECENT_RECIPES).get(champion.candidate)) else ""
    title = f"{title_of(champion.candidate)}, version {champion.version}"
    return Candidate("champion", title, method, champion.model, risk, {}, held_out_metrics(records, risk))


def _estimate_for_everyone(evidence: ModelEvidence) -> ModelEvidence:
    """Draw outcomes for the untested held-out rows from a fit that reads every score, so that it favours none."""
    records, rows = evidence.records, evidence.records.held_out
    if not (evidence.candidates or records.model) or records.tested[rows].all() or not has_both_outcomes(records, rows):
        return evidence
    scores = pd.DataFrame({model.name: model.risk[rows] for model in (*evidence.models, *evidence.existing)})
    outcomes = outcome_draws(records, rows, scores.dropna(axis=1, how="all"), draws=DRAWS)
    return replace(
        evidence,
        candidates=tuple(_with_auc_for_everyone(model, records, outcomes) for model in evidence.candidates),
        incumbent=evidence.incumbent and _with_auc_for_everyone(evidence.incumbent, records, outcomes),
        existing=tuple(_with_auc_for_everyone(each, records, outcomes) for each in evidence.existing),
        drawn_outcomes=outcomes,
    )


def _with_auc_for_everyone[M: (Candidate, Existing)](model: M, records: Records, drawn_outcomes: np.ndarray) -> M:
    rows = records.held_out & ~np.isnan(model.risk)
    if not rows.any():
        return model
    auc = auc_over_everyone(records, rows, model.risk, drawn_outcomes[:, rows[records.held_out]])
    estimate = {"auc_everyone": auc.value, "auc_everyone_low": auc.low, "auc_everyone_high": auc.high}
    return replace(model, metrics=model.metrics | estimate)
