import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer

from audits.checks.leakage import check
from audits.evidence import Evidence
from audits.training.selection import training_fit
from tests.support.batches import ROLES, alerts, batch, evidence_of
from tests.support.published import compas
from tests.support.records import reference_records

OUTCOME = {"outcome": "violation"}


def everyone_tested(rows=2000):
    frame = batch(0, rows).drop(columns=["id", "inspected"])
    return frame.assign(violation=(np.random.default_rng(1).random(rows) < expit(frame["weight"] - 1)).astype(float))


@pytest.mark.parametrize(
    ("table", "columns", "leak"),
    [
        (
            "nhanes_cholesterol",
            {"decision": "tested", "outcome": "high_cholesterol", "ignore": ["survey_weight"]},
            "told_high_cholesterol",
        ),
        ("acs_connecticut", {"outcome": "income_over_50k", "weight": "PWeight"}, "Income"),
        ("heart_four_hospitals", {"outcome": "disease"}, "num"),
    ],
)
def test_the_real_leaks_are_found_and_nothing_else(reference, table, columns, leak):
    frame = pd.read_csv(reference / "data" / f"{table}.csv.gz").filter(regex="^(?!check_)")
    result = check(evidence_of(frame, columns=columns))
    assert result.set_aside == (leak,)
    assert [(f.severity, f.subject) for f in result.findings if f.severity != "info"] == [("critical", leak)]


def test_the_leak_in_compas_is_found_and_nothing_else():
    assert alerts(check(evidence_of(compas(), columns={"outcome": "two_year_recid"}))) == {
        ("predicts_outcome", "is_recid")
    }


@pytest.mark.parametrize("name", ["acs", "compas", "customs", "hmeq", "nhanes", "nypd"])
def test_the_reference_specs_raise_no_false_leak(reference, name):
    result = check(Evidence(reference_records(reference, name)))
    assert result.set_aside == ()
    # Thousands of customs declarations recur months apart with the same mass and price, to the cent.
    assert alerts(result) == ({("repeated_across_split", None)} if name == "customs" else set())


@pytest.mark.parametrize(
    "derive",
    [
        lambda y, rng: y + rng.normal(0, 0.3, len(y)),
        lambda y, rng: np.where(rng.random(len(y)) < 0.02, 1 - y, y),
        lambda y, rng: np.where(y == 1, rng.choice(["fine", "court"], len(y)), "closed"),
        lambda y, rng: np.where(y == 1, rng.random(len(y)), np.nan),
        lambda y, rng: np.where((y == 1) & (rng.random(len(y)) < 0.5), rng.lognormal(size=len(y)), 0),
        lambda y, rng: np.where(y == 1, rng.normal(size=len(y)), rng.choice([-9, 9], len(y)) + rng.random(len(y))),
    ],
)
def test_columns_derived_from_the_outcome_are_leaks_also_two_at_once(derive):
    frame, rng = everyone_tested(), np.random.default_rng(2)
    frame = frame.assign(first=derive(frame["violation"], rng), second=derive(frame["violation"], rng))
    assert set(check(evidence_of(frame, columns=OUTCOME)).set_aside) == {"first", "second"}


def test_strong_features_are_no_leaks():
    frame = everyone_tested()
    frame["violation"] = np.random.default_rng(2).random(2000) < expit(3.5 * frame["weight"])
    assert check(evidence_of(frame, columns=OUTCOME)).findings == ()
    assert check(evidence_of(load_breast_cancer(as_frame=True).frame, columns={"outcome": "target"})).findings == ()


@pytest.mark.parametrize(
    "risk",
    [lambda x: expit(5 * x), lambda x: expit(4 * x - 8), lambda x: 0.3 * (x > 1.3)],
    ids=["steep", "rare", "step"],
)
def test_one_very_strong_cause_is_noted_and_kept(risk):
    frame = everyone_tested(6000)
    frame["violation"] = np.random.default_rng(2).random(6000) < risk(frame["weight"])
    result = check(evidence_of(frame, columns=OUTCOME))
    assert result.set_aside == ()
    assert [(f.code, f.severity, f.subject) for f in result.findings] == [("strong_predictor", "info", "weight")]


def test_a_flawed_copy_of_the_outcome_is_a_leak_even_beside_a_strong_feature():
    frame, rng = everyone_tested(4000), np.random.default_rng(2)
    frame["copy"] = np.where(rng.random(4000) < 0.03, 1 - frame["violation"], frame["violation"])
    frame["symptom"] = 2.2 * frame["violation"] + rng.normal(size=4000)
    assert check(evidence_of(frame, columns=OUTCOME)).set_aside == ("copy",)


def test_the_selection_model_reads_no_leak_under_decision_only():
    frame = batch(0)
    frame["inspector"] = frame["port"].where(frame["inspected"] == 1)
    frame["office"], frame["result"] = np.arange(2000) % 3, frame["violation"].fillna(frame["port"] == "west")
    evidence = evidence_of(
        frame.astype({"result": float}), constraints={"decision_only": ["inspector", "office", "result"]}
    )
    model = training_fit(evidence.records.without(check(evidence).set_aside))
    assert (model.encoder_.names, model.decision_only) == (["weight", "price", "port"], ["office"])


