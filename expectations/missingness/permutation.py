"""A permutation test of whether gaps fall completely at random, and of what each column's gaps depend on."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri
from sklearn.utils import check_random_state

from riskmodels.encoding import Column, as_frame
from riskmodels.metrics.ranking import cluster_codes

BLOCKS = 32  # The cost grows with their number, and 32! orders are far more than any test draws.
ROWS_COPIED = 20_000  # At a time, which bounds the memory.
MOST_LEVELS = 20  # Each is one more term, which costs time and power.
FEWEST_ROWS_IN_LEVEL = 10  # A rarer level may be someone's name, and findings quote it.
TIE = 1e-4
"""Scores this close differ only by the order in which they were summed."""
WEIGHTS = np.array([0.15, 0.03, 0.72, 0.10])
"""How the chance of a false alarm is shared between the statistics of `_summarise`. Hotelling's distance gets most,
since it is Little's statistic where that is at its best: one column with gaps, among normal ones."""

Through = Literal["rank", "spread", "level"]


@dataclass(frozen=True)
class Dependence:
    """Rows where `column` is empty differ in `on`, by `size` standard deviations of its rank, spread or a level."""

    column: str
    on: str
    through: Through
    level: str | None
    size: float
    p_value: float
    """Corrected for all pairs of columns."""


@dataclass(frozen=True)
class McarTest:
    p_value: float
    dependences: tuple[Dependence, ...] = ()
    """For each pair of columns the clearest dependence, if its p-value is at most 0.05; clearest first."""


def mcar_test(frame: Any, *, permutations: int = 999, groups: Any = None, random_state: Any = 0) -> McarTest:
    """Test whether the gaps of any column depend on the values of the others.

    Gaps are set against each other column's ranks, spread and levels, and again after permuting the rows of the table
    of gaps. No distribution is assumed. Columns that go missing together are no evidence against the hypothesis, and
    no test can see gaps that depend only on the missing value itself.

    Parameters
    ----------
    frame : DataFrame
        With text, categories and gaps as they come. An infinity counts as a gap.
    permutations : int
        The smallest possible p-value is about one over this.
    groups : array, optional
        Each row's entity. Rows of one entity are not exchangeable, so one of each is drawn.
    random_state : int, RandomState or None

    Examples
    --------
    >>> age = np.arange(100.0)
    >>> test = mcar_test(pd.DataFrame({"age": age, "income": np.where(age < 70, age % 7, np.nan)}))
    >>> test.p_value < 0.01, test.dependences[0].column, test.dependences[0].on
    (True, 'income', 'age')
    """
    rng = check_random_state(random_state)
    frame = as_frame(frame)
    rows = rng.permutation(len(frame))
    if (clusters := cluster_codes(groups)) is not None:
        rows = rows[~pd.Index(clusters[rows]).duplicated()]
    columns = [_Tally.of(values, rows) for _, values in frame.items()]
    gappy = [i for i, column in enumerate(columns) if 0 < column.counts.sum() < len(rows)]
    if not gappy or (terms := _Terms.of(columns)) is None:
        return McarTest(1.0)

    orders = _Permutations.draw(len(rows), permutations, rng)
    summaries, observed = [], []
    for column in gappy:
        gap = columns[column].index < 0
        z, sizes = _z_scores(gap, terms, orders)
        z[:, terms.source == column] = 0
        tempered = _tempered(z, gap, terms)
        summaries.append(_summarise(z, tempered, terms))
        observed.append((tempered[0].copy(), sizes))
    by_centre, by_spread, jointly, in_all = np.moveaxis(np.array(summaries), 1, 0)
    statistics = [by_centre.max(axis=0), by_spread.max(axis=0), jointly.max(axis=0), in_all.sum(axis=0)]
    largest = np.maximum(statistics[0], statistics[1])
    dependences = _dependences(list(frame.columns), gappy, observed, terms, largest)
    return McarTest(_combined_p_value(np.array(statistics)), dependences)


class _View(NamedTuple):
    """One way to look at a column, with a standardised score for each of its distinct values."""

    through: Through
    level: str | None
    scores: np.ndarray
    skew: float


