"""What a spec may say about the table's columns."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Tag,
    field_validator,
    model_validator,
)

from audits.spec.fields import Name, Names
from expectations.reading.options import Section, Text, Texts, as_list
from expectations.reading.parsing.flags import place_in, spelling
from expectations.spelling import folded

DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}


def _or_its_column(section: type[Section]) -> BeforeValidator:
    """Lets `outcome: violation` stand for `outcome: {column: violation}`."""
    return BeforeValidator(
        lambda value: {"column": value} if isinstance(value, str | int) else value,
        json_schema_input_type=str | section,
    )


class Decision(Section):
    column: Name
    positive: Text | None = None
    """The value that means yes, where the column does not say yes and no, true and false, or 1 and 0."""
    negative: Texts = ()
    """The values that mean no, where there are several."""

    @model_validator(mode="after")
    def _sides_differ(self) -> Self:
        if self.negative and (self.positive is None or folded(self.positive) in map(folded, self.negative)):
            raise ValueError("needs a `positive` value that is not among the `negative` ones")
        return self


class Outcome(Decision):
    known_after: str | None = None
    """How long an outcome takes to settle, as in "12 months". Younger rows are pending."""

    @field_validator("known_after", mode="before")
    @classmethod
    def _duration(cls, value: Any) -> str | None:
        match = re.fullmatch(r"([0-9]{1,5}) ?(day|week|month|year)s?", folded(str(value)))
        if value is not None and not (match and 0 < int(match[1]) * DAYS_IN[match[2]] <= 100 * DAYS_IN["year"]):
            raise ValueError(
                'must be a whole number of days, weeks, months or years, as in "12 months", up to a century'
            )
        return f"{int(match[1])} {match[2]}s" if match else None


class Score(Section):
    column: Name
    higher: Literal["better", "riskier"] = "riskier"
    """Whether a high score is good for the subject, as with credit points."""
    probability: bool | None = None
    """Whether it is a chance, from 0 to 1 or in percent. Default: if it is from 0 to 1 and has a name such as `pd`."""
    order: Texts = ()
    """Where it holds grades or words: all of them, from the lowest score to the highest."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if len(self.order) == 1 or len(set(map(spelling, self.order))) < len(self.order):
            raise ValueError("needs two or more different grades under `order`, as in [C, B, A]")
        if self.order and self.probability:
            raise ValueError("holds grades, which are no probabilities. Remove `order` or `probability`")
        return self

    def points(self, threshold: float | str) -> float | None:
        """A threshold on the scale that the column is read in, where grades count from 0; None if it is not on it."""
        if not self.order:
            return None if isinstance(threshold, str) else threshold
        if (place := place_in(self.order, str(threshold))) >= 0:
            return place
        # Of two words the higher is a yes, which a column of yes and no would hold as 1.
        return threshold if len(self.order) == 2 and not isinstance(threshold, str) and 0 < threshold <= 1 else None


class Sensitive(Section):
    column: Name
    bands: tuple[float, ...] = ()
    """Where to cut a number: [25, 62] gives under 25, 25 to under 62, and 62 or more. Default: at its quartiles."""
    unknown: Texts = ()
    """Values that mean that the group is not known, beside the usual ones such as "Prefer not to say"."""

    @field_validator("bands", mode="before", json_schema_input_type=list[float] | float)
    @classmethod
    def _listed(cls, edges: Any) -> Any:
        return as_list(edges)

    @field_validator("bands")
    @classmethod
    def _rising(cls, edges: tuple[float, ...]) -> tuple[float, ...]:
        if any(low >= high for low, high in pairwise(edges)):
            raise ValueError("must rise, as in [25, 62]")
        return edges


def _each_once(entries: tuple[str | Sensitive, ...]) -> tuple[str | Sensitive, ...]:
    entries = tuple(dict.fromkeys(entries))
    if len({entry if isinstance(entry, str) else entry.column for entry in entries}) < len(entries):
        raise ValueError("names one column twice. Give each column one entry")
    return entries


SensitiveEntry = Annotated[
    Annotated[Name, Tag("<name>")] | Annotated[Sensitive, Tag("<entry>")],
    Discriminator(lambda value: "<entry>" if isinstance(value, dict | Sensitive) else "<name>"),
]
SensitiveEntries = Annotated[
    tuple[SensitiveEntry, ...],
    BeforeValidator(
        lambda value: [value] if isinstance(value, dict) else as_list(value),
        json_schema_input_type=list[SensitiveEntry] | SensitiveEntry,
    ),
    AfterValidator(_each_once),
]


class Columns(Section):
    """What the table's columns are for. The roles given decide which checks run."""

    id: Name | None = None
    """Names one row."""
    entity: Name | None = None
    """Repeats across rows, such as a company. Folds and intervals respect it."""
    time: Name | None = None
    """When the row arose. The latest rows are held out."""
    decision: Annotated[Decision, _or_its_column(Decision)] | None = None
    """Yes where the outcome gets observed: tested, inspected, approved."""
    outcome: Annotated[Outcome, _or_its_column(Outcome)] | None = None
    """Yes where the risk came true; empty where it is not known."""
    random: Name | None = None
    """Yes where the row was chosen for testing at random."""
    follow_up: Name | None = None
    """An outcome learned later for untested rows. It serves validation only."""
    sensitive: SensitiveEntries = ()
    """Groups to audit for fairness. No model reads one when it scores, unless it is also under `features`."""
    category: Name | None = None
    """Declared by the subject. The crossliers check doubts it."""
    score: Annotated[Score, _or_its_column(Score)] | None = None
    """An existing model's output."""
    weight: Name | None = None
    """How many rows of the population each row stands for. No model reads it."""
    examiner: Name | None = None
    """Who recorded the outcome. Models are fitted with their effect, and score without the column."""
    features: Names | None = None
    """What models read. Default: every column without a role and not ignored, plus the category."""
    ignore: Names = ()
    """Columns that no model or check reads."""
    categorical: Names = ()
    """Numbers that are codes."""

    @property
    def attributes(self) -> tuple[Sensitive, ...]:
        """The sensitive columns, each as a whole entry."""
        return tuple(Sensitive(column=entry) if isinstance(entry, str) else entry for entry in self.sensitive)

    @model_validator(mode="after")
    def _has_a_role(self) -> Self:
        if not any(value for _, value in self):
            raise ValueError("needs at least one role, as in `outcome: violation`")
        return self
