"""A workspace over its life: retraining, promotion by hand, and the faults that a year brings."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys

import pandas as pd
import psutil
import pytest

from audits.catalogue import title_of
from flows.tracking.experiment import MANIFEST_DIGEST
from flows.workspace.layout import Workspace
from flows.workspace.provenance import folder_problems
from flows.workspace.status import read_status
from tests.support.command import Project, finished, loans, user_environment

OLD = loans(signal=0)
GROWN = pd.concat([OLD, loans(3000, start=10_000, seed=1)])
SCHEDULED_RUN = """
from pathlib import Path
from flows.execution.embedded_prefect import prefect_api
from flows.workspace.layout import Workspace
with prefect_api(Workspace.locate()):
    from flows.audit_flow import audit_flow
    print(audit_flow("spec.yaml", "riskscope-workspace", scheduled=True, return_state=True).name)
    for content in ("loan,debt,arrears,branch,default\\n" + "".join(f"L{n},1,2,a,Smith{n}\\n" for n in range(3)), None):
        Path("data.csv").write_text(content) if content else Path("data.csv").unlink()
        print(audit_flow("spec.yaml", "riskscope-workspace", scheduled=True, return_state=True).message)
"""


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("first")).write(OLD)
    project.run()
    return project


@pytest.fixture
def project(first_run, tmp_path):
    """A workspace with one champion, moved here from the folder in which it was made."""
    return Project(shutil.copytree(first_run.folder, tmp_path / "moved here"))


def scored_version(project):
    project.riskscope("score", "spec.yaml", "data.csv", "-o", "risks.csv")
    return pd.read_csv(project.folder / "risks.csv")["model_version"][0]


def prefect_states(project, table):
    with sqlite3.connect(project.workspace / "prefect" / "prefect.db") as database:
        return database.execute(f"SELECT name, state_type, state_name FROM {table} ORDER BY created").fetchall()


def test_a_moved_workspace_needs_nothing_from_its_old_place(first_run, project):
    hidden = first_run.workspace.rename(first_run.folder / "hidden")
    try:
        assert scored_version(project) == 1
        project.riskscope("verify", next((project.workspace / "runs" / "loans").iterdir()))
    finally:
        hidden.rename(first_run.workspace)


@pytest.mark.slow
def test_two_runs_at_once_take_turns_and_promote_once(project):
    project.write(GROWN)
    processes = [project.start("run", "spec.yaml", "--json") for _ in range(2)]
    documents = [json.loads(finished(process).stdout) for process in processes]
    assert sorted(any(model["champion"] for model in document["models"]) for document in documents) == [False, True]
    assert [run.info.status for run in project.runs("audit")] == ["FINISHED"] * 3
    assert project.champion() == 2


def test_manual_promotion_waits_and_rollback_restores(project):
    assert "riskscope promote" in project.write(GROWN, promotion="manual").run()["promotion"]
    assert project.champion() == 1
    project.riskscope("promote", "spec.yaml", "--by", "Ada", "--reason", "Read the model card")
    assert scored_version(project) == 2
    first, second = (run.info.run_id for run in project.runs("candidate") if "role" in run.data.tags)

    def tags(run_id):
        return project.mlflow.get_run(run_id).data.tags

    audit = project.runs("audit")[-1].data
    assert (tags(first)["role"], tags(second)["role"]) == ("replaced", "promoted")
    assert "Read the model card" in tags(second)["reason"] and "by Ada" in audit.tags["promotion"]
    assert audit.tags["champion"] == f"{title_of(tags(second)['candidate'])} v2"
    assert audit.metrics["champion_auc"] == project.mlflow.get_run(second).data.metrics["auc"]
    project.riskscope("rollback", "spec.yaml", "--by", "Bo", "--reason", "Complaints")
    assert project.champion() == 1
    audit = project.runs("audit")[-1].data
    assert (tags(first)["role"], tags(second)["role"]) == ("promoted", "rolled back")
    assert audit.tags["champion"].endswith("v1") and "Complaints" in audit.tags["promotion"]
    assert audit.metrics["champion_auc"] == project.runs("champion")[-1].data.metrics["auc"]
    for version, record in {
        2: {"by": "Ada", "reason": "Read the model card"},
        1: {"by": "Bo", "reason": "Complaints"},
    }.items():
        assert json.dumps(record) in project.mlflow.get_model_version("loans", version).tags.values()
    assert "no earlier champion" in project.riskscope("rollback", "spec.yaml", "--reason", "Again", status=2).stderr


def test_a_held_challenger_is_notified_and_the_status_agrees_with_the_alias(project, webhook):
    swapped = loans(3000, start=10_000, seed=1, signal=0).assign(default=lambda rows: 1 - rows["default"])
    document = project.write(swapped, notify=["HOOK"]).run("--fail-on", "critical", status=3, HOOK=webhook.url)
    assert "It is held" in document["promotion"] and project.champion() == 1
    (message,) = webhook.messages
    assert "a challenger is held" in message and "fell suddenly" in message
    assert prefect_states(project, "flow_run")[-1][1:] == ("FAILED", "Critical")
    assert ("Performance over time", "FAILED", "Critical") in prefect_states(project, "task_run")


def test_a_run_whose_champion_moved_succeeds_although_prefect_fails_at_the_end(project):
    process = project.write(GROWN).start("run", "spec.yaml", PREFECT_CLIENT_MAX_RETRIES="0")
    assert any("Report written" in line for line in process.stderr)
    for child in psutil.Process(process.pid).children():
        child.kill()
    assert "It is the new champion" in " ".join(finished(process).stdout.split())
    assert project.champion() == 2


def test_a_scheduled_run_on_unchanged_input_does_not_retrain_and_one_that_fails_gives_a_cause_without_rows(project):
    process = subprocess.run(
        [sys.executable, "-c", SCHEDULED_RUN],
        cwd=project.folder,
        env=user_environment(),
        capture_output=True,
        text=True,
    )
    unchanged, unreadable, missing = process.stdout.splitlines()
    assert unchanged == "Unchanged", process.stderr
    assert 'column "default"' in unreadable and "Smith" not in unreadable
    assert "There is no file" in missing and missing in project.riskscope("status").stdout
    assert len(project.runs("audit")) == 1


@pytest.mark.slow
def test_killed_runs_leave_the_champion_whole_and_are_marked_failed(project, webhook):
    project.write(GROWN, notify=["HOOK"]).variables = {"HOOK": webhook.url}
    stages = ["Data contract", "Challenger's test", "Report written"]
    for stage in stages:
        with project.start("run", "spec.yaml") as process:
            assert any(stage in line for line in process.stderr)
            process.kill()
        assert project.champion() == 1
        assert read_status(Workspace(project.workspace), "loans").last_run.state == "died"
    assert scored_version(project) == 1
    project.run()
    audits = project.runs("audit")
    assert [run.info.status for run in audits] == ["FINISHED", *["FAILED"] * len(stages), "FINISHED"]
    folders = sorted((project.workspace / "runs" / "loans").iterdir())
    digests = [run.data.params[MANIFEST_DIGEST] for run in (audits[0], audits[-1])]
    for folder, digest in zip(folders, digests, strict=True):
        assert folder_problems(folder, digest) == []
    assert project.champion() == 2
    assert "".join(webhook.messages).count("ended before the run did") == len(stages)
    with sqlite3.connect(project.workspace / "prefect" / "prefect.db") as database:
        assert {state for (state,) in database.execute("SELECT state_type FROM flow_run")} == {"COMPLETED", "CRASHED"}


def test_a_broken_contract_is_reported_and_notified_without_rows(project, webhook):
    document = project.write(GROWN.drop(columns="debt"), notify=["HOOK"]).run(status=3, HOOK=webhook.url)
    assert (document["findings"][0]["check"], document["findings"][0]["subject"]) == ("contract", "debt")
    (message,) = webhook.messages
    assert "debt" in message and "L0" not in message
    assert prefect_states(project, "flow_run")[-1][1:] == ("FAILED", "Stopped")
    assert prefect_states(project, "task_run")[-1][:2] == ("Data contract", "FAILED")
    assert project.champion() == 1


def test_an_unreachable_mlflow_gets_a_clear_error_without_its_password(project, webhook):
    project.write(OLD, notify=["HOOK"])
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        uri = f"http://user:secret@127.0.0.1:{unanswered.getsockname()[1]}"
        error = project.riskscope("run", "spec.yaml", status=1, MLFLOW_TRACKING_URI=uri, HOOK=webhook.url).stderr
    assert "MLflow at http://127.0.0.1" in error
    assert "MLflow" in webhook.messages[0]
    assert "secret" not in error + webhook.messages[0]


def test_a_full_disk_gets_a_clear_error(project):
    disk = project.workspace / "staging"
    if os.geteuid() != 0 or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16k", "tmpfs", disk]).returncode:
        pytest.skip("Mounting a small disk needs root")
    try:
        error = project.write(GROWN).riskscope("run", "spec.yaml", status=1).stderr
    finally:
        subprocess.run(["umount", disk], check=True)
    assert "No space left" in error
    assert [run.info.status for run in project.runs("audit")] == ["FINISHED", "FAILED"]
    assert len(list((project.workspace / "runs" / "loans").iterdir())) == project.champion() == 1
