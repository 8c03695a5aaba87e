"""The queue, one record with its judgement, and the queue as a workbook."""

import secrets
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response, UploadFile
from sqlalchemy import select
from sqlalchemy.orm import Session

from expectations.errors import InputError
from flows.review.inspecting import workbook
from flows.review.inspecting.selection import Selection, count, history, latest_judgements, with_id
from flows.review.roles import User
from flows.review.tables import OPEN, Judgement, Queue, Record
from flows.review.web import Field, Inspector, Reading, go_to, permit, render

RECORDS_A_PAGE = 25

router = APIRouter()
Status = Literal["open", "confirmed", "correct", "unsure"]


def _filter(status: Status = "open", category: str = "", after: str = "", before: str = "", id: str = "") -> Selection:
    """All that an address says of the list but its queue."""
    return Selection("", status, category, {"after": after, "before": before, "id": id.strip()})


Filter = Annotated[Selection, Depends(_filter)]


def _selection(session: Reading, user: Inspector, queue: str, chosen: Filter) -> Selection:
    permit(user, "inspect", queue)
    if session.get(Queue, queue) is None:
        raise HTTPException(404, "There is no queue of that name.")
    return replace(chosen, queue=queue)


def _record(session: Reading, user: Inspector, reference: str) -> Record:
    record = session.get(Record, reference)
    if record is None:
        raise HTTPException(404, "No queue holds that record, so nothing can be shown or saved for it.")
    permit(user, "inspect", record.queue)
    return record


def _last_saved(session: Reading, user: Inspector, saved: str = "", late: bool = False) -> dict | None:
    """What the page says about the judgement that led to it."""
    record = session.get(Record, saved) if saved else None
    if record is None or not user.may("inspect", record.queue):
        return None
    judgements = [judgement for judgement in history(session, record) if judgement.reference == saved]
    own = next((judgement for judgement in judgements if judgement.inspector == user.name), None)
    if own is None:
        return None
    other = next((judgement for judgement in judgements if judgement.inspector != user.name), None)
    return {"record": record, "judgement": own, "other": other, "late": late}


Selected = Annotated[Selection, Depends(_selection)]
Shown = Annotated[Record, Depends(_record)]
LastSaved = Annotated[dict | None, Depends(_last_saved)]


@router.get("/queues")
def queues(request: Request, session: Reading, user: Inspector) -> Response:
    found = [queue for queue in session.scalars(select(Queue).order_by(Queue.name)) if user.may("inspect", queue.name)]
    if len(found) == 1:
        return go_to(Selection(found[0].name).link("/queue"))
    listed = [(queue, Selection(queue.name), count(session, Selection(queue.name))) for queue in found]
    return render(request, "inspecting/queues.html", queues=listed)


@router.get("/queue")
def queue_page(request: Request, session: Reading, user: Inspector, selection: Selected, saved: LastSaved) -> Response:
    sought = selection.place["id"]
    records = with_id(session, selection.queue, sought, RECORDS_A_PAGE) if sought else _page(session, user, selection)
    paged = bool(records) and not sought
    return render(
        request,
        "inspecting/queue.html",
        queue=session.get(Queue, selection.queue),
        selection=selection,
        counts=count(session, selection),
        records=records,
        judgements=latest_judgements(session, records),
        claims=request.app.state.claims.of_others(user.name),
        sought=sought,
        may_be_more=len(records) == RECORDS_A_PAGE,
        has_earlier=paged and bool(selection.before(session, records[0], 1)),
        has_later=paged and bool(selection.after(session, records[-1], 1)),
        saved=saved,
    )


def _page(session: Session, user: User, selection: Selection) -> list[Record]:
    """The first one, if no other is asked for or nothing is left on it."""
    records = []
    if before := selection.place["before"]:
        records = selection.before(session, _record(session, user, before), RECORDS_A_PAGE)
    elif after := selection.place["after"]:
        records = selection.after(session, _record(session, user, after), RECORDS_A_PAGE)
    return records or selection.after(session, None, RECORDS_A_PAGE)


