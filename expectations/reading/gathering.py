"""Untyped rows from one or more sources, gathered under the spec's column names."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from expectations.errors import InputError
from expectations.reading.limits import check_bytes, check_shape
from expectations.reading.sources.raw import Part, RawTable, joined


@dataclass(frozen=True)
class Piece:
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

    def with_rows(self) -> Self:
        if not self.rows:
            raise InputError(f"{self.source} has no rows of data. Export it again, with at least one below the header.")
        return self

    def column(self, name: str) -> pa.ChunkedArray:
        """Empty in the rows of a file that lacks it."""
        return joined(
            [piece.columns[name] if name in piece.columns else pa.nulls(len(piece.positions)) for piece in self.pieces]
        )

    def find(self, row: int) -> tuple[Piece, int]:
        for piece in self.pieces:
            if row < len(piece.positions):
                return piece, row
            row -= len(piece.positions)
        raise IndexError(row)

    def locate(self, row: int) -> str:
        piece, row = self.find(row)
        return piece.raw.locate(int(piece.positions[row]))


def pieces_of(raw: RawTable, names: list[str], only: Collection[str] | None = None) -> Iterator[Piece]:
    def piece(part: Part) -> Piece:
        columns = zip(names, part.columns, strict=True)
        return Piece(raw, {name: cells for name, cells in columns if only is None or name in only}, part.positions)

    return (piece(part) for part in raw.parts if len(part.positions))


def in_batches(source: str, pieces: Iterable[Piece], rows: int) -> Iterator[Gathered]:
    """At least `rows` at a time, since a handful says little about a column's type. The last batch takes the rest."""
    full, growing = None, Gathered(source)
    for piece in pieces:
        growing.add(piece)
        if growing.rows >= rows:
            if full:
                yield full
            full, growing = growing, Gathered(source, start=growing.start + growing.rows)
    if full:
        for piece in growing.pieces:
            full.add(piece)
    yield (full or growing).with_rows()
