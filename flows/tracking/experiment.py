"""Audits as MLflow runs: a parent for each audit, a child for each candidate. MLflow gets no rows."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Param, Run, RunTag
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from audits.audit import Audit
from audits.data.periods import periods_covered
from audits.data.track import Track, score_track
from audits.evidence import ModelEvidence
from audits.report.summary import headline
from audits.results import SEVERITIES
from audits.scorers import Candidate, Existing
from audits.spec import Spec
from expectations.errors import InputError
from flows.model_package import save_model
from flows.tracking.seals import model_seal
from flows.tracking.store import workspace_id
from flows.tracking.views import EDITION, saved_views
from flows.workspace.layout import Workspace

MANIFEST_DIGEST = "manifest_digest"
BY_PERIOD = "_by_period"
NOTE = "mlflow.note.content"
LONGEST_VALUE = 5000
SHARED_DATABASES = ("postgresql", "mysql", "mssql")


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


def _artifact_location(tracking_uri: str, workspace: Workspace, spec: Spec) -> str | None:
    """A server chooses its own. A database that is opened directly cannot, and keeps no files."""
    kind = urlsplit(tracking_uri).scheme.partition("+")[0]
    if kind not in ("sqlite", *SHARED_DATABASES):
        return None
    if root := os.environ.get("MLFLOW_DEFAULT_ARTIFACT_ROOT"):
        return f"{root.rstrip('/')}/{spec.slug}"
    if kind in SHARED_DATABASES:
        raise InputError(
            "MLFLOW_TRACKING_URI names a database, which cannot hold models and reports. Name an MLflow server "
            "instead, or set MLFLOW_DEFAULT_ARTIFACT_ROOT to a place that all who use the database can read, such as "
            "s3://bucket/mlflow."
        )
    return (workspace.artifacts / spec.slug).as_uri()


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
            if experiment.tags.get(EDITION) != (views := saved_views())[EDITION]:
                for key, value in views.items():
                    client.set_experiment_tag(experiment.experiment_id, key, value)
            return cls(client, experiment.experiment_id, workspace_id(workspace))
        note = f"{spec.purpose or spec.name}\n\nTo compare runs, open Views."
        tags = {"mlflow.experimentKind": "custom_model_development", NOTE: note, **saved_views()}
        location = _artifact_location(client.tracking_uri, workspace, spec)
        return cls(client, client.create_experiment(spec.name, location, tags), workspace_id(workspace))

    def running(self) -> list[Run]:
        return self._search("attributes.status = 'RUNNING'", 1000)

    def audit(self, audit_id: str) -> Run | None:
        return next(iter(self._search(f"tags.kind = 'audit' and tags.audit = '{audit_id}'", 1)), None)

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
        return self._start(f"{audit.evidence.records.spec.name} {audit.run_id}", audit, {"kind": "audit", **tags})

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
        if contest:
            self._log_in_use(run_id, audit, contest)
        models = {}
        for candidate in audit.candidates:
            models[candidate.name] = self._log_candidate(run_id, audit, candidate)
            for point in candidate.frontier:
                setting = ", ".join(f"{key} {value:.3g}" for key, value in list(point.settings.items())[:1])
                self.client.set_terminated(
                    self._log_child(run_id, audit, point, "frontier", f"{point.title} at {setting}")
                )
        return models

    def finish(self, run_id: str, files: Path, promotion: str, champion: str, *, stopped: bool) -> None:
        """Say what became of the champion, now that it is so, and add the row-free `files`."""
        self.client.log_artifacts(run_id, str(files))
        self.tell_promotion(run_id, promotion)
        self.tag(run_id, champion=champion)
        self.client.set_terminated(run_id, "FAILED" if stopped else "FINISHED")

    def tell_promotion(self, run_id: str, promotion: str) -> None:
        note = self.client.get_run(run_id).data.tags[NOTE].partition("\n\n")[0]
        self._log(run_id, {}, {}, {"promotion": promotion, NOTE: f"{note}\n\n{promotion}"})

    def name_champion(self, audit: Run, version: ModelVersion, title: str) -> None:
        """After a move by hand. The audit's `champion_*` metrics follow, where it has measured that version."""
        child = f"tags.audit = '{audit.data.tags['audit']}' and tags.version = '{version.version}'"
        metrics = {key: value for run in self._search(child, 1) for key, value in run.data.metrics.items()}
        own = {f"champion_{key}": value for key, value in metrics.items() if BY_PERIOD not in key}
        self._log(audit.info.run_id, own, {}, {"champion": title})

    def tag(self, run_id: str, **tags: str) -> None:
        self._log(run_id, {}, {}, tags)

    def _log_in_use(self, parent: str, audit: Audit, contest: ModelEvidence) -> None:
        """The champion and the organisation's own model or score stand beside the candidates, with their trends."""
        watched = score_track(audit.evidence)
        for existing in contest.existing:
            track = watched[1] if watched and watched[0].name == existing.name else None
            name = f"existing {existing.column or 'model'}"
            self.client.set_terminated(self._log_child(parent, audit, existing, "existing", name, track))
            self._log_trend(parent, track, "existing_")
        if contest.incumbent and (champion := contest.history.champion):
            run_id = self._log_child(
                parent, audit, contest.incumbent, "champion", contest.incumbent.title, contest.track
            )
            self.tag(run_id, version=champion.version)
            self.client.set_terminated(run_id)
        self._log_trend(parent, _held_out_track(audit, audit.promoted) or contest.track, "champion_")

    def _log_trend(self, run_id: str, track: Track | None, prefix: str = "") -> None:
        """A step is a period and its time the period's start, so a chart can show either."""
        aucs = {start: auc for start, auc in track.aucs.items() if start is not None} if track else {}
        points = [
            Metric(f"{prefix}auc{BY_PERIOD}{end}", round(float(value), 6), max(int(start.timestamp() * 1000), 0), step)
            for step, (start, auc) in enumerate(aucs.items(), 1)
            for end, value in (("", auc.value), ("_low", auc.low), ("_high", auc.high))
            if np.isfinite(value)
        ]
        if points:
            self.client.log_batch(run_id, points)

    def _log_candidate(self, parent: str, audit: Audit, candidate: Candidate) -> LoggedModel:
        track = _held_out_track(audit, candidate) if audit.contest and candidate is audit.contest.challenger else None
        run_id = self._log_child(parent, audit, candidate, "candidate", candidate.title, track)
        tags = {"candidate": candidate.name, **_of_audit(audit)}
        model = self.client.create_logged_model(self.id, candidate.name, run_id, tags=tags)
        with tempfile.TemporaryDirectory() as folder:
            records = audit.evidence.records
            save_model(Path(folder, "model"), candidate.model, records.spec, records.table.rules)
            self._log(run_id, {}, model_seal(Path(folder, "model")), {})
            self.client.log_model_artifacts(model.model_id, str(Path(folder, "model")))
        self.client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
        model = self.client.finalize_logged_model(model.model_id, "READY")
        self.client.set_terminated(run_id)
        return model

    def _log_child(
        self,
        parent: str,
        audit: Audit,
        candidate: Candidate | Existing,
        kind: str,
        name: str,
        track: Track | None = None,
    ) -> str:
        tags = {
            "mlflow.parentRunId": parent,
            "kind": kind,
            "candidate": candidate.name,
            NOTE: candidate.method,
        }
        if audit.contest and candidate is audit.contest.challenger:
            tags |= {"role": "challenger", "reason": audit.contest.promotion.test[:LONGEST_VALUE]}
        elif kind in ("existing", "champion"):
            tags["role"] = "in use before"
        run_id = self._start(name, audit, tags)
        self._log(run_id, candidate.metrics, candidate.settings if isinstance(candidate, Candidate) else {}, {})
        self._log_trend(run_id, track)
        return run_id

    def _start(self, name: str, audit: Audit, tags: Mapping[str, str]) -> str:
        shared = {**_of_audit(audit), "workspace": self.workspace_id}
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


def _of_audit(audit: Audit) -> dict[str, str]:
    """`month` is the data's latest period, or failing that when the audit ran."""
    periods = periods_covered(audit.evidence.records)
    covered = {"month": periods[-1], "period": " to ".join(periods)} if periods else {}
    return {"audit": audit.run_id, "month": f"{audit.started:%Y-%m}"} | covered


def _held_out_track(audit: Audit, candidate: Candidate | None) -> Track | None:
    records = audit.evidence.records
    if candidate is None:
        return None
    return Track.of(records, replace(candidate, risk=np.where(records.held_out, candidate.risk, np.nan)), None)