@dataclass(frozen=True)
class _Tally:
    """A column by its distinct values, in rising order, so that each is ranked and scored only once."""

    levels: list[str] | None
    distinct: np.ndarray
    counts: np.ndarray
    index: np.ndarray
    """Each row's position in `distinct`, or -1 for a gap."""

    @classmethod
    def of(cls, values: pd.Series, rows: np.ndarray) -> Self:
        column = Column.fit(values)
        codes = column.encode(values)[rows]
        filled, index = ~np.isnan(codes), np.full(len(rows), -1, dtype=np.int32)
        distinct, index[filled], counts = np.unique(codes[filled], return_inverse=True, return_counts=True)
        return cls(column.levels, distinct, counts, index)

    def views(self) -> list[_View]:
        if len(self.distinct) < 2:
            return []
        if self.levels is not None:
            # Of two levels, the second says nothing more.
            most = 1 if len(self.levels) == 2 else MOST_LEVELS
            common = self.distinct[(self.counts >= FEWEST_ROWS_IN_LEVEL) & (self.distinct < most)]
            return [self._view("level", self.distinct == code, self.levels[int(code)]) for code in common]
        ranks = self.counts.cumsum() - (self.counts - 1) / 2
        normal_scores = ndtri(ranks / (self.counts.sum() + 1))
        spread = [self._view("spread", np.abs(normal_scores))] if len(self.distinct) > 2 else []
        return [self._view("rank", normal_scores), *spread]

    def _view(self, through: Through, scores: np.ndarray, level: str | None = None) -> _View:
        shares = self.counts / self.counts.sum()
        centred = scores - shares @ scores
        standard = centred / np.sqrt(shares @ centred**2)
        return _View(through, level, standard, (shares * standard) @ standard**2)


@dataclass(frozen=True)
class _Terms:
    """What gaps may depend on, standardised, with 0 where the term's own column is empty."""

    values: np.ndarray
    known: np.ndarray
    """Whether each column of the table is filled."""
    source: np.ndarray
    through: np.ndarray
    levels: tuple[str | None, ...]
    skew: np.ndarray
    whitening: np.ndarray
    """Decorrelates the ranks and levels of the columns without gaps."""

    @classmethod
    def of(cls, columns: list[_Tally]) -> Self | None:
        found = [(i, view) for i, column in enumerate(columns) for view in column.views()]
        if not found:
            return None
        values = np.empty((len(columns[0].index), len(found)), dtype=np.float32, order="F")
        for term, (i, view) in enumerate(found):
            values[:, term] = np.append(view.scores, 0).astype(np.float32)[columns[i].index]
        known = np.array([column.index >= 0 for column in columns], dtype=np.float32).T
        source, through = np.array([i for i, _ in found]), np.array([view.through for _, view in found])
        levels, skew = tuple(view.level for _, view in found), np.array([view.skew for _, view in found], np.float32)
        complete = known.min(axis=0) == 1
        whitening = _whitening(values, complete[source] & (through != "spread"))
        return cls(values, known, source, through, levels, skew, whitening)


def _whitening(values: np.ndarray, used: np.ndarray) -> np.ndarray:
    parts = (values[start : start + ROWS_COPIED, used] for start in range(0, len(values), ROWS_COPIED))
    products = sum((part.T @ part).astype(float) for part in parts)
    eigenvalues, vectors = np.linalg.eigh(products / len(values))
    independent = eigenvalues > 1e-3
    whitening = np.zeros((len(used), independent.sum()), dtype=np.float32)
    whitening[used] = vectors[:, independent] / np.sqrt(eigenvalues[independent])
    return whitening