@router.get("/records/{reference}")
def record_page(
    request: Request,
    session: Reading,
    user: Inspector,
    record: Shown,
    chosen: Filter,
    saved: LastSaved,
    onward: bool = False,
) -> Response:
    """With `onward`, this record only if it is still free, and else the next one that is."""
    selection = replace(chosen, queue=record.queue)
    if onward:
        free = _next_free(request, session, user, selection, record, including=True) or record
        return go_to(selection.link(f"/records/{free.reference}"))
    return _render_record(request, session, user, record, selection, saved=saved)


def _next_free(
    request: Request, session: Session, user: User, selection: Selection, record: Record, *, including: bool = False
) -> Record | None:
    """The next record that no other inspector has open, which is then this one's."""
    claims = request.app.state.claims
    ahead = [record] if including and record.status == selection.status else []
    ahead += selection.after(session, record, len(claims.of_others(user.name)) + 1)
    return next((each for each in ahead if each.status != OPEN or not claims.take(user.name, each.reference)), None)


@router.post("/records/{reference}")
def judge(
    request: Request,
    session: Reading,
    user: Inspector,
    record: Shown,
    chosen: Filter,
    answer: Annotated[str, Form(alias="verdict")] = "",
    true_category: Field = "",
    note: Field = "",
    form: Field = "",
) -> Response:
    selection = replace(chosen, queue=record.queue)
    true = true_category if answer == "confirmed" and true_category else None
    source = f"form {form[:32] or secrets.token_hex(8)}"
    judgement = Judgement(record.reference, answer, user.name, source, true, note.replace("\r\n", "\n").strip())
    # Many inspectors who each hold one connection while they wait for a second would empty the pool.
    session.close()
    try:
        with request.app.state.store.judging(record.queue) as ledger:
            if (first := ledger.was_sent(judgement)) and not first.agrees_with(judgement):
                raise InputError(f"This form was already saved as {first.in_words}. Save again to change that.")
            receipt = ledger.add(judgement)
    except InputError as error:
        return _render_record(request, session, user, record, selection, refused=judgement, problem=str(error))
    following = _next_free(request, session, user, selection, record)
    path = f"/records/{following.reference}" if following else "/queue"
    return go_to(selection.link(path, saved=record.reference, late="1" if receipt.was_retired else ""))


def _render_record(
    request: Request,
    session: Session,
    user: User,
    record: Record,
    selection: Selection,
    *,
    saved: dict | None = None,
    refused: Judgement | None = None,
    problem: str | None = None,
) -> Response:
    judgements = history(session, record)
    current = next((judgement for judgement in judgements if judgement.reference == record.reference), None)
    # Another's verdict is not filled in, or Enter would save it under this inspector's name.
    own = current if current and current.inspector == user.name else None
    return render(
        request,
        "inspecting/record.html",
        422 if problem else 200,
        record=record,
        selection=selection,
        levels=session.get_one(Queue, record.queue).levels,
        counts=count(session, selection),
        previous=selection.before(session, record, 1),
        following=selection.after(session, record, 1),
        history=judgements,
        holder=request.app.state.claims.take(user.name, record.reference) if record.status == OPEN else None,
        current=current,
        chosen=refused or own,
        note=refused.note if refused else "",
        form=secrets.token_hex(8),
        saved=saved,
        problem=problem,
    )


@router.get("/workbook")
def download_workbook(session: Reading, selection: Selected) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{workbook.file_name(selection)}"'}
    return Response(workbook.export(session, selection), headers=headers, media_type=workbook.MEDIA_TYPE)


@router.post("/workbook")
def upload_workbook(
    request: Request, session: Reading, user: Inspector, selection: Selected, file: UploadFile
) -> Response:
    session.close()
    outcome = workbook.import_judgements(request.app.state.store, selection.queue, file.file, user.name)
    return render(request, "inspecting/imported.html", selection=selection, outcome=outcome)
