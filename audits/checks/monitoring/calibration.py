"""Whether the probabilities of what is in use are the right size."""

from dataclasses import replace

import numpy as np

from audits.checks.monitoring.watched import Watched
from audits.data.track import critical_value
from audits.formats import percent
from audits.measures import tally_on
from audits.results import Result
from audits.scorers import NAMES_A_PROBABILITY, could_be_probability
from riskmodels.metrics.monitoring import Offset

SMALLEST_OFFSET = float(np.log(1.5))
"""Odds that are off by half. Seasons and the luck of its training rows put a sound model off by less."""
PARTS = {"": (0.0, 1.0), " in its riskiest fifth": (0.8, 1.0), " in its safest half": (0.0, 0.5)}
"""Risks that are too extreme or too timid can be right on average."""
SMALLEST_IN_PART, FEWEST_POINTS = float(np.log(2)), 0.05
"""Every model shrinks its extremes somewhat, and half of a tiny risk changes no decision."""
CHOSEN_BY_RISK = 0.05
"""How far the tested rows' mean rank must be from the middle to show which way decisions went."""


def calibration(watched: Watched) -> Result:
    track = watched.track
    if not watched.scorer.is_probability:
        return _undeclared(watched)
    critical = critical_value("miscalibrated")
    for part, ranks in PARTS.items():
        smallest = SMALLEST_IN_PART if part else SMALLEST_OFFSET
        offsets = [(start, window.offset(ranks)) for start, window in track.tally.windows(track.first)]
        offsets = [(start, offset) for start, offset in offsets if offset.rows]
        clear = [
            (start, offset)
            for start, offset in offsets
            if offset.is_clear(smallest, critical) and _lasts(offset, offsets[0][1], smallest)
            if not part or abs(offset.observed - offset.predicted) >= FEWEST_POINTS
            if not watched.selective or _beyond_selection(watched, start, ranks, offset, smallest)
        ]
        if clear:
            start, offset = max(clear, key=lambda pair: abs(pair[1].value) / pair[1].error)
            return _miscalibrated(watched, part, track.name(start, len(track.tally)), offset)
    return Result()


def _lasts(offset: Offset, latest: Offset, smallest: float) -> bool:
    """Until the latest period, or one bad month in the past would be reported for as long as it sways the mean."""
    return np.sign(offset.value) * latest.value > max(abs(offset.value) / 2, 0.75 * smallest)


def _beyond_selection(
    watched: Watched, start: int, ranks: tuple[float, float], offset: Offset, smallest: float
) -> bool:
    """Whoever chose the tests saw more than the table holds, so a sound model is off among the tested."""
    tally = watched.track.tally
    window = tally[start:]
    # Choosing the risky can only raise the rate above a right score's, and choosing the safe only lower it. A champion
    # may have learned from the tested alone, and was accepted so.
    lean = window.tested_ranks[0] - 0.5
    if not watched.is_ours and abs(lean) > CHOSEN_BY_RISK and lean * offset.value < 0:
        return True
    before = tally[[period for period in range(start) if tally[[period]].selected_like(window)]].offset(ranks)
    moved = replace(offset, value=offset.value - before.value, error=float(np.hypot(offset.error, before.error)))
    return moved.is_clear(smallest, critical_value("miscalibrated")) and moved.value * offset.value > 0


def _miscalibrated(watched: Watched, part: str, period: str, offset: Offset) -> Result:
    summary = (
        f"{watched.name} {'overstates' if offset.value < 0 else 'understates'} the risk{part}: it predicts "
        f"{percent(offset.predicted)}{watched.among} in {period}, and {percent(offset.observed)} of those "
        f"{offset.rows:,} rows have the outcome."
    )
    action = (
        "Check that the outcome is defined as before and has had time to settle (`known_after`). If so, recalibrate or "
        "retrain before its risks are used as probabilities."
    )
    evidence = {"predicted": offset.predicted, "observed": offset.observed, "rows": offset.rows, "period": period}
    return Result(findings=(watched.finding("miscalibrated", "warning", summary, action, evidence, abs(offset.value)),))


def _undeclared(watched: Watched) -> Result:
    """It may be a rank or points. If it would fail as a probability, it is at least not called fine."""
    records, score = watched.records, watched.records.spec.columns.score
    if score is None or not watched.column or score.probability is False:
        return Result()
    values = records.frame[score.column].to_numpy()
    if NAMES_A_PROBABILITY.search(score.column) and not could_be_probability(values):
        values = values / 100
    if not could_be_probability(values):
        return Result()
    rows = records.observed & ~np.isnan(values)
    offset = tally_on(records, rows, 1 - values if score.higher == "better" else values).offset()
    how = f"Say whether it is one, as in `score: {{column: {score.column}, probability: true}}`."
    if not offset.is_clear(SMALLEST_OFFSET, critical_value("miscalibrated")):
        return Result(omitted=(f"{watched.name} was not tested as a probability. {how}",))
    why = (
        f"If {watched.noun} is a probability, it predicts {percent(offset.predicted)} where "
        f"{percent(offset.observed)}{watched.among} have the outcome. {how}"
    )
    return Result(unsought=("miscalibrated",), unanswered=(why,))
