"""Shift in what happens to the rows: the testing rate and the outcome rate."""

import numpy as np

from audits.checks.shift.words import change_of_share, contrast_evidence
from audits.data.comparison import Comparison
from audits.false_alarms import SHARES
from audits.formats import percent
from audits.results import Finding, Result, Severity
from expectations.shift.columns import Movement, Stacked
from expectations.shift.over_time import trace
from riskmodels.encoding import Column

MOST_UNSETTLED = 0.1  # If more outcomes are awaited, they alone could explain a changed rate.


def changed_rates(comparison: Comparison) -> Result:
    roles, reference = comparison.current.records.roles, comparison.reference
    lacking = [name for name in (roles.decision, roles.outcome, roles.random) if name and name not in reference.frame]
    if roles.decision in lacking or roles.random in lacking:
        omitted = f'The rates were not compared: the reference lacks column "{lacking[0]}".'
        return Result(omitted=(omitted,), unsought=("testing_rate", "outcome_rate"))
    findings = tuple(_testing_rate(comparison)) if roles.decision else ()
    if roles.outcome is None:
        return Result(findings=findings)
    outcomes = np.full(len(comparison.is_current), np.nan) if lacking else _outcomes(comparison)
    if len(np.unique(comparison.is_current[~np.isnan(outcomes)])) < 2:
        omitted = "The outcome rate was not compared: the reference or the current rows have no outcomes yet."
        return Result(findings=findings, omitted=(omitted,), unsought=("outcome_rate",))
    return Result(findings=(*findings, *_outcome_rate(outcomes, comparison)))


def _change(code: str, flag: np.ndarray, comparison: Comparison) -> Movement | None:
    def test(stacked: Stacked, tests: float) -> list[Movement]:
        contrast = stacked.compare(stacked.codes == 1)
        movement = Movement(code, "values", "changed", contrast, cut=0).bonferroni(tests)
        return [movement] if movement.contrast.stands_out(SHARES[code]) else []

    known, calendar = ~np.isnan(flag), comparison.calendar
    stacked = Stacked(Column(code, gaps=0), flag, comparison.is_current, comparison.clusters, comparison.weights)
    movements = trace(stacked.where(known), calendar.where(known) if calendar else None, test).movements
    return next((movement for movement in movements if not comparison.is_old_news(movement)), None)


def _outcomes(comparison: Comparison) -> np.ndarray:
    """The reference's outcomes are taken as they stand where they were old enough for training, or have no date."""
    earlier, today = comparison.reference.records, comparison.current.records
    if comparison.against_training or (earlier.roles.time and earlier.roles.time not in earlier.frame):
        before = np.where(earlier.tested, earlier.frame[earlier.roles.outcome], np.nan)
    else:
        before = earlier.outcome
    return np.concatenate([before[comparison.reference.rows], today.outcome[comparison.current.rows]])


def _testing_rate(comparison: Comparison) -> list[Finding]:
    decision = np.concatenate([comparison.reference.decision, comparison.current.decision])
    if (change := _change("testing_rate", decision, comparison)) is None:
        return []
    summary = f"The testing rate {_verb(change)}: it is {change_of_share(change, comparison)}."
    action = "Find out whether the policy or the capacity changed. Outcomes before and after are not comparable."
    name, evidence = comparison.current.records.roles.decision, contrast_evidence(change, comparison)
    return [Finding("testing_rate", "warning", name, summary, action, evidence, change.size)]


def _outcome_rate(outcomes: np.ndarray, comparison: Comparison) -> list[Finding]:
    if (change := _change("outcome_rate", outcomes, comparison)) is None:
        return []
    records, rows = comparison.current.records, comparison.current.rows
    outcome = records.spec.columns.outcome
    assert outcome is not None
    among = " among the tested" if records.roles.decision else ""
    summary = f"The outcome rate{among} {_verb(change)}: it is {change_of_share(change, comparison)}."
    action = "Check whether the outcome is defined and recorded as before. If it is, predicted risks need retraining."
    severity: Severity = "warning"
    awaited = records.mean(records.pending, rows & records.tested)
    if awaited > MOST_UNSETTLED and not outcome.known_after:
        severity = "info"
        summary += f" But {percent(awaited)} of the outcomes are still to come, and the early ones may not be typical."
        action = "Say how long an outcome takes to settle, as in `outcome: {column: ..., known_after: 12 months}`."
    evidence = contrast_evidence(change, comparison)
    return [Finding("outcome_rate", severity, outcome.column, summary, action, evidence, change.size)]


def _verb(change: Movement) -> str:
    rose = change.contrast.second > change.contrast.first
    if change.span and change.span.last:
        return "was higher for a time" if rose else "was lower for a time"
    return ("has risen" if rose else "has fallen") + (" beyond its season" if change.seasonal else "")
