"""Reading a spec's data and its reference rows, and refusing what no audit could use."""

from pathlib import Path

import pandas as pd

from audits.data.history import History
from audits.data.loading import load_table
from audits.data.records import Records
from audits.evidence import Evidence
from audits.measures import has_both_outcomes
from audits.plugins import entry_point
from audits.spec import Spec, load_spec
from audits.training.selection import check_constraints
from expectations.errors import InputError
from expectations.messages import shown
from expectations.reading.table import Table
from flows.workspace.baseline import Baseline, Baselines
from flows.workspace.layout import Workspace


def read_evidence(spec: Spec, data: Path | pd.DataFrame | None = None, baseline: Baseline | None = None) -> Evidence:
    """Raises InputError for a spec or data that cannot be used. A broken contract is left for its check to report."""
    for name in spec.plugins:
        entry_point(name)
    reference = baseline.reference if baseline else None
    if spec.shift.reference:
        reference = load_table(spec, spec.shift.reference, known=reference.rules if reference else None)
    records = Records(spec, load_table(spec, data, known=reference.rules if reference else None))
    _require_probabilities(records)
    _require_numbers(records)
    if reference is None:
        _require_both_outcomes(records)
    # A small later batch can contradict the constraints by chance. The selection model is then skipped, and says why.
    if reference is None or (_kept_its_columns(records, reference) and has_both_outcomes(records, records.observed)):
        check_constraints(records)
    return Evidence(records, History(reference, baseline.champion(records.frame) if baseline else None))


def read_before_run(spec_path: Path, data: Path | None, workspace: Workspace) -> tuple[str | None, Evidence]:
    """The id of the last known champion's baseline, and the evidence read against it. No server is asked."""
    spec = load_spec(spec_path)
    baselines = Baselines.of(workspace, spec.slug)
    baseline_id = baselines.last_known()
    return baseline_id, read_evidence(spec, data, baselines.load(baseline_id))


def _kept_its_columns(records: Records, reference: Table) -> bool:
    return all(
        name in records.frame
        and records.frame[name].notna().any()
        and reference.rules.get(name, rule := records.table.rules[name]).type == rule.type
        for name in records.roles.required
    )


def _require_both_outcomes(records: Records) -> None:
    """A later batch may lack cases, but a first table with one class means that the spec names the wrong thing."""
    column = records.roles.outcome
    if column and (classes := records.frame[column].nunique()) < 2:
        fault = "has one value only" if classes else "is empty"
        raise InputError(
            f'{records.table.source}: column "{column}" {fault}, but an outcome '
            "needs rows with it and rows without it.\nName another column under `columns.outcome`, or remove that line "
            "to run only the checks that need no outcome."
        )


def _require_numbers(records: Records) -> None:
    for name in records.spec.constraints.monotone:
        if (rule := records.table.rules.get(name)) and rule.type != "numeric":
            raise InputError(
                f'{records.table.source}: column "{shown(name)}" is under `constraints.monotone`, but it is no feature '
                f"that can rise ({rule.description}). Name a column of numbers, or remove that rule."
            )


def _require_probabilities(records: Records) -> None:
    score = records.spec.columns.score
    if score and score.probability and score.column in records.frame:
        values = pd.to_numeric(records.frame[score.column], errors="coerce")
        if ((values < 0) | (values > 100)).any():
            raise InputError(
                f'{records.table.source}: column "{score.column}" has values below 0 or above 100, so it is no '
                "probability. List codes for a gap under `read.missing`, or remove `probability: true`."
            )
