"""Every model, one model, and one of its findings."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Query, Request, Response
from filelock import Timeout

from audits.data.history import Answer, State
from audits.report.answers import STATES, life
from audits.results import SEVERITIES
from audits.spec import Spec
from expectations.errors import InputError
from flows.errors import ServiceError
from flows.review.answers import LONGEST_ANSWER, add_answer, all_answers, latest_answers, today
from flows.review.reviewing.events import events
from flows.review.reviewing.overview import Overview
from flows.review.reviewing.runs import RunSummary, run_folders, spec_of
from flows.review.roles import User
from flows.review.tables import now
from flows.review.web import Administrator, Field, Reader, Reading, go_to, permit, render
from flows.tracking.approvals import Approvals, changing_champion
from flows.tracking.store import open_mlflow
from flows.workspace.layout import Workspace
from flows.workspace.requirement import Requirement
from flows.workspace.status import OpenFinding, Status, known_slugs, read_status

RUNS_A_PAGE = 24  # Two years of monthly runs.

router = APIRouter()


def _model(request: Request, user: Reader, slug: str) -> Status:
    if slug not in known_slugs(request.app.state.workspace):
        permit(user, "review", slug)  # A limited account does not learn which other specs exist.
        raise HTTPException(404, "There is no model of that name.")
    status = read_status(request.app.state.workspace, slug)
    permit(user, "review", status.name)
    return status


Model = Annotated[Status, Depends(_model)]


@contextmanager
def changing_now(workspace: Workspace, spec: Spec) -> Iterator[Approvals]:
    """A page does not wait for a run to end."""
    try:
        workspace.spec_lock(spec.slug).acquire(blocking=False).lock.release()
    except Timeout:
        raise InputError("A run of this spec is under way. Try again when it has ended.") from None
    with changing_champion(workspace, spec) as approvals:
        yield approvals


def home(request: Request, session: Reading, user: User) -> Response:
    overviews = [each for each in request.app.state.overviews.all(session) if user.may("review", each.status.name)]
    tasks = [(each.status.name, *task) for each in overviews for task in each.tasks(user)]
    return render(request, "reviewing/home.html", overviews=overviews, tasks=tasks)


@router.get("/models/{slug}")
def model_page(request: Request, session: Reading, status: Model, page: Annotated[int, Query(ge=1)] = 1) -> Response:
    workspace = request.app.state.workspace
    folders, history, problem = run_folders(workspace, status.slug), [], None
    try:
        with open_mlflow(workspace) as client:
            history = events(client, workspace, status)
    except ServiceError as error:
        problem = str(error)
    raised = {finding.id for finding in status.findings}
    return render(
        request,
        "reviewing/model.html",
        status=status,
        overview=Overview.of(workspace, session, status),
        gone=[answer for key, answer in latest_answers(session, status.name).items() if key not in raised],
        runs=[RunSummary.of(folder) for folder in folders[(page - 1) * RUNS_A_PAGE : page * RUNS_A_PAGE]],
        page=page,
        has_older=len(folders) > page * RUNS_A_PAGE,
        required=Requirement.load(workspace, status.slug).approvals,
        events=history,
        problem=problem,
    )


@router.post("/models/{slug}")
def require_approvals(
    request: Request, user: Administrator, status: Model, approvals: Annotated[int, Form(ge=0)], reason: Field = ""
) -> Response:
    workspace = request.app.state.workspace
    if not reason.strip():
        raise InputError("Say why, since it is kept as the record of this decision.")
    if not (folders := run_folders(workspace, status.slug)):
        raise InputError("This spec has no run yet. Set `approvals` in the spec.")
    with changing_now(workspace, spec_of(workspace, folders[0])) as gate:
        gate.require(approvals, by=user.name, reason=reason.strip())
    return go_to(f"/models/{status.slug}#history")


@router.get("/models/{slug}/findings/{key}")
def finding_page(request: Request, session: Reading, status: Model, key: str, saved: bool = False) -> Response:
    return _render_finding(request, session, status, key, saved=saved)


@router.post("/models/{slug}/findings/{key}")
def answer_finding(
    request: Request,
    session: Reading,
    user: Reader,
    status: Model,
    key: str,
    state: Annotated[State, Form()],
    owner: Field = "",
    due: Annotated[date | None, Form()] = None,
    until: Annotated[date | None, Form()] = None,
    text: Annotated[str, Form(alias="answer")] = "",
    run_id: Field = "",
) -> Response:
    if (finding := _worst(status, key)) is None:
        raise HTTPException(404, "The audit does not raise that finding now, so it takes no answer.")
    answer = Answer(
        finding=key,
        state=state,
        owner=owner,
        due=due,
        until=until if state == "accepted" else None,
        text=text.replace("\r\n", "\n").strip(),
        account=user.name,
        given_at=now(),
        run_id=finding.run_id,
        summary=finding.summary,
        severity=finding.severity,
        size=finding.size,
    )
    try:
        if run_id not in ("", finding.run_id):
            raise InputError("A run has ended since you opened this page. Read the finding again, then save.")
        if owner and owner not in _possible_owners(request, status):
            raise InputError(f'"{owner}" has no account that can see this model.')
        add_answer(session, status.name, answer)
    except InputError as error:
        return _render_finding(request, session, status, key, refused=answer, problem=str(error))
    session.commit()
    return go_to(f"/models/{status.slug}/findings/{key}?saved=1")


def _worst(status: Status, key: str) -> OpenFinding | None:
    """Two findings can share an identity, and are then answered together."""
    same = [finding for finding in status.findings if finding.id == key]
    return max(same, key=lambda each: (SEVERITIES.index(each.severity), abs(each.size or 0)), default=None)


def _possible_owners(request: Request, status: Status) -> list[str]:
    return [each.name for each in request.app.state.accounts.users() if each.may("review", status.name)]


def _render_finding(
    request: Request,
    session: Reading,
    status: Status,
    key: str,
    *,
    saved: bool = False,
    refused: Answer | None = None,
    problem: str | None = None,
) -> Response:
    finding, answers = _worst(status, key), all_answers(session, status.name, [key])
    if not (finding or answers):
        raise HTTPException(404, "This model has no such finding.")
    session.close()  # The accounts are read on another connection, and nobody may hold two.
    standing = life(answers[-1] if answers else None, finding, finding.run_id if finding else "", today())
    return render(
        request,
        "reviewing/finding.html",
        422 if problem else 200,
        status=status,
        key=key,
        finding=finding,
        others=[each for each in status.findings if each.id == key and each is not finding],
        life=standing,
        answers=answers,
        draft=refused or standing.answer,
        state=refused.state if refused else standing.state,
        states=STATES,
        owners=_possible_owners(request, status),
        longest=LONGEST_ANSWER,
        saved=saved,
        problem=problem,
    )