@dataclass(frozen=True)
class _Permutations:
    """Permutations of equal blocks of rows that are in random order; the first leaves every block in place.

    They form a group, so the test is as exact as one that permutes single rows. But one pass for each block gives the
    sums for every pairing of two blocks, and from those a permutation costs the same however many rows there are.
    """

    blocks: int
    length: int
    pairings: sparse.csr_array

    @classmethod
    def draw(cls, rows: int, permutations: int, rng: np.random.RandomState) -> Self:
        length = max(1, rows // BLOCKS)
        blocks = rows // length
        partner = rng.random((permutations + 1, blocks)).argsort(axis=1)
        partner[0] = np.arange(blocks)
        pairs = (partner * blocks + np.arange(blocks)).ravel()
        pairings = sparse.csr_array(
            (np.ones(len(pairs), dtype=np.float32), pairs, np.arange(0, len(pairs) + 1, blocks)),
            shape=(permutations + 1, blocks * blocks),
        )
        return cls(blocks, length, pairings)

    def sums(self, gap: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Under each permutation, the sum of `values` over the rows with a gap. Leftover rows stay in place."""
        end, weight = self.blocks * self.length, gap.astype(np.float32)
        by_pair = weight[:end].reshape(self.blocks, -1) @ values[:end].reshape(self.blocks, self.length, -1)
        return self.pairings @ by_pair.reshape(self.blocks**2, -1) + weight[end:] @ values[end:]


def _z_scores(gap: np.ndarray, terms: _Terms, orders: _Permutations) -> tuple[np.ndarray, np.ndarray]:
    """Each term's z-score under each permutation, and its observed difference in standard deviations.

    Each score is scaled by its own count of gaps among the rows that have the term, so that columns that are empty
    together, or never together, do not look dependent.
    """
    empty = orders.sums(gap, terms.known)
    variance = np.maximum(empty * (1 - empty / np.maximum(terms.known.sum(axis=0), 1)), 0.5)[:, terms.source]
    sums = orders.sums(gap, terms.values)
    return sums / np.sqrt(variance), sums[0] / variance[0]


def _tempered(z: np.ndarray, gap: np.ndarray, terms: _Terms) -> np.ndarray:
    """Scores shrunk as in Bernstein's inequality, lest a rare gap that meets a rare level drown out all the rest."""
    share = gap.mean()
    skew = terms.skew * np.float32((1 - 2 * share) / np.sqrt(share * (1 - share) * len(gap)))
    return np.abs(z) / np.sqrt(1 + np.maximum(skew * z, 0) / 3)


def _summarise(z: np.ndarray, tempered: np.ndarray, terms: _Terms) -> list[np.ndarray]:
    """The largest score of a rank or level, the largest of a spread, Hotelling's distance and the sum of squares."""
    spread = terms.through == "spread"
    centres = tempered[:, ~spread]
    return [
        centres.max(axis=1, initial=0),
        tempered[:, spread].max(axis=1, initial=0),
        ((z @ terms.whitening) ** 2).sum(axis=1),
        (centres**2).sum(axis=1),
    ]


def _combined_p_value(statistics: np.ndarray) -> float:
    """The share of permutations whose most extreme statistic is as extreme as the observed one.

    Each statistic is put on a scale where a step of 1 makes its tail about ten times as thin.
    """
    tenth, hundredth = np.quantile(statistics, [0.9, 0.99], axis=1, keepdims=True)
    rarity = (statistics - tenth) / np.maximum(hundredth - tenth, 100 * TIE) + np.log10(WEIGHTS)[:, None]
    extremity = rarity[np.ptp(statistics, axis=1) > TIE].max(axis=0, initial=-np.inf)
    return float(np.mean(extremity >= extremity[0] - 10 * TIE))


def _dependences(
    names: list[str], gappy: list[int], observed: list[Any], terms: _Terms, largest: np.ndarray
) -> tuple[Dependence, ...]:
    scores, sizes = np.moveaxis(np.array(observed), 1, 0)
    p_values = (len(largest) - np.sort(largest).searchsorted(scores - TIE)) / len(largest)
    clearest: dict[tuple[str, str], Dependence] = {}
    # In a column with a floor, a rise also shows as spread. The plainer account wins unless it is much the weaker.
    clarity = scores * np.where(terms.through == "spread", 0.7, 1)
    for row, term in sorted(np.argwhere(p_values <= 0.05).tolist(), key=lambda cell: -clarity[*cell]):
        pair = names[gappy[row]], names[terms.source[term]]
        size, p_value = float(sizes[row, term]), float(p_values[row, term])
        clearest.setdefault(pair, Dependence(*pair, terms.through[term].item(), terms.levels[term], size, p_value))
    return tuple(clearest.values())
