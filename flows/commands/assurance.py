"""The commands of a compliance review: `verify` and `sign`."""

from pathlib import Path
from typing import Annotated

import typer

from expectations.messages import printable
from flows.commands.options import GATE_STOPPED_IT, WorkspaceOption
from flows.workspace.layout import Workspace
from flows.workspace.signatures import Ruling, Signatures

FolderArgument = Annotated[Path, typer.Argument(metavar="RUN_FOLDER", help="A run's folder.", show_default=False)]


def verify(folder: FolderArgument, workspace: WorkspaceOption = None) -> None:
    """Check a run's files against its manifest, and the manifest against MLflow's record."""
    signatures = _verified(folder, workspace)
    typer.echo("Verified: every file matches the manifest, and the manifest matches MLflow's record.")
    for signed in signatures.oldest_first():
        typer.echo(
            printable(f"Signed {signed.time[:16]} UTC by {signed.reviewer}: {signed.decision}. {signed.comment}")
        )


def sign(
    folder: FolderArgument,
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Who signs.", show_default=False)],
    decision: Annotated[Ruling, typer.Option(help="What the reviewer decided.", show_default=False)],
    comment: Annotated[str, typer.Option(help="Why.")] = "",
    workspace: WorkspaceOption = None,
) -> None:
    """Record a reviewer's decision on a run that verifies."""
    signatures = _verified(folder, workspace, to_sign=True)
    signatures.add(reviewer, decision, comment)
    typer.echo(f"Recorded as {decision}, against manifest {signatures.digest}.")


def _workspace_of(folder: Path, named: Path | None) -> Workspace:
    """A run folder that still lies in a workspace belongs to that one."""
    runs = folder.resolve().parent.parent
    return Workspace.locate(named or (runs.parent if runs.name == "runs" else None))


def _verified(folder: Path, named: Path | None, *, to_sign: bool = False) -> Signatures:
    from flows.tracking.experiment import find_run, has_ended, recorded_digest
    from flows.tracking.store import open_mlflow
    from flows.workspace import provenance

    workspace = _workspace_of(folder, named)
    try:
        manifest = provenance.read_manifest(folder)
        with open_mlflow(workspace.existing()) as client:
            provenance.verify(folder, recorded_digest(client, str(manifest["mlflow_run_id"])))
            if to_sign and (run := find_run(client, str(manifest["mlflow_run_id"]))) and not has_ended(run):
                raise provenance.VerificationError(
                    ["The run did not reach its end, so what it says of the champion may be untrue."]
                )
    except provenance.VerificationError as error:
        typer.echo(printable("\n  ".join(["Verification failed:", *error.problems])))
        raise typer.Exit(GATE_STOPPED_IT) from None
    return Signatures(workspace.signatures, manifest["run_id"], provenance.manifest_digest(folder))
