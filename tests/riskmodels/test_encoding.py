import numpy as np
import pandas as pd

from riskmodels.encoding import Encoder


def test_a_table_of_plain_numbers_reads_the_same_at_once_as_column_by_column_and_is_left_alone():
    table = pd.DataFrame({"x0": [0.5, np.inf, np.nan], "x1": [1, 2, 3], "x2": [True, False, True]})
    array = np.asfortranarray(table.to_numpy(dtype=float))
    encoder = Encoder.fit(table)
    for form in (table, array, table[["x2", "x0", "x1"]], table.astype(object)):
        np.testing.assert_array_equal(encoder.codes(form), [[0.5, 1, 1], [np.nan, 2, 0], [np.nan, 3, 1]])
    assert np.isinf(array[1, 0]) and np.isinf(table["x0"][1])
