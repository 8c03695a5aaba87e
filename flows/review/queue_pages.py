"""The queue, one record with its judgement, and the queue as a workbook."""

import secrets
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response, UploadFile
from sqlalchemy import select
from sqlalchemy.orm import Session

from expectations.errors import InputError
from flows.review import workbook
from flows.review.selection import Selection, count, history, latest_judgements, with_id
from flows.review.tables import Judgement, Queue, Record
from flows.review.web import Field, Inspector, Reading, go_to, render, signed_in_inspector

RECORDS_A_PAGE = 25

router = APIRouter(dependencies=[Depends(signed_in_inspector)])
Status = Literal["open", "confirmed", "correct", "unsure"]


def _selection(session: Reading, queue: str, status: Status = "open", category: str = "") -> Selection:
    if session.get(Queue, queue) is None:
        raise HTTPException(404, "There is no queue of that name.")
    return Selection(queue, status, category)


def _record(session: Reading, reference: str) -> Record:
    record = session.get(Record, reference)
    if record is None:
        raise HTTPException(404, "No queue holds that record, so nothing can be shown or saved for it.")
    return record


def _last_saved(session: Reading, inspector: Inspector, saved: str = "", late: bool = False) -> dict | None:
    """What the page says about the judgement that led to it."""
    record = session.get(Record, saved) if saved else None
    judgements = [judgement for judgement in history(session, record) if judgement.reference == saved] if record else []
    own = next((judgement for judgement in judgements if judgement.inspector == inspector), None)
    if own is None:
        return None
    other = next((judgement for judgement in judgements if judgement.inspector != inspector), None)
    return {"record": record, "judgement": own, "other": other, "late": late}


Selected = Annotated[Selection, Depends(_selection)]
Shown = Annotated[Record, Depends(_record)]
LastSaved = Annotated[dict | None, Depends(_last_saved)]


@router.get("/")
def queues(request: Request, session: Reading) -> Response:
    found = session.scalars(select(Queue).order_by(Queue.name)).all()
    if len(found) == 1:
        return go_to(Selection(found[0].name).link("/queue"))
    listed = [(queue, Selection(queue.name), count(session, Selection(queue.name))) for queue in found]
    return render(request, "queues.html", queues=listed)


@router.get("/queue")
def queue_page(
    request: Request,
    session: Reading,
    selection: Selected,
    saved: LastSaved,
    after: str = "",
    before: str = "",
    id: str = "",
) -> Response:
    if id := id.strip():
        records = with_id(session, selection.queue, id)
    elif before:
        records = selection.before(session, _record(session, before), RECORDS_A_PAGE)
    else:
        records = selection.after(session, _record(session, after) if after else None, RECORDS_A_PAGE)
    paged = bool(records) and not id
    return render(
        request,
        "queue.html",
        queue=session.get(Queue, selection.queue),
        selection=selection,
        counts=count(session, selection),
        records=records,
        judgements=latest_judgements(session, records),
        sought=id,
        has_earlier=paged and bool(selection.before(session, records[0], 1)),
        has_later=paged and bool(selection.after(session, records[-1], 1)),
        saved=saved,
    )


@router.get("/records/{reference}")
def record_page(
    request: Request, session: Reading, record: Shown, saved: LastSaved, status: Status = "open", category: str = ""
) -> Response:
    return _render_record(request, session, record, Selection(record.queue, status, category), saved=saved)


@router.post("/records/{reference}")
def judge(
    request: Request,
    session: Reading,
    inspector: Inspector,
    record: Shown,
    status: Status = "open",
    category: str = "",
    answer: Annotated[str, Form(alias="verdict")] = "",
    true_category: Field = "",
    note: Field = "",
    form: Field = "",
) -> Response:
    selection = Selection(record.queue, status, category)
    true = true_category if answer == "confirmed" and true_category else None
    source = f"form {form[:32] or secrets.token_hex(8)}"
    judgement = Judgement(record.reference, answer, inspector, source, true, note.replace("\r\n", "\n").strip())
    # Many inspectors who each hold one connection while they wait for a second would empty the pool.
    session.close()
    try:
        with request.app.state.store.judging(record.queue) as ledger:
            receipt = ledger.add(judgement)
    except InputError as error:
        return _render_record(request, session, record, selection, refused=judgement, problem=str(error))
    following = selection.after(session, record, 1)
    path = f"/records/{following[0].reference}" if following else "/queue"
    return go_to(selection.link(path, saved=record.reference, late="1" if receipt.was_retired else ""))


def _render_record(
    request: Request,
    session: Session,
    record: Record,
    selection: Selection,
    *,
    saved: dict | None = None,
    refused: Judgement | None = None,
    problem: str | None = None,
) -> Response:
    judgements = history(session, record)
    current = next((judgement for judgement in judgements if judgement.reference == record.reference), None)
    return render(
        request,
        "record.html",
        422 if problem else 200,
        record=record,
        selection=selection,
        levels=session.get_one(Queue, record.queue).levels,
        counts=count(session, selection),
        previous=selection.before(session, record, 1),
        following=selection.after(session, record, 1),
        history=judgements,
        chosen=refused or current,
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
    request: Request, session: Reading, inspector: Inspector, selection: Selected, file: UploadFile
) -> Response:
    session.close()
    outcome = workbook.import_judgements(request.app.state.store, selection.queue, file.file, inspector)
    return render(request, "imported.html", selection=selection, outcome=outcome)
