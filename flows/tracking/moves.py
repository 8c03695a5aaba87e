"""Making MLflow's runs say what the aliases say, also after `promote` and `rollback`."""

from typing import TYPE_CHECKING

from mlflow.entities.model_registry import ModelVersion

from audits.catalogue import title_of
from flows.tracking.experiment import Experiment, find_run, has_ended

if TYPE_CHECKING:
    from flows.tracking.registry import Registry


def show_move(registry: Registry, version: ModelVersion, former: ModelVersion | None, action: str, why: str) -> None:
    """On the runs of both models, on the latest audit, and on the audit whose decision this overturns."""
    experiment = Experiment.of(registry.client, registry.workspace, registry.spec)
    if former and former.run_id and find_run(registry.client, former.run_id):
        experiment.tag(former.run_id, role="rolled back" if action == "restored" else "replaced", reason=why)
    run = find_run(registry.client, version.run_id) if version.run_id else None
    if run:
        experiment.tag(run.info.run_id, role="promoted", reason=why, version=str(version.version))
    made_it, made_former = (
        experiment.audit(each.tags.get("audit", "")) if each else None for each in (version, former)
    )
    # A run that promotes its own challenger says so itself when it ends.
    if made_it and not has_ended(made_it):
        return
    audits = experiment.last_audit(), made_former if action == "restored" else made_it
    for audit in {each.info.run_id: each for each in audits if each}.values():
        experiment.tell_promotion(audit.info.run_id, f"{title(version)} is the champion. {why}")
        experiment.name_champion(audit, version, title(version))


def title(version: ModelVersion) -> str:
    return f"{title_of(version.tags.get('candidate', ''))} v{version.version}"
