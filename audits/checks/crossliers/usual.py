"""One feature's values, and what is usual for each declared level, in words."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from audits.formats import percent

GAP = "empty"
UNUSUAL_SHARE = 0.2  # As much as lies outside a number's usual range, the 10th to the 90th percentile.


class Profile(ABC):
    """Rows are places among the assessed rows, and levels are numbers. What is usual is worked out on first use."""

    def __init__(self, values: pd.Series, labels: np.ndarray) -> None:
        self.name, self.values, self.labels = str(values.name), values.reset_index(drop=True), labels

    @staticmethod
    def of(values: pd.Series, labels: np.ndarray) -> Profile:
        if is_datetime64_any_dtype(values):
            return Dates(values, labels)
        two_valued = values.iloc[:1000].nunique() <= 2 and values.nunique() <= 2
        return Numbers(values, labels) if is_numeric_dtype(values) and not two_valued else Levels(values, labels)

    @abstractmethod
    def text(self, row: int) -> str: ...

    @abstractmethod
    def usual(self, level: int) -> str: ...

    @abstractmethod
    def is_odd(self, row: int, level: int) -> bool:
        """Whether the row's value lies plainly outside what `usual` says."""

    def detail(self, row: int, declared: int, suggested: int, bits: float) -> dict[str, Any]:
        usual = {"usual": self.usual(declared), "usual_for_suggested": self.usual(suggested)}
        return {"feature": self.name, "value": self.text(row), **usual, "bits": round(float(bits), 2)}


class Numbers(Profile):
    """Usual is from the 10th to the 90th percentile."""

    @cached_property
    def numbers(self) -> np.ndarray:
        numbers = self.values.to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan)

    @cached_property
    def ranges(self) -> np.ndarray:
        by_level = pd.Series(self.numbers).groupby(self.labels)
        return by_level.quantile(np.array([0.1, 0.5, 0.9]), interpolation="nearest").to_numpy().reshape(-1, 3)

    @cached_property
    def gaps(self) -> np.ndarray:
        return np.bincount(self.labels, np.isnan(self.numbers)) / np.bincount(self.labels)

    def text(self, row: int) -> str:
        """Exactly, so that it can be checked against the papers, unless it has more than three decimals."""
        number = float(self.numbers[row])
        exact = abs(number) < 1e15 and round(number, 3) == number
        return format(number, ",.15g" if abs(number) >= 10_000 else ".15g") if exact else self._written(number)

    def usual(self, level: int) -> str:
        low, high = (self._written(end) for end in self.ranges[level, ::2])
        return low if low == high else f"{low} to {high}"

    def is_odd(self, row: int, level: int) -> bool:
        value, (low, _, high) = self.numbers[row], self.ranges[level]
        return self.gaps[level] < UNUSUAL_SHARE if np.isnan(value) else not low <= value <= high

    def detail(self, row: int, declared: int, suggested: int, bits: float) -> dict[str, Any]:
        detail, value = super().detail(row, declared, suggested, bits), float(self.numbers[row])
        ranges = self.ranges[[declared, suggested]]
        if np.isnan(value) or np.isnan(ranges).any():
            return detail
        return detail | {"position": {"value": value, "declared": ranges[0].tolist(), "suggested": ranges[1].tolist()}}

    def _written(self, number: float) -> str:
        if math.isnan(number):
            return GAP
        return f"{number:,.0f}" if 9999.5 <= abs(number) < 1e15 else f"{number:.4g}"


class Dates(Numbers):
    @cached_property
    def numbers(self) -> np.ndarray:
        """Days since 1970."""
        return (self.values.to_numpy("datetime64[D]") - np.datetime64(0, "D")) / np.timedelta64(1, "D")

    def text(self, row: int) -> str:
        return self._written(self.numbers[row])

    def detail(self, row: int, declared: int, suggested: int, bits: float) -> dict[str, Any]:
        return Profile.detail(self, row, declared, suggested, bits)

    def _written(self, number: float) -> str:
        return GAP if np.isnan(number) else str(np.datetime64(int(number), "D"))


class Levels(Profile):
    """Usual are a level's two commonest values."""

    @cached_property
    def coded(self) -> tuple[np.ndarray, list[str]]:
        from riskmodels.encoding import factorize

        codes, names = factorize(self.values)
        return np.where(codes < 0, len(names), codes), [*names, GAP]

    @cached_property
    def shares(self) -> dict[int, dict[int, float]]:
        """For each level, the share of each value that is among its two commonest or not unusual, commonest first."""
        shares = pd.Series(self.coded[0]).groupby(self.labels).value_counts(normalize=True)
        worth_keeping = (shares.groupby(level=0).cumcount() < 2) | (shares >= UNUSUAL_SHARE)
        kept: dict[int, dict[int, float]] = {}
        for (level, code), share in shares[worth_keeping].items():
            kept.setdefault(level, {})[code] = share
        return kept

    def text(self, row: int) -> str:
        codes, names = self.coded
        return names[codes[row]]

    def usual(self, level: int) -> str:
        first, *others = self.shares[level].items()
        commonest = [first, *(other for other in others[:1] if other[1] >= UNUSUAL_SHARE / 2)]
        return ", ".join(f"{self.coded[1][code]} in {percent(share)}" for code, share in commonest)

    def is_odd(self, row: int, level: int) -> bool:
        code, shares = self.coded[0][row], self.shares[level]
        return code != next(iter(shares)) and shares.get(code, 0) < min(UNUSUAL_SHARE, max(shares.values()) / 3)
