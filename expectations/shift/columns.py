"""How one column differs between reference rows and current rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype

from expectations.shares import MIN_SIZE, Contrast, cohens_h, compare_shares, share_z
from expectations.shift.course import Span
from riskmodels.encoding import FEWEST_ROWS_TO_NAME, Column
from riskmodels.metrics.weights import effective_size, part

TESTS_PER_COLUMN = 3  # Gaps, unseen levels, and values or levels: Bonferroni's divisor.
CUT_QUANTILES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)  # Deciles, and tails.
CELLS_TRIED = 5  # Cells are ranked as if rows were independent. With clusters or weights, the first may not be.
MIN_CHANGE_OF_GAPS = 0.02  # Near zero, Cohen's h would make a finding of a quarter of a point.
UNSEEN_INFLATION = 3.0
"""The reference's lone levels estimate the chance of an unseen one with up to three times a binomial variance."""


@dataclass(frozen=True)
class Movement:
    """One way in which the data moved.

    `contrast` compares the share of rows that shows it best: those above `cut` (values), at `level` (levels), empty
    (gaps), at an unseen level (new_levels), alike in `column` and `other` (relation), or that a classifier takes for
    current (combination). `deviations` is the change of the mean in standard deviations.
    """

    column: str
    kind: Literal["values", "levels", "new_levels", "gaps", "relation", "combination", "absent"]
    direction: Literal["up", "down", "wider", "narrower", "changed"]
    contrast: Contrast
    cut: float | None = None
    level: str | None = None
    other: str | None = None
    deviations: float | None = None
    span: Span | None = None
    """The periods in which it shows, where they are clear."""
    of_span: bool = False
    """The contrast is of those periods against the others, not of the current rows against the reference."""
    seasonal: bool = False
    """Like seasons were compared."""
    centred: bool = False
    """The `cut` counts from the month's median."""

    @property
    def size(self) -> float:
        return self.contrast.size

    @property
    def p_value(self) -> float:
        return self.contrast.p_value

    def bonferroni(self, tests: float) -> Self:
        """With its p-value corrected for being one of so many tests."""
        return replace(self, contrast=replace(self.contrast, p_value=min(1.0, self.p_value * tests)))


@dataclass(frozen=True)
class Stacked:
    """A column's reference and current rows as one array of the encoder's codes."""

    column: Column
    codes: np.ndarray
    is_current: np.ndarray
    clusters: np.ndarray | None = None
    weight: np.ndarray | None = None
    dispersion: float = 1.0
    """How many times more the periods vary than their rows explain."""
    centred: bool = False
    """Each month's median has been subtracted."""

    @classmethod
    def of(
        cls,
        reference: pd.Series,
        current: pd.Series,
        clusters: np.ndarray | None = None,
        weight: np.ndarray | None = None,
    ) -> Self:
        values = pd.concat([reference, current], ignore_index=True).rename(reference.name)
        # 0.1 in single precision is above 0.1 in double, which would move every row that holds it.
        if is_float_dtype(values) and any(str(side.dtype).lower() == "float32" for side in (reference, current)):
            values = values.astype("float32")
        column = Column.fit(values)
        return cls(column, column.encode(values), np.arange(len(values)) >= len(reference), clusters, weight)

    def where(self, rows: np.ndarray) -> Self:
        clusters, weight = part(self.clusters, rows), part(self.weight, rows)
        return replace(self, codes=self.codes[rows], is_current=self.is_current[rows], clusters=clusters, weight=weight)

    def compare(self, hit: np.ndarray, inflation: float = 1.0) -> Contrast:
        return compare_shares(
            hit, self.is_current, self.clusters, weight=self.weight, inflation=inflation, dispersion=self.dispersion
        )

    @property
    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        return self.codes[~self.is_current], self.codes[self.is_current]

    @property
    def weights(self) -> list[np.ndarray | None]:
        """Of each side, scaled to add up to its effective sample size, so that they can be tested as counts."""
        if self.weight is None:
            return [None, None]
        sides = self.weight[~self.is_current], self.weight[self.is_current]
        return [side * effective_size(side) / side.sum() for side in sides]

    @property
    def sizes(self) -> list[float]:
        """The effective sample size of each side."""
        sides = ~self.is_current, self.is_current
        return [int(s.sum()) if self.weight is None else effective_size(self.weight[s]) for s in sides]


Test = Callable[[Stacked, float], list[Movement]]
"""Compares the two sides, as one of so many tests."""


def column_movements(stacked: Stacked, *, alpha: float, tests: float = 1, min_size: float = MIN_SIZE) -> list[Movement]:
    """What changed in the column's gaps, and in its values or levels, as one of `tests` columns."""

    def credible(movement: Movement | None) -> list[Movement]:
        corrected = movement.bonferroni(tests * TESTS_PER_COLUMN) if movement else None
        return [corrected] if corrected and corrected.contrast.stands_out(alpha, min_size) else []

    if stacked.weight is not None:
        stacked = stacked.where(stacked.weight > 0)
    gap = np.isnan(stacked.codes)
    gaps = stacked.compare(gap)
    noticeable = abs(gaps.second - gaps.first) >= MIN_CHANGE_OF_GAPS
    movements = credible(Movement(stacked.column.name, "gaps", _direction(gaps), gaps) if noticeable else None)
    filled = stacked.where(~gap) if gap.any() else stacked
    if filled.is_current.all() or not filled.is_current.any():
        return movements
    if stacked.column.levels is None:
        return movements + credible(_values(filled, min_size))
    # New levels take their share from the old ones, which is no second change.
    return movements + (credible(_new_levels(filled)) or credible(_levels(filled, min_size)))


