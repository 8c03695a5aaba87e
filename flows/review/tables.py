"""The review database's tables. A change here needs a migration in `migrations/versions`."""

from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import JSON, DateTime, Dialect, Double, ForeignKey, Index, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, mapped_column

from flows.review.roles import Role

OPEN = "open"
RETIRED = "retired"
ANSWERS = ("confirmed", "correct", "unsure")


class StorableText(TypeDecorator[str]):
    """PostgreSQL refuses the null character, which a cell or a note may hold."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\N{REPLACEMENT CHARACTER}")


def now() -> datetime:
    """Times are stored in UTC without a zone, which both databases give back unchanged."""
    return datetime.now(UTC).replace(tzinfo=None)


class Base(DeclarativeBase):
    type_annotation_map = {str: StorableText, float: Double, datetime: DateTime}


class Queue(Base):
    """One for each spec."""

    __tablename__ = "queues"

    name: Mapped[str] = mapped_column(primary_key=True)
    run_id: Mapped[str]
    published_at: Mapped[datetime]
    levels: Mapped[list[str]] = mapped_column(JSON)


class Record(Base):
    """A record with the values that it had when it was queued. Changed values make another one.

    Its status is `open`, its latest judgement, or `retired` once a run no longer lists it. A retired record is kept
    so that a judgement from an old page or workbook still finds it.
    """

    __tablename__ = "records"
    __table_args__ = (
        Index("records_by_status", "queue", "status", "score", "reference"),
        Index("records_by_category", "queue", "status", "declared", "score", "reference"),
        Index("records_by_id", "queue", "id"),
        Index("records_by_key", "queue", "key"),
    )

    reference: Mapped[str] = mapped_column(primary_key=True)
    """A digest of queue, key and fingerprint, so it names the same record in every run and every database."""
    queue: Mapped[str] = mapped_column(ForeignKey("queues.name"))
    key: Mapped[str]
    fingerprint: Mapped[str]
    status: Mapped[str]
    run_id: Mapped[str]
    row: Mapped[int]
    id: Mapped[str | None]
    copies: Mapped[int]
    column: Mapped[str]
    declared: Mapped[str]
    suggested: Mapped[str | None]
    score: Mapped[float]
    kind: Mapped[str]
    reasons: Mapped[str]
    caution: Mapped[str | None]
    details: Mapped[list[dict[str, Any]]] = mapped_column(JSON)
    similar: Mapped[list[dict[str, Any]]] = mapped_column(JSON)
    values: Mapped[dict[str, str | None]] = mapped_column(JSON)

    @property
    def title(self) -> str:
        return self.id or f"Row {self.row}"


class Tally(Base):
    """Records by category and status, kept in step so that no page has to count a long queue."""

    __tablename__ = "tallies"

    queue: Mapped[str] = mapped_column(ForeignKey("queues.name"), primary_key=True)
    declared: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[str] = mapped_column(primary_key=True)
    records: Mapped[int]


class Judgement(MappedAsDataclass, Base, eq=False):
    """An inspector's answer on a record, which users know as a verdict. Triggers refuse to change or delete one."""

    __tablename__ = "verdicts"

    number: Mapped[int] = mapped_column(primary_key=True, init=False)
    reference: Mapped[str] = mapped_column(ForeignKey("records.reference"), index=True)
    answer: Mapped[str] = mapped_column("verdict")
    inspector: Mapped[str]
    source: Mapped[str]
    """The form or workbook on which it was given, so that sending that again adds nothing."""
    true_category: Mapped[str | None] = mapped_column(default=None)
    note: Mapped[str] = mapped_column(default="")
    given_at: Mapped[datetime] = mapped_column(default_factory=now)

    @property
    def in_words(self) -> str:
        truly = self.answer == "confirmed" and self.true_category
        return f"confirmed, truly {self.true_category}" if truly else self.answer

    def agrees_with(self, other: Judgement) -> bool:
        return self.in_words == other.in_words


class StoredAnswer(Base):
    """An `Answer` to a finding. Triggers refuse to change or delete one."""

    __tablename__ = "answers"
    __table_args__ = (Index("answers_by_finding", "spec", "finding", "number"),)

    number: Mapped[int] = mapped_column(primary_key=True)
    spec: Mapped[str]
    finding: Mapped[str]
    state: Mapped[str]
    owner: Mapped[str]
    due: Mapped[date | None]
    until: Mapped[date | None]
    text: Mapped[str]
    account: Mapped[str]
    given_at: Mapped[datetime]
    run_id: Mapped[str]
    summary: Mapped[str]
    severity: Mapped[str]
    size: Mapped[float | None]


class Account(Base):
    __tablename__ = "accounts"

    name: Mapped[str] = mapped_column(primary_key=True)
    password_hash: Mapped[str]
    role: Mapped[Role] = mapped_column(StorableText)
    specs: Mapped[list[str]] = mapped_column(JSON)


class SignIn(Base):
    __tablename__ = "sign_ins"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str] = mapped_column(ForeignKey("accounts.name", ondelete="CASCADE"))
    expires_at: Mapped[datetime]
