import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import flows
from audits.checks.decision_rates import check
from audits.evidence import Evidence
from audits.report.summary import headline
from tests.support.audits import audit_of, finding, section
from tests.support.records import records_of

COLUMNS = {"decision": "chosen", "outcome": "found", "sensitive": ["group"]}


def decisions(rows=12_000, *, alpha=2.0, bias=0.0, riskier=0.0, seed=0):
    """Decisions follow α times the risk, of which the table shows only a part. Group b has the `bias`."""
    rng = np.random.default_rng(seed)
    x, hidden, b = rng.normal(size=rows), rng.normal(size=rows), rng.random(rows) < 0.4
    risk = x + hidden - 1 + riskier * b
    chosen = rng.random(rows) < expit(alpha * (risk + 1) - np.sign(alpha) + bias * b)
    found = np.where(chosen, rng.random(rows) < expit(risk), np.nan)
    return pd.DataFrame({"x": x, "group": np.where(b, "b", "a"), "chosen": chosen.astype(float), "found": found})


def findings(frame, columns=None, **spec):
    result = check(Evidence(records_of(frame, columns=COLUMNS | (columns or {}), **spec)))
    return {each.code: each for each in result.findings}


def test_the_rates_are_those_of_the_table_also_without_an_outcome():
    frame = decisions(bias=1)
    groups = findings(frame)["decision_rates"].evidence["groups"]
    for name, rows in frame.groupby("group"):
        own = groups[name]
        assert (own["n"], own["decision_rate"]) == (len(rows), pytest.approx(rows["chosen"].mean()))
        assert own["hit_low"] < own["hit_rate"] == pytest.approx(rows["found"].mean())
    alone = findings(frame.drop(columns="found"), {"outcome": None})["decision_rates"]
    assert alone.evidence["groups"]["b"].keys() == {"n", "decision_rate", "decision_low", "decision_high"}


def test_random_rows_are_nobodys_choice_and_pending_rows_count_only_as_decisions():
    frame = decisions(3000).assign(random=0)
    before = findings(frame)["decision_rates"].evidence["groups"]["b"]
    added = pd.DataFrame({"x": 0.0, "group": "b", "chosen": [1, 1, np.nan], "found": [1, np.nan, np.nan]})
    more = pd.concat([frame, *[added.assign(random=[1, 0, 0])] * 100], ignore_index=True)
    after = findings(more, {"random": "random"})["decision_rates"].evidence["groups"]["b"]
    assert after["n"] == before["n"] + 100
    assert after["decision_rate"] == pytest.approx((before["decision_rate"] * before["n"] + 100) / after["n"])
    assert after["hit_rate"] == pytest.approx(before["hit_rate"])


def test_weights_move_the_rates_and_copies_of_an_entity_do_not_narrow_them():
    frame = decisions(2000).assign(w=lambda rows: 1 + 2 * rows["chosen"], person=lambda rows: rows.index)
    b = frame[frame["group"] == "b"]
    weighted = findings(frame, {"weight": "w"})["decision_rates"].evidence["groups"]["b"]
    assert weighted["decision_rate"] == pytest.approx(np.average(b["chosen"], weights=b["w"]))
    once, often = (
        findings(pd.concat([frame] * times, ignore_index=True), {"entity": "person"})["decision_rates"]
        for times in (1, 5)
    )
    assert often.evidence["groups"]["b"]["decision_low"] == pytest.approx(
        once.evidence["groups"]["b"]["decision_low"], abs=0.002
    )


@pytest.mark.parametrize(("alpha", "bias", "bar"), [(2, 2, "lower"), (-2, -2, "higher")])
def test_a_bias_is_found_without_anchors_for_inspectors_and_for_lenders(alpha, bias, bar):
    found = findings(decisions(30_000, alpha=alpha, bias=bias))["unequal_bar"]
    assert (found.severity, found.subject, found.evidence["level"]) == ("warning", "group", "b")
    assert f"{bar} bar" in found.summary


@pytest.mark.parametrize("alpha", [2, -2])
def test_a_riskier_group_is_chosen_at_another_rate_and_nobody_is_accused(alpha):
    found = findings(decisions(alpha=alpha, riskier=1))
    assert found.keys() == {"decision_rates"} and found["decision_rates"].size > 0.2


def test_where_nothing_shows_the_aim_of_decisions_the_outcome_test_only_asks():
    frame = decisions(bias=2).assign(x=np.random.default_rng(1).normal(size=12_000))
    unsure = findings(frame)["unequal_bar"]
    assert unsure.severity == "info" and "If decisions seek found" in unsure.summary
    assert findings(frame, constraints={"prevalence": 0.33})["unequal_bar"].severity == "warning"


def test_an_audit_without_outcomes_leads_with_the_rates_and_keeps_a_tiny_group_to_itself():
    frame = pd.DataFrame({"group": ["a"] * 1000 + ["b"] * 1000 + ["c"] * 3, "x": np.arange(2003) % 7})
    frame["searched"] = np.r_[np.arange(1000) < 90, np.arange(1000) < 30, True, True, False]
    result = flows.audit(frame, columns={"decision": "searched", "sensitive": ["group"]})
    (note,) = [
        each for each in json.loads(json.dumps(result.to_dict()))["findings"] if each["code"] == "decision_rates"
    ]
    assert note["evidence"]["groups"]["c"]["decision_rate"] is None and "66.7%" not in result.html
    first = headline(result.audit).notes[0].summary
    assert "9.0% of the time" in first and "3.0%" in first and "not by itself unfair" in first


def test_a_clear_gap_keeps_its_place_on_a_first_screen_full_of_warnings():
    policy = section("policy", *(finding("policy", code) for code in "abcde"), question="decisions")
    rates = section("decision_rates", finding("decision_rates", "decision_rates", "info", size=0.6))
    brief = headline(audit_of(policy, rates))
    assert (len(brief.findings), brief.more, [note.check for note in brief.notes]) == (3, 2, ["decision_rates"])


@pytest.mark.parametrize(
    ("others", "says"), [(900, '"b" (group) was chosen (chosen) 80%'), (9000, "Too small to compare: 1 other group")]
)
def test_a_group_of_under_a_hundred_rows_is_compared_or_said_not_to_be(others, says):
    frame = pd.DataFrame({"group": ["b"] * 90 + ["a", "c"] * (others // 2)})
    frame["chosen"] = np.r_[np.arange(90) < 72, np.arange(others) % 5 < 2]
    assert says in findings(frame, {"outcome": None})["decision_rates"].summary
