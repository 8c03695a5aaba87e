"""One run: the ruling on it, its challenger's promotion, and its report as a page and as a PDF."""

import re
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from audits.checks.shift.psi import PAGE
from audits.report.answers import STATES
from audits.report.identity import identity
from expectations.errors import InputError
from flows.errors import Refusal
from flows.review.answers import LONGEST_ANSWER, all_answers
from flows.review.reviewing.comparison import Comparison
from flows.review.reviewing.model_pages import Model, changing_now
from flows.review.reviewing.pdf import as_pdf
from flows.review.reviewing.runs import RunSummary, run_folders, spec_of
from flows.review.web import Field, Reader, Reading, Reviewer, fragment, go_to, render
from flows.tracking.registry import Registry
from flows.tracking.store import open_mlflow
from flows.tracking.verification import VerifiedRun
from flows.workspace.run_folder import REPORT
from flows.workspace.signatures import Ruling
from flows.workspace.status import Status, updating

# A stored page gets an origin of its own, so it can neither act as the reader nor ask for anything.
SEALED_OFF = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; frame-ancestors 'none'"
REPORT_POLICY = f"sandbox; {SEALED_OFF}"
DRIFT_POLICY = f"sandbox allow-scripts; script-src 'unsafe-inline' 'unsafe-eval'; font-src data:; {SEALED_OFF}"
BLANK_SIGNATURE = re.compile(r'<div class="signature">.*?</div>|(?=</main>)|\Z', re.DOTALL)

router = APIRouter(prefix="/models/{slug}/runs/{run_id}")


def _verified(request: Request, status: Model, run_id: str) -> VerifiedRun:
    """Nothing of a run is shown or signed unless it verifies."""
    workspace = request.app.state.workspace
    folder = next((each for each in run_folders(workspace, status.slug) if each.name == run_id), None)
    if folder is None:
        raise HTTPException(404, "This model has no such run.")
    with open_mlflow(workspace) as client:
        return VerifiedRun.of(client, workspace, folder)


Run = Annotated[VerifiedRun, Depends(_verified)]


def _comparison(run: VerifiedRun) -> Comparison | None:
    with open_mlflow(run.workspace) as client:
        return Comparison.of(run, Registry(client, spec_of(run.workspace, run.folder), run.workspace))


@router.get("")
def run_page(request: Request, status: Model, run: Run, saved: bool = False) -> Response:
    return _render_run(request, status, run, saved=saved)


@router.post("")
def rule(
    request: Request,
    user: Reviewer,
    status: Model,
    run: Run,
    decision: Annotated[Ruling, Form()],
    comment: Field = "",
) -> Response:
    comment, comparison = comment.replace("\r\n", "\n").strip(), _comparison(run)
    try:
        if decision == "approved" and not comment and RunSummary.of(run.folder).counts["critical"]:
            raise InputError("This run has a critical finding. To approve it all the same, give your reason.")
        if len(comment) > LONGEST_ANSWER:
            raise InputError(f"The reason is longer than {LONGEST_ANSWER:,} characters. Shorten it.")
    except InputError as error:
        return _render_run(request, status, run, comment=comment, problem=str(error))
    # Writing the status again tells the home page that something has changed.
    with open_mlflow(run.workspace), updating(run.workspace, status.slug, status.name):
        model = comparison.version.run_id if comparison else None
        run.sign(user.name, decision, comment, authenticated=True, model=model)
    return go_to(f"{_address(status, run.folder)}?saved=1")


@router.post("/promotion")
def promote(request: Request, user: Reader, status: Model, run: Run, reason: Field = "") -> Response:
    comparison = _comparison(run)
    try:
        if not reason.strip():
            raise InputError("Say why it is promoted, since that is kept as the record of this decision.")
        with changing_now(run.workspace, spec_of(run.workspace, run.folder)) as approvals:
            waiting = approvals.registry.challenger()
            if not (waiting and comparison and waiting.version == comparison.version.version):
                raise InputError("This run has no challenger that waits. A later one may have taken its place.")
            approvals.promote(waiting, by=user.name, reason=reason.strip(), authenticated=True)
    except (InputError, Refusal) as error:
        return _render_run(request, status, run, problem=str(error))
    return go_to(_address(status, run.folder))


@router.get(f"/{REPORT}")
def report(session: Reading, status: Model, run: Run) -> Response:
    return HTMLResponse(_signed_report(session, status, run), headers={"Content-Security-Policy": REPORT_POLICY})


@router.get(f"/{PAGE}")
def drift_report(run: Run) -> Response:
    if PAGE not in run.manifest["files"]:
        raise HTTPException(404, "This run compared no periods.")
    return HTMLResponse((run.folder / PAGE).read_bytes(), headers={"Content-Security-Policy": DRIFT_POLICY})


@router.get("/report.pdf")
def report_as_pdf(session: Reading, status: Model, run: Run) -> Response:
    name = re.sub(r"[^A-Za-z0-9_.]+", "-", f"{status.slug} {run.folder.name}")
    document = as_pdf(_signed_report(session, status, run), f"{status.name}, run {run.folder.name}")
    headers = {"Content-Disposition": f'attachment; filename="{name}.pdf"'}
    return Response(document, headers=headers, media_type="application/pdf")


def _signed_report(session: Session, status: Status, run: VerifiedRun) -> str:
    """The stored report, with what has been signed and answered since in place of its blank signature block."""
    findings = {identity(finding): finding for finding in RunSummary.of(run.folder).alarms}
    answers = all_answers(session, status.name, list(findings))
    block = fragment("reviewing/signed.html", run=run, findings=findings, answers=answers, states=STATES)
    return BLANK_SIGNATURE.sub(lambda _: str(block), (run.folder / REPORT).read_text(encoding="utf-8"), count=1)


def _address(status: Status, folder: Path) -> str:
    return f"/models/{status.slug}/runs/{folder.name}"


def _render_run(
    request: Request,
    status: Status,
    run: VerifiedRun,
    *,
    saved: bool = False,
    comment: str = "",
    problem: str | None = None,
) -> Response:
    summary, raised = RunSummary.of(run.folder), {finding.id for finding in status.findings}
    return render(
        request,
        "reviewing/run.html",
        422 if problem else 200,
        status=status,
        run=run,
        address=_address(status, run.folder),
        summary=summary,
        findings=[(each, identity(each) if identity(each) in raised else None) for each in summary.alarms],
        comparison=_comparison(run),
        comment=comment,
        longest=LONGEST_ANSWER,
        saved=saved,
        problem=problem,
    )
