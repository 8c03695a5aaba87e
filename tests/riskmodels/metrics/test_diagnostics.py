import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from riskmodels.metrics.diagnostics import auc_by_segment, calibration, explained_shares, rate_estimate


@pytest.mark.parametrize("cases", [0, 7, 40])
def test_a_rate_has_wilsons_interval_and_copies_add_nothing(cases):
    happened = np.arange(40) < cases
    wilson = tuple(binomtest(cases, 40).proportion_ci(method="wilson"))
    copied = rate_estimate(np.repeat(happened, 20), groups=np.repeat(np.arange(40), 20))
    for estimate in (rate_estimate(happened), copied):
        assert (estimate.low, estimate.high) == pytest.approx(wilson, abs=0.003)


def test_calibration_recovers_the_true_risk_and_keeps_ties_together():
    rng = np.random.default_rng(0)
    risk = rng.random(20_000)
    y = (rng.random(20_000) < risk) * 1.0
    curve = calibration(y, risk)
    assert curve["rate"].to_numpy() == pytest.approx(np.arange(0.05, 1, 0.1), abs=0.03)
    assert calibration(y, (risk > 0.97) * 1.0)["score"].tolist() == [0, 1]
    assert len(calibration(y, np.where(np.arange(20_000) == 0, 0.5, risk.round()))) == 2


def test_joint_intervals_hold_together_where_single_ones_do_not():
    rng = np.random.default_rng(0)
    segments = pd.DataFrame({"place": np.repeat(np.arange(15), 200)})
    misses = {False: 0, True: 0}
    for _ in range(40):
        y, score = rng.integers(0, 2, 3000) * 1.0, rng.random(3000)
        for jointly in misses:
            table = auc_by_segment(y, score, segments, jointly=jointly)
            misses[jointly] += ((table["low"] > 0.5) | (table["high"] < 0.5)).any()
    assert misses[True] <= 5 < 12 <= misses[False]


def test_many_levels_explain_nothing_by_chance():
    rng = np.random.default_rng(0)
    half = rng.integers(0, 2, 4000)
    shares = explained_shares(
        half + rng.random(4000), pd.DataFrame({"half": half, "code": rng.integers(0, 1500, 4000)})
    )
    assert shares.tolist() == pytest.approx([0.75, 0], abs=0.04)
