"""The table as the audit sees it: roles resolved, pending outcomes masked and rows split."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from audits.data.sensitive import sensitive_groups
from audits.data.split import apart, apart_if_common, beside, older_than, split
from audits.data.weights import unusable
from audits.spec import Spec
from expectations.derived import is_derived, sources
from expectations.digests import digests
from expectations.reading.table import Table
from expectations.roles import Roles

if TYPE_CHECKING:
    from audits.data.examiners import Examiners
    from audits.user_model import UserModel

DEFAULT_CAPACITY = 0.1  # The top decile, as gains tables have it.


@dataclass(frozen=True)
class Records:
    """Every array has one entry for each row of `frame`; masks are boolean."""

    spec: Spec
    table: Table
    leaks: tuple[str, ...] = ()
    """Columns that give the outcome away or name a row. No model reads one unless the spec lists it as a feature."""
    uncorrected: Records | None = None
    """The records before inspectors' corrections, which must move no row's key, fold or side of the split."""
    model: UserModel | None = None
    """The organisation's own, once an audit has loaded it."""
    model_output: np.ndarray | None = None

    @property
    def frame(self) -> pd.DataFrame:
        return self.table.frame

    @cached_property
    def roles(self) -> Roles:
        return self.spec.roles

    @cached_property
    def features(self) -> list[str]:
        """The columns that candidates read. A date counts by its distance from the time, unless the spec insists."""
        dates = {name for name, rule in self.table.rules.items() if rule.type == "time"}
        return [name for name in self.allowed if name not in dates or name in (self.roles.time, *self.roles.mentioned)]

    @cached_property
    def allowed(self) -> list[str]:
        """The columns that a model may read."""
        features = self.roles.features_of(list(self.frame.columns))
        leaks = set(self.leaks) if self.roles.features is None else set()
        return [name for name in features if leaks.isdisjoint([name, sources(name)[0]])]

    @cached_property
    def in_use(self) -> list[str]:
        """The features, leaks included, and every other column that the spec gives a use."""
        return list(dict.fromkeys([*self.roles.features_of(list(self.frame.columns)), *self.roles.required]))

    @cached_property
    def describing(self) -> list[str]:
        """The columns in use that say something about a row, and do not name it or record what happened to it."""
        roles = self.roles
        others = {roles.id, roles.entity, roles.examiner, roles.time, roles.weight, *roles.flags}
        return [name for name in self.in_use if name not in others and not is_derived(name)]

    @cached_property
    def tested(self) -> np.ndarray:
        """Without a decision column, every row counts as tested."""
        chosen = self._says_yes(self.roles.decision) if self.roles.decision else np.ones(len(self.frame), dtype=bool)
        return chosen | self.random

    @cached_property
    def random(self) -> np.ndarray:
        """Tested at random."""
        return self._says_yes(self.roles.random)

    @cached_property
    def decision(self) -> np.ndarray:
        """1 where tested, 0 where not, and NaN where that is still open."""
        undecided = self.frame[self.roles.decision].isna().to_numpy() if self.roles.decision else False
        return np.where(undecided & ~self.tested, np.nan, self.tested)

    @cached_property
    def pending(self) -> np.ndarray:
        """Not settled yet: tested without an outcome, without a decision, or younger than `known_after`."""
        outcome = self.spec.columns.outcome
        if outcome is None:
            return np.zeros(len(self.frame), dtype=bool)
        pending = (self.tested & self.frame[outcome.column].isna().to_numpy()) | np.isnan(self.decision)
        if outcome.known_after and self.time is not None:
            count, unit = outcome.known_after.split()
            pending |= ~older_than(self.time, pd.DateOffset(**{unit: int(count)}))
        return pending

    @cached_property
    def outcome(self) -> np.ndarray:
        """1 or 0, and NaN where untested or pending."""
        if self.roles.outcome is None:
            return np.full(len(self.frame), np.nan)
        return np.where(self.tested & ~self.pending, self.frame[self.roles.outcome], np.nan)

    @property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.outcome)

    @property
    def time(self) -> pd.Series | None:
        return self.frame[self.roles.time] if self.roles.time else None

    @property
    def key_columns(self) -> list[str]:
        """What names a record: its id, else its values."""
        return [self.roles.id] if self.roles.id else self._known_at_once

    @property
    def _known_at_once(self) -> list[str]:
        later = (self.roles.outcome, self.roles.follow_up, self.roles.weight)
        return [name for name in self.frame.columns if name not in later and not is_derived(name)]

    @cached_property
    def keys(self) -> np.ndarray:
        """A 64-bit name for each record that survives re-sorting and growth. Identical rows without an id share one."""
        if self.uncorrected:
            return self.uncorrected.keys
        keys = digests(self.frame[self.key_columns]).copy()
        if self.roles.id and (unnamed := self.frame[self.roles.id].isna().to_numpy()).any():
            keys[unnamed] = digests(self.frame.loc[unnamed, self._known_at_once])
        return keys

    @cached_property
    def entities(self) -> np.ndarray | None:
        """A digest of each row's entity, by which intervals cluster; None where the spec names none."""
        if self.roles.entity is None:
            return None
        entity = self.frame[[self.roles.entity]]
        return np.where(entity.iloc[:, 0].isna(), self.keys, digests(entity))

    @cached_property
    def weights(self) -> np.ndarray | None:
        """How many rows of the population each stands for, all above zero; None where the table does not say."""
        values = self.frame.get(self.roles.weight)
        # A champion's training rows may be from before the column had this role.
        if values is None or unusable(values).any() or (values == 0).any():
            return None
        return values.to_numpy(dtype=float)

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def mean(self, values: np.ndarray | pd.Series, among: np.ndarray | bool = True) -> float:
        """In the population that the rows `among` stand for, leaving out NaN."""
        values = np.asarray(values, dtype=float)
        rows = among & ~np.isnan(values)
        return float(np.average(values[rows], weights=self.weights_of(rows))) if rows.any() else np.nan

    def entities_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.entities is None else self.entities[rows]

    @cached_property
    def units(self) -> np.ndarray:
        """What the split and every fold keep together: an entity, else a record and its copies."""
        if self.uncorrected:
            return self.uncorrected.units
        return self.entities if self.entities is not None else apart_if_common(self.keys, self.outcome)

    @cached_property
    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        return split(self.units, self.time, ~self.pending, self.observed)

    @property
    def validation(self) -> np.ndarray:
        """The part of the training rows on which the challenger is picked."""
        return self._split[0]

    @property
    def held_out(self) -> np.ndarray:
        return self._split[1]

    @property
    def fitting(self) -> np.ndarray:
        """The part of the training rows on which candidates are fitted."""
        return ~(self.pending | self.validation | self.held_out)

    @property
    def training_side(self) -> np.ndarray:
        """The training rows, and the pending ones that would be among them if they were settled.

        Pending rows are mostly tested ones, so the training rows alone are no fair sample of the population.
        """
        training = self.fitting | self.validation
        return training | (self.pending & beside(training, self.held_out, self.units, self.time))

    def sample(self, most: int, among: np.ndarray | None = None) -> np.ndarray:
        """The positions of at most so many rows, in an order that is as good as random and owes nothing to theirs."""
        return (self._shuffled if among is None else self._shuffled[among[self._shuffled]])[:most]

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.argsort(apart(self.keys, self.outcome))

    @cached_property
    def sensitive(self) -> pd.DataFrame:
        """The sensitive columns as groups: numbers with many values in bands, and gaps as "unknown"."""
        return sensitive_groups(self.frame, self.spec.columns.attributes, self.weights)

    @cached_property
    def fitted_examiners(self) -> Examiners | None:
        """Their effects on the outcomes of the fitting rows, which every candidate allows for."""
        from audits.data.examiners import compare_examiners

        return compare_examiners(self, self.outcome, self.fitting) if self.roles.examiner else None

    @property
    def capacity(self) -> float:
        """The share of rows that can be acted on."""
        past_rate = self.mean(self.decision)
        return self.spec.capacity or (past_rate if 0 < past_rate < 1 else DEFAULT_CAPACITY)

    def without(self, leaks: tuple[str, ...]) -> Self:
        return replace(self, leaks=leaks)

    def _says_yes(self, column: str | None) -> np.ndarray:
        return (self.frame[column] == 1).to_numpy() if column else np.zeros(len(self.frame), dtype=bool)
