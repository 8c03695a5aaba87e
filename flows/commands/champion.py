"""The commands that use or move the champion: `score`, `promote` and `rollback`."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from expectations.errors import InputError
from expectations.messages import printable
from flows.commands.options import SpecArgument, WorkspaceOption
from flows.workspace.layout import Workspace

ReasonOption = Annotated[str, typer.Option(help="Why; it is kept in the registry.", show_default=False)]
ByOption = Annotated[str | None, typer.Option(metavar="NAME", help="Who decided.", show_default="your account's name")]


def score(
    spec_path: SpecArgument,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The rows to score.", show_default=False)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .csv, .parquet or .xlsx file.")],
    explain: Annotated[bool, typer.Option("--explain", help="Add the features that raised each risk most.")] = False,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the N riskiest, each entity once.")] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Write the champion's risk for each row, in order."""
    from audits.spec import load_spec
    from flows.scoring.files import score_file
    from flows.tracking.registry import open_registry

    spec = load_spec(spec_path)
    with open_registry(Workspace.locate(workspace).existing(), spec) as registry:
        if (champion := registry.champion()) is None:
            raise InputError(f'"{spec.name}" has no champion yet. `riskscope run` promotes one, or says why not.')
        with registry.files(champion) as folder:
            scoring = score_file(folder, str(champion.version), spec, data, output, explain=explain, top=top)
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
    """Make the waiting challenger the champion."""
    from audits.spec import load_spec
    from flows.tracking.registry import open_registry

    spec, home = load_spec(spec_path), Workspace.locate(workspace).existing()
    with home.alone(spec.slug), open_registry(home, spec) as registry:
        champion = registry.promote(str(version) if version else None, by=by or getpass.getuser(), reason=reason)
    typer.echo(f"Version {champion.version} is now the champion.")


def rollback(
    spec_path: SpecArgument, reason: ReasonOption, by: ByOption = None, workspace: WorkspaceOption = None
) -> None:
    """Restore the champion before this one."""
    from audits.spec import load_spec
    from flows.tracking.registry import open_registry

    spec, home = load_spec(spec_path), Workspace.locate(workspace).existing()
    with home.alone(spec.slug), open_registry(home, spec) as registry:
        champion = registry.rollback(by=by or getpass.getuser(), reason=reason)
    typer.echo(f"Version {champion.version} is the champion again.")
