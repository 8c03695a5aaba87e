"""Whether a model keeps `constraints.monotone`, for every row and not merely on average."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from audits.probing import Probe, donors_across

MOST_VALUES = 48  # A step for about every 3% of the rows.
MOST_ROWS = 300  # A breach that holds for one row in a hundred is then found 19 times in 20.


@dataclass(frozen=True)
class Sweep:
    """Some rows' risks as one column rises, with all else as it is."""

    column: str
    direction: str
    values: np.ndarray
    risks: np.ndarray
    """(rows, values)."""
    weight: np.ndarray | None
    tolerance: float

    @cached_property
    def setbacks(self) -> np.ndarray:
        """How far each step goes the wrong way, as (rows, steps); zero where it does not."""
        wrong = np.diff(self.risks) * (-1 if self.direction == "rises" else 1)
        return np.where(wrong > self.tolerance, wrong, 0)

    @property
    def is_broken(self) -> bool:
        return bool(self.setbacks.any())

    @property
    def share(self) -> float:
        """Of the rows, for which it is broken somewhere."""
        return float(np.average(self.setbacks.any(axis=1), weights=self.weight))

    @property
    def ranges(self) -> np.ndarray:
        """The two ends of each run of steps that go the wrong way for some row."""
        return self.values[np.flatnonzero(np.diff(self.setbacks.any(axis=0), prepend=False, append=False))].reshape(
            -1, 2
        )

    @cached_property
    def worst(self) -> tuple[int, int, float]:
        """The nearest two values between which rows move furthest the wrong way, and the mean move of those that do."""
        wrong = self.risks * (-1 if self.direction == "rises" else 1)
        starts, stops = np.triu_indices(len(self.values), 1)
        moves = wrong[:, stops] - wrong[:, starts]
        moves[moves <= self.tolerance] = 0
        weight = np.ones(len(moves)) if self.weight is None else self.weight
        pair = np.lexsort((stops - starts, -(weight[:, None] * moves).sum(axis=0)))[0]
        return starts[pair], stops[pair], float(np.average(moves[:, pair], weights=weight * (moves[:, pair] > 0)))


def sweeps(probe: Probe) -> list[Sweep]:
    """One for each constrained column that the model is given. It cannot break a rule about any other."""
    records, found = probe.records, []
    rules = {name: way for name, way in records.spec.constraints.monotone.items() if name in probe.scorer.reads}
    for name, direction in rules.items():
        values = records.frame[name]
        donors = donors_across(values, MOST_VALUES)
        rows = probe.rows("monotone", MOST_ROWS, len(donors) * len(rules), values.notna().to_numpy())
        if len(donors) > 1 and len(rows):
            risks, weight = probe.sweep(rows, name, donors), records.weights_of(rows)
            found.append(Sweep(name, direction, values.to_numpy()[donors], risks, weight, probe.tolerance))
    return found


def broken_rules(probe: Probe) -> tuple[str, ...]:
    """The columns whose rule it breaks."""
    return tuple(sweep.column for sweep in sweeps(probe) if sweep.is_broken)
