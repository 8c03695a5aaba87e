import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from audits.checks.shift import check
from audits.data.history import Champion
from audits.results import Skip
from audits.scorers import Candidate
from flows.intake import read_evidence
from flows.workspace.baseline import Baseline
from riskmodels import BoostedClassifier
from riskmodels.metrics.ranking import auc
from tests.support.batches import ROLES, alerts, batch, evidence_of

FEATURES = ["weight", "price", "port"]
DATED = {**ROLES, "time": "month"}


def champion_of(current, reference, seen=None, risk=lambda frame: expit(frame["weight"].to_numpy() - 1)):
    seen = np.zeros(len(current), dtype=bool) if seen is None else seen
    return Champion("1", "boosted", FEATURES, seen, risk(current), risk(reference))


def checked(current, reference, **keywords):
    return check(evidence_of(current, reference, champion_of(current, reference, **keywords)))


def second_run(first, second, columns):
    records = evidence_of(first, columns=columns).records
    model = BoostedClassifier(n_estimators=1).fit(records.frame[records.features], records.outcome == 1)
    baseline = Baseline.of(records, Candidate("boosted", "", "", model, None, {}, {}), "1")
    return check(read_evidence(records.spec, second, baseline))


def finding_of(result, code):
    (finding,) = (finding for finding in result.findings if finding.code == code)
    return finding


def ten_months():
    return batch(0, 5000).assign(month=np.repeat([f"2024-{month:02}" for month in range(1, 11)], 500))


def test_without_a_reference_the_latest_months_are_compared_and_drawn():
    frame = ten_months()
    assert alerts(check(evidence_of(frame, columns=DATED))) == set()
    frame.loc[4000:, "weight"] += 0.5
    result = check(evidence_of(frame, columns=DATED))
    assert alerts(result) == {("column_moved", "weight")}
    assert "moved up" in result.findings[0].summary and "1 September 2024" in result.lead
    points = result.exhibits[-1].frame.groupby("panel", sort=False)["y"].agg(list)
    assert points["Testing rate"] == pytest.approx(frame.groupby("month")["inspected"].mean().tolist())
    assert min(points.iloc[-1][8:]) > max(points.iloc[-1][:8])


def test_with_nothing_to_compare_it_says_what_to_add():
    with pytest.raises(Skip, match="shift.reference"):
        check(evidence_of(batch(0)))
    with pytest.raises(Skip, match="one period"):
        check(evidence_of(batch(0).assign(month="2024-01"), columns=DATED))
    with pytest.raises(Skip, match="no new rows"):
        checked(batch(0), batch(0), seen=np.ones(2000, dtype=bool))


def test_rows_that_the_champion_has_seen_do_not_dilute_a_shift():
    new = batch(1, 300).assign(price=lambda frame: frame["price"] * 2)
    both = pd.concat([batch(0, 10_000), new], ignore_index=True)
    assert alerts(checked(both, batch(0, 10_000), seen=both.index < 10_000)) == {("column_moved", "price")}


def test_rows_that_only_equal_a_training_row_still_count():
    first, fresh = (
        batch(*size)[["weight", "price", "violation"]].dropna().round(1) for size in ((0, 40_000), (1, 400))
    )
    result = second_run(first, fresh, {"outcome": "violation"})
    assert alerts(result) == set() and f"the current rows ({len(fresh)})" in result.lead


def test_changed_rates_are_found():
    fewer_tests, more_cases = batch(1), batch(2)
    fewer_tests.loc[:600, ["inspected", "violation"]] = [0, np.nan]
    more_cases.loc[:400, "violation"] = more_cases["violation"] * 0 + 1
    assert alerts(checked(fewer_tests, batch(0))) == {("testing_rate", "inspected")}
    more_tests = batch(3).assign(inspected=lambda frame: frame.index % 5 > 0, violation=np.nan)
    assert alerts(checked(more_tests, batch(0))) == {("testing_rate", "inspected")}
    assert alerts(checked(more_cases, batch(0))) == {("outcome_rate", "violation")}


@pytest.mark.parametrize("columns", [ROLES, DATED])
def test_tests_that_awaited_their_outcome_in_training_do_not_pass_for_new_rows(columns):
    settled = ten_months().assign(inspected=lambda frame: frame["weight"] > 0.5, violation=lambda f: f.index % 3 == 0)
    settled["violation"] = settled["violation"].where(settled["inspected"])
    waiting = settled.assign(violation=settled["violation"].where(settled.index % 4 > 0))
    assert alerts(second_run(waiting, waiting, columns)) == alerts(second_run(waiting, settled, columns)) == set()


def test_a_batch_without_outcomes_gets_an_expected_auc_that_comes_true():
    current = batch(1, 4000)
    result = checked(current.assign(violation=np.nan), batch(0))
    assert alerts(result) == set()
    assert "no outcomes yet" in result.omitted[0] and result.unsought == ("outcome_rate",)
    expected = finding_of(result, "expected_auc").evidence["expected_auc"]
    assert expected == pytest.approx(auc(current["violation"], current["weight"]), abs=0.02)


def test_the_champions_scores_and_expected_auc_follow_the_features():
    def changed(weight):
        return checked(batch(1).assign(weight=weight, violation=np.nan), batch(0))

    assert "risen" in finding_of(changed(lambda frame: frame["weight"] + 0.5), "champion_scores").summary
    assert finding_of(changed(lambda frame: frame["weight"] / 2), "expected_auc").severity == "warning"


def test_a_champion_that_is_surer_of_its_training_rows_raises_no_alarm():
    reference = batch(0)
    tested = reference.dropna(subset="violation")
    model = BoostedClassifier(num_leaves=31, learning_rate=0.3, random_state=0).fit(
        tested[FEATURES], tested["violation"]
    )
    assert alerts(checked(batch(1), reference, risk=lambda frame: model.predict_proba(frame)[:, 1])) == set()


def test_many_moved_columns_give_few_warnings_that_name_them_all():
    rng = np.random.default_rng(0)
    wide = [batch(i, 500).join(pd.DataFrame(rng.normal(i, size=(500, 60))).add_prefix("x")) for i in (1, 0)]
    result = check(evidence_of(*wide))
    assert len(result.findings) == 8
    assert len({f.subject for f in result.findings} | set(result.findings[-1].evidence["columns"])) == 60


def test_a_running_number_or_a_date_among_the_features_is_no_shift():
    frame = ten_months().assign(serial=np.arange(5000), filed=lambda frame: frame["month"] + "-15")
    assert alerts(check(evidence_of(frame, columns=DATED))) == set()


def test_nor_is_a_part_of_the_date_unlike_a_column_that_only_follows_it():
    frame = ten_months()
    date = pd.to_datetime(frame["month"]).dt
    frame = frame.assign(quarter=date.quarter, month_name=date.month_name(), days_late=date.month + frame.index % 3)
    frame["fin_year"] = date.to_period("Y-AUG").astype(str).radd("FY")
    result = check(evidence_of(frame.assign(interest=date.month / 3), columns=DATED))
    assert alerts(result) == {("column_moved", "days_late"), ("column_moved", "interest")}


def test_ten_rows_without_a_case_give_an_honest_answer():
    result = checked(batch(1, 10).assign(violation=lambda frame: frame["violation"] * 0), batch(0))
    assert alerts(result) == set()
    assert "only a large shift would show" in result.lead
