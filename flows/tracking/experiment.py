"""Audits as MLflow runs: a parent for each audit, a child for each candidate. MLflow gets no rows."""

import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from audits.audit import Audit
from audits.report.summary import headline
from audits.results import SEVERITIES
from audits.scorers import Candidate
from audits.spec import Spec
from flows.model_package import save_model
from flows.tracking.seals import model_seal
from flows.tracking.store import workspace_id
from flows.tracking.views import saved_views
from flows.workspace.layout import Workspace

MANIFEST_DIGEST = "manifest_digest"
NOTE = "mlflow.note.content"
LONGEST_VALUE = 5000


def find_run(client: MlflowClient, run_id: str) -> Run | None:
    try:
        return client.get_run(run_id)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise


def has_ended(run: Run) -> bool:
    """Whether the audit reached its end, so that what its report says of the champion came true."""
    return run.info.status != "RUNNING" and "failure" not in run.data.tags


@dataclass(frozen=True)
class Experiment:
    """One spec's runs from one workspace."""

    client: MlflowClient
    id: str
    workspace_id: str

    @classmethod
    def of(cls, client: MlflowClient, workspace: Workspace, spec: Spec) -> Self:
        if experiment := client.get_experiment_by_name(spec.name):
            if experiment.lifecycle_stage == "deleted":
                client.restore_experiment(experiment.experiment_id)
            return cls(client, experiment.experiment_id, workspace_id(workspace))
        served = client.tracking_uri.startswith("http")
        note = f"{spec.purpose or spec.name}\n\nTo compare runs, open Views."
        tags = {"mlflow.experimentKind": "custom_model_development", NOTE: note, **saved_views()}
        location = None if served else (workspace.artifacts / spec.slug).as_uri()
        return cls(client, client.create_experiment(spec.name, location, tags), workspace_id(workspace))

    def running(self) -> list[Run]:
        return self._search("attributes.status = 'RUNNING'", 1000)

    def fail_running(self, reason: str) -> list[Run]:
        """Mark every unfinished run failed. Only the holder of the spec's lock may: no other run can be alive."""
        runs = self.running()
        for run in runs:
            self.client.set_tag(run.info.run_id, "failure", reason)
            self.client.set_terminated(run.info.run_id, "FAILED")
        return runs

    def last_audit(self) -> Run | None:
        """The latest audit that ran to its end."""
        return next(iter(self._search("attributes.status = 'FINISHED' and tags.kind = 'audit'", 1)), None)

    def start(self, audit: Audit, tags: Mapping[str, str]) -> str:
        return self._start(f"audit {audit.started:%Y-%m-%d %H:%M}", audit, {"kind": "audit", **tags})

    def log_audit(self, run_id: str, audit: Audit, manifest_digest: str) -> dict[str, LoggedModel]:
        """Log all that holds whatever becomes of the champion, and return each candidate's stored model."""
        contest, records = audit.contest, audit.evidence.records
        counts = Counter(finding.severity for finding in audit.findings)
        metrics: dict[str, float] = {"rows": len(records.frame)}
        metrics |= {f"findings_{name}": counts[name] for name in SEVERITIES}
        metrics |= audit.selection.diagnostics_ if audit.selection else {}
        if contest and contest.in_use:
            metrics |= {f"champion_{key}": value for key, value in contest.in_use.metrics.items()}
        self._log(
            run_id,
            metrics,
            # A parameter, unlike a tag, cannot be changed afterwards.
            {
                MANIFEST_DIGEST: manifest_digest,
                "seed": records.spec.seed,
                "data": records.table.source,
                "data_digest": records.table.digest,
            }
            | records.spec.constraints.model_dump(exclude_defaults=True)
            | records.spec.fairness.model_dump(exclude_defaults=True),
            {NOTE: headline(audit).conclusion},
        )
        models = {}
        for candidate in audit.candidates:
            models[candidate.name] = self._log_candidate(run_id, audit, candidate)
            for point in candidate.frontier:
                setting = ", ".join(f"{key} {value:.3g}" for key, value in list(point.settings.items())[:1])
                self.client.set_terminated(
                    self._log_child(run_id, audit, point, "frontier", f"{point.name} at {setting}")
                )
        return models

    def finish(self, run_id: str, files: Path, promotion: str, promoted_run_id: str | None, *, stopped: bool) -> None:
        """Say what became of the champion, now that it is so, and add the row-free `files`."""
        self.client.log_artifacts(run_id, str(files))
        note = self.client.get_run(run_id).data.tags[NOTE].partition("\n\n")[0]
        self._log(run_id, {}, {}, {"promotion": promotion, NOTE: f"{note}\n\n{promotion}"})
        if promoted_run_id:
            self.client.set_tag(promoted_run_id, "role", "promoted")
        self.client.set_terminated(run_id, "FAILED" if stopped else "FINISHED")

    def _log_candidate(self, parent: str, audit: Audit, candidate: Candidate) -> LoggedModel:
        run_id = self._log_child(parent, audit, candidate, "candidate", candidate.name)
        model = self.client.create_logged_model(self.id, "model", run_id, tags={"candidate": candidate.name})
        with tempfile.TemporaryDirectory() as folder:
            records = audit.evidence.records
            save_model(Path(folder, "model"), candidate.model, records.spec, records.table.rules)
            self._log(run_id, {}, model_seal(Path(folder, "model")), {})
            self.client.log_model_artifacts(model.model_id, str(Path(folder, "model")))
        self.client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
        model = self.client.finalize_logged_model(model.model_id, "READY")
        self.client.set_terminated(run_id)
        return model

    def _log_child(self, parent: str, audit: Audit, candidate: Candidate, kind: str, name: str) -> str:
        tags = {
            "mlflow.parentRunId": parent,
            "kind": kind,
            "candidate": candidate.name,
            NOTE: candidate.method,
        }
        if audit.contest and candidate is audit.contest.challenger:
            tags["role"] = "challenger"
        run_id = self._start(name, audit, tags)
        self._log(run_id, candidate.metrics, candidate.settings, {})
        return run_id

    def _start(self, name: str, audit: Audit, tags: Mapping[str, str]) -> str:
        shared = {"audit": audit.run_id, "month": f"{audit.started:%Y-%m}", "workspace": self.workspace_id}
        return self.client.create_run(self.id, run_name=name, tags={**shared, **tags}).info.run_id

    def _log(
        self, run_id: str, metrics: Mapping[str, float], params: Mapping[str, Any], tags: Mapping[str, str]
    ) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            [Metric(key, round(float(value), 6), now, 0) for key, value in metrics.items() if np.isfinite(value)],
            [Param(key, str(value)[:LONGEST_VALUE]) for key, value in params.items()],
            [RunTag(key, value[:LONGEST_VALUE]) for key, value in tags.items()],
        )

    def _search(self, condition: str, most: int) -> list[Run]:
        ours = f"tags.workspace = '{self.workspace_id}' and {condition}"
        return self.client.search_runs([self.id], ours, max_results=most, order_by=["attributes.start_time DESC"])
