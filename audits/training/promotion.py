"""The one test of the challenger on held-out rows, which decides whether it becomes the champion."""

from dataclasses import replace

import numpy as np

from audits.evidence import Doubt, ModelEvidence, Promotion
from audits.measures import critical_t, has_both_outcomes, lead_on, plain_auc_on
from audits.probing import Probe
from audits.probing.monotone import broken_rules
from audits.scorers import Candidate, existing_scorer
from audits.training.backtest import breach_is_sudden, doubts_on_lead
from audits.training.doubts import doubts_on_challenger, doubts_on_data
from audits.training.limit import breach, doubts_on_limit
from expectations.messages import counted
from riskmodels.metrics.diagnostics import MIN_CASES
from riskmodels.metrics.missing_outcomes import auc_draws

FALSE_PROMOTIONS = 0.05
"""How often a challenger that is only as good as its rival may win."""
# The estimate for everyone is noisy where the champion chose the tests, so being ahead on it is not enough.
SURE_NOT_TO_LOSE = 0.9


class Untestable(Exception):
    """The held-out rows cannot judge the challenger. The message follows "The challenger"."""


def barred_features(evidence: ModelEvidence) -> list[str]:
    """What the champion reads although no candidate may: a leak found since, or a column given another role."""
    champion = evidence.history.champion
    return [name for name in champion.features if name not in evidence.records.allowed] if champion else []


def decide(evidence: ModelEvidence, challenger: Candidate | None) -> Promotion:
    if challenger is None:
        none = "Every candidate rests on the selection model" if evidence.candidates else "No candidate was fitted"
        none = "No candidate is eligible" if any(each.breaks for each in evidence.candidates) else none
        return Promotion(None, False, f"{none}. {_otherwise(evidence)}", tested=False)
    try:
        (won, result), tested = _test(evidence, challenger), True
    except Untestable as why:
        won, result, tested = False, str(why), False
    test = f"The challenger ({challenger.title.lower()}) {result}."
    if not won:
        return Promotion(challenger.name, False, f"{test} {_otherwise(evidence)}", test=test, tested=tested)
    doubts = (
        *doubts_on_data(evidence),
        *doubts_on_lead(evidence, challenger, must_match=not _spec_rules_out_champion(evidence)),
        *doubts_on_challenger(evidence, challenger),
        *doubts_on_limit(evidence.records, challenger),
    )
    return _after_winning(evidence, challenger.name, test, doubts)


def held(evidence: ModelEvidence, doubt: Doubt) -> ModelEvidence:
    """The evidence with one more doubt about a challenger that has won."""
    promotion = evidence.promotion
    assert promotion.challenger is not None
    doubts = (*promotion.doubts, doubt)
    waiting = _after_winning(evidence, promotion.challenger, promotion.test, doubts)
    return replace(evidence, promotion=replace(waiting, passed_over=promotion.passed_over))


def _after_winning(evidence: ModelEvidence, name: str, test: str, doubts: tuple[Doubt, ...]) -> Promotion:
    approvals = max(evidence.records.spec.approvals, evidence.history.approvals)
    if not (doubts or approvals) and evidence.records.spec.promotion == "automatic":
        place = "new" if evidence.history.champion else "first"
        return Promotion(name, True, f"{test} It is the {place} champion.", test=test)
    why = ["It is held all the same.", *(doubt.text for doubt in doubts)] if doubts else []
    awaited = f"the approval of {counted(approvals, 'reviewer')} in the site" if approvals else "`riskscope promote`"
    reason = " ".join([test, *why, f"It waits for {awaited}.", _otherwise(evidence)])
    return Promotion(name, False, reason, waiting=True, doubts=doubts, test=test)


def _otherwise(evidence: ModelEvidence) -> str:
    champion = evidence.history.champion
    return f"Version {champion.version} stays the champion." if champion else "There is no champion yet."


