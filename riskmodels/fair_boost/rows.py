"""The rows that fair boosting learns from, with each row that entered twice made one again."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object


@dataclass(frozen=True)
class Rows:
    codes: np.ndarray
    outcome: np.ndarray
    """The share of a row's weight that is a case."""
    weight: np.ndarray
    sensitive: pd.DataFrame
    member: np.ndarray
    """As `protected_groups` gives it."""
    units: np.ndarray | None

    def take(self, rows: np.ndarray) -> Self:
        units = None if self.units is None else self.units[rows]
        return type(self)(
            self.codes[rows], self.outcome[rows], self.weight[rows], self.sensitive.iloc[rows], self.member[rows], units
        )

    def merged(self) -> Self:
        """Leave out rows of no weight, and join each case to a non-case of its unit that is the same in all else.

        That is how an untested row enters. The loss stays as it was, on as few as half the rows.
        """
        rows = self if self.weight.all() else self.take(np.flatnonzero(self.weight))
        if rows.units is None:
            return rows
        pair = rows._pairs()
        weight = np.bincount(pair, rows.weight)
        outcome = np.bincount(pair, rows.weight * rows.outcome) / weight
        return replace(rows.take(np.unique(pair, return_index=True)[1]), outcome=outcome, weight=weight)

    def _pairs(self) -> np.ndarray:
        """A number for each row, which at most one row with the other outcome shares."""
        features = hash_pandas_object(pd.DataFrame(self.codes, copy=False), index=False).to_numpy()
        groups = hash_pandas_object(self.sensitive, index=False).to_numpy()
        alike = _numbered(self.units, features, groups)
        turn = pd.Series(alike).groupby(2 * alike + self.outcome, sort=False).cumcount()
        return _numbered(alike, turn.to_numpy())


def _numbered(*keys: np.ndarray | None) -> np.ndarray:
    """Each distinct combination of the keys, in the order in which they appear."""
    return pd.DataFrame(dict(enumerate(keys))).groupby(list(range(len(keys))), sort=False).ngroup().to_numpy()
