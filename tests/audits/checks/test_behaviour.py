from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

import flows
from audits.checks import behaviour, missing_at_scoring, model_card, monitoring, overfit
from audits.results import Skip
from expectations.errors import InputError
from tests.support.loans import ROLES, loans, margin, pipeline, taken, true_risk

LOANS = loans(4000)
RULES = {"monotone": {"income": "falls", "late payments": "rises"}}
CHECKS = (behaviour, overfit, monitoring, missing_at_scoring, model_card)


def alarms(in_hand, data=LOANS, checks=CHECKS, **sections):
    evidence = taken(data, in_hand, **{"constraints": RULES} | sections)
    return {f.code: f for module in checks for f in module.check(evidence).findings if f.severity != "info"}


def shifted(by):
    return lambda rows: expit(margin(rows) + by(rows)).fillna(0.3)


@pytest.fixture
def development(tmp_path):
    loans(seed=1).to_csv(path := tmp_path / "development.csv", index=False)
    return {"reference": path}


def test_a_sound_model_draws_no_warning_and_keeps_to_its_budget_of_rows(development):
    sizes, model = [], pipeline()

    def counted(rows):
        sizes.append(len(rows))
        return model.predict_proba(rows)[:, 0]

    assert alarms(counted, shift=development, model={"max_rows": 10_000}) == {}
    assert len(LOANS) + 5000 < sum(sizes) <= len(LOANS) + 10_000


def test_names_the_range_in_which_a_rule_is_broken():
    (found,) = alarms(shifted(lambda rows: 0.05 * (rows["income"].clip(60, 80) - 70))).values()
    assert (found.code, found.subject) == ("not_monotone", "income")
    assert (found.evidence["low"], found.evidence["high"]) == pytest.approx((60, 80), abs=4)


def test_small_wiggles_do_not_blur_the_range():
    wiggly = shifted(lambda rows: 0.1 * (rows["income"].clip(60, 80) - 70) + 0.05 * np.sin(3 * rows["income"]))
    evidence = alarms(wiggly, checks=[behaviour])["not_monotone"].evidence
    assert (evidence["low"], evidence["high"]) == pytest.approx((60, 80), abs=4)
    assert len(evidence["ranges"]) > 1


def test_finds_a_breach_that_the_mean_hides():
    few = shifted(lambda rows: -0.8 * rows["late payments"] * ((rows["region"] == "east") & (rows["income"] > 70)))
    found = alarms(few, checks=[behaviour], constraints={"monotone": {"late payments": "rises"}})["not_monotone"]
    assert found.evidence["share"] == pytest.approx(0.06, abs=0.04)


def test_a_rule_needs_a_column_of_numbers():
    with pytest.raises(InputError, match=r'"region" is under `constraints\.monotone`'):
        taken(LOANS, true_risk, constraints={"monotone": {"region": "rises"}})


def test_finds_a_sensitive_column_that_matters_for_a_few_and_does_not_blame_a_proxy():
    found = alarms(shifted(lambda rows: 0.1 * ((rows["sex"] == "f") & (rows["late payments"] > 2))))
    assert list(found) == ["reads_sensitive"]
    assert found["reads_sensitive"].evidence["share"] == pytest.approx((LOANS["late payments"] > 2).mean(), abs=0.02)
    assert alarms(true_risk, LOANS.assign(sex=LOANS["owner"]), [behaviour]) == {}


def test_a_model_that_draws_lots_is_not_accused_of_anything_else():
    rng = np.random.default_rng(0)
    assert list(alarms(shifted(lambda rows: rng.normal(0, 0.05, len(rows))), checks=[behaviour])) == ["not_repeatable"]


def test_finds_a_model_that_jumps_at_small_changes():
    assert list(alarms(shifted(lambda rows: np.sin(999 * rows["income"])), checks=[behaviour], constraints={})) == [
        "unstable"
    ]


def test_a_model_that_refuses_changed_rows_has_not_passed():
    def picky(rows):
        assert rows["loan"].is_unique
        assert rows.notna().all(axis=None)
        return true_risk(rows)

    evidence = taken(LOANS, picky, constraints=RULES)
    assert behaviour.check(evidence).unsought == ("reads_sensitive", "not_monotone")
    assert [finding.code for finding in missing_at_scoring.check(evidence).findings] == ["fails_on_gaps"]


def test_a_model_that_gives_everyone_one_risk_is_no_better_than_chance():
    assert list(alarms(lambda rows: np.full(len(rows), 0.3))) == ["no_better_than_chance"]


