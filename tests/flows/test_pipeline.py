"""Whole audits without servers, through the notebook call."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from audits.catalogue import CHECKS, RECIPES, Check, Recipe
from flows import audit
from flows.demos import lay_out
from riskmodels.simulate.waste import simulate_waste
from tests.support.command import loans

LOANS = {"id": "loan", "outcome": "default"}


def failed(result):
    return [
        section.result.exhibits[0].frame.iloc[-3:, 0].tolist()
        for section in result.audit.sections
        if section.status == "failed"
    ]


@pytest.mark.parametrize(
    "name",
    ["nhanes", "compas", "hmeq", *(pytest.param(name, marks=pytest.mark.slow) for name in ("nypd", "customs", "acs"))],
)
def test_every_reference_spec_runs_to_its_end(reference, name):
    result = audit(None, reference / "specs" / f"{name}.yaml")
    document = result.to_dict()
    assert not failed(result)
    assert not [finding for finding in document["findings"] if finding["severity"] == "critical"]
    assert document["skipped"] and all(entry["reason"] for entry in document["skipped"])
    assert max(model["auc"] for model in document["models"]) > 0.65
    assert len(result.html.encode()) < 3e6


def test_the_lending_demo_validates_reject_inference(tmp_path):
    result = audit(None, lay_out("lending", tmp_path))
    assert not failed(result)
    assert result.audit.evidence.records.pending.any()
    declined = result.audit.section("follow_up").result.exhibits[0].frame.set_index("Model")
    error = (declined["Expected"] - declined["Found later"]).abs()
    assert error["Constrained risk model"] < min(0.05, error["Boosted trees"])


def test_the_adult_demo_lays_out_the_published_table(tmp_path):
    spec = lay_out("adult", tmp_path)
    assert pd.read_csv(tmp_path / "adult.csv")["income"].value_counts().to_dict() == {"<=50K": 24720, ">50K": 7841}
    spec.write_text("edited")
    assert lay_out("adult", tmp_path).read_text() == "edited"


def test_a_crash_loses_nothing_else_and_is_never_a_pass(monkeypatch):
    monkeypatch.setitem(CHECKS, "unwritten", Check("unwritten", "Unwritten", "models", "candidates"))
    monkeypatch.setitem(RECIPES, "unwritten", Recipe("unwritten", "Unwritten", ""))
    result = audit(loans(), columns=LOANS)
    critical = result.findings.query("severity == 'critical'")
    assert set(zip(critical["check"], critical["code"], strict=True)) == {
        ("unwritten", "failed"),
        ("candidate:unwritten", "failed"),
    }
    assert "incomplete" in repr(result)
    assert any(model["champion"] for model in result.to_dict()["models"])


def test_no_candidate_reads_a_leak_a_sensitive_column_or_a_score():
    frame = loans().assign(written_off=lambda frame: frame["default"], points=lambda frame: frame["debt"].round())
    result = audit(frame, columns=LOANS | {"sensitive": ["branch"], "score": "points"})
    assert len(result.models) >= 5
    assert {tuple(model.encoder_.names) for model in result.models.values()} == {("debt", "arrears")}


@pytest.fixture(scope="module")
def waste():
    truth = simulate_waste(3000, random_state=2)
    prevalence = truth["check_violation"].isin(["yes", 1]).mean()
    frame = truth.drop(columns=["company", "month", "check_violation", "check_waste_type"])
    columns = {"id": "transport_id", "decision": "inspected", "outcome": "violation", "sensitive": ["flag_state"]}
    spec = {
        "columns": columns,
        "constraints": {"anchors": ["prior_violations", "distance_km"], "prevalence": prevalence},
    }
    return frame, spec, audit(frame, spec)


def test_the_same_input_gives_the_same_findings(waste):
    frame, spec, first = waste
    again = audit(frame, spec)
    assert [again.to_dict()[key] for key in ("findings", "models")] == [
        first.to_dict()[key] for key in ("findings", "models")
    ]


def test_held_out_outcomes_shape_no_candidate(waste):
    frame, spec, first = waste
    records = first.audit.evidence.records
    flipped = frame["violation"].mask(records.held_out, frame["violation"].map({"yes": "no", "no": "yes"}))
    second = audit(frame.assign(violation=flipped), spec)
    assert len(first.models) == 7
    for name, model in first.models.items():
        assert json.dumps(model.to_data()) == json.dumps(second.models[name].to_data()), name


def test_rows_tested_at_random_give_an_unbiased_auc():
    truth = simulate_waste(8000, faults=False, random_state=3)
    spot = np.random.default_rng(0).random(len(truth)) < 0.3
    frame = truth[["prior_violations", "distance_km", "handovers"]].assign(
        spot=spot, inspected=spot | truth["inspected"].eq("yes")
    )
    frame["violation"] = truth["check_violation"].where(frame["inspected"])
    result = audit(frame, columns={"decision": "inspected", "outcome": "violation", "random": "spot"})
    evidence = result.audit.contest
    rows, model = evidence.records.held_out, evidence.challenger
    true_auc = roc_auc_score(truth["check_violation"][rows], model.risk[rows])
    shown = result.audit.section("performance").result.exhibits[0].frame.set_index(["y", "series"])
    for series in ("Tested at random (unbiased)", "Everyone (estimated)"):
        assert shown.loc[(model.title, series), "low"] < true_auc < shown.loc[(model.title, series), "high"]


def test_a_result_displays_itself_and_needs_no_outcome():
    result = audit(loans()[["debt", "branch"]], columns={"category": "branch"})
    assert not failed(result)
    assert result._repr_html_().startswith("<iframe")
    assert "outcome" in dict(pd.DataFrame(result.to_dict()["skipped"]).to_numpy())["candidate:boosted"]


def test_the_sampler_imports_no_array_library_while_other_stages_run():
    program = """
import sys
from audits.spec import Spec
from flows.pipeline import import_stages
import_stages(Spec(name="a", data="a.csv", columns={"decision": "tested", "outcome": "ill"}))
before = set(sys.modules)
import xarray
xarray.Dataset({"a": ("draw", [1.0])}).mean()
print(*set(sys.modules) - before)
"""
    assert (
        "dask" not in subprocess.run([sys.executable, "-c", program], capture_output=True, check=True, text=True).stdout
    )
