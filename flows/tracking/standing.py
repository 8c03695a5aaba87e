"""Bringing a spec's status up to date: with what an audit found, and with what the registry holds."""

from typing import Any

from mlflow.entities.model_registry import ModelVersion

from audits.audit import Audit
from audits.catalogue import title_of
from audits.data.periods import BATCHES, periods_covered
from audits.data.track import Track, score_track
from audits.report.changes import was_rechecked
from audits.report.identity import is_same
from audits.report.summary import headline
from audits.report.unanswered import unanswered
from flows.tracking.approvals import Approvals
from flows.tracking.champion import tested_auc, track_name
from flows.tracking.registry import Registry, doubts_of
from flows.workspace.status import (
    Challenger,
    LastRun,
    ModelInUse,
    OpenFinding,
    Point,
    Status,
    last_audit,
    open_finding,
    updating,
)
from flows.workspace.tracks import Tracks


def note_audit(status: Status, audit: Audit, findings: dict[str, Any]) -> None:
    """`findings` is the content of its findings.json."""
    records, conclusion = audit.evidence.records, headline(audit.public).conclusion
    status.last_run = LastRun(
        state="stopped" if audit.stopped else "finished", started=audit.started, run_id=audit.run_id, message=conclusion
    )
    status.last_audit = last_audit(findings, conclusion=conclusion, period=" to ".join(periods_covered(records)))
    found = [open_finding(f, audit.run_id, audit.started) for f in findings["findings"] if f["severity"] != "info"]
    before = list(status.findings)
    for finding in found:
        if earlier := next((each for each in before + status.findings if is_same(each, finding)), None):
            has_returned = earlier.evidence.get("over") and not finding.evidence.get("over")
            finding.since, finding.told = earlier.since, None if has_returned else earlier.told
            # Two findings can share an identity, as a fall and a broken floor do. Each keeps to its own.
            before = [each for each in before if each is not earlier]
    gone = [each for each in status.findings if not any(is_same(each, finding) for finding in found)]
    unchecked = [each for each in gone if not was_rechecked(each, audit) and _is_still_asked(each, audit)]
    status.findings = sorted([*found, *unchecked], key=lambda finding: finding.severity != "critical")
    if not audit.stopped:
        scores = filter(None, [score_track(audit.evidence)])
        status.existing = [_in_use(score.column or "existing model", None, track) for score, track in scores]


def _is_still_asked(finding: OpenFinding, audit: Audit) -> bool:
    """No run will ever close a finding on a column or a check that the spec has dropped."""
    if audit.stopped:
        return True
    section = audit.section(finding.check)
    is_wanted = section is not None and (section.status != "skipped" or finding.check in unanswered(audit))
    return is_wanted and finding.subject in (None, *audit.evidence.records.in_use)


def note_registry(registry: Registry) -> None:
    """After anything that may have moved an alias or added to the champion's record."""
    champion, challenger = registry.champion(), registry.challenger()
    in_use = _in_use(_name(champion), str(champion.version), _track(registry, champion)) if champion else None
    bypassed = bool(champion and Approvals(registry).bypassed_objection(champion))
    with updating(registry.workspace, registry.spec.slug, registry.spec.name) as status:
        status.bypassed = bypassed
        status.champion, status.challenger = in_use, _waiting(challenger) if challenger else None
        if challenger is None:
            status.findings = [finding for finding in status.findings if finding.code != "challenger_held"]


def _waiting(version: ModelVersion) -> Challenger:
    run_id, doubts = version.tags.get("audit", ""), [doubt.text for doubt in doubts_of(version)]
    return Challenger(name=_name(version), version=str(version.version), run_id=run_id, doubts=doubts)


def _name(version: ModelVersion) -> str:
    return title_of(version.tags.get("candidate", ""))


def _track(registry: Registry, version: ModelVersion) -> Track | None:
    spec = registry.spec
    if (ledger := Tracks.of(registry.workspace, spec.slug).ledger(track_name(version))) is None:
        return None
    counts: str | None = BATCHES
    if ledger["dated"].iloc[-1:].any():
        baseline = registry.baselines.load(version.tags.get("audit"))
        rule = baseline.reference.rules.get(spec.columns.time or "") if baseline else None
        counts = rule.counts if rule else None
    stand_in = None if ledger["accepted"].any() or not ledger["tested"].all() else tested_auc(registry, version)
    return Track(ledger, counts, spec.columns.entity is not None, stand_in)


def _in_use(name: str, version: str | None, track: Track | None) -> ModelInUse:
    model = ModelInUse(name=name, version=version, fell=bool(track and track.fall))
    if track is None:
        return model
    model.accepted_auc = track.tested_auc.value if track.tested_auc else None
    for start, auc in track.aucs.items():
        if start is None:
            model.accepted_auc = auc.value
        else:
            model.trend.append(Point(period=track.called(start), auc=auc.value, low=auc.low, high=auc.high))
    return model
