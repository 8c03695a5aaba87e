"""Does the table still have the structure and the kind of values that the spec and the reference rows promise?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audits.checks.contract.broken import broken_columns
from audits.checks.shift.words import movement_evidence, movement_sentence
from audits.data.comparison import Comparison, comparison_of
from audits.data.records import Records
from audits.evidence import Evidence
from audits.false_alarms import SHARES
from audits.merging import at_most
from audits.results import Finding, Listing, Result, Severity, Skip
from expectations.contract import Violation, content_violations, plausible_range, structure_violations
from expectations.messages import counted, listed
from expectations.shift.columns import Movement, column_test
from expectations.shift.over_time import trace
from riskmodels.encoding import FEWEST_ROWS_TO_NAME

TYPE_WORDS = {"numeric": "numbers", "categorical": "text", "text": "text", "time": "dates", "flag": "yes or no"}
CODES = {"gaps": "gap_share", "new_levels": "new_levels", "range": "out_of_range"}
ACTIONS = {
    "gaps": "Ask the data's source whether the way this column is collected has changed.",
    "new_levels": "Check for a new spelling or code list. A model treats a level that it never saw as a gap.",
    "range": "Check for a change of unit, a typing error or a code for missing (`read.missing`).",
}


@dataclass(frozen=True)
class Contract(Result):
    broken: bool = False


def check(evidence: Evidence) -> Contract:
    records = evidence.records
    remarks = [
        Finding(
            remark.code,
            remark.severity,
            remark.column,
            remark.text,
            remark.action,
            remark.evidence,
            private=remark.private,
        )
        for remark in records.table.remarks
    ]
    in_use = _columns_in_use(evidence)
    if violations := structure_violations(records.table, records.roles, in_use, evidence.history.reference):
        breaks = [_break(violation, evidence) for violation in violations]
        lead = f"The data breaks its contract in {counted(len(breaks), 'way')}, so nothing else can be trusted."
        return Contract(lead, (*at_most(breaks), *at_most(remarks)), (_listing("What broke", breaks),), broken=True)

    lead = f"All {counted(len(in_use), 'column')} in use are there, and the table's structure is sound."
    notes = [*remarks, *_unusable_columns(evidence)]
    try:
        comparison = comparison_of(evidence)
    except Skip as skip:
        omitted = (f"New levels, ranges and shares of gaps were not checked. {skip}",)
        return Contract(lead, at_most(notes), omitted=omitted, unsought=tuple(CODES.values()))
    broken = {finding.subject: finding for finding in broken_columns(comparison)}
    changes = [*broken.values(), *(finding for finding in _changes(comparison) if finding.subject not in broken)]
    warned = list(dict.fromkeys(finding.subject for finding in changes if finding.severity != "info"))
    lead += f" Levels, ranges and shares of gaps were compared with {comparison.reference.name}, and " + (
        f"changed in {listed(warned)}." if warned else "show no change that chance could not explain."
    )
    exhibits = (_listing("Levels, ranges and gaps that differ from the reference", changes),) if changes else ()
    return Contract(lead, at_most([*notes, *changes]), exhibits)


def _columns_in_use(evidence: Evidence) -> list[str]:
    """Those that the spec names, today's features, and the features of the champion or of the reference table."""
    records, history = evidence.records, evidence.history
    earlier = list(history.champion.features) if history.champion else []
    if history.reference and (records.spec.shift.reference or not history.champion):
        earlier += list(history.reference.frame.columns)
    features = records.roles.features_of([*records.frame.columns, *earlier])
    return list(dict.fromkeys([*records.roles.required, *features]))


def _first_rows(violation: Violation, records: Records) -> list[int]:
    return [records.table.row_number(row - 1) for row in violation.rows]


def _where(violation: Violation, records: Records) -> str:
    return f" (first: {listed(_first_rows(violation, records))})"


def _rows(violation: Violation, records: Records) -> str:
    return counted(violation.count, "row") + _where(violation, records)


def _break(violation: Violation, evidence: Evidence) -> Finding:
    name, table, reference = violation.column, evidence.records.table, evidence.history.reference
    rows, first = _rows(violation, evidence.records), _first_rows(violation, evidence.records)
    retire = "Restore it in the export, or take it out of use: remove it from the spec's roles and add it to `ignore`."
    match violation.kind:
        case "absent":
            code, summary, action = "column_absent", f'Column "{name}" is in use, but the table lacks it.', retire
        case "empty":
            code, summary, action = "column_emptied", f'Column "{name}" had values, but is now wholly empty.', retire
        case "type":
            assert reference is not None
            before, after = (TYPE_WORDS[side.rules[name].type] for side in (reference, table))
            code, summary = "type_changed", f'Column "{name}" held {before}, but now holds {after}.'
            action = "Check the export for shifted columns, units written out or a new way to write a gap."
        case "repeated_id":
            code, summary = "repeated_id", f'Column "{name}" should name one row each, but {rows} share an id.'
            action = "Remove the repeats. If one subject can have several rows, name the column as `entity`, not `id`."
        case _:
            code, summary = "untested_outcome", f'Column "{name}" has an outcome for {rows} that were not tested.'
            action = (
                "Leave the outcome empty where there was no test: unknown is not the same as no. If it was learned "
                "later, put it in a column of its own under `columns.follow_up`."
            )
    where = {"rows": violation.count, "first_rows": first} if violation.count else {}
    return Finding(
        code,
        "critical",
        name,
        summary,
        action,
        where,
        violation.count or None,
        private=(_where(violation, evidence.records),),
    )


