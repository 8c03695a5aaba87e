"""Models that were logged in a real MLflow, and one behind a real scoring server."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from uuid import uuid4

import httpx
import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.models import infer_signature
from typer.testing import CliRunner

from audits.spec import load_spec
from expectations.errors import InputError
from flows.cli import app
from flows.demos import lay_out
from flows.notebook import audit
from flows.scoring.shapley import shapley_values
from tests.support.command import Project
from tests.support.loans import FEATURES, ROLES, loans, pipeline, taken
from tests.support.programs import free_port
from tests.support.runs import run_here

LOANS, MODEL = loans(600), pipeline()
SAVED = {"pip_requirements": [], "serialization_format": "cloudpickle"}


def register(project, folder):
    client = project.mlflow
    if not client.search_registered_models("name = 'credit'"):
        client.create_registered_model("credit")
    experiment = client.create_experiment(uuid4().hex, str(project.folder / "artifacts"))
    logged = client.create_logged_model(experiment)
    client.log_model_artifacts(logged.model_id, str(folder))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
        version = client.create_model_version("credit", logged.model_uri, model_id=logged.model_id).version
    client.set_registered_model_alias("credit", "production", version)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Its model is saved the usual way, so that its pyfunc returns labels."""
    project = Project(tmp_path_factory.mktemp("validation"))
    project.write(LOANS, columns=ROLES, model={"uri": "models:/credit@production"}, train=False)
    project.workspace.mkdir()
    signature = infer_signature(LOANS[FEATURES].astype({"late payments": float}), MODEL.predict(LOANS))
    mlflow.sklearn.save_model(MODEL, project.folder / "first", signature=signature, **SAVED)
    register(project, project.folder / "first")
    return project


def command(project, *words):
    done = CliRunner().invoke(app, [*map(str, words), "--workspace", str(project.workspace)], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def test_scores_and_explains_rows_with_the_users_model(project):
    rows = LOANS.head(3).drop(columns="status").assign(income=[2, 90, 90], owner="yes")
    rows.assign(**{"late payments": [0, 6, 0]}).to_csv(new := project.folder / "new.csv", index=False)
    command(project, "score", project.folder / "spec.yaml", new, "-o", project.folder / "risks.csv", "--explain")
    scored = pd.read_csv(project.folder / "risks.csv")
    assert scored["risk"].to_numpy() == pytest.approx(MODEL.predict_proba(pd.read_csv(new))[:, 0])
    assert scored["reasons"][:2].str.split("; ").str[0].tolist() == ["income = 2", "late payments = 6"]
    command(
        project, "score", project.folder / "spec.yaml", new, "-o", project.folder / "top.csv", "--explain", "--top=1"
    )
    (top,) = pd.read_csv(project.folder / "top.csv").itertuples()
    assert (top.loan, top.reasons) == (1, scored["reasons"][1])


def test_shapley_values_are_those_of_the_formula():
    rows, background = (pd.DataFrame(np.random.default_rng(n).random((n, 4)), columns=[*"abcd"]) for n in (5, 3))
    values = shapley_values(lambda X: (3 * X["a"] + X["b"] * X["c"]).to_numpy(), rows, background, seed=0)
    mean, product = background.mean(), (background["b"] * background["c"]).mean()
    of_b = (rows["b"] * mean["c"] - product + (rows["b"] - mean["b"]) * rows["c"]) / 2
    assert values[["a", "b"]].to_numpy() == pytest.approx(np.column_stack([3 * (rows["a"] - mean["a"]), of_b]))
    assert not values["d"].any()


def test_the_manifest_names_the_version_and_a_moved_alias_is_tested_again(project):
    def manifest(done):
        return json.loads((project.workspace / "runs" / "loans" / done.run_id / "manifest.json").read_text())["model"]

    first = run_here(project)
    assert first.contest.existing[0].risk == pytest.approx(MODEL.predict_proba(LOANS)[:, 0])
    assert (manifest(first)["source"], manifest(first)["version"]) == ("models:/credit@production", "1")
    assert run_here(project, scheduled=True) is None

    X = LOANS[FEATURES].astype(dict.fromkeys(["region", "owner"], "category"))
    boosted = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(X, LOANS["status"] == "bad")
    mlflow.lightgbm.save_model(boosted, project.folder / "second", **SAVED)
    register(project, project.folder / "second")
    second = run_here(project, scheduled=True)
    assert manifest(second)["version"] == "2"
    assert second.contest.existing[0].risk == pytest.approx(boosted.predict_proba(X)[:, 1])
    register(project, project.folder / "first")


def test_only_a_run_loads_the_model(tmp_path):
    project = Project(tmp_path).write(LOANS, columns=ROLES, model={"uri": "models:/absent@production"})
    command(project, "check", tmp_path / "spec.yaml")
    with pytest.raises(InputError, match=r"models:/absent@production could not be loaded.*not found"):
        run_here(project)
    command(project, "status")


def test_a_scoring_server_gives_the_models_own_risks(tmp_path, monkeypatch):
    model = pipeline(rows=LOANS.assign(status=LOANS["status"] == "bad"))
    mlflow.sklearn.save_model(model, tmp_path / "model", pyfunc_predict_fn="predict_proba", **SAVED)
    address = f"http://127.0.0.1:{(port := free_port())}"
    monkeypatch.setenv("CREDIT_URL", address.replace("//", "//name:secret@"))
    rows = LOANS.assign(income=LOANS["income"].mask(LOANS.index < 60) / 3)
    with pytest.raises(InputError, match="CREDIT_URL cannot be reached"):
        taken(rows, None, model={"url_env": "CREDIT_URL"})

    monkeypatch.setenv("__pyfunc_model_path__", str(tmp_path / "model"))
    serve = [sys.executable, "-m", "uvicorn", "--port", str(port), "mlflow.pyfunc.scoring_server.app:app"]
    with subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.HTTPError):
                    httpx.get(f"{address}/ping")
                    break
                time.sleep(0.2)
            (existing,) = taken(rows, None, model={"url_env": "CREDIT_URL"}).existing
        finally:
            server.terminate()
    assert existing.risk == pytest.approx(model.predict_proba(rows)[:, 1], abs=1e-12)
    assert "secret" not in str(existing.model.about)


def test_the_demo_shows_its_three_defects(tmp_path):
    spec = load_spec(lay_out("validation", tmp_path)).model_dump(exclude_defaults=True)
    findings = audit(None, spec | {"train": False}).findings.query("severity != 'info'")
    assert {"overfit", "reads_sensitive", "not_monotone"} <= set(findings["code"])
