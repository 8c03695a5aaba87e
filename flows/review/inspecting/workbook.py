"""The queue as an Excel workbook, and the judgements that come back in it."""

import hashlib
import re
import secrets
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

import pandas as pd
from openpyxl import load_workbook
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from audits.checks.crossliers.usual import GAP
from expectations.errors import InputError
from flows.review.inspecting.selection import Selection, latest_judgements
from flows.review.store import Ledger, ReviewStore
from flows.review.tables import ANSWERS, OPEN, Judgement, Queue, Record
from flows.scoring.export import write_workbook

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
OWN_COLUMNS = ["id", "declared", "suggested", "score", "verdict", "true_category", "note", "reasons", "status"]
OWN_COLUMNS += ["reference"]
READ_BACK = ("id", "verdict", "true_category", "note", "reference")
NOTE_WIDTH = 40  # Characters: a short sentence.
# As the queue writes one. Codes such as 007 or 1.10, and more digits than a spreadsheet keeps, stay text.
NUMBER = r"-?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(,\d{3}){1,4})(\.\d*[1-9])?(e[+-]\d\d)?"
LARGEST_UNPACKED_BYTES = 2**30  # A small zip file can unpack to fill the memory.
ROWS_A_TRANSACTION = 200  # Short transactions let other inspectors save meanwhile.


def file_name(selection: Selection) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", f"review {selection.queue} {selection.status}") + ".xlsx"


def export(session: Session, selection: Selection) -> bytes:
    """The `verdict` cells are empty, so that importing brings back only what the inspector wrote."""
    edition = f"{secrets.token_hex(4)}_{session.scalar(select(func.max(Judgement.number))) or 0}"
    rows = []
    for batch in session.scalars(selection.records().execution_options(yield_per=500)).partitions():
        judgements = latest_judgements(session, batch)
        rows += [_as_row(record, judgements.get(record.reference), edition) for record in batch]
    frame = pd.DataFrame(rows, columns=None if rows else OWN_COLUMNS)
    for name in frame.columns.difference(OWN_COLUMNS):
        frame[name] = _as_numbers(frame[name])
    choices = {"verdict": ANSWERS, "true_category": session.get_one(Queue, selection.queue).levels}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "queue.xlsx")
        write_workbook(frame, path, choices=choices, widths={"note": NOTE_WIDTH})
        return path.read_bytes()


def _as_numbers(texts: pd.Series) -> pd.Series:
    """A column of nothing but numbers and gaps as numbers, so that it sorts; any other as it is."""
    given = texts.dropna().astype(str).loc[lambda given: given != GAP]
    if given.empty or not given.str.fullmatch(NUMBER).all():
        return texts
    return given.str.replace(",", "").astype(float).reindex(texts.index)


def _as_row(record: Record, judgement: Judgement | None, edition: str) -> dict[str, Any]:
    reference = f"{record.reference}-{edition}-{_seal(record.title)}"
    own = [record.title, record.declared, record.suggested, round(record.score, 2), "", "", "", record.reasons]
    values = {
        f"{name} (value)" if _heading(name) in OWN_COLUMNS else name: value for name, value in record.values.items()
    }
    return dict(zip(OWN_COLUMNS, [*own, _status(judgement), reference], strict=True)) | values


def _status(judgement: Judgement | None) -> str:
    if judgement is None:
        return OPEN
    return f"{judgement.in_words} ({judgement.inspector}, {judgement.given_at:%Y-%m-%d}) {judgement.note}".strip()


def _seal(title: str) -> str:
    """Ties a reference to the id beside it, which tells when only some columns were sorted or pasted over.

    Only printable characters count, since a workbook cannot hold all the others.
    """
    kept = "".join(filter(str.isprintable, title.replace("\N{REPLACEMENT CHARACTER}", ""))).strip()
    return hashlib.sha256(kept.encode()).hexdigest()[:8]


@dataclass(frozen=True)
class SheetRow:
    """Cells, under the names of their headings."""

    sheet: str
    line: int
    id: str = ""
    verdict: str = ""
    true_category: str = ""
    note: str = ""
    reference: str = ""

    @property
    def entry(self) -> tuple[str, str | None, str]:
        answer = self.verdict.strip().lower().removesuffix(" as declared")
        return answer, self.true_category if self.true_category.strip() else None, self.note.strip()


@dataclass(frozen=True)
class Remark:
    row: SheetRow
    text: str


@dataclass
class Outcome:
    saved: int = 0
    repeated: int = 0
    empty: int = 0
    unmatched: list[Remark] = field(default_factory=list)
    noteworthy: list[Remark] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """What to say of each column that was not found."""


