"""The spec: a short YAML file that says what the table's columns are for."""

from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, model_validator

from expectations.roles import Roles


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ColumnChoice(Section):
    column: str

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value


class Decision(ColumnChoice):
    positive: str | None = None


class Outcome(Decision):
    known_after: str | None = None


class Score(ColumnChoice):
    higher: Literal["better", "riskier"] = "riskier"


class Columns(Section):
    id: str | None = None
    entity: str | None = None
    time: str | None = None
    decision: Decision | None = None
    outcome: Outcome | None = None
    random: str | None = None
    follow_up: str | None = None
    sensitive: tuple[str, ...] = ()
    category: str | None = None
    score: Score | None = None
    features: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


class Constraints(Section):
    prevalence: float | tuple[float, float] | None = None
    anchors: tuple[str, ...] = ()
    decision_only: tuple[str, ...] = ()


class Fairness(Section):
    max_sensitive_auc: float | None = None
    threshold: float | None = None
    within: str | None = None


class Shift(Section):
    reference: Path | None = None
    stable: tuple[str, ...] = ()
    proxies: tuple[str, ...] = ()


class Query(Section):
    query: str
    url_env: str


class Spec(Section):
    name: str
    purpose: str | None = None
    owner: str | None = None
    data: Path | Query
    read: dict[str, Any] = Field(default_factory=dict)
    columns: Columns
    constraints: Constraints = Constraints()
    capacity: float | None = None
    fairness: Fairness = Fairness()
    shift: Shift = Shift()
    train: bool = True
    promotion: Literal["automatic", "manual"] = "automatic"
    schedule: str | None = None
    notify: tuple[str, ...] = ()
    seed: int = 0

    @property
    def roles(self) -> Roles:
        columns = self.columns
        within = [self.fairness.within] if self.fairness.within else []
        return Roles(
            id=columns.id,
            entity=columns.entity,
            time=columns.time,
            decision=columns.decision.column if columns.decision else None,
            outcome=columns.outcome.column if columns.outcome else None,
            random=columns.random,
            follow_up=columns.follow_up,
            category=columns.category,
            score=columns.score.column if columns.score else None,
            sensitive=columns.sensitive,
            features=columns.features,
            decision_only=self.constraints.decision_only,
            ignore=columns.ignore,
            categorical=columns.categorical,
            mentioned=(*self.constraints.anchors, *self.shift.stable, *self.shift.proxies, *within),
            positive={
                role.column: role.positive for role in (columns.decision, columns.outcome) if role and role.positive
            },
        )


def load_spec(path: Path) -> Spec:
    """The spec in this file, with its paths made absolute."""
    content = yaml.safe_load(path.read_text())
    if isinstance(content["data"], str):
        content["data"] = (path.parent / content["data"]).resolve()
    return Spec(**content)
