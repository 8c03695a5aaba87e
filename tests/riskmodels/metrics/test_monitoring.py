import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from riskmodels.metrics.monitoring import Tally
from riskmodels.metrics.ranking import auc_estimate

CRITICAL = 3.3


def periods(slopes, rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    period, score = np.repeat(np.arange(len(slopes)), rows), rng.normal(size=rows * len(slopes))
    return period, score, (rng.random(len(score)) < expit(np.array(slopes)[period] * score - 1)).astype(float)


def test_the_auc_of_counts_is_that_of_the_rows():
    period, score, y = periods([1])
    for values in (score, score.round()):
        auc = Tally.of(period, values, y).auc()
        assert auc.value == pytest.approx(roc_auc_score(y, values), abs=3e-4)
        assert auc.error == pytest.approx(auc_estimate(y, values).error, rel=0.01)


def test_copies_within_an_entity_add_no_certainty():
    period, score, y = periods([1])
    copied = Tally.of(*(np.tile(each, 4) for each in (period, score, y, np.arange(len(y)))))
    assert copied.auc().error == pytest.approx(Tally.of(period, score, y).auc().error, rel=0.02)


@pytest.mark.parametrize("shift", [0, np.log(2), -1.5])
def test_the_offset_is_the_shift_of_the_log_odds(shift):
    period, score, y = periods([1], rows=50_000)
    offset = Tally.of(period, expit(score - 1 - shift), y).offset()
    assert abs(offset.value - shift) < 3 * offset.error < 0.04
    assert offset.observed == pytest.approx(y.mean())


def test_a_fall_is_dated_and_a_past_dip_is_no_fall():
    fall = Tally.of(*periods([1.2] * 6 + [0.6] * 2)).fall(CRITICAL)
    assert (fall.start, fall.is_collapse) == (6, False)
    recovered = Tally.of(*periods([1.2] * 3 + [0] + [1.2] * 2))
    assert recovered.fall(CRITICAL) is None and [dip.start for dip in recovered.dips(CRITICAL)] == [3]
    assert Tally.of(*periods([1.2] * 3 + [-1.2] + [1.2] * 2 + [0.6])).fall(CRITICAL).start == 6


def test_a_score_that_starts_to_choose_its_tests_has_not_fallen_until_it_decays():
    def fall(last_slope):
        period, score, y = periods([1.2] * 4 + [last_slope] * 2, rows=10_000)
        tested = np.where(period < 3, np.random.default_rng(1).random(len(y)) < 0.3, score > 0.5)
        tally = Tally.of(period, score, np.where(tested, y, np.nan))
        assert tally[:3].auc().value - tally[3:].auc().value > 0.08
        return tally.fall(CRITICAL)

    assert fall(1.2) is None
    assert fall(0.3).start == 4


@pytest.mark.parametrize(
    ("slopes", "slow"),
    [(np.linspace(1.4, 0.3, 10), True), ([1.4] * 8 + [0.3] * 2, False), ([*np.linspace(1.4, 0.9, 8), 0], False)],
)
def test_a_slow_decline_is_told_from_a_step(slopes, slow):
    assert Tally.of(*periods(slopes)).declines_slowly(CRITICAL) == slow
