import numpy as np
import pytest
from scipy.stats import fisher_exact

from expectations.shares import compare_shares


def rows_of(first_hits, first_rows, second_hits, second_rows):
    hit = np.concatenate([np.arange(first_rows) < first_hits, np.arange(second_rows) < second_hits])
    return hit, np.arange(len(hit)) >= first_rows


@pytest.mark.parametrize(
    "counts", [(0, 20_000, 3, 200), (5, 100, 20, 100), (500, 1000, 600, 1000), (1, 10, 9, 10), (40, 5000, 6, 100)]
)
def test_the_p_value_follows_fishers_exact_test_from_above(counts):
    a, n, b, m = counts
    exact = 2 * fisher_exact([[a, n - a], [b, m - b]], alternative="less").pvalue
    assert 0.9 * exact <= compare_shares(*rows_of(*counts)).p_value <= 4 * exact


def test_copies_within_a_cluster_add_no_evidence():
    hit, second = rows_of(20, 100, 35, 100)
    copied = compare_shares(hit.repeat(10), second.repeat(10), np.arange(200).repeat(10))
    assert copied.p_value == pytest.approx(compare_shares(hit, second).p_value, rel=0.1)


@pytest.mark.parametrize("counts", [(0, 10, 0, 10), (10, 10, 10, 10), (0, 0, 3, 10)])
def test_nothing_to_compare_is_no_evidence(counts):
    assert compare_shares(*rows_of(*counts)).p_value == 1
