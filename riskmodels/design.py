"""Standardised terms for linear models, built on the encoder's codes."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np

from riskmodels.encoding import Encoder


@dataclass(frozen=True)
class Term:
    """One column of a design matrix. A "rare" term pools every level from position `level` on."""

    column: int
    kind: Literal["number", "level", "rare", "gap"]
    level: int = 0


@dataclass(frozen=True)
class Design:
    """Numbers in standard deviations, levels against the most frequent one, and an indicator for gaps."""

    encoder: Encoder
    terms: list[Term]

    @classmethod
    def fit(cls, encoder: Encoder, *, max_levels: int = 30, min_rows: int = 20) -> Self:
        terms = []
        for i, column in enumerate(encoder.columns):
            if column.counts is None:
                terms.append(Term(i, "number"))
            else:
                kept = max(1, min(max_levels, sum(count >= min_rows for count in column.counts)))
                terms += [Term(i, "level", level) for level in range(1, kept)]
                if sum(column.counts[kept:]) >= min_rows:
                    terms.append(Term(i, "rare", kept))
            if column.gaps >= min_rows:
                terms.append(Term(i, "gap"))
        return cls(encoder, terms)

    def matrix(self, codes: np.ndarray) -> np.ndarray:
        matrix = np.empty((len(codes), len(self.terms)), order="F")
        for j, term in enumerate(self.terms):
            values, column = codes[:, term.column], self.encoder.columns[term.column]
            match term.kind:
                case "number":
                    matrix[:, j] = np.nan_to_num((values - column.mean) / column.scale)
                case "level":
                    matrix[:, j] = values == term.level
                case "rare":
                    matrix[:, j] = values >= term.level
                case "gap":
                    matrix[:, j] = np.isnan(values)
        return matrix

    def to_data(self) -> list[dict[str, Any]]:
        return [asdict(term) for term in self.terms]

    @classmethod
    def from_data(cls, encoder: Encoder, data: list[dict[str, Any]]) -> Self:
        return cls(encoder, [Term(**term) for term in data])