def import_judgements(store: ReviewStore, queue: str, file: IO[bytes], inspector: str) -> Outcome:
    outcome, filled, entries = Outcome(), [], defaultdict(set)
    for row in _read(file, outcome.unread):
        if any(row.entry):
            filled.append(row)
            entries[row.reference].add(row.entry)
        else:
            outcome.empty += 1
    # An import that was cut off can simply be repeated.
    for start in range(0, len(filled), ROWS_A_TRANSACTION):
        with store.judging(queue) as ledger:
            for row in filled[start : start + ROWS_A_TRANSACTION]:
                try:
                    _save(ledger, row, _judgement(row, inspector, len(entries[row.reference])), outcome)
                except InputError as error:
                    outcome.unmatched.append(Remark(row, str(error)))
    return outcome


def _judgement(row: SheetRow, inspector: str, different_entries: int) -> Judgement:
    parts = re.fullmatch(r"(\w+)-(\w+)-(\w+)", row.reference.strip())
    if parts is None:
        raise InputError("Its reference is empty or was changed, so the record cannot be told for sure.")
    reference, edition, seal = parts.groups()
    answer, true_category, note = row.entry
    if seal != _seal(row.id):
        raise InputError("Its id and its reference belong to different records. Were only some columns sorted?")
    if different_entries > 1:
        raise InputError("The workbook has this record more than once, with different answers.")
    if not answer:
        raise InputError("It has a note or a true category, but no verdict.")
    return Judgement(reference, answer, inspector, f"workbook {edition}", true_category, note)


def _save(ledger: Ledger, row: SheetRow, judgement: Judgement, outcome: Outcome) -> None:
    # Release 0.1.0's workbooks do not say how old they are, so they count as older than any verdict.
    knowing = re.search(r"_(\d{1,18})$", judgement.source)
    receipt = ledger.add(judgement, knowing=int(knowing[1]) if knowing else 0)
    outcome.saved += receipt.added
    outcome.repeated += not receipt.added
    if earlier := receipt.earlier:
        how = "the same way" if earlier.agrees_with(judgement) else "differently"
        outcome.noteworthy.append(Remark(row, f"{earlier.inspector} had judged it {how}: {earlier.in_words}."))
    if receipt.was_retired:
        text = "A newer run has changed or dropped this record. The verdict stays with the values in the workbook."
        outcome.noteworthy.append(Remark(row, text))


def _read(file: IO[bytes], unread: list[str]) -> list[SheetRow]:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED_BYTES:
                raise InputError("The workbook unpacks to more than 1 GB. Delete the rows without a verdict.")
        workbook = load_workbook(file, read_only=True, data_only=True)
        rows = [row for sheet in workbook.worksheets for row in _rows_of(sheet, unread)]
    except InputError:
        raise
    except Exception:  # A damaged file raises whatever the zip or XML parser met first.
        raise InputError(
            "That file is not an Excel workbook, or it is damaged. Save it as .xlsx and try again."
        ) from None
    if not rows:
        raise InputError(
            "The workbook has no rows under the headings id, verdict and reference. "
            "Fill in a workbook that was downloaded here, and keep those columns."
        )
    return rows


def _rows_of(sheet: Any, unread: list[str]) -> Iterator[SheetRow]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    positions: dict[str, int] = {}
    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if not positions:
            headings = [_heading(cell) for cell in cells]
            if {"id", "verdict", "reference"} <= set(headings):
                positions = {name: headings.index(name) for name in READ_BACK if name in headings}
                unread += [_not_read(sheet.title, name, cells) for name in READ_BACK if name not in positions]
        elif read := {
            name: str(cells[at]) for name, at in positions.items() if at < len(cells) and cells[at] is not None
        }:
            yield SheetRow(sheet.title, line, **read)


def _not_read(sheet: str, name: str, headings: Sequence[object]) -> str:
    """A record's own values stand to the right of `reference`, so a strange heading to its left was renamed."""
    left = takewhile(lambda cell: _heading(cell) != "reference", headings)
    strange = ", ".join(f'"{cell}"' for cell in left if cell is not None and _heading(cell) not in OWN_COLUMNS)
    return (
        f'Not read: sheet "{sheet}" has no column headed "{name}"{strange and f", and {strange} is not known"}. '
        "Restore the heading and import the workbook again."
    )


def _heading(cell: object) -> str:
    return str(cell).strip().lower().replace(" ", "_")
