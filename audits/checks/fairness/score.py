"""The existing score, read in its own direction: whom it selects, and for whom that is good."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.scorers import Existing
from expectations.messages import listed, shown
from riskmodels.metrics.group_rates import group_rates, impact_ratios
from riskmodels.metrics.groups import with_intersections
from riskmodels.metrics.weights import median


@dataclass(frozen=True)
class ExistingScore:
    """Every array has an entry for each record, and NaN where it has no score."""

    records: Records
    name: str
    higher_is_better: bool
    points: np.ndarray

    @classmethod
    def of(cls, records: Records, existing: Existing) -> Self:
        return cls(records, existing.column or "model output", existing.higher_is_better, existing.points)

    @property
    def risk(self) -> np.ndarray:
        return -self.points if self.higher_is_better else self.points

    @property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.points)

    @property
    def known(self) -> np.ndarray:
        """Has both a score and an outcome."""
        return self.scored & self.records.observed

    @cached_property
    def median(self) -> float:
        return median(self.points[self.scored], self.records.weights_of(self.scored))

    @cached_property
    def above_median(self) -> np.ndarray:
        return self._where(self.points > self.median)

    @cached_property
    def threshold(self) -> float | None:
        """None for "above the median". Where the median is the top score, as with a mostly-yes flag, that is used."""
        spec = self.records.spec
        if (given := spec.fairness.threshold) is not None:
            return spec.columns.score.points(given) if spec.columns.score and not spec.model else float(given)
        return self.median if np.nanmax(self.points) == self.median else None

    @cached_property
    def selected(self) -> np.ndarray:
        return self.above_median if self.threshold is None else self._where(self.points >= self.threshold)

    @cached_property
    def favoured(self) -> np.ndarray:
        """Got the result that is good for the subject."""
        return self.good(self.selected)

    @property
    def marked_safe(self) -> np.ndarray:
        return self.selected if self.higher_is_better else 1 - self.selected

    @property
    def selection_is_good(self) -> bool:
        return self.records.spec.fairness.is_good(safe=self.higher_is_better)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The sensitive columns and their intersections."""
        return with_intersections(self.records.sensitive)

    def good(self, high: np.ndarray) -> np.ndarray:
        """Turns scoring high into the good result, or the other way round."""
        return high if self.selection_is_good else 1 - high

    def rates(self, high: np.ndarray) -> dict[str, pd.DataFrame]:
        """For each of `groups`, the rate and impact ratio of the good result, and the `high_rate` itself."""
        good = self.good(high)
        tables = {
            name: impact_ratios(group_rates(good, values, self.records.entities, weight=self.records.weights))
            for name, values in self.groups.items()
        }
        return {name: table.assign(high_rate=self.good(table["rate"])) for name, table in tables.items()}

    @property
    def good_result(self) -> str:
        return "selected" if self.selection_is_good else "not selected"

    def fare(self, good: bool) -> str:
        """What happens to those who get the good or the bad result, for a sentence that must stand alone."""
        is_selected = good == self.selection_is_good
        if self.higher_is_better:
            return "score high enough to be selected" if is_selected else "score too low to be selected"
        return f"are rated {'high' if is_selected else 'low'} risk"

    @property
    def direction(self) -> str:
        rule = f"above the median ({self.median:.6g})" if self.threshold is None else f"of {self.threshold:.6g} or more"
        if (order := self.records.roles.order) and not self.records.model:
            chosen = [order[int(place)] for place in np.unique(self.points[self.selected == 1])]
            rule = (
                f"of {listed(chosen).replace(' and ', ' or ')}" if chosen else f"above {shown(order[int(self.median)])}"
            )
        meaning = "better for the subject" if self.higher_is_better else "riskier, and so worse for the subject"
        if self.records.spec.fairness.flagged == "benefit":
            meaning = f"{'safer' if self.higher_is_better else 'riskier'}, and being flagged as risky is a benefit"
        return (
            f"A higher {self.name} is taken to be {meaning}. A score {rule} counts as selected, "
            f"so the good result is being {self.good_result}."
        )

    def _where(self, holds: np.ndarray) -> np.ndarray:
        return np.where(self.scored, holds, np.nan)
