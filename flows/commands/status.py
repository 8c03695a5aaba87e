"""The command `status`."""

import json
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from expectations.messages import counted, printable
from flows.commands.options import WorkspaceOption
from flows.workspace.layout import Workspace

if TYPE_CHECKING:
    from flows.workspace.status import ModelInUse, Status

HEADINGS = ("Spec", "Last run (UTC)", "Open findings", "Model in use", "Waits for a person")
PERIODS_SHOWN = 3


def status(
    workspace: WorkspaceOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all that is known of each spec, as JSON.")] = False,
) -> None:
    """Show every spec in the workspace: last run, open findings, the model in use, and what waits for a person."""
    from flows.workspace.status import read_statuses

    home = Workspace.locate(workspace).existing()
    statuses = read_statuses(home)
    if as_json:
        typer.echo(json.dumps([each.model_dump(mode="json") for each in statuses], indent=1))
    elif not statuses:
        typer.echo(f"Nothing has run in {home.root} yet.")
    else:
        lines = [HEADINGS, *map(_cells, statuses)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            typer.echo(printable("  ".join(map(str.ljust, line, widths, strict=True)).rstrip()))


def _cells(status: Status) -> tuple[str, ...]:
    run = status.last_run
    return (
        status.name,
        f"{run.started:%Y-%m-%d %H:%M} {run.state}" if run else "never",
        _findings(status),
        "; ".join(map(_model, status.in_use)) or "none",
        " ".join(each.partition("\n")[0] for each in status.waiting) or "-",
    )


def _findings(status: Status) -> str:
    if status.last_audit is None:
        return "not known"
    counts, unanswered = Counter(finding.severity for finding in status.findings), len(status.last_audit.unanswered)
    parts = {
        f"{counts['critical']} critical": counts["critical"],
        counted(counts["warning"], "warning"): counts["warning"],
        f"{unanswered} unanswered": unanswered,
    }
    return ", ".join(words for words, count in parts.items() if count) or "none"


def _model(model: ModelInUse) -> str:
    name = f"{model.name} v{model.version}" if model.version else model.name
    if not model.trend:
        return f"{name}, AUC {model.accepted_auc:.2f} when accepted" if model.accepted_auc else name
    latest = " ".join(f"{point.auc:.2f}" for point in model.trend[-PERIODS_SHOWN:])
    return f"{name}, AUC {latest}" + (" (fell)" if model.fell else "")
