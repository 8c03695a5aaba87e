"""Has the population moved, and with it the rates and the champion's scores?"""

from dataclasses import dataclass, replace

import pandas as pd

from audits.checks.shift.champion import effect_on_champion
from audits.checks.shift.rates import changed_rates
from audits.checks.shift.timeline import timeline
from audits.checks.shift.words import movement_evidence, movement_sentence, telling_rows
from audits.data.comparison import Comparison, comparison_of
from audits.evidence import Evidence
from audits.false_alarms import SHARES
from audits.merging import at_most
from audits.results import Figure, Finding, Listing, Result, combined
from expectations.messages import counted, listed
from expectations.shift.columns import Movement
from expectations.shift.detection import JOINT_ROWS, Shift, detect_shift

FEW_ROWS = 200  # With fewer, a shift of a quarter of a standard deviation is mostly missed.
MOST_BARS = 12  # The table beneath the figure has the rest.
LEFT_TO_THE_CONTRACT = ("gaps", "new_levels")
ACTION = (
    "Find out whether the population changed or the way it is recorded. If the population did, retrain on recent rows; "
    "if the recording did, correct the data first."
)
EPISODE = "Find out what was different then. If it was the recording, correct those rows or leave them out."
SEASONS = (
    "A column that follows the seasons is compared with the same weeks of other years, so a change that comes every "
    "year is not reported. Its relations with other columns are not compared."
)


@dataclass(frozen=True)
class Shifted(Result):
    moved: tuple[str, ...] = ()
    """The columns that moved, alone or together."""


def check(evidence: Evidence) -> Shifted:
    comparison, seed = comparison_of(evidence), evidence.records.spec.seed
    reference, current = (batch.frame[comparison.columns] for batch in (comparison.reference, comparison.current))
    shift = detect_shift(
        reference,
        current,
        alpha=SHARES["shift"],
        groups=comparison.clusters,
        sample_weight=comparison.weights,
        calendar=comparison.calendar,
        random_state=seed,
    )
    past = [_past(m, comparison) for m in shift.movements if comparison.is_old_news(m)]
    shift = replace(shift, movements=tuple(m for m in shift.movements if not comparison.is_old_news(m)))
    moved = [_finding(m, comparison) for m in shift.movements if m.kind not in LEFT_TO_THE_CONTRACT]
    others = combined("", changed_rates(comparison), effect_on_champion(evidence, comparison, shift))
    return Shifted(
        lead=_lead(shift, comparison, [finding for finding in others.findings if finding.severity != "info"]),
        findings=(*at_most(moved), *others.findings, *at_most(past), *_left_to_the_contract(shift)),
        exhibits=(*_exhibits(shift), *timeline(evidence, shift)),
        assumptions=(
            "Within the reference and within the current rows, rows are independent, or their entities are. A change "
            "of less than about an eighth of a standard deviation is not reported, however many rows show it.",
            *[SEASONS] * bool(shift.seasonal),
        ),
        omitted=others.omitted,
        unsought=others.unsought,
        moved=tuple(shift.columns),
    )


def _finding(movement: Movement, comparison: Comparison) -> Finding:
    code = "relation_changed" if movement.other else "column_moved"
    summary, evidence = movement_sentence(movement, comparison), movement_evidence(movement, comparison)
    action = EPISODE if evidence.get("over") else ACTION
    return Finding(code, "warning", movement.column, summary, action, evidence, movement.size)


def _past(movement: Movement, comparison: Comparison) -> Finding:
    return replace(_finding(movement, comparison), code="past_shift", severity="info")


def _left_to_the_contract(shift: Shift) -> list[Finding]:
    """A note, so that the check does not read as clear beside the contract's warning."""
    columns = list(dict.fromkeys(m.column for m in shift.movements if m.kind in LEFT_TO_THE_CONTRACT))
    summary = f"The levels or the share of gaps changed in {listed(columns)}."
    note = Finding("see_contract", "info", None, summary, "Read the findings of the data contract.")
    return [note] if columns else []


def _lead(shift: Shift, comparison: Comparison, other_warnings: list[Finding]) -> str:
    reference, current = comparison.reference, comparison.current
    columns = counted(len(comparison.columns), "column")
    moved = f"{len(shift.columns)} of {columns} moved: {listed(shift.columns)}" if shift.shifted else None
    sentences = [
        f"Comparing {current.name} ({len(current):,}) with {reference.name} ({len(reference):,}), "
        f"{moved or f'none of {columns} moved by enough to matter'}."
    ]
    if shift.seasonal:
        sentences.append(f"The seasons were allowed for in {listed(shift.seasonal)}.")
    if other_warnings:
        changed = [finding.code.replace("_", " ").replace("auc", "AUC") for finding in other_warnings]
        sentences.append(f"Changed{' too' if moved else ', though'}: the {', the '.join(changed)}.")
    if min(len(reference), len(current)) < FEW_ROWS:
        sentences.append("With so few rows, only a large shift would show.")
    if max(len(reference), len(current)) > JOINT_ROWS:
        sentences.append(f"Relations between columns were compared on a sample of up to {JOINT_ROWS:,} rows a side.")
    return " ".join(sentences)


def _exhibits(shift: Shift) -> list[Figure | Listing]:
    if not shift.shifted:
        return []
    shares = [(f"{m.column}: {telling_rows(m).rstrip(',')}", m.contrast) for m in shift.movements[:MOST_BARS]]
    bars = pd.DataFrame(
        [(name, side, x) for name, c in shares for side, x in (("Reference", c.first), ("Current", c.second))],
        columns=["y", "series", "x"],
    )
    caption = "For each of the largest changes, the share of rows that shows it most clearly."
    rows = pd.DataFrame(
        [
            (m.column, telling_rows(m).rstrip(","), m.contrast.first, m.contrast.second, m.contrast.margin, m.size)
            for m in shift.movements
        ],
        columns=["Column", "Rows where it is", "Reference", "Current", "Give or take", "Size"],
    )
    return [
        Figure("bars", "What moved", bars, caption, x_label="Share of rows", x_format="percent"),
        Listing(
            "Every change",
            rows,
            "Size is Cohen's h: about 0.2 is small, 0.5 moderate and 0.8 large.",
            {"Reference": "percent", "Current": "percent", "Give or take": "percent", "Size": "decimal"},
            folded=True,
        ),
    ]