def column_test(*, alpha: float, tests: float = 1, min_size: float = MIN_SIZE) -> Test:
    return lambda stacked, more: column_movements(stacked, alpha=alpha, tests=tests * more, min_size=min_size)


def _values(stacked: Stacked, min_size: float) -> Movement | None:
    (reference, current), (before, after), sizes = stacked.sides, stacked.weights, stacked.sizes
    cuts = _cuts(np.sort(stacked.codes))
    above = [_above(reference, before, cuts), _above(current, after, cuts)]
    best = _clearest(stacked, above, lambda i: stacked.codes > cuts[i], min_size)
    if best is None:
        return None
    cell, contrast = best
    mean = np.average(reference, weights=before)
    spread = np.sqrt(np.average((reference - mean) ** 2, weights=before)) if np.ptp(reference) else stacked.column.scale
    deviations = float((np.average(current, weights=after) - mean) / spread)
    movement = Movement(
        stacked.column.name, "values", _direction(contrast), contrast, cut=float(cuts[cell]), deviations=deviations
    )
    if not stacked.centred and np.array_equal(pd.unique(stacked.codes[stacked.codes > cuts[cell]]), [1]):
        movement = replace(movement, level="1")
    rises = cohens_h(above[0] / sizes[0], above[1] / sizes[1])
    if min(rises.max(), -rises.min()) > contrast.size / 2:
        movement = replace(movement, direction="wider" if rises.argmax() > rises.argmin() else "narrower")
    return movement.bonferroni(len(cuts))


def _above(values: np.ndarray, weight: np.ndarray | None, cuts: np.ndarray) -> np.ndarray:
    if weight is None:
        return len(values) - np.sort(values).searchsorted(cuts, side="right")
    return np.array([weight[values > cut].sum() for cut in cuts])


def _cuts(ordered: np.ndarray) -> np.ndarray:
    """The quantiles; for one that many rows share, also the value below it, so that both its edges are watched."""
    quantiles = ordered[(np.array(CUT_QUANTILES) * len(ordered)).astype(int)]
    first, after = ordered.searchsorted(quantiles), ordered.searchsorted(quantiles, side="right")
    shared = (after - first > 0.01 * len(ordered)) & (first > 0)
    return np.union1d(quantiles[after < len(ordered)], ordered[first[shared] - 1])


def _levels(stacked: Stacked, min_size: float) -> Movement | None:
    counts = _level_counts(stacked)
    mass = counts if stacked.weight is None else _level_counts(stacked, stacked.weights)
    best = _clearest(stacked, mass, lambda i: stacked.codes == i, min_size)
    if best is None:
        return None
    cell, contrast = best
    level = _name(stacked, cell, counts[0][cell] + counts[1][cell])
    return Movement(stacked.column.name, "levels", _direction(contrast), contrast, level=level).bonferroni(
        len(counts[0])
    )


def _new_levels(stacked: Stacked) -> Movement | None:
    """Unseen levels, against the share of reference rows whose level no other reference row has (Good and Turing)."""
    before, after = _level_counts(stacked)
    codes = stacked.codes.astype(int)
    holders = before
    if stacked.clusters is not None:
        pairs = pd.DataFrame({"level": codes, "cluster": stacked.clusters})[~stacked.is_current].drop_duplicates()
        holders = np.bincount(pairs["level"], minlength=len(before))
    unseen = holders[codes] == np.where(stacked.is_current, 0, 1)
    contrast = stacked.compare(unseen, UNSEEN_INFLATION if ((holders > 0) & (holders < 5)).any() else 1.0)
    if contrast.second <= contrast.first:
        return None
    commonest = int(np.argmax(after * (before == 0)))
    return Movement(
        stacked.column.name, "new_levels", "up", contrast, level=_name(stacked, commonest, after[commonest])
    )


def _level_counts(stacked: Stacked, weights: Sequence[np.ndarray | None] = (None, None)) -> list[np.ndarray]:
    levels = len(stacked.column.levels or ())
    return [np.bincount(side.astype(int), weight, levels) for side, weight in zip(stacked.sides, weights, strict=True)]


def _name(stacked: Stacked, level: int, rows: int) -> str | None:
    return stacked.column.levels[level] if stacked.column.levels and rows >= FEWEST_ROWS_TO_NAME else None


def _clearest(
    stacked: Stacked, hits: list[np.ndarray], rows_of: Callable[[int], np.ndarray], min_size: float
) -> tuple[int, Contrast] | None:
    """Of the cells with these counts on each side, the one whose share changed most clearly, and by enough."""
    reference, current = stacked.sizes
    large = np.flatnonzero(np.abs(cohens_h(hits[0] / reference, hits[1] / current)) >= min_size)
    order = np.argsort(-share_z(hits[0][large], reference, hits[1][large], current), kind="stable")
    tried = large[order[: 1 if stacked.clusters is None and stacked.weight is None else CELLS_TRIED]]
    contrasts = [(int(cell), stacked.compare(rows_of(cell))) for cell in tried]
    return min(contrasts, key=lambda pair: pair[1].p_value, default=None)


def _direction(contrast: Contrast) -> Literal["up", "down"]:
    return "up" if contrast.second > contrast.first else "down"
