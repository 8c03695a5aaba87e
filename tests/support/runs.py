"""Runs in a real workspace with MLflow, in this process and without Prefect."""

import pytest

from audits.catalogue import CHECKS, RECIPES
from audits.spec import load_spec
from flows.execution.stages import DirectStages
from flows.intake import read_before_run
from flows.pipeline import begin
from flows.retraining import Stores, conduct, is_unchanged, recall
from flows.review.store import ReviewStore
from flows.tracking.experiment import Experiment
from flows.tracking.registry import open_registry
from flows.workspace.layout import Workspace

WHOLE = [(catalogue, dict(catalogue)) for catalogue in (CHECKS, RECIPES)]


def run_here(project, cores=None, *, scheduled=False, fail_on=None):
    """The audit; None if it is `scheduled` and nothing has changed."""
    spec, workspace = load_spec(project.folder / "spec.yaml"), Workspace(project.workspace)
    with open_registry(workspace, spec) as registry, DirectStages(cores) as stages:
        experiment = Experiment.of(registry.client, workspace, spec)
        stores = Stores(workspace, experiment, registry, ReviewStore(workspace.database_url))
        stores.clear_unfinished("died")
        champion, last = registry.champion(), experiment.last_audit()
        _, evidence = read_before_run(project.folder / "spec.yaml", None, workspace)
        audit = begin(recall(stores, evidence, champion, last))
        if scheduled and is_unchanged(stores, audit.evidence, last):
            return None
        return conduct(stores, stages, audit, experiment.start(audit, {}), fail_on)[0]


def alarms(audit):
    return {(finding.code, finding.severity) for finding in audit.findings if finding.severity != "info"}


def doubts(audit):
    return {doubt.code for doubt in audit.contest.promotion.doubts}


@pytest.fixture(scope="module")
def lean():
    """Leaves out the slowest parts of an audit that have no say in a promotion. Other tests run them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(RECIPES, "denoised")
        for name in ("behaviour", "missing_at_scoring", "performance", "model_card"):
            patch.delitem(CHECKS, name)
        yield


@pytest.fixture
def whole(monkeypatch):
    """For a test among lean ones that needs every part."""
    for catalogue, entries in WHOLE:
        for name, entry in entries.items():
            monkeypatch.setitem(catalogue, name, entry)
