import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, fisher_exact

from riskmodels.metrics.allocation import hit_rate, top_share
from riskmodels.metrics.group_rates import clear_gaps, group_rates, stratified_gap
from riskmodels.metrics.groups import as_groups
from riskmodels.metrics.proxies import proxy_strengths


def rates_of(counts, copies=1):
    happened = np.concatenate([np.arange(n) < yes for yes, n in counts.values()]).astype(float)
    groups = as_groups(np.repeat(list(counts), [n * copies for _, n in counts.values()]))["group"]
    return group_rates(happened.repeat(copies), groups, np.arange(len(happened)).repeat(copies) if copies > 1 else None)


def test_intervals_are_exact_and_copies_do_not_narrow_them():
    counts = {"a": (30, 120), "b": (0, 150), "c": (200, 200)}
    expected = np.array([binomtest(*count).proportion_ci() for count in counts.values()])
    assert np.allclose(rates_of(counts)[["low", "high"]], expected)
    assert np.allclose(rates_of(counts, copies=4)[["low", "high"]], expected, atol=0.002)


def test_a_gap_is_clear_exactly_where_fishers_test_rejects():
    rates = rates_of({"a": (30, 120), "b": (70, 150)})
    one_sided = fisher_exact([[30, 90], [70, 80]], alternative="less").pvalue
    assert clear_gaps(rates, np.less, 2.01 * one_sided)["group"].tolist() == ["a"]
    assert clear_gaps(rates, np.less, 1.99 * one_sided).empty
    assert clear_gaps(rates, lambda rate, other: rate < other / 2, 0.05).empty


def test_a_small_best_group_does_not_mask_a_gap_between_large_ones():
    rates = rates_of({"low": (1750, 5000), "high": (2500, 5000), "lucky": (51, 100)})
    assert clear_gaps(rates, np.less, 1e-6)[["group", "other"]].to_numpy().tolist() == [["low", "high"]]


def test_the_stratified_gap_covers_the_truth_with_strata_of_four_rows():
    rng, strata, covered = np.random.default_rng(0), np.arange(2000) // 4, []
    for _ in range(200):
        ease = rng.uniform(0.2, 0.7, 500)[strata]
        first = rng.random(2000) < ease
        *_, gap = stratified_gap(1.0 * (rng.random(2000) < ease + 0.1 * first), first, ~first, strata, None, 0.05)
        covered.append(gap.low < 0.1 < gap.high)
    assert 0.91 <= np.mean(covered) <= 0.99


def test_the_interval_of_a_price_covers_the_truth():
    def price(rng, rows):
        risk = rng.random(rows)
        blurred = top_share(risk + rng.normal(0, 0.3, rows), 0.2)
        return hit_rate(1.0 * (rng.random((1, rows)) < risk), blurred, against=top_share(risk, 0.2))

    rng = np.random.default_rng(0)
    truth = price(rng, 400_000).value
    assert truth < -0.05
    assert 0.9 <= np.mean([(found := price(rng, 2000)).low < truth < found.high for _ in range(200)]) <= 0.99


def test_proxies_show_in_levels_spread_and_gaps_but_not_in_many_levels_alone():
    rng = np.random.default_rng(0)
    member = rng.random(4000) < 0.3
    X = pd.DataFrame(
        {
            "shifted": rng.normal(member),
            "spread": rng.normal(0, 1 + 3 * member),
            "gaps": np.where(member, np.nan, 1.0),
            "many levels": rng.integers(1000, size=4000).astype(str),
        }
    )
    found = proxy_strengths(X, as_groups(member), random_state=0).set_index("feature")["auc"]
    assert found.to_dict() == pytest.approx({"gaps": 1, "spread": 0.84, "shifted": 0.76, "many levels": 0.5}, abs=0.03)
