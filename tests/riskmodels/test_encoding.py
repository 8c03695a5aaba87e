from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from riskmodels.encoding import Encoder


def test_a_table_of_plain_numbers_reads_the_same_at_once_as_column_by_column_and_is_left_alone():
    table = pd.DataFrame({"x0": [0.5, np.inf, np.nan], "x1": [1, 2, 3], "x2": [True, False, True]})
    array = np.asfortranarray(table.to_numpy(dtype=float))
    encoder = Encoder.fit(table)
    for form in (table, array, table[["x2", "x0", "x1"]], table.astype(object)):
        np.testing.assert_array_equal(encoder.codes(form), [[0.5, 1, 1], [np.nan, 2, 0], [np.nan, 3, 1]])
    assert np.isinf(array[1, 0]) and np.isinf(table["x0"][1])


@pytest.mark.parametrize(
    "values",
    [
        [Decimal("1.0"), None, Decimal("3")],
        [1.0, pd.NA, 3],
        [date(1970, 1, 2), None, date(1970, 1, 4)],
        [pd.Timedelta(days=1), None, pd.Timedelta(days=3)],
    ],
)
def test_numbers_and_times_that_come_as_objects_are_not_taken_for_levels(values):
    table = pd.DataFrame({"x": pd.Series(values, dtype=object)})
    np.testing.assert_array_equal(Encoder.fit(table).codes(table)[:, 0], [1, np.nan, 3])


def test_a_date_that_stands_for_never_is_read():
    table = pd.DataFrame({"until": np.array(["9999-12-31", "1970-01-02T12"], dtype="M8[s]")})
    assert Encoder.fit(table).codes(table)[:, 0].tolist() == [(date.max - date(1970, 1, 1)).days, 1.5]


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_text_in_a_column_of_numbers_is_refused_without_quoting_it(dtype):
    with pytest.raises(ValueError, match='"age" held numbers') as refusal:
        Encoder.fit(pd.DataFrame({"age": [1, 2]})).codes(pd.DataFrame({"age": ["3", "Jane Doe"]}, dtype=dtype))
    assert "Jane" not in str(refusal.value)
