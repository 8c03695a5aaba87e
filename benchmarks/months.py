"""Real tables dealt out as monthly batches, and the faults that can befall a batch."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.harness import reference_table


@dataclass(frozen=True)
class Source:
    """The features are named, so that none is a leak or an answer key. Faults strike the first three."""

    outcome: str
    strong: str
    second: str
    category: str
    others: str


SOURCES = {
    "adult_train": Source(
        "income",
        "education_num",
        "age",
        "relationship",
        "occupation hours_per_week capital_gain capital_loss workclass",
    ),
    "bank_marketing": Source("y", "duration", "balance", "month", "age job housing contact campaign pdays poutcome"),
    "acs_connecticut": Source(
        "income_over_50k",
        "Hours_Worked",
        "Education",
        "IND",
        "Age Fam_Size FoodSnap Marital_Status Private_HI Disability",
    ),
    "nhanes_cholesterol": Source(
        "high_cholesterol",
        "age",
        "waist_cm",
        "self_rated_health",
        "systolic_bp bmi told_hypertension told_diabetes declared_smoking",
    ),
    "chicago_food": Source(
        "critical_found",
        "temperatureMax",
        "heat_burglary",
        "Inspector_Assigned",
        "pastCritical pastSerious timeSinceLast ageAtInspection heat_sanitation",
    ),
}
COLUMNS = {"id": "id", "time": "day", "outcome": "y"}


@cache
def table(name):
    """The rows that have an outcome, with the rarer one as `y`."""
    source, frame = SOURCES[name], reference_table(name)
    frame = frame[frame[source.outcome].notna()]
    rarer = frame[source.outcome].value_counts().idxmin()
    features = frame[[source.strong, source.second, source.category, *source.others.split()]]
    flags = [name for name in features if set(features[name].dropna()) == {"yes", "no"}]
    features = features.assign(**(features[flags] == "yes").astype(int))
    # Some tables keep their codes as numbers.
    features = features.assign(**{source.category: features[source.category].map("c{}".format, na_action="ignore")})
    return features.assign(y=(frame[source.outcome] == rarer).astype(int)).reset_index(drop=True)


def deal(name, sizes, seed):
    """Batches of these sizes that share no row, and the rows that are left."""
    rows = table(name).sample(frac=1, random_state=seed).reset_index(drop=True)
    edges = np.cumsum([0, *sizes])
    return [rows.iloc[start:stop] for start, stop in zip(edges, edges[1:], strict=False)], rows.iloc[edges[-1] :]


def dated(rows, month):
    """With ids, and days in that month of 2025, counted from 0."""
    days = pd.to_timedelta(np.arange(len(rows)) * 28 // len(rows), "D")
    ids = [f"R{month}-{number}" for number in range(len(rows))]
    return rows.reset_index(drop=True).assign(id=ids, day=pd.Timestamp(2025, 1, 1) + pd.DateOffset(months=month) + days)


def _shuffled(rows, columns, rng):
    return rows.assign(**rows[columns].iloc[rng.permutation(len(rows))].set_axis(rows.index))


def _doubled_odds(rows, source, rng):
    """Half of the rows without the outcome are lost, which doubles every row's odds."""
    return rows[(rows["y"] == 1) | (rng.random(len(rows)) < 0.5)]


def _levels_rotated(rows, source, rng):
    levels = rows[source.category].value_counts().index
    return rows.assign(
        **{source.category: rows[source.category].map(dict(zip(levels, np.roll(levels, 1), strict=True)))}
    )


def _weak_leak(rows, source, rng):
    values = rows[source.second]
    return rows.assign(**{source.second: values + (1.5 * values.std() * rows["y"]).round()})


def _set(column, change):
    return lambda rows, source, rng: rows.assign(**{getattr(source, column): change(rows[getattr(source, column)])})


GROSS = {
    "the features no longer predict": lambda rows, source, rng: _shuffled(rows, ["y"], rng),
    "the outcome's 0 and 1 swapped": lambda rows, source, rng: rows.assign(y=1 - rows["y"]),
    "a feature times 1000": _set("strong", lambda values: values * 1000),
    "a feature divided by 100": _set("strong", lambda values: values / 100),
    "a feature empty": _set("strong", lambda values: values * np.nan),
    "a feature stuck at 0": _set("strong", lambda values: values * 0),
    "doubled odds": _doubled_odds,
}
FAULTS = GROSS | {
    "a feature's sign flipped": _set("strong", lambda values: -values),
    "a feature times 2.2": _set("strong", lambda values: values * 2.2),
    "a feature's scale reversed": _set("strong", lambda values: values.max() + values.min() - values),
    "a feature joined to the wrong rows": lambda rows, source, rng: _shuffled(rows, [source.strong], rng),
    "two columns swapped": lambda rows, source, rng: rows.assign(
        **{source.strong: rows[source.second], source.second: rows[source.strong]}
    ),
    "a new code list": _set("category", lambda values: "new " + values),
    "codes mixed up": _levels_rotated,
    "the outcome seeps into a feature": _weak_leak,
    "every row twice": lambda rows, source, rng: pd.concat([rows, rows]).sample(frac=1, random_state=0),
}


def spoiled(rows, name, fault, seed):
    return FAULTS[fault](rows, SOURCES[name], np.random.default_rng(seed))
