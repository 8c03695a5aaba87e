"""One column before it has a type. Its distinct texts are typed, not its cells."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expectations.messages import listed, shown
from expectations.reading.table import ColumnRule, Remark
from riskmodels.encoding import FEWEST_ROWS_TO_NAME

SPREADSHEET_ERRORS = ("#N/A", "#n/a", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
NULLS = ("NaN", "nan", "NAN", "NULL", "Null", "null", "(null)", "(blank)", "<NA>", "NaT", "\\N")
GAPS = ("", "N/A", "n/a", "N/a", "n.a.", "N.A.", "?", ".", "--", *NULLS, *SPREADSHEET_ERRORS)
"""A gap in any column."""
GAP_WORDS = ("na", "n.a", "none", "nil", "missing", "unknown", "-nan", "-", "–", "—", "..", "...")
"""Also a gap among numbers, dates or answers, in any case. Among levels these can be values."""
PADDING = " \t\r\n\0\x1a\u00a0\u200b\u202f\u3000\ufeff"
LARGEST_EXACT_INTEGER = 2**53
MOST_WORDS_KEPT = 20


@dataclass(frozen=True)
class Parsed:
    values: Any
    rule: ColumnRule
    remarks: list[Remark] = field(default_factory=list)
    strays: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    """The rows whose text did not fit the type, and became gaps."""
    gaps: pd.Categorical | None = None


@dataclass(frozen=True)
class Cells:
    name: str
    array: pa.ChunkedArray
    """Text, or integers, floats, booleans or timestamps where the format has types."""
    source: str
    locate: Callable[[int], str]
    """Names a row's file and line."""
    missing: tuple[str, ...] = ()
    start: int = 0
    """How many rows came before these."""
    labels: dict[str, str] = field(default_factory=dict)
    """What a statistical package calls each code."""

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self.array.dictionary_encode(null_encoding="encode").combine_chunks()

    @cached_property
    def untidied(self) -> pa.Array:
        return as_strings(self._encoded.dictionary).fill_null("")

    @cached_property
    def text(self) -> pd.Series:
        """The distinct values, tidied; two may have become equal. A null or one of the spec's gaps is empty."""
        text = pd.Series(self.untidied, dtype="str").str.strip(PADDING)
        text = normalized(text, "NFC")
        if text.str.endswith('"').any():  # Left over after a separator and a space, or from ="007".
            text = text.str.replace(r'^=?"([^"]*)"$', r"\1", regex=True)
        if self.missing:
            codes = without_point(pd.Series(self.missing, dtype="str").str.lower())
            text = text.mask(without_point(text.str.lower()).isin(codes), "")
        return text

    @cached_property
    def index(self) -> np.ndarray:
        """Each row's position in `text`."""
        return self._encoded.indices.to_numpy()

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.index, minlength=len(self.text))

    @cached_property
    def filled(self) -> np.ndarray:
        """Which of `text` say something, in a column of numbers or dates."""
        return ~self.text.str.lower().isin([*map(str.lower, GAPS), *GAP_WORDS]).to_numpy()

    def labelled(self) -> Cells:
        text = (
            self.text.map(self.labels).fillna(self.text).where(self.text != "", pd.Series(self.untidied, dtype="str"))
        )
        return replace(self, array=pa.chunked_array([pa.array(text, pa.string()).take(self.index)]), labels={})

    def rows(self, which: np.ndarray) -> np.ndarray:
        """The rows that hold the texts in this mask."""
        return np.flatnonzero(which[self.index])

    def texts(self, rows: Any) -> np.ndarray:
        """The mask of the texts that these rows hold."""
        return np.isin(np.arange(len(self.text)), self.index[rows])

    def example(self, which: np.ndarray) -> str:
        """The start of a message about the first of these texts."""
        row = int(self.rows(which)[0])
        return f'{self.locate(row)}: column "{shown(self.name)}" holds "{shown(self.text[self.index[row]])}"'

    def remark(self, code: str, severity: Literal["info", "warning"], text: str, action: str, **facts: Any) -> Remark:
        return Remark(code, severity, self.name, f'Column "{shown(self.name)}" {text}', action, facts)

    def recurring(self, which: np.ndarray, fewest: int = FEWEST_ROWS_TO_NAME) -> tuple[str, ...]:
        """Those of these texts that may be stored with a model: a rarer one may be somebody's name."""
        return tuple(self.text[which & (self.counts >= fewest)].head(MOST_WORDS_KEPT))

    def stray_remark(self, stray: np.ndarray, kind: str, action: str) -> Remark:
        rows = (self.rows(stray) + self.start + 1).tolist()
        words = self.recurring(stray, fewest=2)
        example = f", such as {listed(words, 3)}" if words else ""
        detail = f"{example} (data {'row' if len(rows) == 1 else 'rows'} {listed(rows, 5)})"
        remark = self.remark(
            "stray_text",
            "warning",
            f"holds {kind}, but {len(rows):,} of its cells {'holds' if len(rows) == 1 else 'hold'} something else"
            f"{detail}. Such cells were read as gaps.",
            action,
            count=len(rows),
            rows=rows[:20],
        )
        return replace(remark, private=(detail,))


def as_strings(array: pa.Array) -> pa.Array:
    """Typed values as a file would spell them, with 3.0 as 3."""
    if pa.types.is_floating(array.type):
        whole = pc.and_(pc.equal(pc.trunc(array), array), pc.less(pc.abs(array), float(LARGEST_EXACT_INTEGER)))
        integers = pc.if_else(whole, array, None).cast(pa.int64())
        return pc.coalesce(integers.cast(pa.large_string()), array.cast(pa.large_string()))
    if pa.types.is_timestamp(array.type):
        return pc.replace_substring_regex(array.cast(pa.large_string()), r"( 00:00:00)?\.0+$", "")
    return array.cast(pa.large_string())


def normalized(text: pd.Series, form: Literal["NFC", "NFKC"]) -> pd.Series:
    accented = ~text.str.isascii()
    if not accented.any():
        return text
    return text.mask(accented, text[accented].map(lambda value: unicodedata.normalize(form, value)))


def without_point(text: pd.Series) -> pd.Series:
    """The code 3, which a column with gaps often saves as 3.0."""
    return text.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True) if text.str.endswith("0").any() else text