def _unusable_columns(evidence: Evidence) -> list[Finding]:
    records, reference = evidence.records, evidence.history.reference
    findings = _missing_ids(records)
    for name in records.describing:
        if records.frame[name].isna().all():
            summary = f'Column "{name}" is empty, so nothing can be learned from it.'
            severity: Severity = "warning" if name in records.roles.required else "info"
            findings.append(Finding("column_empty", severity, name, summary, "Fill it, or take it out of use."))
        elif reference and name not in reference.frame:
            summary = f'Column "{name}" is not in the reference rows, so it was not compared with them.'
            action = "Models will read it if it is a feature. If it is not known before the decision, `ignore` it."
            findings.append(Finding("column_new", "info", name, summary, action))
    return findings


def _missing_ids(records: Records) -> list[Finding]:
    name = records.roles.id
    if name is None or not (count := int(records.frame[name].isna().sum())):
        return []
    summary = f'Column "{name}" is empty in {counted(count, "row")}, which cannot be followed from run to run.'
    return [Finding("id_missing", "warning", name, summary, "Give every row an id.", {"rows": count}, count)]


def _changes(comparison: Comparison) -> list[Finding]:
    columns = comparison.columns
    violations = content_violations(comparison.reference.frame[columns], comparison.current.frame[columns])
    test = column_test(alpha=SHARES["contract"], tests=len(columns))
    movements = {
        name: trace(comparison.stacked(name), comparison.calendar, test).movements
        for name in {violation.column for violation in violations}
    }
    findings = [_change(violation, movements[violation.column], comparison) for violation in violations]
    return sorted(filter(None, findings), key=lambda finding: (finding.severity == "info", finding.subject or ""))


def _change(violation: Violation, movements: list[Movement], comparison: Comparison) -> Finding | None:
    name = violation.column
    by_kind: dict[str, Movement] = {movement.kind: movement for movement in movements}
    if violation.kind == "range":
        # Where the column as a whole has moved, the shift check says so.
        return None if "values" in by_kind else _out_of_range(violation, comparison)
    code, action = CODES[violation.kind], ACTIONS[violation.kind]
    if movement := by_kind.get(violation.kind):
        summary = movement_sentence(movement, comparison)
        severity: Severity = "info" if comparison.is_old_news(movement) else "warning"
        return Finding(code, severity, name, summary, action, movement_evidence(movement, comparison), movement.size)
    # Where the reference has rare levels of its own, a few more are to be expected.
    if violation.kind == "new_levels" and _rarest(comparison.reference.frame[name]) >= FEWEST_ROWS_TO_NAME:
        summary = (
            f'Column "{name}" has a level that {comparison.reference.name} never had in '
            f"{_rows(violation, comparison.current.records)}, too few to call a shift."
        )
        private = (_where(violation, comparison.current.records),)
        return Finding(code, "info", name, summary, action, {"rows": violation.count}, violation.count, private=private)
    return None


def _rarest(levels: pd.Series) -> int:
    counts = levels.value_counts()
    return counts[counts > 0].min()


def _out_of_range(violation: Violation, comparison: Comparison) -> Finding:
    stacked = comparison.stacked(violation.column)
    before = stacked.sides[0]
    low, high = plausible_range(before[~np.isnan(before)])
    contrast = stacked.compare((stacked.codes < low) | (stacked.codes > high))
    credible = contrast.stands_out(SHARES["contract"] / len(comparison.columns))
    summary = (
        f'Column "{violation.column}" lies far outside the range of {comparison.reference.name} in '
        f"{_rows(violation, comparison.current.records)}"
        + (", more than chance explains." if credible else ", too few to call a shift.")
    )
    evidence = {"rows": violation.count, "share": contrast.second, "p_value": contrast.p_value}
    severity: Severity = "warning" if credible else "info"
    code, action, private = CODES["range"], ACTIONS["range"], (_where(violation, comparison.current.records),)
    return Finding(code, severity, violation.column, summary, action, evidence, contrast.size, private=private)


def _listing(title: str, findings: list[Finding]) -> Listing:
    rows = pd.DataFrame([(finding.subject, finding.summary) for finding in findings], columns=["Column", "What"])
    return Listing(title, rows, folded=True)
