"""Whether the challenger won only because today's rows let the champion down.

A broken batch makes the champion lose, and any model fitted to it win. No test tells it from a changed world, so a
sudden change is left to a person. The challenger is therefore also tried on rows from the last run that was sound.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from audits.data.history import Backtest
from audits.data.records import Records
from audits.data.track import Track, critical_value, ledger_of
from audits.evidence import Doubt, ModelEvidence
from audits.measures import auc_on
from audits.scorers import Candidate
from riskmodels.metrics.diagnostics import MIN_CASES
from riskmodels.metrics.monitoring import Fall
from riskmodels.metrics.ranking import Estimate, auc_difference, auc_estimate

MOST_ROWS = 10_000
"""They tell two models' AUCs apart to about 0.005."""
MOST_LOSS, SURE_OF_IT = 0.02, 1.28
"""The AUC that a promotion may cost should today's rows prove wrong, and the z of being 90% sure that it will not."""
CLEARLY = 1.645
"""One-sided at 5%, as the challenger's own test is."""
RECORDED_OTHERWISE = ("column_moved", "out_of_range", "new_levels")


def backtest_of(records: Records, model: Candidate, track: Track | None) -> Backtest | None:
    """The latest rows that can judge the model. It has no `track` if it is only now accepted."""
    rows = records.sample(len(records.frame), records.observed & ~np.isnan(model.risk))
    if records.time is not None:
        rows = rows[records.time.iloc[rows].rank(method="first", ascending=False, na_option="bottom").argsort()]
    rows = rows[:MOST_ROWS]
    if not _can_judge(records.outcome[rows]):
        return None
    frame = records.frame.drop(columns=list(records.roles.ignore), errors="ignore").iloc[rows]
    lines = ledger_of(records, model.risk, accepted=True).loc[rows]
    until = track.starts[-1] if track and track.starts else None
    return Backtest(frame.reset_index(drop=True), lines.reset_index(drop=True), until)


def sudden_fall(evidence: ModelEvidence) -> Fall | None:
    """Of the champion's AUC, since the last run that was sound."""
    track = _since_sound(evidence)
    return None if track is None or _declined_slowly(track) else track.fall


def doubts_on_lead(evidence: ModelEvidence, challenger: Candidate, *, must_match: bool) -> Iterator[Doubt]:
    """Unless it `must_match` the champion, the challenger is allowed to be the weaker, and only a collapse counts."""
    champion, track = evidence.history.champion, _since_sound(evidence)
    if champion is None or track is None or _declined_slowly(track):
        return
    fall = track.fall
    tried = _tried(evidence.records, challenger, champion.backtest) if champion.backtest and must_match else None
    if fall and (fall.is_collapse or tried is None):
        yield Doubt(
            "champion_fell",
            f"The champion's AUC fell suddenly, from {fall.before.value:.2f} to {fall.after.value:.2f}. A fault in "
            "the new rows would do that, and let any model fitted to them win.",
        )
    elif tried:
        then, lead = tried
        if not lead.value - SURE_OF_IT * lead.error > -MOST_LOSS and not _learned_more(evidence, challenger, then):
            yield Doubt(
                "fails_backtest",
                f"On the rows of an earlier run it may be the worse of the two (AUC {then.value + lead.value:.3f} "
                f"against {then.value:.3f}), so its lead may come from a fault in the new rows.",
            )


def _since_sound(evidence: ModelEvidence) -> Track | None:
    champion = evidence.history.champion
    return (
        evidence.track.since(champion.backtest.until)
        if evidence.track and champion and champion.backtest
        else evidence.track
    )


def _declined_slowly(track: Track) -> bool:
    return track.fall is not None and track.tally.declines_slowly(critical_value("performance_fell"))


def _tried(records: Records, challenger: Candidate, backtest: Backtest) -> tuple[Estimate, Estimate] | None:
    """The champion's AUC on the backtest's rows and the challenger's lead there; None if it cannot score them."""
    try:
        lines = backtest.lines.assign(challenger=challenger.model.predict_proba(backtest.frame)[:, 1])
    except ValueError:
        return None
    fitted = ledger_of(records, np.where(records.fitting, 0, np.nan), accepted=True)["key"]
    # In a coarse table every row has the key of some fitting row, and no model can memorise it.
    if _can_judge((fresh := lines[~lines["key"].isin(fitted)])["outcome"]):
        lines = fresh
    groups = None if records.entities is None else lines["entity"]
    return (
        auc_estimate(lines["outcome"], lines["risk"], groups=groups, weight=lines["weight"]),
        auc_difference(lines["outcome"], lines["challenger"], lines["risk"], groups=groups, weight=lines["weight"]),
    )


def _learned_more(evidence: ModelEvidence, challenger: Candidate, then: Estimate) -> bool:
    """It clearly beats what the champion did on the earlier rows, from columns that are recorded as they were."""
    records, read = evidence.records, set(challenger.model.encoder_.names)
    for finding in evidence.data_findings:
        if finding.severity != "info" and finding.code in RECORDED_OTHERWISE and read & set(finding.columns):
            return False
    now = auc_on(records, records.held_out & records.observed, challenger.risk)
    return bool(now.value - then.value > CLEARLY * np.hypot(now.error, then.error))


def _can_judge(outcome: np.ndarray | pd.Series) -> bool:
    return min(np.sum(outcome == 1), np.sum(outcome == 0)) >= MIN_CASES
