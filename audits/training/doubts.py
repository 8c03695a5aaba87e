"""What voids a test that the challenger has won, or leaves the challenger unsound in its own right."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from audits.data.history import Undone
from audits.data.records import Records
from audits.data.track import critical_value
from audits.evidence import Doubt, ModelEvidence
from audits.formats import day, percent
from audits.measures import auc_on, tally_on
from audits.scorers import Candidate
from audits.training.selection import offset_over_everyone
from expectations.digests import digests
from expectations.messages import listed
from riskmodels.metrics.ranking import Z_95

BARELY_RANKS = 0.55
"""In a large table even such an AUC beats chance, but the top of its list is hardly better than a random draw."""
SURELY = 2.576 / Z_95
"""Stretches a 95% interval to 99%. Noise wins one test in twenty, and a year has twelve."""
LOOKALIKES = 0.1
"""If more of a table's rows equal another of its own, those of a new table could match them by chance."""
MOST_COPIED = 0.05
"""Of the held-out rows. Fewer add under 0.01 to the AUC of even a model that has learned them by heart."""
WRONG_SIZE = float(np.log(2))
"""Odds that are twice or half the true ones."""
WRONG_SIZE_BY_SELECTION = float(np.log(1.5))
"""A model that learned from the tested alone is often off by less than twice, and unlike a season that never passes."""


def doubts_on_data(evidence: ModelEvidence) -> Iterator[Doubt]:
    """These hold whichever candidate is the challenger."""
    broken = []
    for finding in evidence.data_findings:
        if finding.code == "failed":
            yield Doubt("unchecked_data", "A check of the data crashed, so the rows cannot be vouched for.")
        elif finding.check == "contract" and finding.severity == "critical":
            broken += finding.columns
        elif finding.code == "repeated_across_split" and (finding.size or 0) >= MOST_COPIED:
            yield Doubt("repeated_rows", "Held-out rows repeat training rows, so the test flatters the challenger.")
        elif finding.code == "undeclared_weight" and finding.severity != "info":
            text = f"The rows seem to be a weighted sample ({finding.subject}), so its risks may be the wrong size."
            yield Doubt("undeclared_weight", text)
    if broken:
        yield Doubt("broken_data", f"Some of the rows are broken, in {listed(dict.fromkeys(broken))}.")
    if evidence.history.champion and evidence.incumbent is None:
        yield Doubt("no_comparison", "The champion could not score these rows, so the two were not compared.")


def doubts_on_challenger(evidence: ModelEvidence, challenger: Candidate) -> Iterator[Doubt]:
    yield from _leaks(evidence, challenger)
    yield from _rolled_back(evidence)
    yield from _unsound(evidence, challenger)
    # With a champion, its own fall and the backtest tell whether the change was sudden.
    if challenger.change and challenger.change.sudden and evidence.history.champion is None:
        yield Doubt(
            "sudden_change",
            f"It learned only from the rows since {day(challenger.change.since)}, when the link between the features "
            "and the outcome changed suddenly. A fault in the data would do that too.",
        )


def _leaks(evidence: ModelEvidence, challenger: Candidate) -> Iterator[Doubt]:
    critical = [f for f in evidence.data_findings if f.check == "leakage" and f.severity == "critical"]
    for name in dict.fromkeys(name for finding in critical for name in finding.columns):
        if name in challenger.model.encoder_.names and name not in evidence.history.accepted_leaks:
            yield Doubt("leak", f"It reads {name}, which seems to give the outcome away.", name)


def _rolled_back(evidence: ModelEvidence) -> Iterator[Doubt]:
    champion = evidence.history.champion
    for undone in champion.undone if champion else ():
        if _still_there(undone, evidence.records):
            text = f"Version {undone.version} was rolled back, and the rows that it learned from are still in the data."
            yield Doubt("rolled_back", text)


def _still_there(undone: Undone, records: Records) -> bool:
    """By their values, so that mended rows go free and renumbered ones do not. Coarse values need their ids."""
    shared = [name for name in undone.rows.columns if name in records.frame]
    for columns in ([name for name in shared if name not in (records.roles.id, records.roles.time)], shared):
        then = digests(undone.rows[columns])
        if pd.Index(then).duplicated(keep=False).mean() < LOOKALIKES:
            return bool(np.isin(then, digests(records.frame[columns])).mean() > 0.5)
    return undone.data_digest == records.table.digest


def _unsound(evidence: ModelEvidence, challenger: Candidate) -> Iterator[Doubt]:
    records, metrics = evidence.records, challenger.metrics
    auc, floor = metrics.get("auc_everyone", metrics["auc"]), records.spec.monitor.min_auc
    if floor is not None and auc < floor:
        yield Doubt("below_floor", f"Its AUC of {auc:.3f} is below the spec's floor of {floor:g}.")
    elif auc < (floor or BARELY_RANKS) or not _surely_beats_chance(records, challenger):
        yield Doubt("barely_ranks", f"With an AUC of {auc:.3f}, it may be hardly better than chance.")
    yield from _wrong_size(evidence, challenger)


def _wrong_size(evidence: ModelEvidence, challenger: Candidate) -> Iterator[Doubt]:
    """Over all held-out rows, as it is to score all. Among the tested, a sound model's risks need not come true."""
    records, rows = evidence.records, evidence.records.held_out
    if evidence.drawn_outcomes is None:
        offset, smallest, about = tally_on(records, rows, challenger.risk).offset(), WRONG_SIZE, ""
    else:
        offset = offset_over_everyone(records, rows, challenger.risk, evidence.drawn_outcomes)
        smallest, about = WRONG_SIZE_BY_SELECTION, "an estimated "
    if offset.is_clear(smallest, critical_value("miscalibrated")):
        yield Doubt(
            "wrong_size",
            f"It predicts {percent(offset.predicted)} for the held-out rows, of which {about}"
            f"{percent(offset.observed)} have the outcome.",
        )


def _surely_beats_chance(records: Records, challenger: Candidate) -> bool:
    """Among all the tested that it was not fitted on, or over everyone."""
    unfitted, metrics = auc_on(records, ~records.fitting, challenger.risk), challenger.metrics
    estimates = [(unfitted.value, unfitted.low), (metrics.get("auc_everyone", 0), metrics.get("auc_everyone_low", 0))]
    return any(value - SURELY * (value - low) > 0.5 for value, low in estimates)
