"""Is the model in use still sound? The champion and an existing model or score are watched alike, period by period."""

from dataclasses import replace

from audits.checks.monitoring.absolute import absolute_calibration
from audits.checks.monitoring.calibration import calibration
from audits.checks.monitoring.figures import exhibits
from audits.checks.monitoring.ranking import ranking
from audits.checks.monitoring.watched import Watched
from audits.data.periods import BATCHES
from audits.data.track import score_track
from audits.evidence import ModelEvidence
from audits.formats import with_interval
from audits.results import Result, Skip, combined
from audits.scorers import passed_over
from expectations.messages import listed

CODES = ("performance_fell", "no_better_than_chance", "miscalibrated")
USUALLY_LATE = 2
"""Periods: the one that is under way, and the one whose results are coming in."""
ASSUMPTIONS = (
    "The limits allow for looking every month. A fall of under 0.03 in AUC, and odds that are off by less than half, "
    "are not reported, however many rows show them.",
    "An outcome that is filled in is final. If a no can still turn into a yes, the spec needs `known_after`.",
)
SELECTED = (
    "Only the tested can be judged. Periods are compared as if they had chosen their tests alike, so a model that "
    "chooses its own is not blamed for that. Whether its risks suit the untested cannot be seen here."
)


def check(evidence: ModelEvidence) -> Result:
    records, watched = evidence.records, []
    if records.roles.outcome is None:
        raise Skip("There is no outcome by which to judge a model. Add `outcome: COLUMN` under `columns`.")
    if evidence.incumbent and evidence.track:
        watched.append(Watched(records, evidence.incumbent, evidence.track, replaced=evidence.promotion.promote))
    if score := score_track(evidence):
        watched.append(Watched(records, *score))
    if not watched:
        if evidence.history.champion:
            raise Skip("The champion could not score these rows.")
        raise Skip(
            "No model was in use before this run. To watch one that is, add `model` or `score: COLUMN` under `columns`."
        )
    assumptions = ASSUMPTIONS if records.tested.all() else (*ASSUMPTIONS, SELECTED)
    return combined("", *map(_watch, watched), Result(assumptions=assumptions, omitted=passed_over(records)))


def _watch(watched: Watched) -> Result:
    track = watched.track
    size = calibration(watched)
    judged = combined("", ranking(watched), size, Result() if size.findings else absolute_calibration(watched))
    parts = [judged, _unsettled(watched, {finding.code for finding in judged.findings})]
    start = next((start for start, window in track.tally.windows(track.first) if window.can_judge), None)
    if start is None:
        why = f"{watched.name} could not be judged: too few new rows have a settled outcome. Run again when more have."
        return combined(why, *parts, Result(unsought=CODES, unanswered=(why,)))

    now = track.tally[start:].auc()
    lead = (
        f"{watched.name} has an AUC of {with_interval(now.value, now.low, now.high, 'auc')}{watched.among} in "
        f"{track.name(start, len(track.tally))}"
    )
    if watched.accepted:
        lead += f", against {watched.accepted.value:.3f} when it was accepted"
    elif not track.tally[:start].can_judge:
        advice = "Add `time: COLUMN` under `columns`" if track.counts == BATCHES else "Add earlier rows"
        why = f"Whether {watched.noun} has got worse needs an earlier period. {advice}, or run again on later rows."
        parts.append(Result(omitted=(why,)))
    return combined(f"{lead}.", *parts, Result(exhibits=exhibits(watched)))


def _unsettled(watched: Watched, found: set[str]) -> Result:
    """The periods that lack outcomes are judged only for a collapse. It is usual for the latest few to lack them."""
    track, outcome = watched.track, watched.records.spec.columns.outcome
    if not track.unsettled:
        return Result()
    findings = ranking(replace(watched, track=track.impatient)).findings
    collapse = tuple(finding for finding in findings if finding.severity == "critical" and finding.code not in found)
    periods = listed(map(track.called, track.unsettled), most=4)
    why = f"Outcomes are too incomplete to judge {watched.noun} in full in {periods}."
    last = max(filter(None, track.starts), default=None)
    overdue = sum(last is None or start > last for start in track.unsettled) > USUALLY_LATE
    if overdue and not (outcome and outcome.known_after):
        return Result(findings=collapse, unanswered=(f"{why} If they take that long, say so with `known_after`.",))
    return Result(findings=collapse, omitted=(why,))
