"""What a run and an inspector write to the review database: queues and judgements."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sqlalchemy import case, delete, func, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session, sessionmaker

from audits.checks.crossliers.queue import QUEUE_COLUMNS
from audits.data.history import JUDGEMENT_COLUMNS
from expectations.errors import InputError
from expectations.spelling import spelled_as
from flows.review.database import open_database
from flows.review.tables import ANSWERS, OPEN, RETIRED, Judgement, Queue, Record, Tally, now

LONGEST_NOTE = 4000  # About a page, and well within what a workbook's cell holds.
RECORDS_A_BATCH = 2000  # Bounds the memory that the driver needs for a long queue.


@dataclass(frozen=True)
class Receipt:
    added: bool
    """False where it says nothing new: its form or workbook had brought it before, or it repeats one's own."""
    earlier: Judgement | None = None
    """Another inspector's judgement, which counted until now."""
    was_retired: bool = False


class ReviewStore:
    def __init__(self, url: str) -> None:
        self.engine = open_database(url)
        self.session = sessionmaker(self.engine, expire_on_commit=False)

    def close(self) -> None:
        self.engine.dispose()

    def publish(self, name: str, run_id: str, queue: pd.DataFrame, levels: Sequence[str] = ()) -> None:
        """Replace this spec's open records in one step. Judged records stay as their inspector saw them."""
        records = _as_records(name, run_id, queue)
        named = {record[side] for record in records for side in ("declared", "suggested")} - {None}
        header = {"run_id": run_id, "published_at": now(), "levels": sorted({*map(str, levels), *named})}
        with self.session.begin() as session:
            # Writing the header first takes the lock that `judging` waits for.
            session.execute(
                self._insert(Queue)
                .values(name=name, **header)
                .on_conflict_do_update(index_elements=["name"], set_=header)
            )
            session.execute(update(Record).filter_by(queue=name, status=OPEN).values(status=RETIRED))
            reopen = self._insert(Record)
            reopen = reopen.on_conflict_do_update(
                index_elements=["reference"],
                set_={column: reopen.excluded[column] for column in [*QUEUE_COLUMNS, "run_id", "status", "copies"]},
                where=Record.status == RETIRED,
            )
            for start in range(0, len(records), RECORDS_A_BATCH):
                session.connection().execute(reopen, records[start : start + RECORDS_A_BATCH])
            _recount(session, name)

    def judgements(self, name: str) -> pd.DataFrame:
        """The latest judgement on each judged record, oldest first. Only a confirmed one has a true category."""
        latest = select(func.max(Judgement.number)).group_by(Judgement.reference)
        true_category = case((Judgement.answer == "confirmed", Judgement.true_category))
        query = (
            select(Record.key, Record.fingerprint, Judgement.answer, true_category, Record.declared, Record.score)
            .join_from(Judgement, Record)
            .where(Record.queue == name, Judgement.number.in_(latest))
            .order_by(Judgement.number)
        )
        with self.session() as session:
            return pd.DataFrame(session.execute(query).all(), columns=JUDGEMENT_COLUMNS)

    @contextmanager
    def judging(self, name: str) -> Iterator[Ledger]:
        """Add judgements to one queue, alone. They are on disk when the block ends."""
        with self.session.begin() as session:
            session.execute(update(Queue).filter_by(name=name).values(name=name))
            yield Ledger(session, session.get_one(Queue, name), self._insert(Tally))

    def _insert(self, table: type) -> Any:
        return (sqlite if self.engine.dialect.name == "sqlite" else postgresql).insert(table)


