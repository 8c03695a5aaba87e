"""Shift in what happens to the rows: the testing rate, the outcome rate, the champion's scores and its expected AUC."""

import numpy as np
import pandas as pd

from audits.evidence import Evidence
from audits.results import Finding, Severity
from audits.shift.comparison import Comparison
from audits.shift.words import change_of_share, contrast_evidence, movement_evidence, percent
from expectations.shares import Contrast, compare_shares
from expectations.shift.columns import TESTS_PER_COLUMN, Stacked, column_movements
from expectations.shift.detection import Shift
from expectations.shift.expected_auc import expected_auc

ALPHA = 0.003
MIN_SCORE_SIZE = 0.15
MIN_SCORE_DEVIATIONS = 0.1
MIN_AUC_LOSS = 0.03
MOST_UNSETTLED = 0.1

Findings = tuple[list[Finding], list[str]]
"""Findings, and the parts that did not run."""


def rate_findings(evidence: Evidence, comparison: Comparison) -> Findings:
    roles, reference = evidence.records.roles, comparison.reference
    lacking = [name for name in (roles.decision, roles.outcome, roles.random) if name and name not in reference.frame]
    if roles.decision in lacking or roles.random in lacking:
        return [], [f'The rates were not compared: the reference lacks column "{lacking[0]}".']
    findings = _testing_rate(comparison) if roles.decision else []
    if roles.outcome is None:
        return findings, []
    contrast = Contrast() if lacking else _compare(_outcomes(comparison), comparison)
    if np.isnan(contrast.first):
        return findings, ["The outcome rate was not compared: the reference or the current rows have no outcomes yet."]
    return findings + _outcome_rate(contrast, comparison), []


def champion_findings(evidence: Evidence, comparison: Comparison, shift: Shift) -> Findings:
    champion = evidence.history.champion
    if champion is None:
        return [], []
    if champion.risk is None:
        return [], ["The champion's scores and expected AUC need its scores, which `riskscope run` gives."]
    risk, before = champion.risk[comparison.current.rows], champion.reference_risk
    findings = _expected_auc(risk, before, shift, evidence.records.spec.seed)
    if before is None or len(before) != len(comparison.reference):
        return findings, ["The champion's scores were not compared: it could not score the reference rows."]
    return _scores(before, risk, comparison) + findings, []


def _compare(flag: np.ndarray, comparison: Comparison) -> Contrast:
    known = ~np.isnan(flag)
    clusters = None if comparison.clusters is None else comparison.clusters[known]
    return compare_shares(flag[known] == 1, comparison.is_current[known], clusters)


def _outcomes(comparison: Comparison) -> np.ndarray:
    """The reference's outcomes are taken as they stand where they were settled in training, or have no date."""
    earlier, today = comparison.reference.records, comparison.current.records
    if comparison.against_training or (earlier.roles.time and earlier.roles.time not in earlier.frame):
        before = np.where(earlier.tested, earlier.frame[earlier.roles.outcome], np.nan)
    else:
        before = earlier.outcome
    return np.concatenate([before[comparison.reference.rows], today.outcome[comparison.current.rows]])


def _testing_rate(comparison: Comparison) -> list[Finding]:
    decision = np.concatenate([comparison.reference.decision, comparison.current.decision])
    contrast = _compare(decision, comparison)
    if not contrast.stands_out(ALPHA):
        return []
    summary = f"The testing rate has {_verb(contrast)}: it is {change_of_share(contrast, comparison)}."
    action = "Find out whether the policy or the capacity changed. Outcomes before and after are not comparable."
    severity: Severity = "warning"
    if contrast.second > contrast.first and _may_be_leftovers(decision, comparison):
        severity = "info"
        summary += " Tests that still await their outcome may explain this, since training rows hold none."
    name = comparison.current.records.roles.decision
    return [Finding("testing_rate", severity, name, summary, action, contrast_evidence(contrast), contrast.size)]


