import numpy as np
import pandas as pd
import pytest

from audits.checks import contract, shift
from audits.data.history import Champion
from audits.evidence import Evidence
from tests.support.batches import ROLES, alerts, batch, evidence_of
from tests.support.records import reference_records


def champion_of(*features, rows=2000):
    return Champion("1", "boosted", list(features), np.zeros(rows, dtype=bool))


@pytest.mark.parametrize("rows", [10, 200, 5000])
def test_a_batch_of_the_same_population_keeps_the_contract_quietly(rows):
    for seed in range(1, 5):
        result = contract.check(evidence_of(batch(seed, rows), batch(0)))
        assert result.broken is False
        assert result.findings == ()


@pytest.mark.parametrize("column", ["id", "weight", "inspected", "violation"])
def test_an_absent_column_breaks_it(column):
    result = contract.check(evidence_of(batch(1).drop(columns=column), batch(0)))
    assert result.broken is True
    assert alerts(result) == {("column_absent", column)}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"price": np.nan}, ("column_emptied", "price")),
        ({"port": None}, ("column_emptied", "port")),
        ({"weight": "heavy"}, ("type_changed", "weight")),
        ({"port": np.linspace(0, 1, 2000)}, ("type_changed", "port")),
    ],
)
def test_a_column_that_is_emptied_or_changes_type_breaks_it(change, expected):
    result = contract.check(evidence_of(batch(1).assign(**change), batch(0)))
    assert result.broken is True
    assert alerts(result) == {expected}


def test_a_repeated_id_breaks_it_and_is_named_by_its_rows_alone():
    current = batch(1)
    current.loc[[4, 9], "id"] = "SECRET"
    (finding,) = contract.check(evidence_of(current)).findings
    assert (finding.code, finding.severity) == ("repeated_id", "critical")
    assert finding.evidence == {"rows": 2, "first_rows": [5, 10]}
    assert "SECRET" not in repr(finding)


def test_an_outcome_on_an_untested_row_breaks_it_unless_the_row_was_drawn_at_random():
    current = batch(1).assign(spot=0)
    current.loc[6, ["inspected", "violation", "spot"]] = [0, 1, 1]
    (finding,) = contract.check(evidence_of(current)).findings
    assert (finding.code, finding.evidence["first_rows"]) == ("untested_outcome", [7])
    assert contract.check(evidence_of(current, columns={**ROLES, "random": "spot"})).broken is False


def test_what_is_merely_awaited_or_sparse_does_not_break_it():
    sparse = batch(0).assign(price=lambda frame: frame["price"].where(frame.index < 60))
    assert not contract.check(evidence_of(batch(1, 10).assign(price=np.nan), sparse)).broken
    assert not contract.check(evidence_of(batch(1).assign(violation=np.nan), batch(0))).broken
    assert not contract.check(evidence_of(batch(1).assign(violation=np.nan, inspected=np.nan), batch(0))).broken
    assert not contract.check(evidence_of(batch(1).assign(price=np.nan))).broken


def test_a_column_that_the_spec_names_and_that_was_never_filled_is_a_warning():
    result = contract.check(evidence_of(batch(1).assign(points=np.nan), columns={**ROLES, "score": "points"}))
    assert (result.broken, alerts(result)) == (False, {("column_empty", "points")})


def test_only_the_columns_that_the_champion_reads_must_stay():
    current = batch(1).drop(columns="price")
    assert not contract.check(evidence_of(current, batch(0), champion_of("weight", "port"))).broken
    assert contract.check(evidence_of(current, batch(0), champion_of("weight", "price"))).broken


@pytest.mark.parametrize(
    ("column", "value", "code"),
    [("port", "east", "new_levels"), ("price", np.nan, "gap_share"), ("weight", 500.5, "out_of_range")],
)
def test_new_levels_gaps_and_ranges_are_warnings_that_shift_does_not_repeat(column, value, code):
    current = batch(1)
    current.loc[: 15 if code == "out_of_range" else 300, column] = value
    evidence = evidence_of(current, batch(0))
    result = contract.check(evidence)
    assert result.broken is False
    assert alerts(result) == {(code, column)}
    assert alerts(shift.check(evidence)) == set()
    assert "500.5" not in repr(result)


def test_a_change_of_unit_is_critical_and_shift_sees_it_too():
    evidence = evidence_of(batch(1).assign(price=lambda frame: frame["price"] * 1000), batch(0))
    assert [(f.code, f.subject, f.severity) for f in contract.check(evidence).findings] == [
        ("out_of_range", "price", "critical")
    ]
    assert alerts(shift.check(evidence)) == {("column_moved", "price")}


