"""The model's terms: the shared design, with wild values reined in, curves added and everything centred."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from riskmodels.design import Design
from riskmodels.encoding import Column, Encoder
from riskmodels.selective.curves import Curve, needed_curves
from riskmodels.selective.weights import known, quantiles

LEVEL_TERMS = 300  # For all categories together. The curvature costs a pass over the rows for each coordinate.
MOST_LEVELS = 40  # For one category, whose rarer levels would be too thin for a verdict.
CELLS_TO_CHOOSE_CURVES = 10_000_000  # Bounds the time. A bend that so many cells do not show is slight.
CELLS_AT_A_TIME = 2_000_000  # 16 MB.
INTERCEPT = "intercept"


@dataclass(frozen=True)
class Terms:
    design: Design
    fences: list[list[float] | None]
    """For each column, the range to which its numbers are clipped, so that a few wild ones cannot set its scale."""
    curves: list[Curve]
    means: list[float]

    @classmethod
    def fit(cls, encoder: Encoder, codes: np.ndarray, rows: np.ndarray, *, curves: bool) -> Self:
        """`rows` has the outcome, the decision and the weight, as the kernel takes them."""
        weight = rows[2]
        numeric = [i for i, column in enumerate(encoder.columns) if column.levels is None]
        fences = [_fence(*known(codes[:, i], weight)) if i in numeric else None for i in range(codes.shape[1])]
        codes = _clipped(codes, fences)
        columns = [
            _standardised(column, *known(codes[:, i], weight)) if i in numeric else column
            for i, column in enumerate(encoder.columns)
        ]
        max_levels = int(np.clip(LEVEL_TERMS // max(1, len(encoder.categorical)), 3, MOST_LEVELS))
        design = Design.fit(Encoder(columns), max_levels=max_levels)
        bent: list[Curve] = []
        if curves and numeric:
            sample = _sample(codes, CELLS_TO_CHOOSE_CURVES // (len(design.terms) + 2 * len(numeric)))
            bent = needed_curves(design.matrix(codes[sample]), codes[sample], numeric, rows[:, sample])
        terms = cls(design, fences, bent, [])
        means = sum(weight[part] @ block for part, block in terms._blocks(codes)) / weight.sum()
        return replace(terms, means=[0.0, *np.asarray(means)[1:].tolist()])

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each term's `feature` and `kind`, indexed by a name for people."""
        columns = self.design.encoder.columns
        rows: list[tuple[str, str | None, str]] = [(INTERCEPT, None, INTERCEPT)]
        for term in self.design.terms:
            column = columns[term.column]
            level = column.levels[term.level] if column.levels and term.kind == "level" else None
            suffix = {"number": "", "level": f"={level}", "rare": " (rare levels)", "gap": " (missing)"}[term.kind]
            rows.append((column.name + suffix, column.name, term.kind))
        for curve in self.curves:
            name = columns[curve.column].name
            rows += [(f"{name} (curve {i + 1})", name, "curve") for i in range(curve.width)]
        return pd.DataFrame(rows, columns=["term", "feature", "kind"]).set_index("term")

    def of(self, features: Any) -> np.ndarray:
        """Which terms belong to these features."""
        return self.table["feature"].isin(list(features)).to_numpy()

    def blocks(self, codes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Rows by terms, some rows at a time."""
        for rows, block in self._blocks(codes):
            block -= self.means
            yield rows, block

    def lines(self, codes: np.ndarray) -> np.ndarray:
        """Terms by rows in single precision, as the kernel reads them."""
        matrix = np.empty((len(self.table), len(codes)), dtype=np.float32)
        for rows, block in self.blocks(codes):
            matrix[:, rows] = block.T
        return matrix

    def _blocks(self, codes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        size = CELLS_AT_A_TIME // max(20, len(self.table))
        for start in range(0, len(codes), size):
            part = _clipped(codes[start : start + size], self.fences)
            bends = [curve.matrix(part[:, curve.column]).T for curve in self.curves]
            yield slice(start, start + size), np.vstack([np.ones(len(part)), self.design.matrix(part).T, *bends]).T

    def to_data(self) -> dict[str, Any]:
        return {
            "columns": self.design.encoder.to_data(),
            "design": self.design.to_data(),
            "fences": self.fences,
            "curves": [asdict(curve) for curve in self.curves],
            "means": self.means,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        design = Design.from_data(Encoder.from_data(data["columns"]), data["design"])
        return cls(design, data["fences"], [Curve(**curve) for curve in data["curves"]], data["means"])


def _standardised(column: Column, seen: np.ndarray, weight: np.ndarray) -> Column:
    """With the population's mean and standard deviation."""
    if len(seen) == 0 or np.ptp(seen) == 0:
        return column
    mean = np.average(seen, weights=weight)
    return replace(column, mean=float(mean), scale=float(np.sqrt(np.average((seen - mean) ** 2, weights=weight))))


def _fence(seen: np.ndarray, weight: np.ndarray) -> list[float] | None:
    """Twice the span of the middle 98% beyond it on either side: 11 standard deviations for a normal column."""
    low, high = quantiles(seen, weight, [0.01, 0.99]).tolist() if len(seen) else (0.0, 0.0)
    return [low - 2 * (high - low), high + 2 * (high - low)] if high > low else None


def _clipped(codes: np.ndarray, fences: list[list[float] | None]) -> np.ndarray:
    low, high = np.array([fence or [-np.inf, np.inf] for fence in fences]).T
    return np.clip(codes, low, high)


def _sample(codes: np.ndarray, size: int) -> np.ndarray | slice:
    """Rows picked by their values, so that their order does not matter."""
    if len(codes) <= size:
        return slice(None)
    return np.argsort(pd.util.hash_pandas_object(pd.DataFrame(codes), index=False).to_numpy())[:size]
