"""The command `serve`."""

from pathlib import Path
from typing import Annotated

import typer

from flows.commands.options import WorkspaceOption
from flows.workspace.layout import Workspace

PortOption = Annotated[int, typer.Option(min=0, max=65535, metavar="PORT")]


def serve(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="The specs to serve.", show_default=False)],
    workspace: WorkspaceOption = None,
    prefect_port: PortOption = 4200,
    mlflow_port: PortOption = 5000,
    review_port: PortOption = 8000,
) -> None:
    """Start the Prefect server with each spec's schedule, the MLflow UI and the review app."""
    from flows.serving import supervisor

    supervisor.serve(
        specs, Workspace.locate(workspace), prefect_port=prefect_port, mlflow_port=mlflow_port, review_port=review_port
    )
