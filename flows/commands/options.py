"""Arguments, options and exit statuses that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

SERVICE_FAILED, UNUSABLE_INPUT, GATE_STOPPED_IT = 1, 2, 3

SpecArgument = Annotated[
    Path, typer.Argument(metavar="SPEC", help="The audit's spec, a YAML file.", show_default=False)
]
WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        help="The folder that holds all state.", show_default="RISKSCOPE_WORKSPACE, else ./riskscope-workspace"
    ),
]
