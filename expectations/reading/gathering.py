"""Untyped rows from one or more sources, gathered under the spec's column names."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from expectations.errors import InputError
from expectations.reading.limits import check_bytes, check_shape
from expectations.reading.parsing.cells import Cells
from expectations.reading.parsing.numbers import POINT_IF_NO_COMMA
from expectations.reading.sources.raw import RawTable, joined
from expectations.spelling import spelled_as


class Piece(NamedTuple):
    raw: RawTable
    columns: dict[str, pa.Array]
    positions: np.ndarray


@dataclass
class Gathered:
    source: str
    pieces: list[Piece] = field(default_factory=list)
    start: int = 0
    """How many rows came before these."""
    rows: int = 0
    size: int = 0
    names: dict[str, None] = field(default_factory=dict)

    def add(self, piece: Piece) -> None:
        self.pieces.append(piece)
        self.rows += len(piece.positions)
        self.size += sum(cells.nbytes for cells in piece.columns.values())
        self.names |= dict.fromkeys(piece.columns)
        check_shape(self.source, self.rows, len(self.names))
        check_bytes(self.source, self.size)

    def require_rows(self) -> None:
        if not self.start + self.rows:
            raise InputError(f"{self.source} has no rows of data. Export it again, with at least one below the header.")

    def cells(self, name: str, missing: tuple[str, ...] = ()) -> Cells:
        """Empty in the rows of a file that lacks the column. The files' own codes are added to `missing`."""
        array = joined([cells[name] if name in cells else pa.nulls(len(rows)) for _, cells, rows in self.pieces])
        labels: dict[str, str] = {}
        for raw, columns, _ in self.pieces:
            if name in columns and (raw.missing or raw.labels):
                own = spelled_as(name, raw.names) or name
                missing, labels = (*missing, *raw.missing.get(own, ())), labels | raw.labels.get(own, {})
        return Cells(name, array, self.source, self.locate, tuple(dict.fromkeys(missing)), self.start, labels)

    @property
    def decimal(self) -> str | None:
        """The mark that these kinds of file use when nothing shows otherwise."""
        customs = {piece.raw.decimal for piece in self.pieces}
        return None if None in customs else agreed(customs) or POINT_IF_NO_COMMA

    def locate(self, row: int) -> str:
        for raw, _, positions in self.pieces:
            if row < len(positions):
                return raw.locate(int(positions[row]))
            row -= len(positions)
        raise IndexError(row)


def pieces_of(raw: RawTable, names: list[str], in_use: Collection[str]) -> Iterator[Piece]:
    if faults := [raw.faults[i] for i, name in enumerate(names) if i in raw.faults and name in in_use]:
        raise InputError(faults[0])
    return (Piece(raw, dict(zip(names, columns, strict=True)), rows) for columns, rows in raw.parts if len(rows))


def agreed(votes: Iterable[str | None]) -> str | None:
    cast = set(votes) - {None}
    return cast.pop() if len(cast) == 1 else None
