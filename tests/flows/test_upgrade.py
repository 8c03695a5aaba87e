"""A whole workspace of release 0.1.0, used as its owner would after an upgrade."""

import shutil
from contextlib import closing

import pandas as pd
import pytest
from fastapi.testclient import TestClient

from audits.data.corrections import attach
from flows.intake import read_before_run
from flows.review.app import create_app
from flows.review.store import ReviewStore
from flows.workspace.layout import Workspace
from tests.support.release import unpacked
from tests.support.review import PASSWORD

JUDGED = {"L000483": "confirmed", "L000184": "correct", "L000104": "unsure"}


@pytest.fixture
def project(tmp_path):
    return unpacked(tmp_path)


def run_folders(project):
    return sorted((project.workspace / "runs" / "loans").iterdir())


def review_store(project):
    return closing(ReviewStore(Workspace(project.workspace).database_url))


def judged_loans(project):
    """Those of today's rows that the stored inspections still concern."""
    records = read_before_run(project.folder / "spec.yaml", None, Workspace(project.workspace))[1].records
    with review_store(project) as store:
        attached = attach(records, store.judgements("loans"))
    return dict(zip(records.frame["loan"][attached["position"]], attached["answer"], strict=True))


def test_a_run_and_its_signature_verify_until_a_file_changes(project):
    signed = run_folders(project)[0]
    said = project.riskscope("verify", signed).stdout
    assert "unsealed) by Ada Lovelace: approved. Fit for use." in said and "models are unsealed" in said
    (signed / "crossliers.csv").write_text("")
    assert "crossliers.csv was changed" in project.riskscope("verify", signed, status=3).stdout


@pytest.mark.parametrize("name", ["anna", "ben"])
def test_inspectors_sign_in_and_find_their_work(project, name):
    with review_store(project) as store, TestClient(create_app(store), base_url="http://127.0.0.1:8000") as site:
        assert site.post("/sign-in", data={"name": name, "password": "not the password"}).url.path == "/sign-in"
        assert site.post("/sign-in", data={"name": name, "password": PASSWORD}).url.path != "/sign-in"
        for loan, status in JUDGED.items():
            page = site.get("/queue", params={"queue": "loans", "status": status}).text
            assert [each for each in JUDGED if each in page] == [loan]
    assert judged_loans(project) == JUDGED


def test_the_champion_gives_the_same_risks(project):
    project.riskscope("score", "spec.yaml", "applications.csv", "-o", "today.csv")
    then, today = (pd.read_csv(project.folder / name) for name in ("risks.csv", "today.csv"))
    pd.testing.assert_frame_equal(today[then.columns], then, rtol=1e-9)


def test_a_retraining_carries_on_from_the_champion_and_the_last_run(project):
    earlier = run_folders(project)
    shutil.copyfile(project.folder / "grown.csv", project.folder / "data.csv")
    document = project.run()
    assert [finding for finding in document["findings"] if finding["severity"] == "critical"] == []
    assert "boosted" in [model["name"] for model in document["models"]]
    assert project.champion() == 2
    assert [run.info.status for run in project.runs("audit")] == ["FINISHED"] * 3
    assert judged_loans(project) == JUDGED

    (latest,) = set(run_folders(project)) - set(earlier)
    report = (latest / "report.html").read_text()
    assert "the champion has not seen" in report and "This is the first run" not in report
    assert "The champion&#39;s risk" in report and 'href="evidently.html"' in report
    assert latest.name in (latest / "evidently.html").read_text()
    project.riskscope("verify", latest)
