"""Cell suppression: which totals can be published without a small one following from them by arithmetic.

A published rate is a sum over a set of rows. Whatever can be derived by adding and subtracting such sums lies in the
linear span of the sets, so sets are taken one at a time for as long as that span gives nothing away. This is the
query auditing of Chin and Ozsoyoglu (IEEE Transactions on Software Engineering, 1982).
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from riskmodels.metrics.groups import FEWEST_SHOWN

ZERO = 1e-7  # Far above the rounding error of sums of 0 and 1, and far below any residual that is not zero.


class Span:
    """The span of some of the rows of `sets`, kept as an orthonormal basis by Gram and Schmidt's method."""

    def __init__(self, sets: csr_array) -> None:
        self.gram = (sets @ sets.T).toarray()
        self.basis = np.empty((0, len(self.gram)))
        """Each direction as a combination of the sets."""

    def direction(self, index: int) -> np.ndarray | None:
        """The one that this set would add; None if it is in the span already."""
        combination = -self.basis.T @ (self.basis @ self.gram[index])
        combination[index] += 1
        squared_length = combination @ self.gram @ combination
        return combination / np.sqrt(squared_length) if squared_length > ZERO else None

    def add(self, index: int) -> None:
        if (direction := self.direction(index)) is not None:
            self.basis = np.vstack([self.basis, direction])


class Disclosure:
    """What a reader can work out about one figure, as its sums over more and more `sets` are published.

    The columns of `sets` are atoms: rows that no set tells apart. `rows` counts those of each atom that the figure
    is about. `protected` holds the sets that are too small to publish, and `depths` says how finely each is cut.
    """

    def __init__(self, sets: csr_array, rows: np.ndarray, protected: csr_array, depths: np.ndarray) -> None:
        self.sets, self.rows, self.protected = sets[:, rows > 0], rows[rows > 0], protected[:, rows > 0]
        self.depths, self.depth = depths, -1
        self.published: list[int] = []
        self.known = self.known_of_the_rest = Span(self.sets)
        # What the published sums leave open of two random figures. A set's sum is known where this adds up to zero.
        self.unknown = np.random.default_rng(0).normal(size=(len(self.rows), 2))

    def allows(self, index: int, depth: int) -> bool:
        """Sets must come from the coarsest to the finest."""
        if (direction := self.known.direction(index)) is None:
            return True
        self._descend(depth)
        # Else it adds only knowledge of small sets. Even their sum tells on each, whenever it is all or nothing.
        return self.known_of_the_rest.direction(index) is not None and not self._gives_away(self._after(direction))

    def publish(self, index: int) -> None:
        if (direction := self.known.direction(index)) is not None:
            self.unknown = self._after(direction)
            self.known.add(index)
            self.known_of_the_rest.add(index)
            self.published.append(index)

    def _descend(self, depth: int) -> None:
        """A group may be made up of small finer cells and still be shown, so those count only from their own depth."""
        if depth > self.depth:
            covered = self.protected[self.depths <= depth].sum(axis=0) > 0
            self.depth, self.known_of_the_rest = depth, Span(self.sets[:, ~covered])
            for index in self.published:
                self.known_of_the_rest.add(index)

    def _after(self, direction: np.ndarray) -> np.ndarray:
        unit = self.sets.T @ direction
        return self.unknown - np.outer(unit, unit @ self.unknown)

    def _gives_away(self, unknown: np.ndarray) -> bool:
        """Whether a protected set would be known, or a small atom, or the sum or difference of two tiny ones."""
        of_sets = (self.protected @ unknown)[self.protected.sum(axis=1) > 0]
        small = np.flatnonzero(self.rows < FEWEST_SHOWN)
        small = small[np.argsort(np.abs(unknown[small, 0]))]
        of_atoms, rows = np.abs(unknown[small]), self.rows[small]
        of_pairs = np.diff(of_atoms, axis=0)[rows[1:] + rows[:-1] < FEWEST_SHOWN]
        return any((np.abs(each) < ZERO).all(axis=1).any() for each in (of_sets, of_atoms, of_pairs))


def publishable(figures: Sequence[Disclosure], depths: Sequence[int], *, total_is_known: bool) -> np.ndarray:
    """Which sets are safe for all these figures, preferring the earlier ones. The first set is the whole table."""
    shown = np.zeros(len(depths), dtype=bool)
    for index, depth in enumerate(depths):
        shown[index] = all(figure.allows(index, depth) for figure in figures) if index else total_is_known
        for figure in figures if shown[index] else ():
            figure.publish(index)
    return shown