@pytest.mark.parametrize(("rows", "cases"), [(20, 3), (100, 20), (3000, 20)])
def test_luck_with_few_cases_or_many_levels_is_no_leak(rows, cases):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 50))).add_prefix("x").assign(violation=np.arange(rows) < cases)
    frame["street"] = [f"s{level}" for level in rng.integers(rows // 2, size=rows)]
    assert check(evidence_of(frame, columns=OUTCOME)).set_aside == ()
    assert check(evidence_of(frame.assign(fine=frame["violation"]), columns=OUTCOME)).set_aside == ("fine",) * (
        cases > 3
    )


@pytest.mark.parametrize("untested", [np.nan, 0.0])
def test_a_column_recorded_only_at_a_test_is_a_leak(untested):
    frame = batch(0)
    frame["minutes"] = np.where(frame["inspected"] == 1, 5 + np.arange(2000) % 40, untested)
    assert alerts(check(evidence_of(frame))) == {("recorded_after_test", "minutes")}


def test_so_is_a_count_that_can_be_zero_at_a_test_too():
    frame = batch(0).assign(samples=lambda frame: frame["inspected"] * (frame.index % 10))
    assert alerts(check(evidence_of(frame))) == {("recorded_after_test", "samples")}


def test_a_rule_that_always_tests_some_rows_is_no_leak():
    frame = batch(0).assign(record=lambda frame: frame["inspected"] * (frame.index % 3 == 0))
    assert check(evidence_of(frame)).findings == ()


@pytest.mark.parametrize("tested", [None, "None"])
def test_the_reason_for_a_refusal_is_a_leak_but_a_rule_that_refuses_is_not(tested):
    frame = batch(0)
    refused = frame["inspected"] == 0
    frame["reason"] = np.where(refused, np.where(frame.index % 3, "income", "policy"), tested)
    frame["arrears"] = refused * (frame.index % 10)
    frame["licence"] = np.where(frame["arrears"] > 0, "expired", "valid")
    frame["watchlist"] = np.where(refused & (frame.index % 5 == 0), "listed", None)
    assert alerts(check(evidence_of(frame))) == {("recorded_after_test", "reason")}


def test_a_leak_listed_as_a_feature_is_still_critical_and_is_read():
    evidence = evidence_of(
        everyone_tested().assign(fine=lambda frame: frame["violation"]),
        columns={**OUTCOME, "features": ["fine", "port"]},
    )
    result = check(evidence)
    assert result.findings[0].severity == "critical" and "all the same" in result.findings[0].summary
    assert "fine" in evidence.records.without(result.set_aside).features


def test_identifiers_are_set_aside_but_whole_measurements_are_not():
    rng = np.random.default_rng(0)
    frame = everyone_tested().assign(
        code=[f"T{i}" for i in range(2000)],
        serial=rng.permutation(2000) * 3 + 10_000,
        customer_id=rng.integers(10**6, 10**6 + 500, 2000),
        AccountNumber=rng.integers(10**7, 10**8, 2000),
        visit_number=rng.integers(60, size=2000),
        income=rng.lognormal(13, size=2000).round(),
        paid=rng.integers(3000, size=2000),
        born=pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(20_000, size=2000), unit="D"),
    )
    assert check(evidence_of(frame, columns=OUTCOME)).set_aside == ("code", "serial", "customer_id", "AccountNumber")


def test_copies_under_another_id_are_found_across_the_split():
    frame = pd.concat([batch(0), batch(0).head(300).assign(id=lambda copy: copy["id"] + "b")], ignore_index=True)
    assert alerts(check(evidence_of(frame))) == {("repeated_across_split", None)}
    kept_together = check(evidence_of(frame.drop(columns="id"), columns={**OUTCOME, "decision": "inspected"}))
    assert [(finding.code, finding.severity) for finding in kept_together.findings] == [("repeated_rows", "info")]


def test_equal_rows_in_a_coarse_table_are_no_copies():
    frame = batch(0).round()
    assert frame.drop(columns="id").duplicated().mean() > 0.5
    assert check(evidence_of(frame, columns=ROLES)).findings == ()


def test_an_entity_whose_features_stay_the_same_is_no_copy_of_itself():
    firms = everyone_tested(300).assign(firm=lambda frame: [f"F{i}" for i in frame.index], size=np.arange(300) / 7)
    panel = firms.loc[firms.index.repeat(5)].assign(year=np.tile(range(2020, 2025), 300))
    columns = {**OUTCOME, "time": "year"}
    assert alerts(check(evidence_of(panel, columns={**columns, "ignore": ["firm"]})))
    assert check(evidence_of(panel, columns={**columns, "entity": "firm"})).findings == ()


def test_spot_checks_tell_a_rule_from_a_count_taken_at_the_test():
    frame = everyone_tested().assign(spot=lambda frame: frame.index % 41 == 0)
    frame["priors"] = (frame.index % 5 == 0) * (1 + frame.index % 3)
    frame["inspected"] = frame["spot"] | (frame["priors"] > 0)
    frame["samples"] = frame["inspected"] * (frame.index % 13)
    frame["violation"] = frame["violation"].where(frame["inspected"])
    columns = {**OUTCOME, "decision": "inspected", "random": "spot"}
    assert check(evidence_of(frame, columns=columns)).set_aside == ("samples",)
