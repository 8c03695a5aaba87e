"""The spec's `read` section, and the field types that it shares with the other sections."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator


def _as_text(value: Any) -> Any:
    """A label or a column may be called 1 or true."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list, json_schema_input_type=list[Text] | Text)]
DecimalMark = Literal[".", ","]
DateOrder = Literal["day-first", "month-first", "year-first"]
EVERY_COLUMN = "*"


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, hide_input_in_errors=True
    )


class ReadOptions(Section):
    """Settles what a file leaves ambiguous."""

    sheet: Text | None = None
    """The workbook's sheet. Default: the one that holds the spec's columns."""
    encoding: str | None = None
    """The text encoding, such as cp1250. Default: UTF-8, UTF-16 or Windows-1252, whichever fits."""
    delimiter: Annotated[str, Field(pattern=r"^[\t !#-~]$")] | None = None
    """The one character between fields. Default: comma, semicolon, tab or bar, whichever fits."""
    header: Annotated[int, Field(ge=1, le=100)] | None = None
    """The line that names the columns, from 1. Default: the one that holds the spec's columns."""
    decimal: DecimalMark | None = None
    """The decimal mark, where a column such as 1.234 can be read both ways."""
    dates: DateOrder | None = None
    """The order in dates such as 01/02/2024."""
    last_year: Annotated[int, Field(ge=1900, le=2200)] | None = None
    """The latest year that two digits can stand for: with 2030, 58 is 1958."""
    missing: dict[Text, Texts] = Field(default_factory=dict)
    """Further values that mean a gap, by column; "*" stands for every column."""
    numeric: Texts = ()
    """Columns that hold quantities although they look like codes or hold many words."""
    skip_rows: Texts = ()
    """Leave out the rows whose first filled cell is one of these, such as Total."""
    ragged_rows: Literal["stop", "skip"] = "stop"
    """What to do about a line with too few or too many fields. Skipped lines are named in a warning."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError, ValueError:
            raise ValueError("is not a known encoding. Examples: utf-8, cp1250, cp1251, shift_jis, gb18030") from None
        return name and codecs.lookup(name).name

    @field_validator("delimiter", mode="before")
    @classmethod
    def _spelled_tab(cls, value: Any) -> Any:
        return "\t" if value in ("tab", "\\t") else value

    @field_validator("missing", mode="before", json_schema_input_type=dict[str, Texts] | list[Text])
    @classmethod
    def _for_every_column(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {EVERY_COLUMN: value}

    def missing_in(self, column: str) -> tuple[str, ...]:
        return (*self.missing.get(EVERY_COLUMN, ()), *self.missing.get(column, ()))
