import numpy as np
import pandas as pd
import pytest

from tests.support.command import loans
from tests.support.records import records_of


def held_out_ids(frame, **columns):
    return set(frame["loan"][records_of(frame, columns={"outcome": "default"} | columns).held_out])


def test_the_held_out_fifth_survives_sorting_and_growth():
    frame = loans()
    grown = pd.concat([loans(500, start=9000, seed=1), frame]).sample(frac=1, random_state=0)
    for columns in ({"id": "loan"}, {}):
        held_out = held_out_ids(frame, **columns)
        assert 0.16 < len(held_out) / len(frame) < 0.24
        assert held_out == held_out_ids(grown, **columns) & set(frame["loan"])


def test_rows_that_lack_their_id_are_split_by_their_values():
    frame = loans().assign(name=lambda frame: frame["loan"].where(frame.index % 3 > 0))
    assert held_out_ids(frame, id="name") == held_out_ids(frame[::-1], id="name")


def test_an_entity_is_never_split():
    frame = loans().assign(customer=np.arange(1500) % 200)
    records = records_of(frame, columns={"outcome": "default", "entity": "customer"})
    parts = pd.Series(records.held_out + 2 * records.validation)
    assert parts.nunique() == 3
    assert (parts.groupby(frame["customer"]).nunique() == 1).all()


def test_young_rows_are_pending_and_the_latest_others_are_held_out():
    frame = loans(1200).assign(month=pd.period_range("2024-01", periods=12, freq="M").astype(str).repeat(100))
    records = records_of(frame, columns={"time": "month", "outcome": {"column": "default", "known_after": "2 months"}})
    assert set(frame["month"][records.pending]) == {"2024-11", "2024-12"}
    assert set(frame["month"][records.held_out]) == {"2024-09", "2024-10"}
    assert not (records.pending & (records.observed | records.fitting | records.validation)).any()


def test_a_mistyped_year_does_not_settle_the_young_rows():
    frame = loans(1200).assign(month=pd.period_range("2024-01", periods=12, freq="M").astype(str).repeat(100))
    frame.loc[0, "month"] = "2042-01"
    records = records_of(frame, columns={"time": "month", "outcome": {"column": "default", "known_after": "2 months"}})
    assert set(frame["month"][records.pending]) == {"2024-11", "2024-12", "2042-01"}


def test_a_month_whose_results_are_still_to_come_is_not_all_that_is_held_out():
    frame = loans(1000).assign(month=np.repeat([1, 2, 3, 4, 5], 200), tested=np.arange(1000) % 4 == 0)
    frame["default"] = frame["default"].where(frame["tested"] & (frame["month"] < 5))
    records = records_of(frame, columns={"time": "month", "decision": "tested", "outcome": "default"})
    assert set(frame["month"][records.held_out]) == {4, 5}
    assert np.sum(records.held_out & records.observed) == 50


def test_a_tested_row_without_an_outcome_is_pending_not_untested():
    frame = pd.DataFrame({"tested": [1, 1, 1, 0], "ill": [1, 0, None, None], "age": [1, 2, 3, 4]})
    records = records_of(frame, columns={"decision": "tested", "outcome": "ill"})
    assert records.pending.tolist() == [False, False, True, False]
    assert records.tested.tolist() == [True, True, True, False]


def test_a_coarse_table_has_every_kind_of_row_in_training():
    frame = loans()[["branch", "default"]]
    records = records_of(frame, columns={"outcome": "default"})
    assert pd.Series(records.held_out).groupby([frame["branch"], frame["default"]]).mean().between(0.1, 0.3).all()


def test_a_sample_of_a_coarse_table_holds_every_kind_of_row_whatever_their_order():
    frame = loans(4000)[["branch", "default"]]
    samples = [
        rows.iloc[records_of(rows, columns={"outcome": "default"}).sample(1000)].value_counts().sort_index()
        for rows in (frame, frame.sort_values("branch"))
    ]
    assert samples[0].equals(samples[1])
    assert samples[0].to_numpy() == pytest.approx(frame.value_counts().sort_index().to_numpy() / 4, abs=35)


@pytest.mark.parametrize("columns", [{}, {"time": "month"}])
def test_the_training_side_does_not_depend_on_which_outcomes_have_come(columns):
    frame = loans(1000).assign(month=np.repeat([1, 2, 3, 4, 5], 200))
    waiting = frame.assign(default=frame["default"].where(frame.index % 3 > 0))
    settled, pending = (records_of(f, columns={"id": "loan", "outcome": "default"} | columns) for f in (frame, waiting))
    assert np.array_equal(pending.training_side, ~settled.held_out)
