"""Whether the challenger won only because today's rows let the champion down.

A broken batch makes the champion lose, and any model fitted to it win. No test tells it from a changed world, so a
sudden change is left to a person. The challenger is therefore also tried on rows from the last run that was sound.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from audits.data.history import Backtest
from audits.data.records import Records
from audits.data.track import Track, critical_value, ledger_of, score_track
from audits.evidence import Doubt, ModelEvidence
from audits.measures import auc_on
from audits.scorers import Candidate, Scorer
from expectations.reading.table import Table
from riskmodels.metrics.diagnostics import MIN_CASES
from riskmodels.metrics.monitoring import Fall
from riskmodels.metrics.parity import Parity, parity
from riskmodels.metrics.ranking import Estimate, auc, auc_difference, auc_estimate

MOST_ROWS = 10_000
"""They tell two models' AUCs apart to about 0.005."""
MOST_LOSS, SURE_OF_IT = 0.02, 1.28
"""The AUC that a promotion may cost should today's rows prove wrong, and the z of being 90% sure that it will not."""
CLEARLY = 1.645
"""One-sided at 5%, as the challenger's own test is."""
RECORDED_OTHERWISE = ("column_moved", "out_of_range", "new_levels")


@dataclass(frozen=True)
class Trial:
    """The champion's AUC on earlier rows, and the challenger's lead there."""

    champion: Estimate
    lead: Estimate

    @property
    def failed(self) -> bool:
        return not self.lead.value - SURE_OF_IT * self.lead.error > -MOST_LOSS

    @property
    def in_words(self) -> str:
        figures = f"AUC {self.champion.value + self.lead.value:.3f} against {self.champion.value:.3f}"
        return f"On the rows of an earlier run it may be worse than the model that was in use ({figures})"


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
    # Not simply the last period, which may be one mistyped date.
    until = (
        next((track.starts[at] for at, window in track.tally.windows() if window.can_judge), None) if track else None
    )
    return Backtest(frame.reset_index(drop=True), lines.reset_index(drop=True), until)


def sudden_fall(evidence: ModelEvidence) -> Fall | None:
    """Of the champion's AUC, since the last run that was sound."""
    track = _since_sound(evidence)
    return None if track is None or _declined_slowly(track) else track.fall


def doubts_on_lead(evidence: ModelEvidence, challenger: Candidate, *, must_match: bool) -> Iterator[Doubt]:
    """Unless it `must_match` the champion, the challenger is allowed to be the weaker."""
    if evidence.history.champion is None:
        yield from _doubts_on_score(evidence)
        return
    if (track := _since_sound(evidence)) is None or _declined_slowly(track):
        return
    trial = _trial(evidence, challenger) if must_match else None
    if track.fall and (track.fall.is_collapse or trial is None):
        yield _fell("champion", track.fall)
    elif evidence.incumbent and _ranks_backwards(evidence.records, evidence.incumbent):
        yield _backwards("champion")
    elif trial and trial.failed and not _learned_more(evidence, challenger, trial.champion):
        yield Doubt("fails_backtest", f"{trial.in_words}, so its lead may come from a fault in the new rows.")


def lead_is_new(evidence: ModelEvidence) -> Trial | None:
    """The backtest of a new champion that failed it, and was let through because it had learned more."""
    challenger, track = evidence.challenger, _since_sound(evidence)
    if not (evidence.promotion.promote and challenger and track) or _declined_slowly(track):
        return None
    trial = _trial(evidence, challenger)
    return trial if trial and trial.failed and _learned_more(evidence, challenger, trial.champion) else None


def breach_is_sudden(evidence: ModelEvidence, now: Parity) -> bool:
    """Whether the champion told groups apart clearly less on the last sound rows. A new limit changes no such thing."""
    champion, sensitive = evidence.history.champion, list(evidence.records.roles.sensitive)
    if champion is None or champion.backtest is None or not set(sensitive) <= set(champion.backtest.frame):
        return False
    frame, lines = champion.backtest.frame, champion.backtest.lines
    return parity(lines["risk"], sensitive_features=frame[sensitive], sample_weight=lines["weight"]).high < now.low


