"""What a check returns: findings, tables and figures as plain data, for the report, the JSON and MLflow alike."""

from dataclasses import dataclass, field
from typing import Any, Literal, cast

import pandas as pd

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
Format = Literal["count", "percent", "decimal", "auc", "ratio"]
Question = Literal["data", "decisions", "models", "records"]
Status = Literal["ran", "skipped", "failed"]


class Skip(Exception):
    """Raised by a check or a candidate that does not apply. The message says why, and which spec line to add."""


@dataclass(frozen=True)
class Finding:
    """One thing that a reader should know. MLflow gets it as `audits.privacy` leaves it."""

    code: str
    severity: Severity
    subject: str | None
    """A column's name as the spec has it. A level goes in `evidence["level"]`."""
    summary: str
    action: str = ""
    """What to do next."""
    evidence: dict[str, Any] = field(default_factory=dict)
    """Findings that differ in its `direction` are never merged."""
    size: float | None = None
    """How bad it is, comparable between findings with one code: it ranks them, and tells whether one got worse."""
    check: str = ""
    private: tuple[str, ...] = ()
    """The parts of the summary that point at rows or quote cells, and so stay in the full report."""

    @property
    def columns(self) -> list[str]:
        """Its subject, and the columns of the findings that were merged into it."""
        return list(self.evidence.get("columns", [self.subject] if self.subject else []))


@dataclass(frozen=True)
class Listing:
    """A table for the reader, whose column names are its headings. Columns without a format are shown as text."""

    title: str
    frame: pd.DataFrame
    caption: str = ""
    formats: dict[str, Format] = field(default_factory=dict)
    holds_rows: bool = False
    """Shows single records, so it is left out of the report that MLflow gets."""
    folded: bool = False
    """Detail that the report shows only when opened or printed."""
    page: str = ""
    """A file in the run folder that draws the table. The report that MLflow gets does not link to it."""
    of_selection: tuple[str, ...] = ()
    """The columns that say who was chosen. They are public for a group even where few of its outcomes are known."""


@dataclass(frozen=True)
class Guide:
    """A reference line across a figure at `at`, or a band from `at` to `to`."""

    axis: Literal["x", "y", "diagonal"]
    at: float = 0.0
    to: float | None = None
    label: str = ""


@dataclass(frozen=True)
class Figure:
    """A picture as aggregates, which the report draws. `frame` has `x` and `y`, and by kind:

    intervals: `y` names the row and `x` is its estimate, between `low` and `high`. A row may have a grey band
    of its own, from `band_low` to `band_high`. Ratios are drawn on a logarithmic scale.
    bars: `y` names the bar and `x` is its length.
    lines: `y` against `x` (numbers or dates), with an optional band from `low` to `high`, and `label` beside a point.
    grid: `x` and `y` name a cell and `value`, from 0 to 1, shades it.

    Optional in all but a grid: `series` (a legend entry; one of a single point is a dot), `panel` (small multiples)
    and `flagged` (true for what the reader should notice).
    """

    kind: Literal["intervals", "bars", "lines", "grid"]
    title: str
    frame: pd.DataFrame
    caption: str = ""
    x_label: str = ""
    y_label: str = ""
    x_format: Format = "decimal"
    y_format: Format = "decimal"
    guides: tuple[Guide, ...] = ()
    sides: tuple[str, str] | None = None
    """What the left and the right of a figure of rows mean."""
    band_label: str = ""


@dataclass(frozen=True)
class Result:
    """What one check found. A check whose work a later stage needs returns a subclass that holds it."""

    lead: str = ""
    """The check's answer in a sentence or two, also when it found nothing. Says so if it worked on a sample."""
    findings: tuple[Finding, ...] = ()
    exhibits: tuple[Listing | Figure, ...] = ()
    assumptions: tuple[str, ...] = ()
    """What the conclusions rest on."""
    omitted: tuple[str, ...] = ()
    """Parts of the check that did not run, each with the reason and the spec line to add."""
    unsought: tuple[str, ...] = ()
    """The codes of the warnings that the omitted parts look for. Their absence resolves no earlier finding."""
    unanswered: tuple[str, ...] = ()
    """What the spec asks of this check and it could not answer, each with the reason. It rules out an all-clear."""
    technical: tuple[str, ...] = ()
    """Diagnostics, for the report's appendix for statisticians."""

    @property
    def unchecked(self) -> tuple[str, ...]:
        return (*self.unanswered, *self.omitted)


def combined(lead: str, *parts: Result) -> Result:
    """One result from several; their leads follow this one."""
    return Result(
        " ".join(filter(None, [lead, *(part.lead for part in parts)])),
        tuple(finding for part in parts for finding in part.findings),
        tuple(exhibit for part in parts for exhibit in part.exhibits if len(exhibit.frame)),
        tuple(assumption for part in parts for assumption in part.assumptions),
        tuple(omission for part in parts for omission in part.omitted),
        unsought=tuple(code for part in parts for code in part.unsought),
        unanswered=tuple(question for part in parts for question in part.unanswered),
        technical=tuple(note for part in parts for note in part.technical),
    )


@dataclass(frozen=True)
class Section[R: Result]:
    """A check's place in the audit. A check that was skipped or failed has a `reason`."""

    check: str
    title: str
    question: Question
    status: Status
    result: Result = Result()
    reason: str = ""

    @property
    def output(self) -> R | None:
        """What the check returned, if it ran."""
        return cast(R, self.result) if self.status == "ran" else None
