from dataclasses import replace

import numpy as np
import pytest

from audits.candidates import fair_boost, scaff
from audits.catalogue import RECIPES, Attempt
from audits.checks import fairness, performance, promotion
from audits.checks.trade_off import check
from audits.checks.trade_off.capacity import label
from audits.evidence import Evidence, ModelEvidence, Promotion
from audits.results import Skip
from audits.training.contest import hold_contest
from audits.training.fitting import fit_candidate, fit_training_selection
from audits.training.samples import Training
from tests.support.groups import table_with_a_proxy
from tests.support.records import records_of, reference_records

COLUMNS = {"outcome": "y", "sensitive": ["group"]}


def table(rows=10_000):
    X, y, Z = table_with_a_proxy(rows)
    return X.join(Z).assign(y=y)


def contest(records, names=("boosted", "fair_boost", "scaff")):
    evidence = Evidence(records)
    selection = fit_training_selection(evidence)
    return hold_contest(
        evidence, (), Attempt(), *(fit_candidate(RECIPES[name], evidence, selection) for name in names)
    ).output


def found(result):
    return {finding.code: finding for finding in result.findings}


def exhibit(result, title):
    return next(exhibit for exhibit in result.exhibits if title in exhibit.title)


@pytest.fixture(scope="module")
def evidence():
    return contest(records_of(table(), columns=COLUMNS, capacity=0.25, fairness={"max_sensitive_auc": 0.58}))


def test_both_families_meet_the_limit_and_span_the_frontier(evidence):
    for model in evidence.candidates[1:]:
        assert model.metrics["sensitive_auc_low"] <= 0.58
        assert model.metrics["auc"] > 0.75
        gaps = [point.metrics["sensitive_auc"] for point in (model, *model.frontier)]
        assert min(gaps) < 0.55 < 0.68 < max(gaps)
    figure = exhibit(check(evidence), "Accuracy against fairness")
    assert figure.guides[0].at == 0.58
    assert figure.frame.query("flagged")["y"].tolist() == [evidence.in_use.metrics["auc"]]


def test_the_price_is_what_counting_gives(evidence):
    rows, result = evidence.records.held_out, check(evidence)
    held_out = evidence.records.frame[rows].assign(risk=evidence.in_use.risk[rows])
    top = held_out.nlargest(round(0.25 * len(held_out)), "risk")
    price = found(result)["price_of_fairness"].evidence
    assert price["cases_per_1000"] == pytest.approx(1000 * top["y"].mean(), abs=3)
    assert price["low"] < price["difference_per_1000"] < price["high"] < 0
    rates = top["group"].value_counts() / held_out["group"].value_counts()
    shown = exhibit(result, "Who is chosen").frame.set_index("Group")["Impact ratio"]
    assert shown.to_dict() == pytest.approx(((1 - rates) / (1 - rates).max()).to_dict(), abs=0.02)


def test_notes_an_uneven_champion_and_warns_of_a_limit_that_nothing_meets(evidence):
    plain = replace(evidence, candidates=evidence.candidates[:1], promotion=Promotion("boosted", True, ""))
    findings = found(check(plain))
    assert findings["uneven_selection"].evidence["level"] == "out"
    assert (findings["uneven_selection"].severity, findings["limit_not_met"].severity) == ("info", "warning")
    assert "limit_not_met" not in found(check(evidence))


def test_a_figure_that_appears_twice_is_the_same_in_both_places(evidence):
    costs, compared, said = check(evidence), performance.check(evidence), promotion.check(evidence).lead
    choices = exhibit(costs, "each choice").frame.set_index("Model")
    held_out = exhibit(compared, "Held-out results").frame.set_index("Model")
    behind = exhibit(costs, "The rates behind").frame.set_index("Model")
    for model in evidence.candidates:
        row = choices.loc[label(model) + " (champion)" * (model is evidence.in_use)]
        shared = ["AUC", "Sensitive AUC", "Group KS"]
        assert row[shared].tolist() == held_out.loc[model.title, shared].tolist()
        worst, best = behind.loc[label(model), "Share not chosen"]
        assert row["Lowest impact ratio"] == pytest.approx(worst / best)
    champion = choices.loc[f"{label(evidence.in_use)} (champion)"]
    assert champion["Lowest impact ratio"] == exhibit(costs, "Who is chosen").frame["Impact ratio"].min()
    assert all(f"{champion['AUC']:.3f}" in text for text in (costs.lead, compared.lead, said))
    assert f"{held_out['AUC'].max():.3f}" in compared.lead
    assert f"{champion['Cases per 1,000 chosen']:.0f} cases" in found(costs)["price_of_fairness"].summary


def test_says_what_ruled_out_a_more_accurate_model(evidence):
    assert "boosted trees, for not keeping safely within the fairness limit" in promotion.check(evidence).lead
    assert "(boosted trees). That model was passed over for not keeping" in performance.check(evidence).lead


