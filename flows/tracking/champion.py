"""The champion as an audit needs it: its scores, its record, and what people have decided about its rivals."""

from dataclasses import replace

import numpy as np
from mlflow.entities.model_registry import ModelVersion

from audits.data.history import Champion, Undone
from audits.evidence import Evidence
from flows.model_package import load_model
from flows.tracking.experiment import find_run
from flows.tracking.registry import REPLACED, Registry, doubts_of
from flows.workspace.tracks import Tracks
from riskmodels.metrics.ranking import Z_95, Estimate


def recall_champion(registry: Registry, tracks: Tracks, version: ModelVersion, evidence: Evidence) -> Champion:
    with registry.files(version) as folder:
        model = load_model(folder).model
    frame, reference = evidence.records.frame, evidence.history.reference
    unseen = np.zeros(len(frame), dtype=bool)
    champion = replace(
        evidence.history.champion
        or Champion(str(version.version), version.tags.get("candidate", ""), model.encoder_.names, unseen),
        ledger=tracks.ledger(track_name(version)),
        backtest=tracks.backtest(track_name(version)),
        tested_auc=tested_auc(registry, version),
        undone=_undone(registry, version),
    )
    try:
        champion = replace(champion, model=model, risk=model.predict_proba(frame)[:, 1])
        return replace(champion, reference_risk=model.predict_proba(reference.frame)[:, 1]) if reference else champion
    except ValueError:
        # Without its risks the challenger is held, and the promotion check says why.
        return champion


def track_name(version: ModelVersion) -> str:
    return version.tags.get("audit") or f"version-{version.version}"


def accepted_leaks(registry: Registry) -> frozenset[str]:
    """A version that was held for a leak can only have become the champion through a person."""
    promoted = [version for version in registry.versions() if REPLACED in version.tags]
    doubts = [doubt for version in promoted for doubt in doubts_of(version)]
    return frozenset(doubt.column for doubt in doubts if doubt.code == "leak" and doubt.column)


def tested_auc(registry: Registry, version: ModelVersion) -> Estimate | None:
    run = find_run(registry.client, version.run_id) if version.run_id else None
    if run is None or "auc_low" not in run.data.metrics:
        return None
    value, low, high = (run.data.metrics[name] for name in ("auc", "auc_low", "auc_high"))
    return Estimate(value, (high - low) / (2 * Z_95), low, high)


def _undone(registry: Registry, champion: ModelVersion) -> tuple[Undone, ...]:
    """Whatever came after the champion has been rolled back, or it would not be the champion."""
    versions, line = registry.versions(), {str(champion.version): champion}
    while later := [v for v in versions if v.tags.get(REPLACED) in line and str(v.version) not in line]:
        line |= {str(version.version): version for version in later}
    baselines = (
        [registry.baselines.load(version.tags.get("audit")) for version in line.values()] if len(line) > 1 else [None]
    )
    own, undone = baselines[0], []
    for baseline in filter(None, baselines[1:]):
        rows = baseline.reference.frame
        new = rows[~own.champion(rows).seen] if own else rows
        undone.append(Undone(baseline.version, new if len(new) else rows, baseline.reference.digest))
    return tuple(undone)
