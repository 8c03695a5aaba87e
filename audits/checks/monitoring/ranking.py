"""Whether what is in use ranks worse than it did, worse than the spec allows, or not at all."""

import numpy as np
import pandas as pd

from audits.checks.monitoring.watched import Watched
from audits.data.track import critical_value
from audits.formats import with_interval
from audits.measures import tally_on
from audits.results import Finding, Result, Severity, combined
from audits.training.selection import auc_over_everyone, outcome_draws
from riskmodels.metrics.monitoring import Fall, Tally
from riskmodels.metrics.ranking import Estimate

USEFUL_AUC = 0.6
"""Too few rows fail to beat chance with any model, so "no better than chance" must also rule this out."""
EVEN_SPREAD = 0.24
"""Of the tested rows' ranks, which is 0.29 if they are drawn evenly. Within a narrow band any model looks useless."""
ROWS_TO_ESTIMATE = 20_000  # Beyond these, the doubt about the untested outweighs that of the sample.
LOOK_FOR_CAUSE = (
    "Look first for a change in how the features or the outcome are recorded. If there is none, the world has changed: "
    "retrain on recent rows."
)


def ranking(watched: Watched) -> Result:
    track = watched.track
    falls = [_fell(watched, track.fall)] if track.fall else _dips(watched)
    return combined("", Result(findings=tuple(falls)), _chance(watched), _floor(watched))


def _shown(auc: Estimate) -> str:
    return with_interval(auc.value, auc.low, auc.high, "decimal")


def _evidence(auc: Estimate, period: str) -> dict[str, float | str]:
    return {"auc": auc.value, "low": auc.low, "high": auc.high, "period": period}


def _fell(watched: Watched, fall: Fall) -> Finding:
    period = watched.track.name(fall.start, fall.stop)
    alike = ", among rows tested alike," if watched.selective else ""
    summary = (
        f"{watched.name} ranks worse than it did: its AUC{alike} is {_shown(fall.after)} in {period}, against "
        f"{_shown(fall.before)} before."
    )
    evidence = _evidence(fall.after, period) | {"before": fall.before.value}
    severity: Severity = "critical" if fall.is_collapse else "warning"
    return watched.finding("performance_fell", severity, summary, LOOK_FOR_CAUSE, evidence, fall.size)


def _dips(watched: Watched) -> list[Finding]:
    """Past periods, which an earlier run has reported if it had them."""
    track = watched.track
    dips = [dip for dip in track.tally.dips(critical_value("performance_fell")) if dip.start >= track.first]
    news = [dip for dip in dips if track.is_new(dip.start)]
    if (dip := max(news or dips, key=lambda dip: dip.size, default=None)) is None:
        return []
    period = track.name(dip.start, dip.stop)
    summary = (
        f"{watched.name} ranked worse in {period} than in other periods, with an AUC of {_shown(dip.after)} against "
        f"{_shown(dip.before)}. It has not stayed so."
    )
    action = "Find out what was different then, and review the decisions that it made in that period."
    evidence = _evidence(dip.after, period) | {"before": dip.before.value}
    if news:
        return [Finding("performance_fell", "warning", watched.column, summary, action, evidence, dip.size)]
    return [Finding("past_dip", "info", watched.column, summary, action, evidence, dip.size)]


def _chance(watched: Watched) -> Result:
    track, critical = watched.track, critical_value("no_better_than_chance")
    windows = [(start, window, window.auc()) for start, window in track.tally.windows(track.first) if window.can_judge]
    if not windows or windows[0][2].low > 0.5:
        return Result()

    def is_useless(start: int, window: Tally, auc: Estimate) -> bool:
        if track.fall and track.fall.start == start and track.fall.is_collapse:
            return auc.low <= 0.5
        is_constant = track.lines["risk"].nunique() == 1
        ruled_out = 0.5 if window.tested_ranks[1] < EVEN_SPREAD and not is_constant else USEFUL_AUC
        return auc.low <= 0.5 and auc.value + critical * auc.error < ruled_out

    if useless := [(start, auc) for start, window, auc in windows if is_useless(start, window, auc)]:
        start, auc = min(useless, key=lambda pair: pair[1].high)
        period = track.name(start, len(track.tally))
        summary = (
            f"{watched.name} ranks no better than chance{watched.among}: its AUC is {_shown(auc)} in {period}, where "
            "guessing gets 0.50."
        )
        action = f"Stop acting on it. {LOOK_FOR_CAUSE}"
        evidence = _evidence(auc, period)
        return Result(
            findings=(watched.finding("no_better_than_chance", "critical", summary, action, evidence, 1 - auc.value),)
        )
    if any(auc.low > 0.5 for *_, auc in windows):
        return Result()
    why = f"The rows with an outcome are too few or too alike to show that {watched.noun} beats chance."
    return Result(unsought=("no_better_than_chance",), unanswered=(why,))


def _floor(watched: Watched) -> Result:
    floor = watched.records.spec.monitor.min_auc
    if floor is None or not (estimates := _over_everyone(watched) if watched.selective else _by_window(watched)):
        return Result()
    # All rows together are the user's own question. Any shorter window is one look among many.
    whole = estimates[-1][1]
    critical = critical_value("performance_fell")
    below = [
        (p, auc) for p, auc in estimates if (auc.high if auc is whole else auc.value + critical * auc.error) < floor
    ]
    period, latest = estimates[0]
    if below and latest.value < floor:
        period, auc = min(below, key=lambda pair: pair[1].high)
        summary = f"{watched.name} is below the spec's floor of {floor:g}: its AUC is {_shown(auc)} in {period}."
        evidence = _evidence(auc, period) | {"floor": floor}
        action = "Replace it, or have its owner accept a lower `monitor.min_auc`."
        return Result(
            findings=(watched.finding("performance_fell", "warning", summary, action, evidence, floor - auc.value),)
        )
    if latest.value >= floor:
        return Result()
    why = f"{watched.name} may be below the floor of {floor:g}, with an AUC of {_shown(latest)} in {period}."
    return Result(unanswered=(f"{why} More outcomes will tell.",))


def _by_window(watched: Watched) -> list[tuple[str, Estimate]]:
    track = watched.track
    windows = track.tally.windows(min(track.first, len(track.tally) - 1))
    return [(track.name(start, len(track.tally)), window.auc()) for start, window in windows if window.can_judge]


def _over_everyone(watched: Watched) -> list[tuple[str, Estimate]]:
    """A floor is meant for all rows, and those that a model chose for a test are the hardest for it to rank."""
    records, risk = watched.records, watched.scorer.risk
    usable = ~np.isnan(risk) & ~records.pending
    rows = np.isin(np.arange(len(risk)), records.sample(ROWS_TO_ESTIMATE, usable))
    if not tally_on(records, rows, risk).can_judge:
        return []
    outcomes = outcome_draws(records, rows, pd.DataFrame({"score": risk[rows]}))
    return [("these rows, with the untested estimated", auc_over_everyone(records, rows, risk, outcomes))]
