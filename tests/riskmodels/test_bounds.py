from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from riskmodels.bounds import Bounds
from riskmodels.encoding import Encoder

SHAPES = {
    "bell": lambda rng, n: rng.normal(40, 10, n),
    "skewed": lambda rng, n: rng.lognormal(10, 0.9, n),
    "mostly zero": lambda rng, n: rng.lognormal(7, 0.8, n) * (rng.random(n) < 0.05),
    "count": lambda rng, n: rng.poisson(2, n).astype(float),
    "flag": lambda rng, n: (rng.random(n) < 0.1).astype(float),
    "negative": lambda rng, n: -rng.gamma(4, 100, n),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_honest_values_pass_and_other_units_and_signs_do_not(shape):
    rng = np.random.default_rng(0)
    bounds, later = Bounds.fit(SHAPES[shape](rng, 5000)), SHAPES[shape](rng, 50_000)
    assert bounds.exclude(later).mean() < 0.001
    for factor in (1000, 100, 0.001, -1):
        assert bounds.exclude(factor * later[later != 0]).mean() > 0.8, factor


def test_gaps_next_year_and_small_values_around_zero_are_not_outside():
    rng = np.random.default_rng(0)
    assert not Bounds.fit(rng.choice([2023.0, 2024.0], 500)).exclude(np.array([np.nan, 2025, 2030])).any()
    assert not Bounds.fit(rng.normal(size=500)).exclude(np.array([1e-9, 0, -5])).any()


def test_no_bound_tells_of_the_most_extreme_row():
    values = np.random.default_rng(0).lognormal(10, 1, 500)
    richer = np.where(values == values.max(), 1e12, values)
    assert Bounds.fit(values) == Bounds.fit(richer)
    assert all(bound == float(f"{bound:.2g}") for bound in astuple(Bounds.fit(values)))
    assert Bounds.fit(np.append(np.zeros(500), [123.0, 456.0])) is None


@pytest.mark.parametrize("name", ["adult_train", "bank_marketing", "customs_synthetic", "hmeq", "nhanes_cholesterol"])
def test_almost_no_row_of_a_real_table_is_outside_its_other_half(reference, name):
    frame = pd.read_csv(reference / "data" / f"{name}.csv.gz").select_dtypes("number")
    columns = [column for column in Encoder.fit(frame.iloc[::2]).columns if column.bounds]
    marks = [column.bounds.exclude(frame[column.name].to_numpy()[1::2]) for column in columns]
    assert len(columns) >= 5 and np.any(marks, axis=0).mean() < 0.003
