"""The commands of a compliance review: `verify` and `sign`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from expectations.names import printable
from flows.options import GATE_STOPPED_IT, WorkspaceOption
from flows.workspace import Workspace

FolderArgument = Annotated[Path, typer.Argument(metavar="RUN_FOLDER", help="A run's folder.", show_default=False)]


class Decision(StrEnum):
    approved = "approved"
    rejected = "rejected"
    noted = "noted"


def verify(folder: FolderArgument, workspace: WorkspaceOption = None) -> None:
    """Check a run's files against its manifest, and the manifest against MLflow's record."""
    from flows.provenance import signatures

    home = _workspace_of(folder, workspace)
    _verified_digest(folder, home)
    typer.echo("Verified: every file matches the manifest, and the manifest matches MLflow's record.")
    for signed in signatures(folder, home.signatures):
        typer.echo(
            printable(f"Signed {signed.time[:16]} UTC by {signed.reviewer}: {signed.decision}. {signed.comment}")
        )


def sign(
    folder: FolderArgument,
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Who signs.", show_default=False)],
    decision: Annotated[Decision, typer.Option(help="What the reviewer decided.", show_default=False)],
    comment: Annotated[str, typer.Option(help="Why.")] = "",
    workspace: WorkspaceOption = None,
) -> None:
    """Record a reviewer's decision on a run that verifies."""
    from flows import provenance

    home = _workspace_of(folder, workspace)
    digest = _verified_digest(folder, home)
    provenance.sign(
        folder, home.signatures, recorded_digest=digest, reviewer=reviewer, decision=decision.value, comment=comment
    )
    typer.echo(f"Recorded as {decision}, against manifest {digest}.")


def _workspace_of(folder: Path, named: Path | None) -> Workspace:
    """A run folder that still lies in a workspace belongs to that one."""
    runs = folder.resolve().parent.parent
    return Workspace.locate(named or (runs.parent if runs.name == "runs" else None))


def _verified_digest(folder: Path, workspace: Workspace) -> str | None:
    from flows import provenance
    from flows.mlflow_store import open_mlflow
    from flows.tracking import recorded_digest

    try:
        run_id = provenance.read_manifest(folder)["mlflow_run_id"]
        with open_mlflow(workspace.existing()) as client:
            digest = recorded_digest(client, str(run_id))
        problems = provenance.verify(folder, digest)
    except provenance.VerificationError as error:
        problems = error.problems
    if problems:
        typer.echo(printable("\n  ".join(["Verification failed:", *problems])))
        raise typer.Exit(GATE_STOPPED_IT)
    return digest
