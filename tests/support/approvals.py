"""A workspace in which a challenger waits for approvals."""

import shutil

import pytest

from flows.tracking.store import open_mlflow
from flows.tracking.verification import VerifiedRun
from flows.workspace.layout import Workspace
from flows.workspace.provenance import read_manifest
from tests.support.command import Project, loans
from tests.support.runs import run_here


@pytest.fixture(scope="session")
def first_waiting(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("waiting"))
    assert run_here(project.write(loans(), columns={"id": "loan", "outcome": "default", "ignore": "arrears"})).promoted
    assert not run_here(project.write(loans(start=1500, seed=1), approvals=2)).promoted
    return project


@pytest.fixture
def waiting(first_waiting, tmp_path):
    """Version 1 is the champion. Version 2, of the second run, has won its test and needs two approvals."""
    return Project(shutil.copytree(first_waiting.folder, tmp_path / "project"))


def run_folders(project):
    folders = [path for path in (project.workspace / "runs" / "loans").iterdir() if path.is_dir()]
    return sorted(folders, key=lambda folder: read_manifest(folder)["started"])


def verified(project, number=-1):
    with open_mlflow(workspace := Workspace(project.workspace)) as client:
        return VerifiedRun.of(client, workspace, run_folders(project)[number])


def rule(project, account, decision="approved", version=2):
    """As the site does for a reviewer who is signed in."""
    model = project.mlflow.get_model_version("loans", version).run_id
    verified(project, version - 1).sign(account, decision, authenticated=True, model=model)