def _doubts_on_score(evidence: ModelEvidence) -> Iterator[Doubt]:
    """A first challenger's rival is the existing model or score, which a broken batch lets down just the same."""
    if watched := score_track(evidence):
        score, track = watched
        name = score.title.removeprefix("The ")
        if track.fall and not _declined_slowly(track):
            yield _fell(name, track.fall)
        elif _ranks_backwards(evidence.records, score):
            yield _backwards(name)


def _fell(rival: str, fall: Fall) -> Doubt:
    return Doubt(
        "rival_fell",
        f"The {rival}'s AUC fell suddenly, from {fall.before.value:.2f} to {fall.after.value:.2f}. A fault in the new "
        "rows would do that, and let any model fitted to them win.",
    )


def _backwards(rival: str) -> Doubt:
    return Doubt("rival_fell", f"The {rival} ranks these rows backwards, as it would if the outcome had been swapped.")


def _ranks_backwards(records: Records, rival: Scorer) -> bool:
    return auc_on(records, records.held_out & records.observed, rival.risk).high < 0.5


def _since_sound(evidence: ModelEvidence) -> Track | None:
    champion = evidence.history.champion
    return (
        evidence.track.since(champion.backtest.until)
        if evidence.track and champion and champion.backtest
        else evidence.track
    )


def _declined_slowly(track: Track) -> bool:
    return track.fall is not None and track.tally.declines_slowly(critical_value("performance_fell"))


def _trial(evidence: ModelEvidence, challenger: Candidate) -> Trial | None:
    """None if there are no earlier rows that the challenger can score, as when it reads a column that is new."""
    champion, reference = evidence.history.champion, evidence.history.reference
    # What the model raises for a column that is absent or of another type.
    with suppress(ValueError):
        if champion and champion.backtest:
            return _on_backtest(evidence.records, challenger, champion.backtest)
        if champion and champion.tested_auc and reference and set(evidence.records.roles.flags) <= set(reference.frame):
            return _on_reference(evidence.records, challenger, reference, champion.tested_auc)
    return None


def _on_reference(records: Records, challenger: Candidate, reference: Table, tested_auc: Estimate) -> Trial | None:
    """For a champion of release 0.1.0, which has no backtest. It was fitted on these rows, so its test stands in."""
    frame = reference.frame
    value = auc(frame[records.roles.outcome], challenger.model.predict_proba(frame)[:, 1])
    return None if np.isnan(value) else Trial(tested_auc, Estimate(value - tested_auc.value, 0.0))


def _on_backtest(records: Records, challenger: Candidate, backtest: Backtest) -> Trial:
    lines = backtest.lines.assign(challenger=challenger.model.predict_proba(backtest.frame)[:, 1])
    fitted = ledger_of(records, np.where(records.fitting, 0, np.nan), accepted=True)["key"]
    # In a coarse table every row has the key of some fitting row, and no model can memorise it.
    if _can_judge((fresh := lines[~lines["key"].isin(fitted)])["outcome"]):
        lines = fresh
    groups = None if records.entities is None else lines["entity"]
    return Trial(
        auc_estimate(lines["outcome"], lines["risk"], groups=groups, weight=lines["weight"]),
        auc_difference(lines["outcome"], lines["challenger"], lines["risk"], groups=groups, weight=lines["weight"]),
    )


def _learned_more(evidence: ModelEvidence, challenger: Candidate, then: Estimate) -> bool:
    """It clearly beats what the champion did on the earlier rows, from columns that are recorded as they were.

    If the champion too has suddenly got better, the rows have become easier, as when the outcome seeps into them.
    """
    records, read = evidence.records, set(challenger.model.encoder_.names)
    for finding in evidence.data_findings:
        if finding.severity != "info" and finding.code in RECORDED_OTHERWISE and read & set(finding.columns):
            return False

    def z(model: Candidate) -> float:
        now = auc_on(records, records.held_out & records.observed, model.risk)
        return float((now.value - then.value) / np.hypot(now.error, then.error))

    return z(challenger) > CLEARLY and not (evidence.incumbent and z(evidence.incumbent) > 2 * CLEARLY)


def _can_judge(outcome: np.ndarray | pd.Series) -> bool:
    return min(np.sum(outcome == 1), np.sum(outcome == 0)) >= MIN_CASES
