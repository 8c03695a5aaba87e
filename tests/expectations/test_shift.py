import numpy as np
import pandas as pd
import pytest

from expectations import detect_shift
from expectations.shift.expected_auc import expected_auc
from riskmodels.metrics.ranking import auc


def table(seed, rows=2000):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "a": a,
            "b": 0.6 * a + 0.8 * rng.normal(size=rows),
            "skewed": rng.lognormal(size=rows),
            "rare": rng.random(rows) < 0.02,
            "count": pd.array(np.where(rng.random(rows) < 0.1, np.nan, rng.poisson(1, rows)), dtype="Int64"),
            "port": rng.choice(list("nsw"), rows),
            "many": [f"k{level}" for level in rng.zipf(1.3, rows)],
        }
    )


@pytest.mark.parametrize("sizes", [(200, 200), (3000, 100), (100, 3000), (1000, 10)])
def test_two_samples_of_one_population_seldom_alarm(sizes):
    alarms = [detect_shift(table(2 * i, sizes[0]), table(2 * i + 1, sizes[1])).shifted for i in range(20)]
    assert sum(alarms) <= 1


@pytest.mark.parametrize(
    ("column", "change", "kind", "direction"),
    [
        ("a", lambda x: x + 0.3, "values", "up"),
        ("skewed", lambda x: x * 0.7, "values", "down"),
        ("a", lambda x: x * 1.5, "values", "wider"),
        ("a", lambda x: x * 0.6, "values", "narrower"),
        ("rare", lambda x: x | (x.index < 150), "values", "up"),
        ("port", lambda x: x.mask(x.index < 400, "n"), "levels", "up"),
        ("port", lambda x: x.mask(x.index < 40, "east"), "new_levels", "up"),
        ("many", lambda x: "new " + x, "new_levels", "up"),
        ("skewed", lambda x: x.mask(x.index < 1600), "gaps", "up"),
        ("skewed", lambda x: x.mask(x.index < 200, np.inf), "gaps", "up"),
        ("port", lambda x: x.mask(x.notna()), "gaps", "up"),
    ],
)
def test_a_planted_change_is_named_with_its_direction(column, change, kind, direction):
    current = table(1)
    shift = detect_shift(table(0), current.assign(**{column: change(current[column])}))
    assert shift.columns == [column]
    assert shift.table[["kind", "direction"]].to_numpy().tolist() == [[kind, direction]]


def test_the_size_of_a_move_is_given_in_standard_deviations():
    current = table(1)
    (movement,) = detect_shift(table(0), current.assign(a=current["a"] + 0.5)).movements
    assert movement.deviations == pytest.approx(0.5, abs=0.08)


def test_a_lost_correlation_names_both_columns():
    current = table(1)
    assert detect_shift(table(0), current.assign(b=current["b"].to_numpy()[::-1])).columns == ["a", "b"]


def test_the_classifier_finds_a_dependence_that_no_correlation_shows():
    rng = np.random.default_rng(0)
    reference, current = (pd.DataFrame(rng.normal(size=(2000, 4))) for _ in range(2))
    current.loc[current[0].abs().sort_values().index, 1] = current[1].sort_values().to_numpy()
    shift = detect_shift(reference, current)
    assert set(shift.columns) == {0, 1}
    assert shift.movements[0].kind == "combination"


def test_a_change_too_small_to_matter_is_not_reported_however_many_rows_show_it():
    rng = np.random.default_rng(0)
    assert not detect_shift(rng.normal(size=(100_000, 1)), rng.normal(0.05, size=(100_000, 1))).shifted


def test_rows_of_one_entity_are_not_taken_for_independent():
    rng = np.random.default_rng(0)
    reference, current = (
        pd.DataFrame(rng.normal(size=(30, 5)).repeat(40, axis=0)).assign(site=np.arange(30).repeat(40) + start)
        for start in (0, 30)
    )
    pair = reference.astype({"site": str}), current.astype({"site": str})
    assert detect_shift(*pair).shifted
    assert not detect_shift(*pair, groups=np.arange(60).repeat(40)).shifted


def test_odd_columns_and_rows_raise_no_alarm():
    def odd(seed):
        frame = table(seed, 300).assign(empty=None, constant=1, day=pd.Timestamp("2024-01-01"), inf=np.inf)
        frame["name"] = [f"{seed}-{i}" for i in range(300)]
        return frame.reindex(range(301)).astype({"port": "category"})

    assert not detect_shift(odd(0), odd(1).iloc[::-1, ::-1]).shifted
    assert not detect_shift(odd(0), odd(0)).shifted
    assert not detect_shift(odd(0), odd(1).head(1)).shifted


def test_a_column_that_one_side_lacks_has_moved():
    assert detect_shift(table(0).drop(columns="a"), table(1).drop(columns="port")).columns == ["port", "a"]


def test_a_side_without_rows_is_refused():
    with pytest.raises(ValueError, match="rows on both sides"):
        detect_shift(table(0), table(1).head(0))


def test_the_expected_auc_covers_the_auc_of_calibrated_outcomes():
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 5, 1000)
    expected = expected_auc(risk)
    real = np.array([auc(rng.random(1000) < risk, risk) for _ in range(400)])
    assert expected.value == pytest.approx(real.mean(), abs=0.004)
    assert 0.91 <= np.mean((expected.low <= real) & (real <= expected.high)) <= 0.99


def test_the_same_numbers_in_single_precision_have_not_moved():
    rates = pd.DataFrame({"rate": np.resize([0.1, 0.2, 0.3], 3000)})
    assert not detect_shift(rates, rates.astype("float32")).shifted