@pytest.mark.parametrize(("flagged", "worst"), [("burden", "in"), ("benefit", "out")])
def test_the_score_and_the_champion_agree_on_who_fares_worst(evidence, flagged, worst):
    model = evidence.candidates[0]
    frame, columns = table().assign(points=model.risk), COLUMNS | {"score": "points"}
    records = records_of(frame, columns=columns, capacity=0.25, fairness={"flagged": flagged})
    plain = ModelEvidence(records, candidates=(model,), promotion=Promotion("boosted", True, ""))
    score, costs = fairness.check(plain), check(plain)
    for listing in (exhibit(score, "ratios by attribute"), exhibit(costs, "Who is chosen")):
        assert listing.frame.set_index("Group")["Impact ratio"].idxmin() == worst
    assert found(costs)["uneven_selection"].evidence["worse_off"] == worst


def test_groups_that_the_features_know_nothing_of_raise_nothing():
    frame = table(6000).assign(group=np.random.default_rng(1).integers(8, size=6000).astype(str))
    result = check(contest(records_of(frame, columns=COLUMNS, fairness={"max_sensitive_auc": 0.55})))
    assert set(found(result)) <= {"price_of_fairness"}


def test_a_lender_takes_the_safest():
    frame = table(6000)
    approved = frame["skill"] + np.random.default_rng(1).normal(size=6000) < 0
    frame = frame.assign(approved=approved.astype(int), y=frame["y"].where(approved))
    listing = exhibit(
        check(contest(records_of(frame, columns=COLUMNS | {"decision": "approved"}), ["boosted"])), "each choice"
    )
    assert listing.frame["Cases per 1,000 chosen"][0] < 1000 * table(6000)["y"].mean() - 100


def test_names_proxies_without_training_and_skips_without_groups():
    result = check(ModelEvidence(records_of(table(), columns=COLUMNS, train=False)))
    assert list(found(result)["proxies"].evidence["features"]) == ["proxy"]
    assert "train: true" in result.omitted[0]
    for frame, columns in ((table(), {"outcome": "y"}), (table().assign(group="all"), COLUMNS)):
        for candidate in (fair_boost, scaff):
            with pytest.raises(Skip, match="sensitive"):
                candidate.fit(Training(records_of(frame, columns=columns)))


@pytest.mark.parametrize("candidate", [fair_boost, scaff])
def test_no_fair_model_is_fitted_on_a_handful_of_entities(candidate):
    frame = table(900).assign(office=np.arange(900) % 4)
    with pytest.raises(Skip, match="fewer than 10 entities"):
        candidate.fit(Training(records_of(frame, columns=COLUMNS | {"entity": "office"})))


def test_a_fair_model_keeps_the_limit_on_later_nhanes_years(reference):
    (model,) = contest(reference_records(reference, "nhanes"), ["fair_boost"]).candidates
    assert model.metrics["sensitive_auc"] <= 0.58
    assert model.metrics["auc"] > 0.69


def with_a_score(penalty, *, real_gap):
    """A score of the true log-odds, plus a `penalty` for a proxy of the group."""
    frame = table(8000)
    margin = 1.5 * frame["skill"] + real_gap * frame["proxy"]
    frame["y"] = (margin + np.random.default_rng(1).logistic(size=len(frame)) > 1).astype(int)
    frame["points"] = -(margin + penalty * frame["proxy"])
    columns = COLUMNS | {"score": {"column": "points", "higher": "better"}}
    return contest(records_of(frame, columns=columns, fairness={"threshold": 0}), ["boosted", "fair_boost"])


def test_a_fairer_alternative_is_found_at_the_users_own_approval_rate_and_priced_against_their_score():
    evidence = with_a_score(0.5, real_gap=0)
    findings = found(check(evidence))
    alternative, rows = findings["fairer_alternative"], evidence.records.frame[evidence.records.held_out]
    rates = (rows["points"] >= 0).groupby(rows["group"]).mean()
    assert (alternative.severity, alternative.subject, alternative.evidence["level"]) == ("warning", "group", "in")
    assert alternative.evidence["share"] == pytest.approx((rows["points"] >= 0).mean())
    assert alternative.evidence["ratio"] == pytest.approx(rates["in"] / rates["out"])
    assert alternative.evidence["alternative_ratio"] > 0.85 > 0.65 > alternative.evidence["ratio"]
    assert findings["price_of_fairness"].evidence["against"] == "existing"
    assert findings["price_of_fairness"].evidence["low"] > 0

    # Models that are sound only on the rows that pick them are not confirmed.
    noise = np.random.default_rng(2).random(len(evidence.records.frame))
    flukes = tuple(
        replace(model, risk=np.where(evidence.records.held_out, noise, model.risk), frontier=())
        for model in evidence.candidates
    )
    assert found(check(replace(evidence, candidates=flukes)))["alternative_sought"].evidence["ruled_out"]


def test_a_gap_that_accuracy_needs_has_no_fairer_alternative():
    findings = found(check(with_a_score(0, real_gap=1)))
    assert "fairer_alternative" not in findings
    assert findings["alternative_sought"].severity == "info"
