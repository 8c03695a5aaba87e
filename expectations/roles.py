"""What each column is for."""

from dataclasses import dataclass, field

from expectations.derived import is_derived, sources


@dataclass(frozen=True)
class Roles:
    """Column names as the spec has them. `positive` gives the value that means yes, where the spec names one."""

    id: str | None = None
    entity: str | None = None
    time: str | None = None
    decision: str | None = None
    outcome: str | None = None
    random: str | None = None
    follow_up: str | None = None
    category: str | None = None
    score: str | None = None
    order: tuple[str, ...] = ()
    """The score's grades, lowest first, where it is no number."""
    weight: str | None = None
    examiner: str | None = None
    sensitive: tuple[str, ...] = ()
    features: tuple[str, ...] | None = None
    decision_only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    mentioned: tuple[str, ...] = ()
    """Columns that the spec names elsewhere: anchors, strata, stable features and proxies."""
    positive: dict[str, str] = field(default_factory=dict)
    negative: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that mean no, where there are several."""

    @property
    def flags(self) -> list[str]:
        """The yes-or-no columns."""
        return [name for name in (self.decision, self.outcome, self.random, self.follow_up) if name]

    @property
    def assigned(self) -> list[str]:
        """The columns whose role keeps them from being a feature by default."""
        single = [name for name in (self.id, self.entity, self.time, self.score, self.weight, self.examiner) if name]
        return [*single, *self.flags, *self.sensitive, *self.decision_only]

    @property
    def required(self) -> list[str]:
        """The columns that a table must have."""
        category = [self.category] if self.category else []
        codes = [name for name in self.categorical if name not in self.ignore]
        return list(dict.fromkeys([*self.assigned, *category, *(self.features or ()), *self.mentioned, *codes]))

    def features_of(self, columns: list[str]) -> list[str]:
        """The features of a table with these columns. A derived one goes with the column that it describes."""
        if self.features is not None:
            derived = [name for name in columns if is_derived(name) and sources(name)[0] in self.features]
            return [*self.features, *(name for name in derived if name not in self.ignore)]
        taken = {*self.assigned, *self.ignore}
        return [name for name in columns if taken.isdisjoint([name, sources(name)[0]])]