def year_with(change, months):
    rows = batch(0, 6000).assign(day=pd.date_range("2024-01-01", "2024-12-31", periods=6000).date)
    struck = pd.to_datetime(rows["day"]).dt.month.isin(months)
    return evidence_of(pd.concat([rows[~struck], change(rows[struck])]), columns={**ROLES, "time": "day"})


@pytest.mark.parametrize("months", [[12], [3, 11, 12], [9, 10, 11, 12]])
@pytest.mark.parametrize(
    ("column", "change", "code"),
    [
        ("price", lambda values: np.nan, "column_emptied"),
        ("weight", lambda values: 0.0, "column_stuck"),
        ("weight", lambda values: values / 100, "column_stuck"),
        ("port", lambda values: "north", "column_stuck"),
    ],
)
def test_an_input_that_died_in_the_latest_months_is_critical(column, change, code, months):
    result = contract.check(year_with(lambda rows: rows.assign(**{column: change(rows[column])}), months))
    (finding,) = (finding for finding in result.findings if finding.severity == "critical")
    assert (finding.code, finding.subject, finding.evidence["periods"][-1]) == (code, column, "December 2024")
    assert not result.broken


@pytest.mark.parametrize(
    ("change", "code"),
    [({"weight": lambda f: f["weight"] * 1000}, "out_of_range"), ({"port": lambda f: "p" + f["port"]}, "new_levels")],
)
def test_one_month_in_another_unit_or_code_list_is_critical(change, code):
    result = contract.check(year_with(lambda rows: rows.assign(**change), [12]))
    assert [finding.code for finding in result.findings if finding.severity == "critical"] == [code]


@pytest.mark.parametrize(
    ("change", "months"),
    [
        (lambda rows: rows.assign(price=np.nan), [3, 6, 9, 12]),
        (lambda rows: rows.assign(weight=rows["weight"] / 3 + 1), [11, 12]),
        (lambda rows: rows.assign(weight=pd.to_datetime(rows["day"]).dt.month % 5 * 0.37), range(1, 13)),
    ],
    ids=["asked only in some months", "a season", "a rate that holds for a month"],
)
def test_a_habit_or_a_season_is_not_critical(change, months):
    assert "critical" not in {finding.severity for finding in contract.check(year_with(change, months)).findings}


def test_a_daily_value_is_not_stuck_in_a_month_that_has_just_begun():
    days = pd.Series(np.repeat(pd.date_range("2024-01-01", "2024-05-01"), 40))
    weather = np.random.default_rng(0).normal(size=122).repeat(40)
    rows = batch(0, len(days)).assign(day=days, weather=weather)
    assert not alerts(contract.check(evidence_of(rows, columns={**ROLES, "time": "day"})))


def test_a_monthly_rate_is_not_stuck_although_the_table_begins_with_a_few_rows_of_a_month():
    days = pd.Series(pd.date_range("2023-12-31", "2024-10-31").repeat(10))
    rows = batch(0, len(days)).assign(day=days, rate=days.dt.month % 4 * 0.25)
    assert not alerts(contract.check(evidence_of(rows, columns={**ROLES, "time": "day"})))


def test_shift_does_not_read_as_clear_beside_a_column_that_emptied():
    result = shift.check(year_with(lambda rows: rows.assign(price=np.nan), [11, 12]))
    assert [finding.code for finding in result.findings] == ["see_contract"]


def test_a_lone_new_level_is_noted_without_its_name():
    current = batch(1)
    current.loc[3, "port"] = "SECRET"
    result = contract.check(evidence_of(current, batch(0)))
    assert [(finding.code, finding.severity) for finding in result.findings] == [("new_levels", "info")]
    assert "SECRET" not in repr(result)


def test_odd_names_and_codes_stay_text():
    def odd(seed):
        codes = np.random.default_rng(seed).choice(["1", "02", "3.0", "true", "2024-01", "${HOME}", "$PARAMETER"], 2000)
        return batch(seed).assign(**{"a`b == 'c": codes, "$PARAMETER": codes, "${X}": 1.5})

    assert contract.check(evidence_of(odd(1), odd(0))).findings == ()


def test_the_readers_remarks_become_findings():
    current = batch(1).astype({"weight": object})
    current.loc[3, "weight"] = "see notes"
    assert {subject for _, subject in alerts(contract.check(evidence_of(current)))} == {"weight"}


def test_many_absent_columns_give_few_findings_that_name_them_all():
    extra = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 40))).add_prefix("x")
    findings = contract.check(evidence_of(batch(1), batch(0).join(extra))).findings
    assert len(findings) == 12
    assert {f.subject for f in findings} | set(findings[-1].evidence["columns"]) == set(extra.columns)


@pytest.mark.parametrize("name", ["compas", "hmeq", "nhanes", "nypd"])
def test_the_reference_tables_keep_their_contracts(reference, name):
    assert contract.check(Evidence(reference_records(reference, name))).broken is False
