"""The one test of the challenger on held-out rows, which decides whether it becomes the champion."""

import numpy as np

from audits.data.records import Records
from audits.evidence import ModelEvidence, Promotion
from audits.measures import errors_to_be_sure, has_both_outcomes, lead_on
from audits.scorers import Candidate, existing_score
from riskmodels.metrics.diagnostics import MIN_CASES
from riskmodels.metrics.partial_auc import auc_draws
from riskmodels.metrics.ranking import auc

FALSE_PROMOTIONS = 0.05
# The estimate for everyone is noisy where the champion chose the tests, so being ahead on it is not enough.
SURE_NOT_TO_LOSE = 0.9


def breaks_limit(records: Records, model: Candidate) -> bool:
    """Only when the lower bound is above the limit, so that chance and small groups block nothing."""
    limit = records.spec.fairness.max_sensitive_auc
    return limit is not None and model.metrics.get("sensitive_auc_low", np.nan) > limit


def barred_features(evidence: ModelEvidence) -> list[str]:
    """What the champion reads although no candidate may: a leak found since, or a column given another role."""
    champion = evidence.history.champion
    return [name for name in champion.features if name not in evidence.records.features] if champion else []


def decide(evidence: ModelEvidence, challenger: Candidate | None) -> Promotion:
    champion = evidence.history.champion
    otherwise = f"Version {champion.version} stays the champion." if champion else "There is no champion yet."
    if challenger is None:
        return Promotion(None, False, f"No candidate was fitted. {otherwise}")
    passed, verdict = _test(evidence, challenger)
    reason = f"The challenger ({challenger.title.lower()}) {verdict}."
    if not passed:
        return Promotion(challenger.name, False, f"{reason} {otherwise}")
    if evidence.records.spec.promotion == "manual":
        return Promotion(
            challenger.name, False, f"{reason} It waits for `riskscope promote`. {otherwise}", waiting=True
        )
    return Promotion(challenger.name, True, f"{reason} It is the {'new' if champion else 'first'} champion.")


def _test(evidence: ModelEvidence, challenger: Candidate) -> tuple[bool, str]:
    records = evidence.records
    if breaks_limit(records, challenger):
        value, limit = challenger.metrics["sensitive_auc"], records.spec.fairness.max_sensitive_auc
        return False, f"breaks the fairness limit, with a sensitive AUC of {value:.3f} against {limit:g}"
    verdicts = []
    for name, risk in _rivals(evidence).items():
        won, verdict = _compare(evidence, challenger.risk, risk, name)
        if not won:
            return False, verdict
        verdicts.append(verdict)
    if unfit := _why_champion_is_unfit(evidence):
        verdicts.append(f"may take over without beating the champion, which {unfit}")
    return True, ", and ".join(verdicts)


def _why_champion_is_unfit(evidence: ModelEvidence) -> str | None:
    if barred_features(evidence):
        return "reads a column that is no longer a feature"
    if evidence.history.champion and evidence.incumbent is None:
        return "cannot score these rows"
    if evidence.incumbent and breaks_limit(evidence.records, evidence.incumbent):
        return "now breaks the fairness limit"
    return None


def _rivals(evidence: ModelEvidence) -> dict[str, np.ndarray]:
    """What the challenger must beat. A rival's risk is NaN on rows that cannot be used."""
    records = evidence.records
    chance = {"chance": np.zeros(len(records.frame))}
    if evidence.history.champion is None:
        existing = existing_score(records)
        return chance | {"the existing score": existing.risk} if existing else chance
    if evidence.incumbent is None or _why_champion_is_unfit(evidence):
        return chance
    return {"the champion": evidence.incumbent.risk}


def _compare(evidence: ModelEvidence, risk: np.ndarray, rival: np.ndarray, name: str) -> tuple[bool, str]:
    records = evidence.records
    rows = records.held_out & ~np.isnan(rival)
    known = rows & records.observed
    if not has_both_outcomes(records, known):
        return False, (
            f"cannot be tested against {name}: of the {known.sum():,} held-out rows with a known outcome that "
            f"can judge both, fewer than {MIN_CASES} have the outcome, or lack it"
        )
    outcome = records.outcome[known]
    gain = lead_on(records, known, risk, rival)
    if np.isnan(gain.error):
        return False, f"cannot be tested against {name}: the held-out rows are all of one entity"
    figures = (
        f"AUC {auc(outcome, risk[known]):.3f} against {auc(outcome, rival[known]):.3f} on {known.sum():,} held-out rows"
    )
    if not gain.value > errors_to_be_sure(records, known, FALSE_PROMOTIONS) * gain.error:
        return False, f"is not clearly better than {name} ({figures})"
    if evidence.drawn_outcomes is not None:
        outcomes = evidence.drawn_outcomes[:, rows[records.held_out]]
        ours, theirs = (auc_draws(outcomes, score[rows]) for score in (risk, rival))
        if np.mean(ours >= theirs) < SURE_NOT_TO_LOSE:
            loose = records.spec.constraints.prevalence is None and not records.random.any()
            why = "; `constraints.prevalence` would make that surer" if loose else ""
            return False, (
                f"beats {name} among the tested ({figures}), but may lose over everyone "
                f"(an estimated {np.median(ours):.3f} against {np.median(theirs):.3f}{why})"
            )
    return True, f"beats {name} ({figures})"
