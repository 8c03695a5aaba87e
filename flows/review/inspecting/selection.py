"""The part of a queue that an inspector is looking at. Only a search for part of an id reads it all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

from sqlalchemy import Select, Tuple, func, or_, select, tuple_
from sqlalchemy.orm import Session

from flows.review.tables import OPEN, RETIRED, Judgement, Record, Tally


@dataclass(frozen=True)
class Selection:
    queue: str
    status: str = OPEN
    category: str = ""
    place: Mapping[str, str] = field(default_factory=dict)
    """The page of the list (`after` or `before` a record) and the `id` sought. Links keep them, for the way back."""

    def link(self, path: str, **changes: str) -> str:
        query = {"queue": self.queue, "status": self.status, "category": self.category, **self.place, **changes}
        return f"{path}?{urlencode({name: value for name, value in query.items() if value})}"

    @property
    def top(self) -> Selection:
        return replace(self, place={})

    def records(self) -> Select:
        """Highest score first."""
        query = select(Record).filter_by(queue=self.queue, status=self.status)
        query = query.filter_by(declared=self.category) if self.category else query
        return query.order_by(Record.score.desc(), Record.reference.desc())

    def after(self, session: Session, record: Record | None, count: int) -> list[Record]:
        query = self.records() if record is None else self.records().where(_place() < _place(record))
        return list(session.scalars(query.limit(count)))

    def before(self, session: Session, record: Record, count: int) -> list[Record]:
        upwards = self.records().order_by(None).order_by(Record.score, Record.reference)
        return list(session.scalars(upwards.where(_place() > _place(record)).limit(count)))[::-1]


def _place(record: Record | type[Record] = Record) -> Tuple:
    return tuple_(record.score, record.reference)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Counts:
    by_status: Counter[str]
    """Within the chosen category."""
    by_category: Counter[str]
    """Within the chosen status."""

    @property
    def total(self) -> int:
        return self.by_status.total()

    @property
    def judged(self) -> int:
        return self.total - self.by_status[OPEN]


def count(session: Session, selection: Selection) -> Counts:
    counts = Counts(Counter(), Counter())
    tallies = select(Tally.declared, Tally.status, Tally.records).filter_by(queue=selection.queue)
    for category, status, records in session.execute(tallies.where(Tally.status != RETIRED, Tally.records > 0)):
        counts.by_category[category] += records if status == selection.status else 0
        counts.by_status[status] += records if selection.category in ("", category) else 0
    return counts


def with_id(session: Session, queue: str, wanted: str, most: int) -> list[Record]:
    """The records with that very id; failing that, those whose id holds it in either case, shortest first."""
    query = select(Record).filter_by(queue=queue).where(Record.status != RETIRED).limit(most)
    if found := list(session.scalars(query.filter_by(id=wanted))):
        return sorted(found, key=lambda record: record.status != OPEN)
    # SQLite knows the two cases of English letters only.
    spellings = {wanted, wanted.upper(), wanted.lower(), wanted.title()} if not wanted.isascii() else {wanted}
    holds = or_(*(Record.id.icontains(each, autoescape=True) for each in spellings))
    ids = select(Record.id).filter_by(queue=queue).where(holds).correlate(None)  # The index alone answers this.
    return list(session.scalars(query.where(Record.id.in_(ids)).order_by(func.length(Record.id), Record.id)))


def latest_judgements(session: Session, records: Sequence[Record]) -> dict[str, Judgement]:
    """The judgement that counts on each of these records that has one, by reference."""
    judged = [record.reference for record in records if record.status != OPEN]
    query = select(Judgement).where(Judgement.reference.in_(judged)).order_by(Judgement.number)
    return {judgement.reference: judgement for judgement in session.scalars(query)}


def history(session: Session, record: Record) -> list[Judgement]:
    """Every judgement on this record, also those from when it had other values. Latest first."""
    query = select(Judgement).join(Record).where(Record.queue == record.queue, Record.key == record.key)
    return list(session.scalars(query.order_by(Judgement.number.desc())))
