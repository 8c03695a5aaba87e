"""Whether two tables are samples of one population, and if not, what moved."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from expectations.errors import InputError
from expectations.shares import Contrast
from expectations.shift.columns import Movement, Stacked, column_test
from expectations.shift.course import Calendar
from expectations.shift.joint import changed_combination, changed_relations, rows_of_each_side
from expectations.shift.over_time import trace
from riskmodels.encoding import as_frame
from riskmodels.metrics.ranking import cluster_codes

JOINT_ROWS = 20_000  # A side. The smallest joint change that counts is 20 standard errors there, so more add only time.
ALPHA_SHARES = {"columns": 0.8, "relations": 0.1, "classifier": 0.1}  # Most shift shows in single columns.


@dataclass(frozen=True)
class Shift:
    """What moved, largest first. Each movement's p-value is corrected for everything that was tested."""

    movements: tuple[Movement, ...]
    labels: dict[str, Any]
    """Each compared column's label in the caller's tables, by its name as text."""
    seasonal: tuple[str, ...] = ()
    """The columns that were compared with the same seasons."""

    @property
    def shifted(self) -> bool:
        return bool(self.movements)

    @property
    def columns(self) -> list[Any]:
        """The columns that moved, alone or together."""
        names = [name for movement in self.movements for name in (movement.column, movement.other) if name is not None]
        return [self.labels[name] for name in dict.fromkeys(names)]

    @property
    def table(self) -> pd.DataFrame:
        """One row for each movement, with its direction and size."""
        fields = ["column", "kind", "direction", "size", "p_value", "deviations", "cut", "level", "other"]
        rows = [[*(getattr(m, name) for name in fields), m.contrast.first, m.contrast.second] for m in self.movements]
        return pd.DataFrame(rows, columns=[*fields, "reference_share", "current_share"])


def detect_shift(
    reference: Any,
    current: Any,
    *,
    alpha: float = 0.03,
    groups: Any = None,
    sample_weight: Any = None,
    calendar: Calendar | None = None,
    random_state: Any = 0,
) -> Shift:
    """Compare two tables: each column's values, levels and gaps, each pair of columns, and all columns together.

    A change counts only if it is both beyond chance and large enough to matter. Single columns are compared on all
    rows, and columns together on at most 20,000 a side.

    Parameters
    ----------
    reference, current : DataFrame
        With text, categories and gaps as they come. An infinity counts as a gap, and a column that one lacks as moved.
    alpha : float
        The most that two samples of one population may alarm, over all tests.
    groups : array, optional
        The entity of each reference row and then of each current row, where rows of one entity resemble each other.
    sample_weight : array, optional
        How many rows of its population each row stands for, in the order of `groups`. All must be above zero.
    calendar : Calendar, optional
        The rows' times, in that order too. Seasons are then allowed for, and changes dated.
    random_state : int, RandomState or None

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> before, after = (pd.DataFrame(rng.normal(size=(500, 2)), columns=["weight", "price"]) for _ in range(2))
    >>> detect_shift(before, after.assign(price=after["price"] + 1)).columns
    ['price']
    """
    labels = {str(label): label for table in (reference, current) for label in getattr(table, "columns", ())}
    reference, current = as_frame(reference), as_frame(current)
    if not (len(reference) and len(current)):
        raise InputError(f"Shift needs rows on both sides, but they have {len(reference)} and {len(current)}.")
    for name, values in (("groups", groups), ("sample_weight", sample_weight)):
        if values is not None and len(values) != len(reference) + len(current):
            raise InputError(f"`{name}` needs one value for each reference row, followed by one for each current row.")
    weight = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weight is not None and not (np.isfinite(weight) & (weight > 0)).all():
        raise InputError("`sample_weight` needs a finite number above zero for each row.")
    names = list(dict.fromkeys([*reference, *current]))
    shared = [name for name in names if name in reference and name in current]
    clusters, seed = cluster_codes(groups), int(check_random_state(random_state).randint(2**31))
    sample = rows_of_each_side(np.arange(len(reference) + len(current)) >= len(reference), JOINT_ROWS, seed)

    movements = [_absent(name, name in current) for name in names if name not in shared]
    unmoved, seasonal = [], []
    test = column_test(alpha=alpha, tests=len(shared) / ALPHA_SHARES["columns"])
    for name in shared:
        stacked = Stacked.of(reference[name], current[name], clusters, weight)
        traced = trace(stacked, calendar, test, search=True)
        movements += traced.movements
        seasonal += [name] * traced.seasonal
        if traced.steady and pd.unique(stacked.codes[sample]).size > 1:
            unmoved.append(stacked.where(sample))
    relations = changed_relations(unmoved, alpha=alpha, tests=1 / ALPHA_SHARES["relations"])
    movements += relations or changed_combination(unmoved, alpha=alpha, tests=1 / ALPHA_SHARES["classifier"], seed=seed)
    movements.sort(key=lambda movement: -movement.size)
    return Shift(tuple(movements), {name: labels.get(name, name) for name in names}, tuple(seasonal))


def _absent(name: str, is_new: bool) -> Movement:
    """The share of rows that have the column goes from all to none, or the reverse."""
    return Movement(name, "absent", "up" if is_new else "down", Contrast(float(not is_new), float(is_new), 0.0, 0.0))
