"""What a spec may say. The docstrings of its fields are published in its JSON Schema."""

import hashlib
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from audits.spec.columns import Columns, Score
from audits.spec.fields import VARIABLE, File, Name, Names, Share, Word, beside_spec, variable_name
from audits.spec.role_conflicts import check_roles
from audits.spec.schedule import checked_cron
from expectations.reading.options import ReadOptions, Section, Text, Texts
from expectations.reading.parsing.flags import meaning
from expectations.roles import Roles

BLOCK = r"[a-z0-9-]+/[a-z0-9-]+"


def slug_of(name: str) -> str:
    """A spec's name as a folder's: itself where it is plain, else with a digest that keeps similar names apart."""
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-.")
    return plain if plain == name else f"{plain or 'audit'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class Model(Section):
    """The model that the organisation already has. Loading it runs its code."""

    uri: Annotated[str, Field(min_length=1)] | None = None
    """Its MLflow address, such as models:/credit@production, or its folder."""
    url_env: Annotated[str, AfterValidator(variable_name)] | None = None
    """The name of the environment variable that holds the address of its MLflow scoring server."""
    higher: Literal["better", "riskier"] = "riskier"
    """Whether a high output is good for the subject, as with credit points."""
    probability: bool = True
    """Whether its output is a chance, from 0 to 1."""
    inputs: Names = ()
    """The columns that it takes, in order. Default: those that it names, else all but the outcome."""
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 60
    """The seconds that it may take over a batch of rows."""
    max_rows: Annotated[int, Field(ge=10_000)] = 200_000
    """How many rows its tests may have it score, beyond the table itself."""

    @field_validator("uri")
    @classmethod
    def _folder_beside_spec(cls, uri: str | None, info: ValidationInfo) -> str | None:
        return uri if uri is None or re.match(r"[\w+.-]{2,}:", uri) else str(beside_spec(Path(uri), info))

    @model_validator(mode="after")
    def _one_source(self, info: ValidationInfo) -> Self:
        if bool(self.uri) == bool(self.url_env) and not (info.context and info.context.get("model_in_hand")):
            raise ValueError("needs either `uri`, as in models:/credit@production, or `url_env`")
        return self


class Constraints(Section):
    """What is known about past decisions and about the risk, beyond the data."""

    prevalence: (
        Annotated[
            Annotated[Share, Tag("<share>")] | Annotated[tuple[Share, Share], Tag("<range>")],
            Discriminator(lambda value: "<range>" if isinstance(value, list | tuple) else "<share>"),
        ]
        | None
    ) = None
    """The share with the outcome among ALL rows, tested or not; or a range, as in [0.06, 0.10]."""
    anchors: Names = ()
    """Features that past decisions used only through risk."""
    decision_only: Names = ()
    """Columns that move the decision but not the risk."""
    monotone: dict[Name, Literal["rises", "falls"]] = Field(default_factory=dict)
    """What a model's risk must do as each of these columns rises."""

    @field_validator("prevalence")
    @classmethod
    def _rising(cls, value: float | tuple[float, float] | None) -> float | tuple[float, float] | None:
        if isinstance(value, tuple) and value[0] > value[1]:
            raise ValueError("must give the low end first, as in [0.06, 0.10]")
        return value[0] if isinstance(value, tuple) and value[0] == value[1] else value


class Fairness(Section):
    max_sensitive_auc: Annotated[float, Field(ge=0.5, le=1)] | None = None
    """The limit for promotion; 0.5 means that scores say nothing of the group. Default: only report the trade-off."""
    threshold: Annotated[float | str, Field(union_mode="left_to_right")] | None = None
    """A `score` at or above this number or grade counts as selected. Default: above the median."""
    within: Name | None = None
    """Repeat the rates in each stratum of this column."""
    flagged: Literal["burden", "benefit"] = "burden"
    """What being picked out as high risk is for the subject: a burden, as a search or a refusal is, or a benefit."""

    def is_good(self, *, safe: bool) -> bool:
        """Whether being picked out as safe, or else as risky, is the good result, which impact ratios compare."""
        return safe == (self.flagged == "burden")


class Words(Section):
    """What the report calls things."""

    row: Word = "row"
    """One row, as in loan."""
    decision: Word | None = None
    """What a chosen row was, as in approved."""
    outcome: Word | None = None
    """What a case has, as in default. Default: the outcome's column, with its `positive` value."""

    @property
    def rows(self) -> str:
        for ending, plural in (("person", "people"), ("child", "children"), ("(?<=[^aeiou])y", "ies")):
            if re.search(f"{ending}$", self.row):
                return re.sub(f"{ending}$", plural, self.row)
        return self.row + ("es" if self.row.endswith(("s", "x", "ch", "sh")) else "s")

    @property
    def chosen(self) -> str:
        return self.decision or "chosen"


class Monitor(Section):
    min_auc: Annotated[float, Field(ge=0.5, lt=1)] | None = None
    """The lowest AUC at which a model or score may be in use."""


class Shift(Section):
    reference: File | None = None
    """The rows to compare with. Default: the champion's training data, else the earlier part by time."""
    stable: Names = ()
    """Features whose link to the outcome holds everywhere."""
    proxies: Names = ()
    """Features that the outcome itself moves, in ways that may change."""


