"""Runs that follow one another in a workspace, with MLflow but without Prefect."""

import shutil
import socket
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient

from audits.catalogue import CHECKS, Check
from expectations.errors import InputError
from flows.errors import ServiceError
from flows.execution.stages import Cores
from flows.review.store import Judgement, ReviewStore
from flows.review.tables import Record
from flows.tracking.store import open_mlflow
from flows.workspace.layout import Workspace
from tests.support.command import Project, loans
from tests.support.runs import run_here

SPEC = {
    "name": "Ann's prêts (A&B)",
    "columns": {"id": "loan", "decision": "approved", "outcome": "default"},
    "constraints": {"prevalence": 0.44},
}


def approved(frame):
    chosen = frame["debt"] + np.random.default_rng(1).logistic(size=len(frame)) > 0
    return frame.assign(approved=chosen.astype(int), default=frame["default"].where(chosen))


FIRST, NEXT = approved(loans(800)), approved(loans(300, start=5000, seed=2))


scheduled_run = partial(run_here, scheduled=True)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("first")).write(FIRST, **SPEC)
    return project, scheduled_run(project)


@pytest.fixture
def project(first, tmp_path):
    return Project(shutil.copytree(first[0].folder, tmp_path / "copy"))


@pytest.mark.parametrize(
    "batch",
    [NEXT.assign(default=np.nan), NEXT.query("approved == 0").head(10), NEXT.query("default != 0").head(10)],
    ids=["no outcomes yet", "no one tested", "against the prevalence by chance"],
)
def test_a_thin_batch_is_checked_and_the_champion_stays(project, batch):
    done = []
    audit = scheduled_run(project.write(batch, **SPEC), Cores(lambda name, seconds: done.append(name)))
    assert not [finding for finding in audit.findings if finding.severity == "critical"]
    assert audit.section("testing_policy").status == "skipped"
    assert project.champion(SPEC["name"]) == 1
    assert "Shift" in done and "Past decisions" not in done


def test_an_impossible_prevalence_is_still_refused_once_there_is_a_champion(project):
    with pytest.raises(InputError, match="prevalence"):
        scheduled_run(project.write(FIRST, **SPEC | {"constraints": {"prevalence": 0.01}}))


def test_a_judgement_reaches_the_next_run(first, project):
    assert scheduled_run(project) is None
    store = ReviewStore(Workspace(project.workspace).database_url)
    key = first[1].queue["key"].iloc[0]
    with store.judging(SPEC["name"]) as ledger:
        reference = ledger.session.query(Record).filter_by(key=key).one().reference
        ledger.add(Judgement(reference, "confirmed", "Ada", "form"))
    store.close()
    assert scheduled_run(project).evidence.history.judgements["key"].tolist() == [key]


def test_a_registry_of_its_own_is_used_and_a_model_deleted_there_is_trained_again(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", uri := f"sqlite:///{tmp_path / 'registry.db'}")
    run_here(project := Project(tmp_path).write(loans(400)))
    assert int(MlflowClient(uri, uri).get_model_version_by_alias("loans", "champion").version) == 1
    assert not project.mlflow.search_registered_models() and scheduled_run(project) is None
    MlflowClient(uri, uri).delete_registered_model("loans")
    assert scheduled_run(project).promoted


def test_an_audit_in_which_a_part_crashed_is_tried_again(project, monkeypatch):
    project.write(NEXT, **SPEC, train=False)
    with monkeypatch.context() as broken:
        broken.setitem(CHECKS, "unwritten", Check("unwritten", "Unwritten", "data", "data"))
        assert scheduled_run(project).section("unwritten").status == "failed"
    assert scheduled_run(project).contest.in_use.name == "champion"
    assert scheduled_run(project) is None


def test_a_crashed_leakage_check_fits_nothing_and_accuses_no_column(project, monkeypatch):
    monkeypatch.delattr("audits.checks.leakage.check")
    audit = scheduled_run(project.write(NEXT, **SPEC))
    assert not audit.candidates
    assert [(f.check, f.code) for f in audit.findings if f.severity == "critical"] == [("leakage", "failed")]


@pytest.mark.parametrize(
    "pattern", ["workspace.json", "champions/*/*/baseline.json", "champions/*/*/*.parquet", "runs/*/*/findings.json"]
)
def test_a_damaged_file_is_named(project, pattern):
    (path,) = project.workspace.glob(pattern)
    path.write_text("{")
    with pytest.raises(ServiceError, match="is damaged") as raised:
        scheduled_run(project)
    assert str(path.parent) in str(raised.value)


@pytest.mark.parametrize("name", ["file", "file/below", "what?", "my%20audits"])
def test_an_unusable_workspace_is_refused_before_anything_is_written(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="--workspace"), open_mlflow(Workspace(tmp_path / name)):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_rows_are_the_owners_alone_in_a_workspace_that_is_open_to_all(project):
    for folder in (project.workspace, *filter(Path.is_dir, project.workspace.iterdir())):
        folder.chmod(0o755)
    scheduled_run(project.write(NEXT, **SPEC))
    with_rows = [*project.workspace.rglob("*.parquet"), *project.workspace.rglob("crossliers.csv")]
    tops = {path.relative_to(project.workspace).parts[0] for path in with_rows}
    assert {name: (project.workspace / name).stat().st_mode & 0o077 for name in tops} == {
        "runs": 0,
        "champions": 0,
        "tracks": 0,
    }


def test_a_password_among_the_parameters_of_an_address_reaches_no_message(tmp_path, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{unanswered.getsockname()[1]}?password=hunter2")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        with pytest.raises(ServiceError, match="127.0.0.1") as raised, open_mlflow(Workspace(tmp_path)) as client:
            client.search_experiments()
    assert "hunter2" not in str(raised.value)