def _test(evidence: ModelEvidence, challenger: Candidate) -> tuple[bool, str]:
    records = evidence.records
    if gaps := breach(records, challenger):
        limit = records.spec.fairness.max_sensitive_auc
        return False, f"breaks the fairness limit, with a sensitive AUC of {gaps.sensitive_auc:.3f} against {limit:g}"
    unfit = _why_champion_is_unfit(evidence)
    results = []
    for name, risk in _rivals(evidence, champion_counts=not unfit).items():
        won, result = _compare(evidence, challenger.risk, risk, name)
        if not won:
            return False, result
        results.append(result)
    if unfit:
        return True, f"{results[0]}, and need not beat the champion, which {unfit}"
    return True, results[0]


def _why_champion_is_unfit(evidence: ModelEvidence) -> str | None:
    if barred_features(evidence):
        return "reads a column that is no longer a feature"
    if evidence.incumbent and breach(evidence.records, evidence.incumbent):
        return "now breaks the fairness limit"
    if _champion_is_not_monotone(evidence):
        return "breaks `constraints.monotone`"
    return None


def _champion_is_not_monotone(evidence: ModelEvidence) -> bool:
    return bool(evidence.incumbent and broken_rules(Probe(evidence.records, evidence.incumbent)))


def _spec_rules_out_champion(evidence: ModelEvidence) -> bool:
    """It is unfit, and not merely because today's rows make it look so: by a sudden leak, or a sudden breach."""
    records = evidence.records
    if any(name not in records.leaks for name in barred_features(evidence)) or _champion_is_not_monotone(evidence):
        return True
    gaps = breach(records, evidence.incumbent) if evidence.incumbent else None
    return gaps is not None and not breach_is_sudden(evidence, gaps)


def _rivals(evidence: ModelEvidence, *, champion_counts: bool) -> dict[str, np.ndarray]:
    """What the challenger must beat, the strongest first. A rival's risk is NaN on rows that cannot be used."""
    records = evidence.records
    chance = {"chance": np.zeros(len(records.frame))}
    if evidence.history.champion is None and (existing := existing_scorer(records)):
        return {existing.title.lower(): existing.risk} | chance
    if evidence.incumbent and champion_counts:
        return {"the champion": evidence.incumbent.risk} | chance
    return chance


def _compare(evidence: ModelEvidence, risk: np.ndarray, rival: np.ndarray, name: str) -> tuple[bool, str]:
    records = evidence.records
    rows = records.held_out & ~np.isnan(rival)
    known = rows & records.observed
    if not has_both_outcomes(records, known):
        raise Untestable(
            f"cannot be tested against {name}: of the {known.sum():,} held-out rows with a known outcome that "
            f"can judge both, fewer than {MIN_CASES} have the outcome, or lack it"
        )
    gain = lead_on(records, known, risk, rival)
    if np.isnan(gain.error):
        raise Untestable(f"cannot be tested against {name}: the held-out rows are all of one entity")
    aucs = [plain_auc_on(records, known, score) for score in (risk, rival)]
    figures = f"AUC {aucs[0]:.3f} against {aucs[1]:.3f} on {known.sum():,} held-out rows"
    if not gain.value > critical_t(records, known, FALSE_PROMOTIONS) * gain.error:
        return False, f"is not clearly better than {name} ({figures})"
    if evidence.drawn_outcomes is not None:
        outcomes = evidence.drawn_outcomes[:, rows[records.held_out]]
        ours, theirs = (auc_draws(outcomes, score[rows], records.weights_of(rows)) for score in (risk, rival))
        if np.mean(ours >= theirs) < SURE_NOT_TO_LOSE:
            loose = records.spec.constraints.prevalence is None and not records.random.any()
            why = "; `constraints.prevalence` would make that surer" if loose else ""
            return False, (
                f"beats {name} among the tested ({figures}), but may lose over everyone "
                f"(an estimated {np.median(ours):.3f} against {np.median(theirs):.3f}{why})"
            )
    return True, f"beats {name} ({figures})"
