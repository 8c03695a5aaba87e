"""The shift check and the contract on tables with seasons, and the dating of changes."""

import numpy as np
import pandas as pd
import pytest

from audits.checks import contract, shift
from audits.data.history import Champion
from tests.support.batches import alerts, evidence_of
from tests.support.records import reference_records
from tests.support.seasons import COLUMNS, seasonal_years


def checked(table, **columns):
    return shift.check(evidence_of(table, columns=COLUMNS | columns))


def raised(table, by, first, last="2099-01"):
    return table.assign(demand=table["demand"] + by * table["day"].dt.to_period("M").between(first, last))


def with_champion(table, trained_until):
    seen, risk = (table["day"] < trained_until).to_numpy(), 1 / (1 + np.exp(1 - table["demand"].to_numpy()))
    champion = Champion("1", "boosted", ["demand"], seen, risk, risk[seen])
    return evidence_of(table, table[seen], champion, COLUMNS)


@pytest.mark.parametrize("months", [26, 48, 51, 54])
def test_like_years_do_not_warn(months):
    evidence = evidence_of(seasonal_years(months, rows=300, seed=months), columns=COLUMNS)
    result = shift.check(evidence)
    assert alerts(result) == alerts(contract.check(evidence)) == set()
    assert "seasons were allowed for in demand" in result.lead


def test_a_champion_of_ten_months_meets_its_second_winter_quietly_and_a_mild_one_not():
    table = seasonal_years(14, amplitude=2, peak=0.1)
    assert alerts(shift.check(with_champion(table, "2021-11"))) == set()
    moved = alerts(shift.check(with_champion(raised(table, 0.6, "2022-01"), "2021-11")))
    assert moved == {("column_moved", "demand"), ("champion_scores", None)}


def test_a_change_beyond_the_season_is_found_and_dated():
    (finding,) = checked(raised(seasonal_years(48, amplitude=2), 0.3, "2024-10")).findings
    assert "moved up beyond its season" in finding.summary and finding.evidence["began"] == "October 2024"
    assert finding.evidence["standard_deviations"] == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize(("months", "amplitude"), [(10, 0), (24, 1)])
def test_a_bad_month_in_the_middle_is_named(months, amplitude):
    table = seasonal_years(months, amplitude=amplitude)[["day", "demand", "claim"]]
    (finding,) = checked(raised(table, 3, "2021-05", "2021-05")).findings
    assert (finding.code, finding.severity, finding.evidence["over"]) == ("column_moved", "warning", True)
    assert "was higher in May 2021" in finding.summary


def test_columns_that_the_month_decides_are_seasons():
    table = seasonal_years(48, rows=100)[["day", "price", "claim"]]
    month = table["day"].dt.month
    table = table.assign(
        season=np.array(["winter", "spring", "summer", "autumn"])[month % 12 // 3],
        heating=month.isin([11, 12, 1, 2]).astype(int),
        price=table["price"].mask(month.isin([12, 1, 2])),
    )
    evidence = evidence_of(table, columns=COLUMNS)
    assert alerts(shift.check(evidence)) == alerts(contract.check(evidence)) == set()


@pytest.mark.parametrize(("column", "value"), [("price", np.nan), ("kind", "pending")])
def test_a_month_in_the_middle_with_one_value_in_every_row_is_named(column, value):
    table = seasonal_years(10, amplitude=0)[["day", "price", "kind", "claim"]]
    table.loc[table["day"].dt.month == 5, column] = value
    evidence = evidence_of(table, columns=COLUMNS)
    findings = [*shift.check(evidence).findings, *contract.check(evidence).findings]
    (warning,) = (finding for finding in findings if finding.severity != "info")
    assert warning.subject == column and "100% of the rows of May 2021" in warning.summary


def test_an_old_bad_month_neither_warns_again_nor_hides_a_new_change():
    table = raised(seasonal_years(20, amplitude=0)[["day", "demand", "claim"]], 3, "2021-05", "2021-05")
    result = shift.check(with_champion(table, "2022-05"))
    assert [finding.code for finding in result.findings] == ["past_shift"]
    finding = checked(raised(table, 0.4, "2022-07")).findings[0]
    assert "moved up" in finding.summary and finding.evidence["began"] == "July 2022"


def test_a_slow_drift_is_no_noise():
    table = seasonal_years(30)
    table["demand"] += np.linspace(0, 1, len(table))
    assert alerts(checked(table)) == {("column_moved", "demand")}


def test_weights_and_entities_count():
    table = seasonal_years(36)
    rng, late = np.random.default_rng(1), table["day"] >= "2023-06"
    # A sample that takes more of the high values later, and weights that undo it.
    chance = np.where(late & (table["price"] < 1), 0.4, 1)
    sample = table.assign(w=1 / chance, firm=rng.integers(2000, size=len(table)))[rng.random(len(table)) < chance]
    assert ("column_moved", "price") in alerts(checked(sample, ignore=["w", "firm"]))
    assert alerts(checked(sample, weight="w", entity="firm")) == set()


@pytest.mark.parametrize("end", ["2013-02-28", "2014-03-31", "2014-10-31"])
def test_chicagos_weather_is_a_season(reference, end):
    frame = reference_records(reference, "chicago").frame[["Inspection_Date", "temperatureMax", "humidity"]]
    rows = frame[frame["Inspection_Date"] <= pd.Timestamp(end)]
    assert alerts(shift.check(evidence_of(rows, columns={"time": "Inspection_Date"}))) == set()
