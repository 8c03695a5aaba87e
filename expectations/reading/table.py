"""A parsed table, and the rules that read it."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from expectations.messages import counted, listed, shown

EDITION = 2


@dataclass(frozen=True)
class ColumnRule:
    """How one column's text became values. Plain data, stored with each model so that scoring reads alike.

    numeric: float64. categorical: a pandas category of text. flag: float64 with 1, 0 and NaN.
    time: datetime64[us]; a year is its first day. text: strings, for the id, the entity and unused free text.
    """

    type: Literal["numeric", "categorical", "flag", "time", "text"]
    decimal: str | None = None
    """The decimal mark, where the values showed one or needed one."""
    unit: str | None = None
    """What stood beside every number, such as kg or $."""
    yes_no: bool = False
    """Whether a numeric column held nothing but yes and no, in any spelling."""
    dates: str | None = None
    """Day-first or month-first, where the spelling needed an order."""
    counts: str | None = None
    """What a time written as a plain number stands for, such as years."""
    positive: str | None = None
    last_year: int | None = None
    """The latest year that two digits stand for."""
    exact: bool = False
    """Whether levels that are spelled alike stay apart."""
    labelled: bool = False
    """Whether a statistical file's labels were read in place of its codes."""
    edition: int = 1
    """Of the ways of reading. A column keeps its edition from champion to champion, so that each can score it."""
    missing: tuple[str, ...] = ()
    """The spec's and the file's own codes for a gap."""
    strays: tuple[str, ...] = ()
    """Words that recurred among the numbers, and were read as gaps."""
    levels: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        for name in ("missing", "strays", "levels"):  # JSON gives lists back.
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def description(self) -> str:
        kind = {
            "numeric": "yes or no" if self.yes_no else "numbers",
            "categorical": counted(len(self.levels), "level"),
            "flag": "yes or no",
            "time": self.counts or "dates",
            "text": "text",
        }[self.type]
        details = [
            self.decimal == "," and "decimal comma",
            self.unit and f"in {shown(self.unit)}",
            self.dates,
            self.last_year and f"two-digit years up to {self.last_year}",
            self.positive and f'"{shown(self.positive)}" is yes',
            self.missing and f"{listed(self.missing)} as missing",
        ]
        return ", ".join([kind, *(detail for detail in details if isinstance(detail, str) and detail)])


@dataclass(frozen=True)
class Remark:
    """Something about how the data was read that the user should know. It becomes a finding."""

    code: str
    severity: Literal["info", "warning"]
    column: str | None
    text: str
    action: str = ""
    evidence: dict[str, Any] = field(default_factory=dict)
    private: tuple[str, ...] = ()
    """The parts of the text that point at rows or quote cells."""


@dataclass(frozen=True)
class Table:
    """Every data row in file order, under a RangeIndex, with columns named as the spec has them."""

    frame: pd.DataFrame
    rules: dict[str, ColumnRule]
    source: str
    """What to call the data in a message: a file's name, never a password."""
    digest: str
    """SHA-256 of the data."""
    remarks: tuple[Remark, ...] = ()
    layout: dict[str, str] = field(default_factory=dict)
    """How the file was split: format, encoding, delimiter, sheet, header line."""
    gaps: dict[str, pd.Categorical] = field(default_factory=dict)
    """Each row's kind of gap, for the columns that have codes for missing."""
    kept: np.ndarray | None = None
    """Where some rows were left out for a weight of zero, the positions that the others had."""
    own: pd.DataFrame | None = None
    """The same rows with the file's own values, if they were asked for."""
    headers: dict[str, Any] = field(default_factory=dict)
    """What the file itself calls each column of `own`."""

    def row_number(self, position: int) -> int:
        """As a person counts the data's rows, from 1."""
        return int(position if self.kept is None else self.kept[position]) + 1
