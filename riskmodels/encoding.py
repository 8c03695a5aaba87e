"""The one encoder: turns a table with text, categories and gaps into the numbers that models read."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_datetime64_any_dtype, is_numeric_dtype, is_timedelta64_dtype
from sklearn.utils import check_array

from riskmodels.bounds import Bounds

FEWEST_ROWS_TO_NAME = 10  # Models and findings go to MLflow, and a level that few rows have may be someone's name.
POOLED = "(rare)"
"""The level that stands for all that must not be named. A column that has it reads every unseen level as it."""


def as_frame(X: Any) -> pd.DataFrame:
    """A frame with text column names; an array's columns are called x0, x1 and so on."""
    if isinstance(X, pd.DataFrame):
        frame = X.set_axis([str(name) for name in X.columns], axis=1)
        if frame.columns.has_duplicates:
            raise ValueError(f'Column "{frame.columns[frame.columns.duplicated()][0]}" appears twice. Rename one.')
        return frame
    array = check_array(X, dtype=None, order="F", ensure_all_finite=False)
    frame = pd.DataFrame(array, columns=[f"x{i}" for i in range(array.shape[1])], copy=False)
    return frame.infer_objects() if array.dtype == object else frame


def level_name(value: Any) -> str:
    """A level as text, such that the code 3 is one level whether it arrives as 3, 3.0 or "3"."""
    return str(int(value)) if isinstance(value, float | np.floating) and float(value).is_integer() else str(value)


def factorize(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the sorted level names, with -1 for a gap."""
    codes, distinct = pd.factorize(values)
    names, merged = np.unique(np.array([level_name(value) for value in distinct], dtype=object), return_inverse=True)
    return np.append(merged, -1)[codes], list(names)


def typed(values: pd.Series) -> pd.Series:
    """Objects in the type that they stand for: decimals, dates and numbers beside pd.NA must not pass for levels."""
    if values.dtype != object:
        return values
    kind = infer_dtype(values, skipna=True)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return pd.to_numeric(values)
    return pd.to_datetime(values, utc=True) if kind in ("date", "datetime") else values.infer_objects()


def _numbers(values: pd.Series) -> np.ndarray:
    """Times and durations count in days."""
    if _is_plain(values.dtype):
        return _finite_copy(values.to_numpy())
    values = typed(values)
    if is_datetime64_any_dtype(values):
        # In nanoseconds, a date such as 9999-12-31 would overflow.
        values = values - pd.Timestamp(0, tz=values.dt.tz).as_unit("s")
    if is_timedelta64_dtype(values):
        values = values / pd.Timedelta(days=1).as_unit("s")
    try:
        return _finite_copy(pd.to_numeric(values).to_numpy(float, na_value=np.nan))
    except ValueError, TypeError:
        # pandas' message quotes the cell, which must not reach a log.
        raise ValueError(f'Column "{values.name}" held numbers in training, but now holds text.') from None


def _is_plain(dtype: Any) -> bool:
    """Whether it is one of NumPy's own types of number, which need no parsing."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _finite_copy(numbers: np.ndarray) -> np.ndarray:
    copy = np.array(numbers, dtype=float, order="F")
    copy[np.isinf(copy)] = np.nan
    return copy


@dataclass(frozen=True)
class Column:
    """What fitting learned about one column. `levels` is None for numbers, else most frequent first."""

    name: str
    gaps: int
    levels: list[str] | None = None
    counts: list[int] | None = None
    mean: float = 0.0
    scale: float = 1.0
    bounds: Bounds | None = None

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        values = typed(values)
        if is_numeric_dtype(values) or is_datetime64_any_dtype(values) or is_timedelta64_dtype(values):
            numbers = _numbers(values)
            seen = numbers[~gaps] if (gaps := np.isnan(numbers)).any() else numbers
            if len(seen) == 0:
                return cls(str(values.name), gaps=len(numbers))
            scale = float(seen.std()) if np.ptp(seen) > 0 else 1.0
            bounds = None if is_datetime64_any_dtype(values) else Bounds.fit(seen)  # Dates move on, as they should.
            return cls(str(values.name), len(numbers) - len(seen), mean=float(seen.mean()), scale=scale, bounds=bounds)
        codes, names = factorize(values)
        counts = np.bincount(codes[codes >= 0], minlength=len(names))
        order = np.argsort(-counts, kind="stable")
        return cls(str(values.name), int((codes < 0).sum()), [names[i] for i in order], counts[order].tolist())

    @classmethod
    def from_data(cls, bounds: dict[str, float] | None = None, **fields: Any) -> Self:
        return cls(**fields, bounds=Bounds(**bounds) if bounds else None)

    def encode(self, values: pd.Series) -> np.ndarray:
        if self.levels is None:
            return _numbers(values)
        codes, names = factorize(values)
        position = pd.Index(self.levels, dtype=object).get_indexer(pd.Index(names, dtype=object))
        unseen = self.levels.index(POOLED) if POOLED in self.levels else np.nan
        return np.append(np.where(position < 0, unseen, position), np.nan)[codes]


@dataclass(frozen=True)
class Encoder:
    """Learns a table's columns once, then reads any table that has them, in any order."""

    columns: list[Column]

    @classmethod
    def fit(cls, X: Any) -> Self:
        return cls([Column.fit(values) for _, values in as_frame(X).items()])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def categorical(self) -> list[int]:
        """Positions of the columns that hold levels."""
        return [i for i, column in enumerate(self.columns) if column.levels is not None]

    def named(self, X: Any) -> pd.DataFrame:
        """The table as a frame. An array's columns take the learned names, in order."""
        return as_frame(X) if isinstance(X, pd.DataFrame) else as_frame(X).set_axis(self.names, axis=1)

    def codes(self, X: Any) -> np.ndarray:
        """Numbers as they are and levels by position; gaps, infinities and unseen levels are NaN, but see POOLED."""
        frame = self.named(X)
        if absent := [name for name in self.names if name not in frame.columns]:
            raise ValueError(f"The model needs columns that the table lacks: {', '.join(absent)}.")
        if not self.categorical and list(frame.columns) == self.names and all(map(_is_plain, frame.dtypes)):
            return _finite_copy(frame.to_numpy(dtype=float))
        codes = np.empty((len(frame), len(self.columns)), order="F")
        for i, column in enumerate(self.columns):
            codes[:, i] = column.encode(frame[column.name])
        return codes

    def to_data(self) -> list[dict[str, Any]]:
        return [asdict(column) for column in self.columns]

    @classmethod
    def from_data(cls, data: list[dict[str, Any]]) -> Self:
        return cls([Column.from_data(**column) for column in data])