@dataclass(frozen=True)
class Ledger:
    session: Session
    queue: Queue
    insert_tally: Any

    def record(self, reference: str) -> Record:
        record = self.session.get(Record, reference)
        if record is None or record.queue != self.queue.name:
            raise InputError("No record in this queue has that reference.")
        return record

    def add(self, judgement: Judgement, *, knowing: int | None = None) -> Receipt:
        """`knowing` is the number of the last judgement that existed when this one's workbook was made."""
        record = self.record(judgement.reference)
        if judgement.true_category and (level := spelled_as(judgement.true_category, self.queue.levels)):
            judgement.true_category = level
        self._refuse_if_unusable(judgement, record)
        history = self.session.scalars(
            select(Judgement).filter_by(reference=record.reference).order_by(Judgement.number.desc())
        ).all()
        sent_before = next((earlier for earlier in history if earlier.source == judgement.source), None)
        if sent_before and sent_before.agrees_with(judgement) and sent_before.note == judgement.note:
            return Receipt(added=False)
        latest = history[0] if history else None
        own = latest if latest and latest.inspector == judgement.inspector else None
        if own and own.agrees_with(judgement) and judgement.note in ("", own.note):
            return Receipt(added=False)
        if knowing is not None:
            _refuse_if_outdated(judgement, history, knowing)
        receipt = Receipt(added=True, earlier=None if own else latest, was_retired=record.status == RETIRED)
        self.session.add(judgement)
        self._count(record, -1)
        record.status = judgement.answer
        self._count(record, +1)
        return receipt

    def was_sent(self, judgement: Judgement) -> Judgement | None:
        """What the same form brought first."""
        query = select(Judgement).filter_by(reference=judgement.reference, source=judgement.source)
        return self.session.scalars(query).first()

    def _refuse_if_unusable(self, judgement: Judgement, record: Record) -> None:
        category = judgement.true_category
        if judgement.answer not in ANSWERS:
            raise InputError(f'"{judgement.answer}" is not a verdict. Choose confirmed, correct or unsure.')
        if len(judgement.note) > LONGEST_NOTE:
            raise InputError(f"The note is longer than {LONGEST_NOTE:,} characters. Shorten it.")
        if category is None:
            return
        if category not in (record.declared, record.suggested) and category not in self.queue.levels:
            raise InputError(f'"{category}" is not a known {record.column}. Leave it empty and name it in the note.')
        if judgement.answer == "confirmed" and category == record.declared:
            raise InputError(f'"Confirmed" says that "{category}" is wrong, so it cannot be the true {record.column}.')
        if judgement.answer == "correct" and category != record.declared:
            raise InputError(f'"Correct" says that "{record.declared}" is right, but "{category}" is given as true.')

    def _count(self, record: Record, change: int) -> None:
        tally = {"queue": record.queue, "declared": record.declared, "status": record.status}
        self.session.execute(
            self.insert_tally.values(**tally, records=change).on_conflict_do_update(
                index_elements=list(tally), set_={"records": Tally.records + change}
            )
        )


def _refuse_if_outdated(judgement: Judgement, history: Sequence[Judgement], knowing: int) -> None:
    """A workbook may be mended and imported again, but must not undo what its inspector has said elsewhere since."""
    own = next((earlier for earlier in history if earlier.inspector == judgement.inspector), None)
    if own and own.number > knowing and own.source != judgement.source and not own.agrees_with(judgement):
        raise InputError(
            f"This workbook is older than your own verdict of {own.given_at:%Y-%m-%d}: {own.in_words}. "
            "That one stands; change it on the record's page if the workbook is right."
        )


def _as_records(name: str, run_id: str, queue: pd.DataFrame) -> list[dict[str, Any]]:
    """One for each key and fingerprint: identical rows without an id are judged together."""
    frame = queue.reindex(columns=list(QUEUE_COLUMNS)).astype(object)
    records: dict[str, dict[str, Any]] = {}
    for entry in frame.where(frame.notna(), None).to_dict("records"):
        named = json.dumps([name, entry["key"], entry["fingerprint"]])
        reference = hashlib.sha256(named.encode()).hexdigest()[:24]
        fresh = {**entry, "reference": reference, "queue": name, "run_id": run_id, "status": OPEN, "copies": 0}
        records.setdefault(reference, fresh)["copies"] += 1
    return list(records.values())


def _recount(session: Session, name: str) -> None:
    groups = (Record.queue, Record.status, Record.declared)
    counts = select(*groups, func.count()).filter_by(queue=name).group_by(*groups)
    session.execute(delete(Tally).filter_by(queue=name))
    session.execute(insert(Tally).from_select(["queue", "status", "declared", "records"], counts))