class Query(Section):
    query: Annotated[str, Field(min_length=1)]
    """A SELECT statement."""
    url_env: Annotated[str, AfterValidator(variable_name)]
    """The name of the environment variable that holds the database's URL."""


class Spec(Section):
    """What riskscope audits, and how."""

    name: Text
    """Names the MLflow experiment, the registered model and the folder of runs."""
    purpose: Text | None = None
    """What the model is for, in a sentence. It opens the report."""
    owner: Text | None = None
    """Who answers for it."""
    data: Annotated[
        Annotated[File, Tag("<file>")] | Annotated[Query, Tag("<query>")],
        Discriminator(lambda value: "<query>" if isinstance(value, dict | Query) else "<file>"),
    ]
    """A file or a glob of files, relative to the spec; or a query."""
    read: ReadOptions = ReadOptions()
    columns: Columns
    words: Words = Words()
    model: Model | None = None
    constraints: Constraints = Constraints()
    capacity: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of rows that can be acted on. Default: the past testing rate, else a tenth."""
    fairness: Fairness = Fairness()
    shift: Shift = Shift()
    monitor: Monitor = Monitor()
    train: bool = True
    """With false, audit the data and the `model` or `score`, and fit no candidates."""
    promotion: Literal["automatic", "manual"] = "automatic"
    """With manual, a better model waits for `riskscope promote`."""
    approvals: Annotated[int, Field(ge=0)] = 0
    """Reviewers who must approve in the site before a promotion. The workspace remembers the highest number."""
    schedule: str | None = None
    """When `riskscope serve` runs the audit, as a cron line."""
    notify: Texts = ()
    """Prefect notification blocks, as in slack-webhook/audits, or environment variables that hold a webhook's URL."""
    notify_on: Literal["warning", "critical"] = "warning"
    """The least severity of a new or worse finding that sends a notice."""
    plugins: Names = ()
    """Checks of your own: installed packages' entry points in the group riskscope.checks."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """All randomness comes from it."""

    @field_validator("name")
    @classmethod
    def _safe_name(cls, name: str) -> str:
        name = unicodedata.normalize("NFC", name.strip())
        if not re.fullmatch(r"\w[\w .,()+&'-]{0,99}", name) or ".." in name:
            raise ValueError(
                "names a folder and a model, so it must start with a letter or digit and hold at most 100 letters, "
                "digits, spaces and - _ . , + & ' ( ), as in waste-inspections"
            )
        return name

    @field_validator("schedule")
    @classmethod
    def _cron(cls, line: str | None) -> str | None:
        return None if line is None else checked_cron(line)

    @field_validator("notify")
    @classmethod
    def _receivers(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(f"{BLOCK}|{VARIABLE}", name) for name in names):
            raise ValueError(
                "must list Prefect blocks, as in slack-webhook/audits, or the names of environment variables "
                "that hold a webhook's URL. The URL itself is a secret, so it stays out of the spec"
            )
        return names

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.columns.outcome and self.columns.outcome.known_after and not self.columns.time:
            raise ValueError("`known_after` needs to know each row's age. Add `time` under `columns`")
        score, threshold = None if self.model else self.columns.score, self.fairness.threshold
        if threshold is not None and (score or Score(column="score")).points(threshold) is None:
            raise ValueError(
                "`fairness.threshold` must be one of the grades under `score.order`"
                if score and score.order
                else "`fairness.threshold` must be a number with a decimal point, as in 0.08"
            )
        roles = self.roles
        holders = {role: getattr(roles, role) for role in (*Columns.model_fields, "decision_only")}
        holders |= {"within": self.fairness.within, "anchors": self.constraints.anchors}
        check_roles(holders | {"stable": self.shift.stable, "proxies": self.shift.proxies}, roles)
        return self

    @property
    def asks_for_model(self) -> bool:
        return self.train and self.columns.outcome is not None

    @property
    def outcome_name(self) -> str:
        """For a sentence. A column such as "result" says nothing without the value that counts."""
        outcome = self.columns.outcome
        if self.words.outcome or outcome is None:
            return self.words.outcome or "the outcome"
        is_plain = outcome.positive is None or meaning(outcome.positive) == "yes"
        return outcome.column if is_plain else f"{outcome.column} = {outcome.positive}"

    @property
    def slug(self) -> str:
        return slug_of(self.name)

    @property
    def roles(self) -> Roles:
        columns = self.columns
        within = [self.fairness.within] if self.fairness.within else []
        flags = [flag for flag in (columns.decision, columns.outcome) if flag]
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
            weight=columns.weight,
            examiner=columns.examiner,
            order=columns.score.order if columns.score else (),
            sensitive=tuple(attribute.column for attribute in columns.attributes),
            features=columns.features,
            decision_only=self.constraints.decision_only,
            ignore=columns.ignore,
            categorical=columns.categorical,
            mentioned=(
                *self.constraints.anchors,
                *self.constraints.monotone,
                *self.shift.stable,
                *self.shift.proxies,
                *within,
            ),
            positive={flag.column: flag.positive for flag in flags if flag.positive},
            negative={flag.column: flag.negative for flag in flags if flag.negative},
        )
