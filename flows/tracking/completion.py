"""The end of a run. It counts from the moment that its alias moves, and only then does anything say so.

A run that dies before that moment is undone, and one that dies after it is completed, by whichever comes next.
"""

import json
import shutil
import tempfile
from pathlib import Path

from mlflow.entities import Run

from flows.tracking.experiment import Experiment
from flows.tracking.moves import title
from flows.tracking.registry import Registry
from flows.workspace.layout import Workspace
from flows.workspace.run_folder import FINDINGS, copy_without_rows, publish


def complete(workspace: Workspace, experiment: Experiment, registry: Registry, audit_id: str, run_id: str) -> None:
    """Publish the run's folder, and tell MLflow what it says. Doing so twice does no harm."""
    folder = publish(workspace, registry.spec.slug, audit_id)
    findings = json.loads((folder / FINDINGS).read_bytes())
    champion = registry.champion()
    in_use = title(champion) if champion else "none"
    with tempfile.TemporaryDirectory() as scratch:
        files = copy_without_rows(folder, Path(scratch))
        experiment.finish(run_id, files, findings["promotion"] or "", in_use, stopped=findings["stopped"])
    registry.announce()


def complete_interrupted(workspace: Workspace, experiment: Experiment, registry: Registry) -> None:
    """Those that had got past the moment. The caller holds the spec's lock, so no run is alive."""
    slug = registry.spec.slug
    for run in experiment.running():
        if run.data.tags.get("kind") == "audit":
            audit_id = run.data.tags["audit"]
            version = next((each for each in registry.versions() if each.tags.get("audit") == audit_id), None)
            published, staged = ((place(slug) / audit_id).is_dir() for place in (workspace.runs, workspace.staging))
            if (published or staged) and registry.has_alias(version) if version else published:
                complete(workspace, experiment, registry, audit_id, run.info.run_id)


def clear_unfinished(workspace: Workspace, experiment: Experiment, registry: Registry, reason: str) -> list[Run]:
    """Complete or undo every run that did not end, and return those that were undone."""
    complete_interrupted(workspace, experiment, registry)
    shutil.rmtree(workspace.staging(registry.spec.slug), ignore_errors=True)
    if dead := {run.data.tags["audit"] for run in experiment.running()}:
        for version in registry.versions():
            if version.tags.get("audit") in dead and not registry.has_alias(version):
                registry.withdraw(version)
    return experiment.fail_running(reason)
