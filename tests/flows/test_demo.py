"""One real `riskscope demo`, beside a user's own `flows` folder, with outgoing connections refused and noted."""

import json
import sqlite3
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from riskmodels.simulate.waste import OVER_INSPECTED, simulate_waste
from tests.support.command import Project

NAME = "waste-demo"
WATCH_CONNECTIONS = """
import os, sys

def watch(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(arguments[1], tuple)):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        host = host.decode() if isinstance(host, bytes) else host
        with open(os.environ["CONNECTIONS"], "a") as log:
            print(host, file=log)
        if host not in ("127.0.0.1", "::1", "localhost"):
            raise OSError("refused by the test")

sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder, site = tmp_path_factory.mktemp("demo"), tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text(WATCH_CONNECTIONS)
    for package in ("flows", "expectations"):
        (folder / package).mkdir()
        (folder / package / "__init__.py").write_text("raise SystemExit('imported the wrong package')")
    return Project(folder, {"PYTHONPATH": str(site), "CONNECTIONS": str(site / "connections")})


@pytest.fixture(scope="module")
def output(project):
    return project.riskscope("demo")


@pytest.fixture(scope="module")
def folder(project, output):
    (folder,) = (project.workspace / "runs" / NAME).iterdir()
    return folder


@pytest.fixture(scope="module")
def document(folder):
    return json.loads((folder / "findings.json").read_text())


def test_says_that_it_is_simulated_and_where_to_look(output, folder):
    assert "simulated" in output.stdout
    assert str(folder / "report.html") in output.stdout
    assert "mlflow ui" in output.stdout and "/runs?viewStateShareKey=candidates" in output.stdout
    assert "Selection model" in output.stderr


def test_writes_the_run_folder(folder):
    expected = {"report.html", "findings.json", "crossliers.csv", "posterior.nc", "manifest.json", "evidently.html"}
    assert expected <= {path.name for path in folder.iterdir()}


def test_finds_each_planted_fault_and_warns_of_nothing_else(document):
    warnings = [finding for finding in document["findings"] if finding["severity"] != "info"]
    assert {(finding["check"], finding["subject"]) for finding in warnings} == {
        ("testing_policy", "handovers"),
        ("testing_policy", "flag_state"),
        ("decision_rates", "flag_state"),
        ("missingness", "permit_age_years"),
        ("shift", "weight_tonnes"),
    }
    codes = {(finding["code"], finding["evidence"].get("level")) for finding in warnings}
    assert {("underused", None), ("over_tested", OVER_INSPECTED), ("unequal_bar", OVER_INSPECTED)} <= codes


def test_false_declarations_lead_the_crossliers(folder):
    truth = simulate_waste(random_state=0).set_index("transport_id")
    false = truth["waste_type"] != truth["check_waste_type"]
    top = pd.read_csv(folder / "crossliers.csv").head(false.sum())
    assert false[top["id"]].mean() > 0.9
    assert (truth.loc[top["id"], "check_waste_type"].to_numpy() == top["suggested"]).mean() > 0.9


def test_mlflow_holds_the_audit_its_candidates_and_a_champion(project, document):
    (parent,) = project.runs("audit", NAME)
    assert (parent.info.run_id, parent.info.status) == (document["mlflow_run_id"], "FINISHED")
    assert parent.data.metrics["r_hat"] < 1.05
    assert {"posterior.nc", "report.html"} <= {file.path for file in project.mlflow.list_artifacts(parent.info.run_id)}
    logged = {run.data.tags["candidate"]: run.data.metrics for run in project.runs("candidate", NAME)}
    assert {"selective", "boosted", "boosted_everyone", "denoised", "fair_boost", "scaff", "conformant"} == set(logged)
    for model in document["models"]:
        for metric in ("auc", "brier", "log_loss", "sensitive_auc", "group_ks", "auc_everyone"):
            assert logged[model["name"]][metric] == pytest.approx(model[metric], abs=1e-6)
    assert len(project.runs("frontier", NAME)) >= 4
    assert sum(model["champion"] for model in document["models"]) == project.champion(NAME) == 1


def test_prefect_recorded_every_stage_and_what_it_waited_for(project, document):
    with sqlite3.connect(project.workspace / "prefect" / "prefect.db") as database:
        tasks = pd.read_sql("SELECT name, state_type, state_name, task_inputs FROM task_run", database).set_index(
            "name"
        )
        ((name,),) = database.execute("SELECT name FROM flow_run")
        ((page,),) = database.execute("SELECT data FROM artifact")
    assert name == f"{NAME} {document['run_id']}" == project.runs("audit", NAME)[0].info.run_name
    assert all(words in page for words in ("handovers", "first champion", document["mlflow_run_id"], "report.html"))
    assert set(tasks["state_type"]) == {"COMPLETED"}
    assert tasks.loc[["Shift", "Stability under shift"], "state_name"].tolist() == ["Completed", "Skipped"]
    assert {"Data contract", "Selection model: audit fit", "Model card"} <= set(tasks.index)
    assert len(json.loads(tasks.loc["Challenger's test", "task_inputs"])["sealed"]) > 6


def test_no_row_reaches_mlflow_or_prefect(project, folder):
    record = pd.read_csv(folder / "crossliers.csv")["id"][0].encode()
    assert record in (folder / "report.html").read_bytes()
    stores = [
        *project.workspace.glob("mlflow.db*"),
        *project.workspace.glob("artifacts/**/*"),
        *project.workspace.glob("prefect/**/*"),
    ]
    assert len(stores) > 20
    assert not [path for path in stores if path.is_file() and record in path.read_bytes()]


def test_nothing_leaves_the_machine(project, output):
    assert set(Path(project.variables["CONNECTIONS"]).read_text().split()) == {"127.0.0.1"}


def test_score_refuses_a_batch_in_another_unit(project, output):
    demos = project.workspace / "demos"
    rows = pd.read_csv(demos / "waste.csv").head(50)
    rows.assign(weight_tonnes=rows["weight_tonnes"] * 1000).to_csv(project.folder / "kilograms.csv", index=False)
    project.riskscope("score", demos / "waste.yaml", "kilograms.csv", "-o", "refused.csv", status=3)
    assert not (project.folder / "refused.csv").exists()


def test_score_and_mlflow_give_the_same_risks(project, output, monkeypatch):
    demos = project.workspace / "demos"
    project.riskscope("score", demos / "waste.yaml", demos / "waste.csv", "-o", "risks.csv")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", project.mlflow.tracking_uri)
    rows = pd.read_csv(demos / "waste.csv")
    champion = mlflow.pyfunc.load_model(f"models:/{NAME}@champion").predict(rows)["risk"]
    assert np.allclose(pd.read_csv(project.folder / "risks.csv")["risk"], champion)
    for run in project.runs("candidate", NAME):
        risk = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/{run.data.tags['candidate']}").predict(rows)["risk"]
        assert np.corrcoef(risk, champion)[0, 1] > 0.5


def test_a_signed_run_verifies_until_a_file_changes(project, folder):
    project.riskscope("sign", folder, "--reviewer", "A. Reviewer", "--decision", "approved")
    assert "A. Reviewer" in project.riskscope("verify", folder).stdout
    (folder / "note.txt").write_text("added later")
    assert "note.txt was added" in project.riskscope("verify", folder, status=3).stdout
    project.riskscope("sign", folder, "--reviewer", "B. Late", "--decision", "approved", status=3)
    assert len(list((project.workspace / "signatures").glob("*/*"))) == 1
    (folder / "note.txt").unlink()
