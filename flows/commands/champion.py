"""The commands that use or move the champion: `score`, `promote` and `rollback`."""

import getpass
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from expectations.errors import InputError
from expectations.messages import printable
from flows.commands.options import GATE_STOPPED_IT, SpecArgument, WorkspaceOption
from flows.workspace.layout import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from audits.spec import Spec
    from flows.scoring.files import Scoring
    from flows.tracking.approvals import Approvals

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
    existing: Annotated[bool, typer.Option("--existing", help="Use the spec's `model`, not the champion.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Write each row's risk, in order: the champion's, or that of the spec's `model` while there is none."""
    from audits.spec import load_spec
    from flows.scoring.files import RefusedBatch, score_file
    from flows.tracking.approvals import Approvals
    from flows.tracking.registry import open_registry

    spec, home = load_spec(spec_path), Workspace.locate(workspace)
    if existing and not spec.model:
        raise InputError("--existing needs a `model` in the spec.")
    if spec.model and (existing or not spec.train or not _has_champion(home, spec)):
        from flows.scoring.existing import score_with_existing

        scoring, version = score_with_existing(spec, home.tracking_uri, data, output, explain=explain, top=top)
        return _report(scoring, f"the spec's model ({version})", output)
    with open_registry(home.existing(), spec) as registry:
        if (champion := registry.champion()) is None:
            raise InputError(f'"{spec.name}" has no champion yet. `riskscope run` promotes one, or says why not.')
        Approvals(registry).refuse_if_bypassed(champion)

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
    return _report(scoring, f"version {champion.version}", output)


def _has_champion(workspace: Workspace, spec: Spec) -> bool:
    from flows.tracking.registry import open_registry

    try:
        workspace.existing()
    except InputError:
        return False
    with open_registry(workspace, spec) as registry:
        return registry.champion() is not None


def _report(scoring: Scoring, model: str, output: Path) -> None:
    for remark in scoring.remarks:
        typer.echo(printable(f"{remark.text} {remark.action}"), err=True)
    typer.echo(f"Scored {scoring.rows:,} rows with {model}, and wrote {scoring.written:,} to {output}.", err=True)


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

    with _changing_champion(spec_path, workspace, reason) as approvals:
        chosen = approvals.registry.to_promote(str(version) if version else None)
        champion = approvals.promote(chosen, by=by or getpass.getuser(), reason=reason)
    typer.echo(f"Version {champion.version} is now the champion.")
    for doubt in doubts_of(champion):
        typer.echo(printable(f"Overruled: {doubt.text}"))


def rollback(
    spec_path: SpecArgument, reason: ReasonOption, by: ByOption = None, workspace: WorkspaceOption = None
) -> None:
    """Restore the champion before this one."""
    with _changing_champion(spec_path, workspace, reason) as approvals:
        champion = approvals.rollback(by=by or getpass.getuser(), reason=reason)
    typer.echo(f"Version {champion.version} is the champion again.")


def _changing_champion(spec_path: Path, workspace: Path | None, reason: str) -> AbstractContextManager[Approvals]:
    from audits.spec import load_spec
    from flows.tracking.approvals import changing_champion

    if not reason.strip():
        raise InputError("--reason is empty. Say why, since it is kept as the record of this decision.")
    spec = load_spec(spec_path)
    return changing_champion(Workspace.locate(workspace).existing(), spec)