def _may_be_leftovers(decision: np.ndarray, comparison: Comparison) -> bool:
    """Whether a rise vanishes without the tests that await an outcome, in a batch where other tests have theirs."""
    current = comparison.current
    awaited = np.append(np.zeros(len(comparison.reference), dtype=bool), current.records.pending[current.rows])
    settled = _compare(np.where(awaited, np.nan, decision), comparison)
    rose_anyway = settled.stands_out(ALPHA) and settled.second > settled.first
    return comparison.against_training and settled.second > 0 and not rose_anyway


def _outcome_rate(contrast: Contrast, comparison: Comparison) -> list[Finding]:
    if not contrast.stands_out(ALPHA):
        return []
    records, rows = comparison.current.records, comparison.current.rows
    outcome = records.spec.columns.outcome
    assert outcome is not None
    among = " among the tested" if records.roles.decision else ""
    summary = f"The outcome rate{among} has {_verb(contrast)}: it is {change_of_share(contrast, comparison)}."
    action = "Check whether the outcome is defined and recorded as before. If it is, predicted risks need retraining."
    severity: Severity = "warning"
    awaited = records.pending[rows & records.tested].mean()
    if awaited > MOST_UNSETTLED and not outcome.known_after:
        severity = "info"
        summary += f" But {percent(awaited)} of the outcomes are still to come, and the early ones may not be typical."
        action = "Say how long an outcome takes to settle, as in `outcome: {column: ..., known_after: 12 months}`."
    return [
        Finding("outcome_rate", severity, outcome.column, summary, action, contrast_evidence(contrast), contrast.size)
    ]


def _scores(before: np.ndarray, after: np.ndarray, comparison: Comparison) -> list[Finding]:
    """A model is more sure of its own training rows than of any others, so a narrower spread alone is no finding."""
    stacked = Stacked.of(pd.Series(before, name="risk"), pd.Series(after), comparison.clusters)
    movements = column_movements(stacked, alpha=ALPHA, tests=1 / TESTS_PER_COLUMN, min_size=MIN_SCORE_SIZE)
    mean_before, mean_after = float(np.nanmean(before)), float(np.nanmean(after))
    chance = 3 * np.sqrt(1 / len(before) + 1 / len(after))
    return [
        Finding(
            "champion_scores",
            "warning",
            None,
            f"The champion's scores have {'risen' if movement.deviations > 0 else 'fallen'}: its mean risk is "
            f"{percent(mean_after)} for {comparison.current.name} and {percent(mean_before)} for "
            f"{comparison.reference.name}. The risk is above {percent(movement.cut)} for "
            f"{change_of_share(movement.contrast, comparison)}.",
            "A fixed threshold now selects a different number of rows. See which columns moved before relying on it.",
            {**movement_evidence(movement), "reference_mean": mean_before, "current_mean": mean_after},
            movement.size,
        )
        for movement in movements
        if movement.cut is not None and movement.deviations
        if abs(movement.deviations) >= max(MIN_SCORE_DEVIATIONS, chance)
    ]


def _expected_auc(risk: np.ndarray, before: np.ndarray | None, shift: Shift, seed: int) -> list[Finding]:
    now = expected_auc(risk, seed)
    if np.isnan(now.value):
        return []
    summary = (
        f"The champion's AUC on the {len(risk):,} current rows should come to about {now.value:.2f} (between "
        f"{now.low:.2f} and {now.high:.2f}) once all outcomes are known, if its risks are still right."
    )
    evidence = {"expected_auc": now.value, "low": now.low, "high": now.high, "rows": len(risk)}
    earlier = np.nan if before is None else expected_auc(before, seed).value
    if not np.isnan(earlier):
        evidence["reference"] = earlier
        summary += f" The same estimate for the reference rows is {earlier:.2f}."
    if shift.shifted and earlier - now.high >= MIN_AUC_LOSS:
        action = "It separates these rows less well. Restore the columns that changed, or retrain on recent rows."
        return [Finding("expected_auc", "warning", None, summary, action, evidence, earlier - now.value)]
    action = "This cannot see a change in how the columns relate to the outcome: only outcomes show that."
    return [Finding("expected_auc", "info", None, summary, action, evidence)]


def _verb(contrast: Contrast) -> str:
    return "risen" if contrast.second > contrast.first else "fallen"
