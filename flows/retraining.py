"""One run in a workspace: recall what earlier runs left, audit, then store everything and move the champion last."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from mlflow.entities import LoggedModel, Run
from mlflow.entities.model_registry import ModelVersion
from sqlalchemy.exc import SQLAlchemyError

from audits.audit import Audit
from audits.catalogue import CHECKS, attempt
from audits.checks.shift.psi import describe
from audits.data.history import Champion
from audits.evidence import Evidence
from audits.report.findings_json import read_findings
from expectations.errors import InputError
from flows.errors import ServiceError, cause_of, stored
from flows.execution.stages import Stages
from flows.model_package import load_model
from flows.pipeline import audit_models, check_data, import_stages
from flows.progress import progress
from flows.review.store import ReviewStore
from flows.tracking.experiment import Experiment
from flows.tracking.registry import Registry
from flows.workspace.baseline import Baseline
from flows.workspace.layout import Workspace
from flows.workspace.run_folder import FINDINGS, RunFolder

INPUTS = "inputs_digest"
DRIFT_REPORT = replace(CHECKS["shift"], name="drift_report", title="Evidently's report")


@dataclass(frozen=True)
class Stores:
    """Where one spec's runs are kept. The caller holds that spec's lock."""

    workspace: Workspace
    experiment: Experiment
    registry: Registry
    review: ReviewStore

    def clear_unfinished(self, reason: str) -> list[Run]:
        shutil.rmtree(self.workspace.staging(self.registry.spec.slug), ignore_errors=True)
        return self.experiment.fail_running(reason)


@contextmanager
def review_database() -> Iterator[None]:
    """Its failures must not pass for MLflow's, nor for bad input."""
    try:
        yield
    except InputError as error:
        raise ServiceError(str(error)) from None
    except SQLAlchemyError as error:
        raise ServiceError(
            f"The review database failed: {cause_of(error)}\nCheck that it is reachable and that its disk has room."
        ) from None


def recall(stores: Stores, evidence: Evidence, champion: ModelVersion | None, last: Run | None) -> Evidence:
    """The evidence with the champion's scores, the last run's findings and the inspectors' judgements."""
    spec = evidence.records.spec
    with review_database():
        history = replace(evidence.history, judgements=stores.review.judgements(spec.name))
    if last and (findings := stores.workspace.runs(spec.slug) / last.data.tags["audit"] / FINDINGS).exists():
        with stored(findings):
            history = replace(history, findings=read_findings(findings))
    if champion:
        history = replace(history, champion=_scored(stores.registry, champion, evidence))
    return replace(evidence, history=history)


def _scored(registry: Registry, version: ModelVersion, evidence: Evidence) -> Champion:
    with registry.files(version) as folder:
        model = load_model(folder).model
    frame, reference = evidence.records.frame, evidence.history.reference
    unseen = np.zeros(len(frame), dtype=bool)
    champion = evidence.history.champion or Champion(
        str(version.version), version.tags.get("candidate", ""), model.encoder_.names, unseen
    )
    try:
        champion = replace(champion, model=model, risk=model.predict_proba(frame)[:, 1])
        return replace(champion, reference_risk=model.predict_proba(reference.frame)[:, 1]) if reference else champion
    except ValueError:
        # A column that it reads is gone or has changed type, which the contract or the promotion check reports.
        return champion


def is_unchanged(evidence: Evidence, last: Run | None) -> bool:
    return last is not None and last.data.tags.get(INPUTS) == _inputs_digest(evidence)


def _inputs_digest(evidence: Evidence) -> str:
    """Equal for two runs whose data, spec and judgements are the same, wherever the files lie."""
    records, history = evidence.records, evidence.history
    parts = [
        records.table.digest,
        history.reference.digest if history.reference and records.spec.shift.reference else "",
        records.spec.model_dump_json(exclude={"data": True, "shift": {"reference"}}),
        history.judgements.sort_values(["key", "fingerprint"]).to_json(orient="values"),
    ]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def import_everything(evidence: Evidence) -> None:
    compared = evidence.records.roles.time or evidence.history.reference
    evidently = ("evidently.metrics",) if compared else ()
    import_stages(evidence.records.spec, "great_expectations", *evidently)


def conduct(stores: Stores, stages: Stages, audit: Audit, run_id: str) -> tuple[Audit, RunFolder]:
    import_everything(audit.evidence)
    audit = check_data(stages, audit)
    drift_page = ""
    if not audit.stopped:
        compared = audit.evidence, audit.section("shift"), audit.run_id
        drawing = stages.start(DRIFT_REPORT.title, attempt, DRIFT_REPORT, describe, *compared)
        audit = audit_models(stages, audit)
        if described := drawing.result().output:
            sections = tuple(described.shift if section.check == "shift" else section for section in audit.sections)
            audit, drift_page = replace(audit, sections=sections), described.page
        if setback := drawing.result().setback:
            audit = replace(audit, sections=(*audit.sections, setback))

    folder = RunFolder.write(stores.workspace, audit, run_id, drift_page)
    progress("Report written")
    with tempfile.TemporaryDirectory() as scratch:
        models = stores.experiment.log_audit(
            run_id, audit, folder.copy_without_rows(Path(scratch)), folder.manifest_digest
        )
    version = _register(stores.registry, audit, models)
    progress("Logged to MLflow")
    _publish_queue(stores.review, audit)
    folder.publish()
    if version:
        _move_alias(stores.registry, audit, version)
    # A part may have crashed for want of memory or a worker, so the next scheduled run tries such an audit again.
    if all(section.status != "failed" for section in audit.sections):
        stores.experiment.client.set_tag(run_id, INPUTS, _inputs_digest(audit.evidence))
    stores.experiment.client.set_terminated(run_id, "FAILED" if audit.stopped else "FINISHED")
    return audit, folder


def _register(registry: Registry, audit: Audit, models: dict[str, LoggedModel]) -> ModelVersion | None:
    if audit.contest is None:
        return None
    promotion, challenger = audit.contest.promotion, audit.contest.challenger
    if not (challenger and (promotion.promote or promotion.waiting)):
        return None
    version = registry.register(
        models[challenger.name], audit_id=audit.run_id, candidate=challenger.name, reason=promotion.reason
    )
    registry.baselines.save(audit.run_id, Baseline.of(audit.evidence.records, challenger, str(version.version)))
    return version


def _move_alias(registry: Registry, audit: Audit, version: ModelVersion) -> None:
    if audit.contest and (promotion := audit.contest.promotion).promote:
        registry.promote(version.version, by=f"audit {audit.run_id}", reason=promotion.reason)
    else:
        registry.nominate(version)


def _publish_queue(review: ReviewStore, audit: Audit) -> None:
    records = audit.evidence.records
    if audit.queue is not None:
        levels = sorted(records.frame[records.roles.category].dropna().unique()) if records.roles.category else []
        with review_database():
            review.publish(records.spec.name, audit.run_id, audit.queue, levels=levels)
