"""The commands that audit a table: `demo`, `init`, `check` and `run`."""

import json
import shlex
import sys
from contextlib import redirect_stdout, suppress
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from expectations.errors import InputError
from expectations.messages import printable
from flows.commands.options import GATE_STOPPED_IT, SpecArgument, WorkspaceOption
from flows.commands.terminal import how_it_was_read, summary
from flows.errors import cause_without_rows
from flows.progress import progress
from flows.workspace.layout import Workspace

if TYPE_CHECKING:
    from flows.serving.links import Links


class Severity(StrEnum):
    info = "info"
    warning = "warning"
    critical = "critical"


DataOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Read this file instead of the spec's data.")]
FailOnOption = Annotated[
    Severity | None, typer.Option(help="On a finding this severe or worse, promote nothing and exit with 3.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print findings.json, and nothing else, on standard output.")]


def demo(
    name: Annotated[str, typer.Argument(help="waste, lending or validation (simulated), or adult (real).")] = "waste",
    workspace: WorkspaceOption = None,
) -> None:
    """Audit a bundled example, and leave its spec and data to edit."""
    from flows.demos import DEMOS, lay_out

    spec = lay_out(name, Workspace.locate(workspace).create().root / "demos")
    typer.echo(DEMOS[name].notice)
    run(spec, workspace)
    typer.echo(f"Spec:        {spec}\n             Edit it or the data beside it, then: riskscope run SPEC")


def init(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A table.", show_default=False)],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the spec here.")] = None,
    read: Annotated[
        str, typer.Option(metavar="YAML", help="The spec's `read` section, as in '{sheet: Data}'.", show_default=False)
    ] = "{}",
) -> None:
    """Draft a commented spec from a table."""
    from audits.spec.draft import draft_spec

    if output is None:
        typer.echo(draft_spec(data, Path.cwd(), read), nl=False)
    elif output.exists():
        raise InputError(f"{output} exists already. Name another file, or remove it first.")
    else:
        output.write_text(draft_spec(data, output.resolve().parent, read), encoding="utf-8")
        typer.echo(f"Wrote {output}. Read its comments, then: riskscope check {shlex.quote(str(output))}")


def check(
    spec_path: SpecArgument,
    workspace: WorkspaceOption = None,
    data: DataOption = None,
    fail_on: FailOnOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the data alone, with no server: how it was read, its contract, gaps, shift and leaks."""
    from audits.report.findings_json import findings_json
    from flows.execution.stages import DirectStages
    from flows.intake import read_before_run
    from flows.pipeline import begin, check_data

    home = Workspace.locate(workspace)
    _, evidence = read_before_run(spec_path, data, home)
    with DirectStages() as stages, redirect_stdout(sys.stderr):
        audit = check_data(stages, begin(evidence))
    text = f"{how_it_was_read(evidence.records.table)}\n\n{summary(audit, notes=True)}"
    folder = None
    if audit.stopped or any(section.status == "failed" for section in audit.sections):
        from flows.workspace.run_folder import REPORT, save_check

        folder = save_check(home, audit)
        text += f"\n\nReport: {folder / REPORT}"
    _finish(findings_json(audit, folder=folder, mlflow_run_id=None), text, fail_on, as_json)


def run(
    spec_path: SpecArgument,
    workspace: WorkspaceOption = None,
    data: DataOption = None,
    fail_on: FailOnOption = None,
    as_json: JsonOption = False,
    dask: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the stages on this Dask scheduler.")] = None,
) -> None:
    """Run the whole audit: check the data, audit past decisions, retrain, and write the report."""
    from flows.execution.embedded_prefect import prefect_api
    from flows.intake import read_before_run

    if dask and not find_spec("prefect_dask"):
        raise InputError('--dask needs the dask extra. In riskscope\'s folder, run: pip install ".[dask]"')
    home = Workspace.locate(workspace)
    try:
        read = read_before_run(spec_path, data, home)
    except InputError as error:
        _note_refusal(home, spec_path, error)
        raise
    table = read[1].records.table
    progress(f"Read {len(table.frame):,} rows of {table.source}")
    with prefect_api(home), redirect_stdout(sys.stderr):
        progress("Starting Prefect and MLflow")
        from flows.audit_flow import Order, run_now

        data, failing = data.resolve() if data else None, cast(Any, fail_on and fail_on.value)
        delivery = run_now(Order(spec_path.resolve(), home, data, dask=dask, fail_on=failing, read=read))
    where = _where_to_look(delivery.links, spec_path, home)
    _finish(delivery.findings, f"\n{delivery.summary}\n\n{where}", fail_on, as_json)


def _note_refusal(workspace: Workspace, spec_path: Path, error: InputError) -> None:
    """Or the status would go on showing the last good run. A spec that has never run gets none."""
    from audits.spec import load_spec
    from flows.workspace.status import LastRun, read_status, updating

    with suppress(InputError, OSError):
        if read_status(workspace, (spec := load_spec(spec_path)).slug).last_run:
            with updating(workspace, spec.slug, spec.name) as status:
                status.last_run = LastRun(state="failed", message=cause_without_rows(error))


def _where_to_look(links: Links, spec_path: Path, workspace: Workspace) -> str:
    from expectations.passwords import without_password

    programs, uri = Path(sys.executable).parent, without_password(workspace.tracking_uri)
    ui = shlex.join([str(programs / "mlflow"), "ui", "--backend-store-uri", uri])
    review, serve = (
        shlex.join([str(programs / "riskscope"), *words, "--workspace", str(workspace.root)])
        for words in (["review"], ["serve", str(spec_path)])
    )
    unguarded = f"DO_NOT_TRACK=true {ui}\n             That has no password; this has: {serve}"
    return printable(
        f"Report:      {links.report}\n"
        f"MLflow UI:   {links.ui or unguarded}\n"
        f"Compare:     {links.comparison}\n"
        f"Review app:  {review}"
    )


def _finish(findings: dict[str, Any], text: str, fail_on: Severity | None, as_json: bool) -> None:
    typer.echo(json.dumps(findings, indent=1) if as_json else text)
    failing = list(Severity)[list(Severity).index(fail_on) :] if fail_on else []
    if findings["stopped"] or any(finding["severity"] in failing for finding in findings["findings"]):
        raise typer.Exit(GATE_STOPPED_IT)
