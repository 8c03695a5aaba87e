"""The commands of a compliance review: `verify` and `sign`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from expectations.messages import printable
from flows.commands.options import GATE_STOPPED_IT, WorkspaceOption
from flows.workspace.layout import Workspace
from flows.workspace.signatures import Ruling

if TYPE_CHECKING:
    from flows.tracking.verification import VerifiedRun

FolderArgument = Annotated[Path, typer.Argument(metavar="RUN_FOLDER", help="A run's folder.", show_default=False)]


def verify(folder: FolderArgument, workspace: WorkspaceOption = None) -> None:
    """Check a run's files, stored models and signatures against MLflow's record. It writes nothing."""
    with _verified(folder, workspace, read_only=True) as run:
        typer.echo("Verified: every file matches the manifest, and the manifest matches MLflow's record.")
    if run.has_unsealed_models:
        typer.echo("Its stored models are unsealed: they date from before seals, so a change to one would not show.")
    elif run.candidates:
        typer.echo("Its stored models match their seals.")
    for signed in run.signatures.signed:
        said = f"{signed.decision}. {signed.comment}".strip()
        typer.echo(printable(f"Signed {signed.time[:16]} UTC ({signed.assurance}) by {signed.reviewer}: {said}"))


def sign(
    folder: FolderArgument,
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Who signs.", show_default=False)],
    decision: Annotated[Ruling, typer.Option(help="What the reviewer decided.", show_default=False)],
    comment: Annotated[str, typer.Option(help="Why.")] = "",
    workspace: WorkspaceOption = None,
) -> None:
    """Record a decision on a run that verifies. The name is unauthenticated, so it counts for no `approvals`."""
    with _verified(folder, workspace) as run:
        run.sign(reviewer, decision, comment)
    typer.echo(f"Recorded as {decision}, against manifest {run.digest}. The name is unauthenticated.")


def _workspace_of(folder: Path, named: Path | None) -> Workspace:
    """A run folder that still lies in a workspace belongs to that one."""
    runs = folder.resolve().parent.parent
    return Workspace.locate(named or (runs.parent if runs.name == "runs" else None))


@contextmanager
def _verified(folder: Path, named: Path | None, *, read_only: bool = False) -> Iterator[VerifiedRun]:
    from flows.tracking.store import open_mlflow
    from flows.tracking.verification import VerifiedRun
    from flows.workspace.provenance import VerificationError, read_manifest

    workspace = _workspace_of(folder, named)
    try:
        read_manifest(folder)  # A wrong folder is the likelier mistake, so it is named before a missing workspace.
        with open_mlflow(workspace.existing(), read_only=read_only) as client:
            yield VerifiedRun.of(client, workspace, folder)
    except VerificationError as error:
        typer.echo(printable("\n  ".join(["Verification failed:", *error.problems])))
        raise typer.Exit(GATE_STOPPED_IT) from None
