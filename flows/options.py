"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

SpecArgument = Annotated[
    Path, typer.Argument(metavar="SPEC", help="The audit's spec, a YAML file.", show_default=False)
]
WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        help="The folder that holds all state.", show_default="RISKSCOPE_WORKSPACE, else ./riskscope-workspace"
    ),
]
