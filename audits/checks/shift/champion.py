"""What shift does to the champion: its scores, and the AUC to expect before outcomes are known."""

import numpy as np
import pandas as pd

from audits.checks.shift.words import change_of_share, movement_evidence, telling_rows
from audits.data.comparison import Comparison
from audits.evidence import Evidence
from audits.false_alarms import SHARES
from audits.formats import percent
from audits.results import Finding, Result
from expectations.shift.columns import TESTS_PER_COLUMN, Movement, Stacked, column_test
from expectations.shift.detection import Shift
from expectations.shift.expected_auc import expected_auc
from expectations.shift.over_time import trace

MIN_SCORE_SIZE = 0.15  # Above that for a column, since scores on training rows differ a little anyway.
MIN_SCORE_DEVIATIONS = 0.1  # The mean must move too, or only the spread has changed.
MIN_AUC_LOSS = 0.03  # As for a fall that outcomes show.
STRAGGLERS = 0.05  # Of the tested rows. A forecast for fewer would stand beside outcomes that say more.
CODES = ("champion_scores", "expected_auc")


def effect_on_champion(evidence: Evidence, comparison: Comparison, shift: Shift) -> Result:
    champion = evidence.history.champion
    if champion is None:
        return Result()
    if champion.risk is None:
        omitted = "The champion's scores and expected AUC need its scores, which `riskscope run` gives."
        return Result(omitted=(omitted,), unsought=CODES)
    risk, before = champion.risk[comparison.current.rows], champion.reference_risk
    before = before if before is not None and len(before) == len(comparison.reference) else None
    # A forecast that cannot see a changed relation must not stand beside outcomes that can.
    records = evidence.records
    awaited = comparison.current.rows & (records.pending if records.roles.outcome else True)
    expected = (
        tuple(_expected_auc(champion.risk, awaited, before, shift, comparison))
        if _is_a_batch(awaited, comparison)
        else ()
    )
    if before is None:
        omitted = "The champion's scores were not compared: it could not score the reference rows."
        return Result(findings=expected, omitted=(omitted,), unsought=CODES)
    return Result(findings=(*_scores(before, risk, comparison), *expected))


def _is_a_batch(awaited: np.ndarray, comparison: Comparison) -> bool:
    """More than the stragglers that any table has."""
    return awaited.sum() > STRAGGLERS * np.sum(comparison.current.rows & (comparison.current.records.decision != 0))


def _scores(before: np.ndarray, after: np.ndarray, comparison: Comparison) -> list[Finding]:
    """A model is more sure of its own training rows than of any others, so a narrower spread alone is no finding."""
    stacked = Stacked.of(pd.Series(before, name="risk"), pd.Series(after), comparison.clusters, comparison.weights)
    test = column_test(alpha=SHARES["champion_scores"], tests=1 / TESTS_PER_COLUMN, min_size=MIN_SCORE_SIZE)
    movements = trace(stacked, comparison.calendar, test).movements
    mean_before, mean_after = _mean(before, comparison.reference.weights), _mean(after, comparison.current.weights)
    chance = 3 * np.sqrt(sum(1 / size for size in stacked.sizes))
    return [
        Finding(
            "champion_scores",
            "warning",
            None,
            _in_words(movement, mean_before, mean_after, comparison),
            "A fixed threshold now selects a different number of rows. See which columns moved before relying on it.",
            {**movement_evidence(movement, comparison), "reference_mean": mean_before, "current_mean": mean_after},
            movement.size,
        )
        for movement in movements
        if movement.cut is not None and movement.deviations and not comparison.is_old_news(movement)
        if abs(movement.deviations) >= max(MIN_SCORE_DEVIATIONS, chance)
    ]


def _in_words(movement: Movement, mean_before: float, mean_after: float, comparison: Comparison) -> str:
    assert movement.cut is not None and movement.deviations
    verb = "spread out" if movement.direction == "wider" else "risen" if movement.deviations > 0 else "fallen"
    beyond = " beyond the season" if movement.seasonal else ""
    means = (
        f": its mean risk is {percent(mean_after)} for {comparison.current.name} and {percent(mean_before)} for "
        f"{comparison.reference.name}"
    )
    rows = telling_rows(movement) if movement.centred else f"above {percent(movement.cut)}"
    return (
        f"The champion's scores have {verb}{beyond}"
        f"{'' if movement.seasonal or movement.of_span else means}. The risk is {rows} for "
        f"{change_of_share(movement, comparison)}."
    )


def _mean(risk: np.ndarray, weight: np.ndarray | None) -> float:
    return float(np.ma.average(np.ma.masked_invalid(risk), weights=weight))


def _expected_auc(
    risk: np.ndarray, awaited: np.ndarray, before: np.ndarray | None, shift: Shift, comparison: Comparison
) -> list[Finding]:
    records = comparison.current.records
    risk, seed = risk[awaited], records.spec.seed
    now = expected_auc(risk, seed, records.weights_of(awaited))
    if np.isnan(now.value):
        return []
    summary = (
        f"The champion's AUC on the {len(risk):,} rows without an outcome should be about {now.value:.2f} (between "
        f"{now.low:.2f} and {now.high:.2f}) once all outcomes are known, if its risks are still right."
    )
    evidence = {"expected_auc": now.value, "low": now.low, "high": now.high, "rows": len(risk)}
    earlier = np.nan if before is None else expected_auc(before, seed, comparison.reference.weights).value
    if not np.isnan(earlier):
        evidence["reference"] = earlier
        summary += f" The same estimate for the reference rows is {earlier:.2f}."
    if shift.shifted and earlier - now.high >= MIN_AUC_LOSS:
        action = "It separates these rows less well. Restore the columns that changed, or retrain on recent rows."
        return [Finding("expected_auc", "warning", None, summary, action, evidence, earlier - now.value)]
    action = "This cannot see a change in how the columns relate to the outcome: only outcomes show that."
    return [Finding("expected_auc", "info", None, summary, action, evidence)]
