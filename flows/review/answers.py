"""People's answers to findings. Each is kept for good, and the latest on a finding counts."""

from dataclasses import asdict, fields
from datetime import date

from sqlalchemy import ColumnElement, func, insert, select
from sqlalchemy.orm import Session

from audits.data.history import Answer
from audits.report.answers import Life, life
from expectations.errors import InputError
from flows.review.tables import StoredAnswer, now
from flows.workspace.status import OpenFinding

LONGEST_ANSWER = 3000  # What the report shows of any text.


def today() -> date:
    """In UTC, as runs are dated."""
    return now().date()


def add_answer(session: Session, spec: str, answer: Answer) -> None:
    if len(answer.text) > LONGEST_ANSWER:
        raise InputError(f"The answer is longer than {LONGEST_ANSWER:,} characters. Shorten it.")
    if answer.state == "accepted" and (answer.until is None or answer.until < today()):
        raise InputError("To accept a finding, give a date until which it is accepted: today or later.")
    if answer.state in ("accepted", "resolved") and not answer.text:
        raise InputError(f"Say in the answer why the finding is {answer.state}.")
    session.execute(insert(StoredAnswer).values(spec=spec, **asdict(answer)))


def latest_answers(session: Session, spec: str) -> dict[str, Answer]:
    """By the finding's identity."""
    latest = select(func.max(StoredAnswer.number)).filter_by(spec=spec).group_by(StoredAnswer.finding)
    return {answer.finding: answer for answer in _answers(session, StoredAnswer.number.in_(latest))}


def all_answers(session: Session, spec: str, findings: list[str]) -> list[Answer]:
    """Oldest first."""
    return _answers(session, StoredAnswer.spec == spec, StoredAnswer.finding.in_(findings))


def last_answer_numbers(session: Session) -> dict[str, int]:
    """By spec. Each changes with every answer."""
    numbers = select(StoredAnswer.spec, func.max(StoredAnswer.number)).group_by(StoredAnswer.spec)
    return dict(session.execute(numbers).all())


def life_of(finding: OpenFinding, answers: dict[str, Answer]) -> Life:
    return life(answers.get(finding.id), finding, finding.run_id, today())


def _answers(session: Session, *conditions: ColumnElement[bool]) -> list[Answer]:
    columns = (getattr(StoredAnswer, field.name) for field in fields(Answer))
    return [Answer(*row) for row in session.execute(select(*columns).where(*conditions).order_by(StoredAnswer.number))]
