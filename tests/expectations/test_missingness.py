import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from expectations import littles_test, mcar_test
from tests.support.published import airquality


def mixed(rng, rows=300):
    return pd.DataFrame(
        {
            "a": rng.normal(size=rows),
            "b": rng.normal(size=rows),
            "skewed": rng.lognormal(sigma=2, size=rows),
            "rare": (rng.random(rows) < 0.02).astype(float),
            "port": rng.choice(list("nsw"), rows),
        }
    )


def slow_littles_statistic(values):
    mean, covariance = np.nanmean(values, axis=0), np.diag(np.nanvar(values, axis=0))
    for _ in range(100):
        filled, extra = values.copy(), np.zeros_like(covariance)
        for row in filled:
            gap = np.isnan(row)
            slope = covariance[np.ix_(gap, ~gap)] @ np.linalg.inv(covariance[np.ix_(~gap, ~gap)])
            row[gap] = mean[gap] + slope @ (row[~gap] - mean[~gap])
            extra[np.ix_(gap, gap)] += covariance[np.ix_(gap, gap)] - slope @ covariance[np.ix_(~gap, gap)]
        mean, covariance = filled.mean(axis=0), np.cov(filled.T, bias=True) + extra / len(values)
    statistic = 0
    for seen in np.unique(~np.isnan(values), axis=0):
        rows = values[(~np.isnan(values) == seen).all(axis=1)][:, seen]
        distance = rows.mean(axis=0) - mean[seen]
        statistic += len(rows) * distance @ np.linalg.inv(covariance[np.ix_(seen, seen)]) @ distance
    return statistic


def test_littles_test_gives_naniars_value_on_airquality():
    test = littles_test(airquality())
    assert (test.statistic, test.df, test.p_value) == pytest.approx((35.1061, 14, 0.0014178), rel=1e-4)


def test_littles_statistic_equals_the_slow_version():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 4)) + rng.normal(size=(60, 1))
    values[rng.random(values.shape) < 0.25] = np.nan
    assert littles_test(values).statistic == pytest.approx(slow_littles_statistic(values), rel=1e-4)


def test_a_repeated_or_constant_column_does_not_change_littles_test():
    frame = mixed(np.random.default_rng(0))
    frame["a"] = frame["a"].mask(frame["b"] > 1)
    plain, padded = littles_test(frame), littles_test(frame.assign(twice=2 * frame["b"], one=1, none=np.nan))
    assert plain.df == padded.df == 5
    assert padded.statistic == pytest.approx(plain.statistic)


@pytest.mark.parametrize("together", [False, True])
def test_random_gaps_are_rejected_at_the_stated_rate(together):
    rng = np.random.default_rng(0)
    p_values = []
    for seed in range(600):
        frame = mixed(rng)
        blocks = rng.integers(4, size=(300, 1)) == np.array([0, 0, 1, 1, 2])
        gaps = blocks if together else rng.random(frame.shape) < 0.1
        p_values.append(mcar_test(frame.mask(gaps), permutations=199, random_state=seed).p_value)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.07
    assert 0.35 <= np.median(p_values) <= 0.65


@pytest.mark.parametrize(
    ("driver", "expected"),
    [
        (lambda x: x["b"], ("b", "rank", None)),
        (lambda x: x["b"] ** 2, ("b", "spread", None)),
        (lambda x: 2 * (x["port"] == "s"), ("port", "level", "s")),
    ],
)
def test_what_the_gaps_depend_on_is_named(driver, expected):
    rng = np.random.default_rng(0)
    frame = mixed(rng, 610)
    test = mcar_test(frame.assign(a=frame["a"].mask(rng.random(610) < expit(driver(frame) - 2))))
    (found,) = (dependence for dependence in test.dependences if dependence.p_value <= 0.01)
    assert test.p_value <= 0.01
    assert (found.column, found.on, found.through, found.level) == ("a", *expected)
    assert found.size > 0.5


def test_rows_of_one_entity_are_not_taken_for_independent():
    rng = np.random.default_rng(1)
    entities = mixed(rng, 40)
    frame = entities.mask(rng.random(entities.shape) < 0.2).iloc[np.arange(40).repeat(30)]
    assert mcar_test(frame).p_value <= 0.01
    assert mcar_test(frame, groups=frame.index).p_value > 0.05


@pytest.mark.parametrize("test", [littles_test, mcar_test])
def test_odd_tables_give_an_answer(test):
    frame = mixed(np.random.default_rng(0), 50)
    assert test(frame).p_value == 1
    assert test(frame.assign(empty=None)).p_value == 1
    assert test(frame.head(0)).p_value == 1
    assert test(pd.DataFrame({"a": [1.0, None, 2.0]})).p_value == 1
    odd = frame.assign(constant=1, inf=[np.inf, *range(49)], name=list(map(str, range(50)))).reindex(range(51))
    assert 0 < test(odd).p_value <= 1
    assert 0 < test(odd.iloc[-4:]).p_value <= 1
