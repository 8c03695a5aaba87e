"""One run in a workspace: recall what earlier runs left, audit, store everything, and only then move the champion."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace

from mlflow.entities import LoggedModel, Run
from mlflow.entities.model_registry import ModelVersion
from sqlalchemy.exc import SQLAlchemyError

from audits.audit import Audit
from audits.catalogue import CHECKS, attempt
from audits.checks.shift.psi import describe
from audits.evidence import Evidence
from audits.report.findings_json import read_findings, read_run
from audits.results import Severity
from expectations.errors import InputError
from flows.errors import ServiceError, cause_of, stored
from flows.execution.stages import Stages
from flows.pipeline import audit_models, check_data, hold_if_failing, import_stages
from flows.progress import progress
from flows.review.answers import latest_answers
from flows.review.store import ReviewStore
from flows.tracking.approvals import Approvals
from flows.tracking.champion import accepted_leaks, recall_champion, track_name
from flows.tracking.completion import clear_unfinished, complete
from flows.tracking.experiment import Experiment
from flows.tracking.registry import Registry
from flows.tracking.standing import note_audit
from flows.user_model import with_user_model
from flows.workspace.baseline import Baseline
from flows.workspace.layout import Workspace
from flows.workspace.run_folder import FINDINGS, RunFolder, publish
from flows.workspace.status import Status, read_status, updating
from flows.workspace.tracks import Tracks

INPUTS = "inputs_digest"
DRIFT_REPORT = replace(CHECKS["shift"], name="drift_report", title="Evidently's report")


@dataclass(frozen=True)
class Stores:
    """Where one spec's runs are kept. The caller holds that spec's lock."""

    workspace: Workspace
    experiment: Experiment
    registry: Registry
    review: ReviewStore

    @property
    def tracks(self) -> Tracks:
        return Tracks.of(self.workspace, self.registry.spec.slug)

    def status(self) -> AbstractContextManager[Status]:
        return updating(self.workspace, self.registry.spec.slug, self.registry.spec.name)

    def clear_unfinished(self, reason: str) -> list[Run]:
        return clear_unfinished(self.workspace, self.experiment, self.registry, reason)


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
    """The evidence with the models in use, the last run's findings and the inspectors' judgements."""
    spec = evidence.records.spec
    with review_database(), stores.review.session() as session:
        answers = latest_answers(session, spec.name)
        history = replace(evidence.history, judgements=stores.review.judgements(spec.name), answers=answers)
    if last and (findings := stores.workspace.runs(spec.slug) / last.data.tags["audit"] / FINDINGS).exists():
        with stored(findings):
            history = replace(history, findings=read_findings(findings), last_run=read_run(findings))
    if champion:
        recalled = recall_champion(stores.registry, stores.tracks, champion, evidence)
        history = replace(history, champion=recalled, accepted_leaks=accepted_leaks(stores.registry))
    evidence = with_user_model(evidence, stores.workspace.tracking_uri)
    history = replace(
        history,
        score_ledger=stores.tracks.score_ledger(evidence.records),
        approvals=Approvals(stores.registry).remember(),
    )
    return replace(evidence, history=history)


def is_unchanged(stores: Stores, evidence: Evidence, last: Run | None) -> bool:
    """Nor may the registry have changed behind riskscope's back, as it does when the model is deleted there."""
    status, registry = read_status(stores.workspace, stores.registry.spec.slug), stores.registry
    known = [model.version if model else None for model in (status.champion, status.challenger)]
    aliased = [str(version.version) if version else None for version in (registry.champion(), registry.challenger())]
    return last is not None and last.data.tags.get(INPUTS) == _inputs_digest(evidence) and known == aliased


def _inputs_digest(evidence: Evidence) -> str:
    """Equal for two runs whose data, spec and judgements are the same, wherever the files lie."""
    records, history = evidence.records, evidence.history
    parts = [
        records.table.digest,
        *(records.model.about.values() if records.model else ()),
        history.reference.digest if history.reference and records.spec.shift.reference else "",
        records.spec.model_dump_json(exclude={"data": True, "shift": {"reference"}, "notify_on": True}),
        history.judgements.sort_values(["key", "fingerprint"]).to_json(orient="values"),
    ]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def import_everything(evidence: Evidence) -> None:
    compared = evidence.records.roles.time or evidence.history.reference
    evidently = ("evidently.metrics",) if compared else ()
    import_stages(evidence.records.spec, "great_expectations", *evidently)


def conduct(
    stores: Stores, stages: Stages, audit: Audit, run_id: str, fail_on: Severity | None = None
) -> tuple[Audit, RunFolder]:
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
    audit = hold_if_failing(stages, audit, fail_on)

    folder = RunFolder.write(stores.workspace, audit, run_id, drift_page)
    progress("Report written")
    version = _register(stores, audit, stores.experiment.log_audit(run_id, audit.public, folder.manifest_digest))
    progress("Logged to MLflow")
    if not audit.stopped:
        champion = stores.registry.champion()
        stores.tracks.carry_on(audit, track_name(champion) if champion else None)
    _publish_queue(stores.review, audit)
    _commit(stores, audit, run_id, version, folder)
    return audit, folder


def _register(stores: Stores, audit: Audit, models: dict[str, LoggedModel]) -> ModelVersion | None:
    if audit.contest is None or audit.public.contest is None:
        return None
    promotion, challenger = audit.public.contest.promotion, audit.contest.challenger
    if not (challenger and (promotion.promote or promotion.waiting)):
        return None
    registry = stores.registry
    version = registry.register(
        models[challenger.name], audit_id=audit.run_id, candidate=challenger.name, promotion=promotion
    )
    Approvals(registry).remember()  # Before the first version, the registry had no model to note it on.
    registry.baselines.save(audit.run_id, Baseline.of(audit.evidence.records, challenger, str(version.version)))
    stores.tracks.start(track_name(version), audit.contest, challenger)
    return version


def _commit(stores: Stores, audit: Audit, run_id: str, version: ModelVersion | None, folder: RunFolder) -> None:
    """A failure must mean that the champion stayed. Once it has moved, the run has succeeded whatever fails next."""
    registry, moved = stores.registry, False
    try:
        if version and audit.promoted:
            registry.promote(version, by=f"audit {audit.run_id}", reason=folder.findings["promotion"])
            moved = True
        elif version:
            registry.nominate(version)
        with stores.status() as status:
            note_audit(status, audit, folder.findings)
        # A part may have crashed for want of memory or a worker, so the next scheduled run tries such an audit again.
        if all(section.status != "failed" for section in audit.sections):
            stores.experiment.client.set_tag(run_id, INPUTS, _inputs_digest(audit.evidence))
        complete(stores.workspace, stores.experiment, registry, audit.run_id, run_id)
    except Exception as error:
        if not (moved or (version and audit.promoted and registry.has_alias(version))):
            raise
        with suppress(OSError):
            publish(stores.workspace, registry.spec.slug, audit.run_id)
            with stores.status() as status:
                note_audit(status, audit, folder.findings)
        progress(
            f"The champion has moved, but its record is unfinished ({type(error).__name__}). The next run ends it."
        )


def _publish_queue(review: ReviewStore, audit: Audit) -> None:
    records = audit.evidence.records
    if audit.queue is not None:
        levels = sorted(records.frame[records.roles.category].dropna().unique()) if records.roles.category else []
        with review_database():
            review.publish(records.spec.name, audit.run_id, audit.queue, levels=levels)
