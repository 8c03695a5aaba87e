"""A parsed table, and the rules that read it."""

from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd


@dataclass(frozen=True)
class ColumnRule:
    """How one column's text became values. Plain data, stored with each model so that scoring reads alike.

    numeric: float64. categorical: a pandas category of text. flag: float64 with 1, 0 and NaN.
    time: datetime64[us]; a year is its first day. text: strings, for the id and the entity.
    """

    type: Literal["numeric", "categorical", "flag", "time", "text"]


@dataclass(frozen=True)
class Remark:
    """Something about how the data was read that the user should know. It becomes a finding."""

    code: str
    severity: Literal["info", "warning"]
    column: str | None
    text: str
    action: str = ""
    evidence: dict[str, Any] = field(default_factory=dict)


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
