"""The check of past decisions on real tables and on the lending demo."""

import re
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from audits.checks.testing_policy import check
from audits.checks.testing_policy.departures import FLAGS
from audits.evidence import DecisionEvidence
from audits.training.selection import audit_fit
from riskmodels.simulate import simulate_lending
from tests.support.records import records_of, reference_records


def audited(records):
    model = audit_fit(records)
    return model, check(DecisionEvidence(records, selection=model))


@pytest.fixture(scope="module")
def nhanes(reference):
    records = reference_records(reference, "nhanes")
    truth = pd.read_csv(reference / "data" / "nhanes_cholesterol.csv.gz")["check_lab_high"].to_numpy()
    return records, truth, *audited(records)


def test_nhanes_verdicts_agree_with_the_lab_results(nhanes):
    records, truth, model, result = nhanes
    flagged = [finding for finding in result.findings if finding.code in FLAGS]
    codes = {finding.subject: finding.code for finding in flagged}
    assert codes["waist_cm"] == "underused" and "bmi" in codes

    # With everyone's outcome, two plain regressions give the departures.
    terms, table = model.study_.matrix.T.astype(float), model.contrasts_.table
    regression = LogisticRegression(solver="newton-cholesky")
    on_risk, on_decision = (
        model.contrasts_.weights @ regression.fit(terms, y).coef_[0] for y in (truth, records.tested)
    )
    anchors = table["feature"].isin(model.anchors_)
    departures = on_decision - on_risk * on_decision[anchors].sum() / on_risk[anchors].sum()
    true = dict(zip(zip(table["feature"], table["level"].fillna(""), strict=True), departures, strict=True))
    for finding in flagged:
        assert true[finding.subject, finding.evidence.get("level", "")] * np.sign(finding.evidence["estimate"]) > 0.1


def test_nhanes_risks_of_the_untested_match_the_lab_results(nhanes):
    records, truth, model, _ = nhanes
    risk = model.predict_proba(records.frame, decision=records.tested)[~records.tested, 1]
    assert log_loss(truth[~records.tested], risk) <= 0.378


def test_without_constraints_it_says_what_cannot_be_concluded(reference):
    _, result = audited(reference_records(reference, "nypd"))
    assert {finding.severity for finding in result.findings} == {"info"}
    assert {"withheld", "exploratory"} <= {finding.code for finding in result.findings}
    assert "cannot conclude" in result.lead and "underused" in result.unsought
    assert any("prevalence: " in part for part in result.omitted)


def test_the_lending_demo_finds_what_was_planted_and_nothing_else():
    spec = yaml.safe_load(files("flows.demos").joinpath("lending.yaml").read_text())
    records = records_of(simulate_lending(12_000, 0), columns=spec["columns"], constraints=spec["constraints"])
    _, result = audited(records)
    warnings = {(f.code, f.evidence.get("level", f.subject)) for f in result.findings if f.severity != "info"}
    assert warnings == {("underused", "card_use"), ("under_tested", "abroad")}
    assert result.lead.startswith("Past decisions avoid defaulted")
    assert next(finding for finding in result.findings if finding.code == "gain").evidence["high"] < 0
    assert "rules out only large departures" in result.lead
    assert records.pending.mean() > 0.2
    assert "born = abroad were selected less often" in result.lead

    drawn, tabled = (exhibit.frame for exhibit in result.exhibits[:2])
    assert drawn["flagged"].equals(~drawn["x"].between(drawn["band_low"], drawn["band_high"]))
    assert set(drawn.query("flagged")["y"]) >= {"card_use", "born = abroad"}
    assert drawn["x"].tolist() == tabled.set_index("Feature")["Departure"][drawn["y"]].tolist()


def test_sentences_give_a_group_s_shares_and_a_yes_or_no_column_s_whole_step():
    """The group's column is a feature too, and there its level is spelled differently from the group's name."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(12_000, 2)), columns=["a", "b"])
    frame["night"], frame["flag"] = (rng.random(12_000) < 0.2).astype(int), rng.choice(["Unknown", *"yyy"], 12_000)
    risk, group = frame["a"] - frame["b"] + rng.normal(size=12_000) - 1, frame["flag"] == "Unknown"
    outcome, margin = rng.logistic(size=12_000) < risk, risk + 1.3 * frame["night"] - rng.logistic(size=12_000)
    frame["tested"] = (margin + 1.2 * group > 0).astype(int)
    frame["outcome"] = outcome.astype(float).where(frame["tested"] == 1)
    columns = {"decision": "tested", "outcome": "outcome", "sensitive": ["flag"], "features": list(frame)[:4]}
    constraints = {"prevalence": float(outcome.mean()), "anchors": ["a", "b"]}
    _, result = audited(records_of(frame, columns=columns, constraints=constraints))
    said = {finding.code: finding.summary for finding in result.findings}
    actual, equal = map(float, re.findall(r"(\d+)%", said["over_tested"])[:2])
    assert actual == pytest.approx(100 * frame["tested"][group].mean(), abs=0.5)
    assert equal == pytest.approx(100 * (margin[group] > 0).mean(), abs=4)
    assert 2.3 < float(re.findall(r"where it is yes have ([\d.]+) times", said["overused"])[0]) < 4


def test_more_cases_found_counts_the_population_and_covers_the_truth():
    """Decisions ignore c. The table keeps every case found, and a third of the other rows."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(9000, 3)), columns=["a", "b", "c"])
    risk, luck = frame @ [1, -1, 1] + rng.normal(size=9000) - 1, rng.logistic(size=9000)
    outcome, tested = rng.logistic(size=9000) < risk, luck < risk - frame["c"]
    found, fair = outcome & tested, (risk - luck).nlargest(tested.sum()).index
    frame = frame.assign(tested=tested * 1, outcome=outcome.astype(float).where(tested), weight=np.where(found, 1, 3))
    columns = {"decision": "tested", "outcome": "outcome", "weight": "weight"}
    constraints = {"prevalence": float(outcome.mean()), "anchors": ["a", "b"]}
    kept = frame[found | (rng.random(9000) < 1 / 3)].assign(weight=lambda rows: 10 * rows["weight"])
    _, result = audited(records_of(kept, columns=columns, constraints=constraints))
    gain = next(finding for finding in result.findings if finding.code == "gain").evidence
    assert gain["found"] == 10 * found.sum()
    assert 0 < gain["low"] < 10 * (outcome[fair].sum() - found.sum()) < gain["high"]
