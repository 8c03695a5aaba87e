"""Who promoted, rolled back, approved or rejected what."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from flows.tracking.verification import signatures_on
from flows.workspace.layout import Workspace
from flows.workspace.requirement import Requirement
from flows.workspace.status import Status

MOVES = {"promoted": "Promoted version {}", "restored": "Rolled back to version {}"}
RULINGS = {"approved": "Approved the run", "rejected": "Rejected the run", "noted": "Took note of the run"}


@dataclass(frozen=True)
class Event:
    time: datetime
    what: str
    by: str
    assurance: str = ""
    reason: str = ""
    run_id: str = ""


def events(client: MlflowClient, workspace: Workspace, status: Status) -> list[Event]:
    """Latest first."""
    found = [
        Event(
            _utc(change["time"]),
            f"Set the approvals needed to {change['approvals']}",
            change["by"],
            "",
            change["reason"],
        )
        for change in Requirement.load(workspace, status.slug).changes
    ]
    for version in client.search_model_versions(f'name = "{status.name}"'):
        found += _moves(version)
    found += _rulings(client, workspace, status)
    return sorted(found, key=lambda event: event.time, reverse=True)


def _moves(version: ModelVersion) -> Iterator[Event]:
    run_id = version.tags.get("audit", "")
    for key, value in version.tags.items():
        action, _, time = key.partition(" ")
        if action in MOVES and time:
            record = json.loads(value)
            by, assurance = record["by"], "signed in" if record.get("authenticated") else "unauthenticated"
            if by == f"audit {run_id}":
                by, assurance = "the run itself", ""
            overruled = f" Overruled: {record['overruled']}" if "overruled" in record else ""
            what = MOVES[action].format(version.version)
            yield Event(_utc(time), what, by, assurance, record.get("reason", "") + overruled, run_id)


def _rulings(client: MlflowClient, workspace: Workspace, status: Status) -> Iterator[Event]:
    if (experiment := client.get_experiment_by_name(status.name)) is None:
        return
    for audit in client.search_runs([experiment.experiment_id], "tags.kind = 'audit'"):
        if not (workspace.runs(status.slug) / (run_id := audit.data.tags["audit"])).is_dir():
            continue
        signatures = signatures_on(workspace, audit)
        for each in signatures.signed:
            yield Event(_utc(each.time), RULINGS[each.decision], each.reviewer, each.assurance, each.comment, run_id)
        for problem in signatures.problems:
            started = datetime.fromtimestamp(audit.info.start_time / 1000, UTC)
            yield Event(started, "A signature does not verify", "unknown", reason=problem, run_id=run_id)


def _utc(time: str) -> datetime:
    return datetime.fromisoformat(time).replace(tzinfo=UTC)
