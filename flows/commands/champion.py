"""The commands that use or move the champion: `score`, `promote` and `rollback`."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from expectations.errors import InputError
from expectations.messages import printable
from flows.commands.options import GATE_STOPPED_IT, SpecArgument, WorkspaceOption
from flows.workspace.layout import Workspace
from flows.workspace.signatures import standing_rejection

if TYPE_CHECKING:
    import pandas as pd
    from mlflow.entities.model_registry import ModelVersion

    from flows.tracking.experiment import Experiment
    from flows.tracking.registry import Registry

ReasonOption = Annotated[str, typer.Option(help="Why; it is kept in the registry.", show_default=False)]
ByOption = Annotated[str | None, typer.Option(metavar="NAME", help="Who decided.", show_default="your account's name")]


def score(
    spec_path: SpecArgument,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The rows to score.", show_default=False)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .csv, .parquet or .xlsx file.")],
    explain: Annotated[bool, typer.Option("--explain", help="Add the features that raised each risk most.")] = False,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the N riskiest, each entity once.")] = None,
    allow_outside: Annotated[
        bool, typer.Option("--allow-outside", help="Score even if most rows lie far outside the training rows.")
    ] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Write the champion's risk for each row, in order."""
    from audits.spec import load_spec
    from flows.scoring.files import RefusedBatch, score_file
    from flows.tracking.registry import open_registry

    spec = load_spec(spec_path)
    with open_registry(Workspace.locate(workspace).existing(), spec) as registry:
        if (champion := registry.champion()) is None:
            raise InputError(f'"{spec.name}" has no champion yet. `riskscope run` promotes one, or says why not.')

        def training_rows() -> pd.DataFrame | None:
            baseline = registry.baselines.load(champion.tags.get("audit"))
            return baseline.reference.frame if baseline else None

        with registry.files(champion) as folder:
            try:
                scoring = score_file(
                    folder,
                    str(champion.version),
                    spec,
                    data,
                    output,
                    explain=explain,
                    top=top,
                    allow_outside=allow_outside,
                    training_rows=training_rows,
                )
            except RefusedBatch as refusal:
                typer.echo(printable(str(refusal)), err=True)
                raise typer.Exit(GATE_STOPPED_IT) from None
    for remark in scoring.remarks:
        typer.echo(printable(f"{remark.text} {remark.action}"), err=True)
    typer.echo(
        f"Scored {scoring.rows:,} rows with version {champion.version}, and wrote {scoring.written:,} to {output}.",
        err=True,
    )


def promote(
    spec_path: SpecArgument,
    reason: ReasonOption,
    version: Annotated[
        int | None, typer.Option(min=1, help="A registered version.", show_default="the one waiting")
    ] = None,
    by: ByOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Make the waiting challenger the champion, also one that was held."""
    from flows.tracking.registry import doubts_of

    with _changing_champion(spec_path, workspace, reason) as (home, experiment, registry):
        chosen = registry.to_promote(str(version) if version else None)
        if objection := _objection(home, experiment, chosen):
            typer.echo(printable(f"Version {chosen.version} was not promoted. {objection}"), err=True)
            raise typer.Exit(GATE_STOPPED_IT)
        champion = registry.promote(chosen, by=by or getpass.getuser(), reason=reason)
    typer.echo(f"Version {champion.version} is now the champion.")
    for doubt in doubts_of(champion):
        typer.echo(printable(f"Overruled: {doubt.text}"))


def rollback(
    spec_path: SpecArgument, reason: ReasonOption, by: ByOption = None, workspace: WorkspaceOption = None
) -> None:
    """Restore the champion before this one."""
    with _changing_champion(spec_path, workspace, reason) as (_, _, registry):
        champion = registry.rollback(by=by or getpass.getuser(), reason=reason)
    typer.echo(f"Version {champion.version} is the champion again.")


@contextmanager
def _changing_champion(
    spec_path: Path, workspace: Path | None, reason: str
) -> Iterator[tuple[Workspace, Experiment, Registry]]:
    from audits.spec import load_spec
    from flows.tracking.completion import complete_interrupted
    from flows.tracking.experiment import Experiment
    from flows.tracking.registry import open_registry

    if not reason.strip():
        raise InputError("--reason is empty. Say why, since it is kept as the record of this decision.")
    spec, home = load_spec(spec_path), Workspace.locate(workspace).existing()
    with home.alone(spec.slug), open_registry(home, spec) as registry:
        experiment = Experiment.of(registry.client, home, spec)
        complete_interrupted(home, experiment, registry)
        yield home, experiment, registry


def _objection(workspace: Workspace, experiment: Experiment, version: ModelVersion) -> str | None:
    """What no reason overrules."""
    from flows.tracking.experiment import has_ended

    audit_id = version.tags.get("audit", "")
    if (run := experiment.audit(audit_id)) and not has_ended(run):
        return f"Its run, {audit_id}, did not reach its end. Run the audit again."
    if rejection := standing_rejection(workspace.signatures, audit_id):
        return (
            f"{rejection.reviewer} rejected its run, {audit_id}, on {rejection.time[:10]}. "
            "That stands until someone signs the run as approved."
        )
    return None
