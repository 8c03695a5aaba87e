"""Shift in what happens to the rows: the testing rate and the outcome rate."""

import numpy as np

from audits.checks.shift.words import change_of_share, contrast_evidence
from audits.data.comparison import Comparison
from audits.false_alarms import SHARES
from audits.formats import percent
from audits.results import Finding, Result, Severity
from expectations.shares import Contrast, compare_shares
from riskmodels.metrics.weights import part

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
    contrast = Contrast() if lacking else _compare(_outcomes(comparison), comparison)
    if np.isnan(contrast.first):
        omitted = "The outcome rate was not compared: the reference or the current rows have no outcomes yet."
        return Result(findings=findings, omitted=(omitted,), unsought=("outcome_rate",))
    return Result(findings=(*findings, *_outcome_rate(contrast, comparison)))


def _compare(flag: np.ndarray, comparison: Comparison) -> Contrast:
    known = ~np.isnan(flag)
    clusters, weight = part(comparison.clusters, known), part(comparison.weights, known)
    return compare_shares(flag[known] == 1, comparison.is_current[known], clusters, weight=weight)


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
    contrast = _compare(decision, comparison)
    if not contrast.stands_out(SHARES["testing_rate"]):
        return []
    summary = f"The testing rate has {_verb(contrast)}: it is {change_of_share(contrast, comparison)}."
    action = "Find out whether the policy or the capacity changed. Outcomes before and after are not comparable."
    name = comparison.current.records.roles.decision
    return [Finding("testing_rate", "warning", name, summary, action, contrast_evidence(contrast), contrast.size)]


def _outcome_rate(contrast: Contrast, comparison: Comparison) -> list[Finding]:
    if not contrast.stands_out(SHARES["outcome_rate"]):
        return []
    records, rows = comparison.current.records, comparison.current.rows
    outcome = records.spec.columns.outcome
    assert outcome is not None
    among = " among the tested" if records.roles.decision else ""
    summary = f"The outcome rate{among} has {_verb(contrast)}: it is {change_of_share(contrast, comparison)}."
    action = "Check whether the outcome is defined and recorded as before. If it is, predicted risks need retraining."
    severity: Severity = "warning"
    awaited = records.mean(records.pending, rows & records.tested)
    if awaited > MOST_UNSETTLED and not outcome.known_after:
        severity = "info"
        summary += f" But {percent(awaited)} of the outcomes are still to come, and the early ones may not be typical."
        action = "Say how long an outcome takes to settle, as in `outcome: {column: ..., known_after: 12 months}`."
    return [
        Finding("outcome_rate", severity, outcome.column, summary, action, contrast_evidence(contrast), contrast.size)
    ]


def _verb(contrast: Contrast) -> str:
    return "risen" if contrast.second > contrast.first else "fallen"
