"""A permutation test of whether gaps fall completely at random, and of what each column's gaps depend on."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.utils import check_random_state

from riskmodels.encoding import Column, Encoder
from riskmodels.metrics.ranking import cluster_codes

BLOCKS = 32
MOST_LEVELS = 20
FEWEST_ROWS_IN_LEVEL = 10
TIE = 1e-4
"""Scores this close differ only by the order in which they were summed."""
WEIGHTS = np.array([0.17, 0.03, 0.77, 0.03])
"""How the chance of a false alarm is shared between the statistics of `_summarise`. Hotelling's distance gets most,
since it is Little's statistic where that is at its best: one column with gaps, among normal ones."""


@dataclass(frozen=True)
class Dependence:
    """Rows where `column` is empty differ in `on`, by `size` standard deviations of its rank, spread or a level."""

    column: str
    on: str
    through: Literal["rank", "spread", "level"]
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
    encoder = Encoder.fit(frame)
    rows = rng.permutation(len(frame))
    if (clusters := cluster_codes(groups)) is not None:
        rows = rows[~pd.Index(clusters[rows]).duplicated()]
    codes = encoder.codes(frame)[rows]
    gaps = np.isnan(codes)
    gappy = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
    if len(gappy) == 0 or (terms := _Terms.of(encoder, codes)) is None:
        return McarTest(1.0)

    shuffles = _Shuffles.draw(len(rows), permutations, rng)
    summaries, observed = [], []
    for column in gappy:
        z, sizes = _scores(gaps[:, column], terms, shuffles)
        z[:, terms.source == column] = 0
        tempered = _tempered(z, gaps[:, column], terms)
        summaries.append(_summarise(z, tempered, terms))
        observed.append((tempered[0].copy(), sizes))
    by_centre, by_spread, jointly, in_all = np.moveaxis(np.array(summaries), 1, 0)
    statistics = [by_centre.max(axis=0), by_spread.max(axis=0), jointly.max(axis=0), in_all.sum(axis=0)]
    largest = np.maximum(statistics[0], statistics[1])
    dependences = _dependences(encoder.names, gappy, observed, terms, largest)
    return McarTest(_combined_p_value(np.array(statistics)), dependences)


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
    def of(cls, encoder: Encoder, codes: np.ndarray) -> Self | None:
        known = ~np.isnan(codes)
        found = []
        for i, column in enumerate(encoder.columns):
            for view, level, seen in _views(column, codes[known[:, i], i]):
                if len(seen) and seen.std() > 0:
                    standard, term = (seen - seen.mean()) / seen.std(), np.zeros(len(codes), dtype=np.float32)
                    term[known[:, i]] = standard
                    found.append((term, i, view, level, (standard * standard * standard).mean()))
        if not found:
            return None
        terms, sources, throughs, levels, skews = zip(*found, strict=True)
        values, source, through = np.array(terms).T.copy(), np.array(sources), np.array(throughs)
        whitening = _whitening(values, known.all(axis=0)[source] & (through != "spread"))
        return cls(values, known.astype(np.float32), source, through, levels, np.array(skews, np.float32), whitening)


def _views(column: Column, seen: np.ndarray) -> list[tuple[str, str | None, np.ndarray]]:
    if column.levels is not None:
        counts = np.bincount(seen.astype(int))[:MOST_LEVELS]
        common = np.flatnonzero(counts >= FEWEST_ROWS_IN_LEVEL)[: len(column.levels) - (len(column.levels) == 2)]
        return [("level", column.levels[level], seen == level) for level in common]
    normal_scores = ndtri(rankdata(seen) / (len(seen) + 1))
    spread = [("spread", None, np.abs(normal_scores))] if len(pd.unique(seen)) > 2 else []
    return [("rank", None, normal_scores), *spread]


def _whitening(values: np.ndarray, used: np.ndarray) -> np.ndarray:
    chosen = values[:, used]
    eigenvalues, vectors = np.linalg.eigh((chosen.T @ chosen).astype(float) / len(values))
    independent = eigenvalues > 1e-3
    whitening = np.zeros((len(used), independent.sum()), dtype=np.float32)
    whitening[used] = vectors[:, independent] / np.sqrt(eigenvalues[independent])
    return whitening


@dataclass(frozen=True)
class _Shuffles:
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


def _scores(gap: np.ndarray, terms: _Terms, shuffles: _Shuffles) -> tuple[np.ndarray, np.ndarray]:
    """Each term's z-score under each permutation, and its observed difference in standard deviations.

    Each score is scaled by its own count of gaps among the rows that have the term, so that columns that are empty
    together, or never together, do not look dependent.
    """
    empty = shuffles.sums(gap, terms.known)
    variance = np.maximum(empty * (1 - empty / np.maximum(terms.known.sum(axis=0), 1)), 0.5)[:, terms.source]
    sums = shuffles.sums(gap, terms.values)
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
    names: list[str], gappy: np.ndarray, observed: list[Any], terms: _Terms, largest: np.ndarray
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