def test_a_column_of_scores_cannot_be_called():
    with pytest.raises(Skip, match="must call a model"):
        behaviour.check(taken(LOANS.assign(pd=true_risk), None, columns=ROLES | {"score": "pd"}))


def test_a_model_that_learned_by_heart_is_overfit_even_where_most_rows_are_its_own(development):
    forest = pipeline(RandomForestClassifier(10, random_state=0))
    mixed = loans(seed=1).combine_first(loans(4000)).assign(loan=range(4000))
    found = alarms(forest, mixed, [overfit], shift=development)["overfit"]
    assert found.evidence["development_auc"] > 0.95 > 0.7 > found.evidence["auc"]
    assert overfit.check(taken(loans(seed=1), forest, shift=development)).unanswered


def approved_by(risk, rows):
    approved = risk < risk.median()
    return rows.assign(approved=approved.astype(int), status=rows["status"].where(approved))


def test_a_model_that_chose_its_own_tests_is_not_called_overfit(tmp_path):
    loans(8000, seed=1).assign(approved=1).to_csv(path := tmp_path / "development.csv", index=False)
    rows = loans(12_000)
    spec = {"columns": ROLES | {"decision": "approved"}, "shift": {"reference": path}}
    assert alarms(true_risk, approved_by(true_risk(rows), rows), [overfit, monitoring], **spec) == {}


def test_risks_that_suit_the_tested_but_not_everyone_are_miscalibrated():
    rows, cut = approved_by(true_risk(LOANS), LOANS), true_risk(LOANS).median()
    spec = {"columns": ROLES | {"decision": "approved"}, "constraints": {"prevalence": true_risk(LOANS).mean()}}
    assert alarms(true_risk, rows, [monitoring], **spec) == {}
    capped = alarms(lambda rows: true_risk(rows).clip(upper=cut), rows, [monitoring], **spec)
    assert "understates the risk over everyone" in capped["miscalibrated"].summary


def test_risks_that_are_off_in_one_group_are_miscalibrated():
    rng = np.random.default_rng(0)
    rows = LOANS.assign(sex=rng.choice(["f", "m"], len(LOANS), p=[0.15, 0.85]))
    rows["status"] = np.where(rng.random(len(rows)) < expit(margin(rows) + 1.2 * (rows["sex"] == "f")), "bad", "good")
    found = alarms(true_risk, rows, [monitoring])["miscalibrated"]
    assert (found.subject, found.evidence["level"]) == ("sex", "f")


def test_a_blind_spot_that_takes_two_columns_is_found():
    def blind(rows):
        return true_risk(rows).mask((rows["region"] == "east") & (rows["owner"] == "no"), 1 - true_risk(rows))

    findings = model_card.check(taken(loans(8000), blind)).findings
    worst = max(findings, key=lambda finding: finding.size)
    assert (worst.severity, worst.evidence["where"]) == ("warning", {"region": "east", "owner": "0"})


def test_the_card_names_the_models_drivers_and_no_column_that_it_ignores():
    card = model_card.check(taken(LOANS, true_risk))
    drivers = next(exhibit.frame for exhibit in card.exhibits if exhibit.title == "Main drivers").set_index("y")
    assert set(drivers.index) == {"income", "late payments", "owner"}
    assert "lower risk" in drivers["series"]["income"]
    assert "higher risk" in drivers["series"]["late payments"]


def test_candidates_obey_the_rules_or_are_not_eligible_and_must_beat_the_users_model():
    against_the_data = {"monotone": {"late payments": "falls"}}
    done = flows.audit(loans(2000), model=true_risk, columns=ROLES, constraints=against_the_data).audit
    barred = {each.name for each in done.candidates if each.barred}
    assert barred == {"scaff", "conformant"}
    assert done.contest.challenger.name not in barred
    assert "not clearly better than the existing model" in done.contest.promotion.reason
    assert "Not eligible" in done.section("promotion").result.lead
    assert [f.evidence["model"] for f in done.findings if f.code == "not_monotone"] == ["existing_model"]
    for check in ("performance", "missing_at_scoring"):
        tables = [each.frame for each in done.section(check).result.exhibits if "Model" in each.frame]
        assert tables[0]["Model"][0] == "The existing model"

    unruly = replace(next(each for each in done.candidates if each.name == "conformant"), name="champion")
    found = behaviour.check(replace(done.contest, existing=(), incumbent=unruly)).findings
    assert [(f.code, f.summary.startswith("The champion")) for f in found] == [("not_monotone", True)]
