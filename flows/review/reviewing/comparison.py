"""A run's challenger beside the model that was in use, each on held-out rows that it has not seen."""

from dataclasses import dataclass
from typing import Self

from mlflow.entities.model_registry import ModelVersion

from flows.tracking.approvals import Approvals
from flows.tracking.registry import REPLACED, Registry, doubts_of
from flows.tracking.seals import children_of
from flows.tracking.verification import VerifiedRun

MEASURES = {
    "auc": "How well it ranks (AUC; 0.5 is chance, higher is better)",
    "auc_low": "At least, with 95% confidence",
    "auc_high": "At most, with 95% confidence",
    "auc_everyone": "The same over everyone, estimated for the untested too",
    "sensitive_auc": "How much it tells groups apart (0.5 is not at all, lower is fairer)",
    "brier": "Error of its probabilities (Brier score; lower is better)",
}


@dataclass(frozen=True)
class Comparison:
    version: ModelVersion
    rival: tuple[str, str]
    """What it is, and which."""
    doubts: list[str]
    measures: list[tuple[str, float | None, float | None]]
    """Each one's words, the challenger's value and its rival's."""
    required: int
    is_waiting: bool
    is_champion: bool
    objection: str | None

    @classmethod
    def of(cls, run: VerifiedRun, registry: Registry) -> Self | None:
        """None if no challenger won its test in this run."""
        candidates = {each.info.run_id: each for each in run.candidates}
        own = [version for version in registry.versions() if version.run_id in candidates]
        # The run registered the first. Any later one was made by hand.
        if (version := min(own, key=lambda version: int(version.version), default=None)) is None:
            return None
        ours, (rival, theirs) = candidates[version.run_id].data.metrics, _rival(run, version)
        measures = [(words, ours.get(key), theirs.get(key)) for key, words in MEASURES.items() if key in ours]
        approvals = Approvals(registry)
        is_waiting, is_champion = (
            holder is not None and holder.version == version.version
            for holder in (registry.challenger(), registry.champion())
        )
        doubts, objection = [doubt.text for doubt in doubts_of(version)], approvals.objection(version)
        return cls(version, rival, doubts, measures, approvals.required, is_waiting, is_champion, objection)


def _rival(run: VerifiedRun, version: ModelVersion) -> tuple[tuple[str, str], dict[str, float]]:
    """The name and the metrics of what was in use: the champion, else the organisation's own model or score."""
    for rival in children_of(run.client, run.audit, "champion"):
        return ("Champion", f"version {rival.data.tags['version']}"), rival.data.metrics
    for rival in children_of(run.client, run.audit, "existing"):
        return ("In use", rival.info.run_name or ""), rival.data.metrics
    # An older audit has only the metrics of the model that it left in use, which may be the challenger.
    metrics = {} if REPLACED in version.tags else run.audit.data.metrics
    logged = {key: metrics[f"champion_{key}"] for key in MEASURES if f"champion_{key}" in metrics}
    return ("Champion", "during this run"), logged
