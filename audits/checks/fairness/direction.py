"""Whether the outcome contradicts the direction in which the spec reads the existing score."""

from audits.checks.fairness.score import ExistingScore
from audits.false_alarms import SHARES
from audits.formats import between
from audits.measures import auc_on, critical_t, has_both_outcomes
from audits.results import Finding

BACKWARDS_AUC = 0.49  # Below 0.5 by a margin, so that a useless score in a huge table is not called backwards.
FEWEST_OUTCOMES = 20  # Of each kind. With fewer, the AUC's normal approximation is poor.


def wrong_direction(score: ExistingScore) -> list[Finding]:
    records, known = score.records, score.known
    if not has_both_outcomes(records, known, FEWEST_OUTCOMES):
        return []
    fit = auc_on(records, known, score.risk)
    if not fit.value + critical_t(records, known, SHARES["score_direction"]) * fit.error < BACKWARDS_AUC:
        return []
    taken, other = ("better", "riskier") if score.higher_is_better else ("riskier", "better")
    summary = (
        f"The outcome contradicts the direction of {score.name}. A higher score was taken to be {taken}, but "
        f"{'' if records.tested.all() else 'among the tested, '}the rows that it marks as safe have "
        f"{records.spec.outcome_name} more often (AUC {fit.value:.2f}, {between(fit.low, fit.high, 'decimal')}). "
        "Its impact ratios and error rates may be the wrong way round."
    )
    action = (
        f"If a higher score is {other}, write `score: {{column: {score.name}, higher: {other}}}`. If the outcome is a "
        "good event, name the bad one as its `positive`. Otherwise the score is worse than chance."
    )
    evidence = {"auc": fit.value, "low": fit.low, "high": fit.high}
    return [Finding("score_direction", "warning", score.name, summary, action, evidence, 0.5 - fit.value)]
