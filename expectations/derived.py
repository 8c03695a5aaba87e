"""Features that no file holds: a date's distance from the row's time, and which kind of gap a cell was.

A derived column's name says what it is made of, so a stored model needs nothing more to make it again.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

NAME = re.compile(r"(?s)(.+) -> (?:kind of gap|days before (.+))")


def kind_of_gap(column: str) -> str:
    return f"{column} -> kind of gap"


def days_before(column: str, time: str) -> str:
    return f"{column} -> days before {time}"


def sources(name: str) -> list[str]:
    """The table's own columns that this one is made of; first the one that it describes. For its own, that itself."""
    return list(filter(None, match.groups())) if (match := NAME.fullmatch(name)) else [name]


def is_derived(name: str) -> bool:
    return sources(name) != [name]


def derive(frame: pd.DataFrame, gaps: Mapping[str, pd.Categorical | None], names: Collection[str]) -> dict[str, Any]:
    """The values of those `names` that are derived."""
    derived = {}
    for name in filter(is_derived, names):
        column, *time = sources(name)
        if time:
            derived[name] = ((frame[time[0]] - frame[column]) / pd.Timedelta(days=1).as_unit("us")).to_numpy()
        elif (kinds := gaps.get(column)) is not None:
            derived[name] = kinds
        else:
            derived[name] = pd.Categorical(frame[column].isna().map({True: "empty", False: "filled"}))
    return derived
