"""How each spec stands: one small file that every run and every move of the champion keeps up to date.

Reading it needs neither a server nor pandas, and takes no longer after a year of runs.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Literal

from filelock import Timeout
from pydantic import BaseModel, Field, computed_field

from audits.report.identity import identity
from expectations.messages import counted
from flows.files import replace_text
from flows.workspace.layout import Workspace

FORMAT = 1
Alarm = Literal["warning", "critical"]
RunState = Literal["running", "finished", "unchanged", "stopped", "failed", "died"]
DIED = "The run's process ended before the run did."
BYPASSED = "The champion alias was moved around the approvals. Roll it back, or have that version approved."


class LastRun(BaseModel):
    """The latest attempt, which may have ended without an audit."""

    state: RunState
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    run_id: str | None = None
    message: str = ""


class LastAudit(BaseModel):
    """The latest run that wrote a report, which is in `workspace.runs(slug) / run_id`."""

    run_id: str
    started: datetime
    rows: int
    period: str = ""
    """The time that its data covers."""
    conclusion: str = ""
    unanswered: list[str] = []
    """The checks that could not answer what the spec asks. Any of them rules out an all-clear."""
    mlflow_run_id: str | None = None
    url: str | None = None
    """Of its report without rows in the MLflow UI, if a server was known."""


class Extent(BaseModel):
    severity: Alarm
    size: float | None = None


class Told(Extent):
    lapsed: datetime | None = None
    """When the acceptance was given whose end that notice told of."""


class OpenFinding(Extent):
    """A warning or critical finding that no later run has looked for and missed."""

    check: str
    code: str
    subject: str | None
    summary: str
    action: str = ""
    evidence: dict[str, Any] = {}
    """Only what `identity` and `is_same` read, and whether it is `over`: of past periods, and not of the latest."""
    since: datetime
    run_id: str
    """The latest run that found it; an earlier one than the last audit, if that could not look for it."""
    told: Told | None = None
    """How bad it was when a notice last named it."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        return identity(self)


class Point(BaseModel):
    period: str
    auc: float
    low: float | None = None
    high: float | None = None


class ModelInUse(BaseModel):
    """A champion has a `version`; the organisation's own model or score has none."""

    name: str
    version: str | None = None
    accepted_auc: float | None = None
    trend: list[Point] = []
    """Its AUC in each period of use, oldest first."""
    fell: bool = False
    """The latest periods are clearly below the earlier ones."""


class Challenger(BaseModel):
    """A version that won its test and is left to a person; it is held if there are `doubts`."""

    name: str
    version: str
    run_id: str
    doubts: list[str] = []


class Notice(BaseModel):
    subject: str
    body: str
    written: datetime = Field(default_factory=lambda: datetime.now(UTC))
    reached: list[str] = []
    """The entries of `notify` that have it."""
    errors: dict[str, str] = {}
    """For each entry that it could not be sent to, the kind of error."""


class Arrivals(BaseModel):
    """How often new data comes, counted in scheduled runs."""

    digest: str = ""
    rows: int = 0
    period_end: str = ""
    last: datetime | None = None
    idle: int = 0
    """Scheduled runs that have found nothing new since."""
    waits: list[int] = []
    """How many scheduled runs each of the latest arrivals took."""
    stopped: bool = False


class Status(BaseModel):
    format: int = FORMAT
    name: str
    slug: str
    last_run: LastRun | None = None
    last_audit: LastAudit | None = None
    findings: list[OpenFinding] = []
    """Worst first."""
    champion: ModelInUse | None = None
    bypassed: bool = False
    """The champion lacks the approvals that it needs: its alias was moved in MLflow."""
    existing: list[ModelInUse] = []
    challenger: Challenger | None = None
    arrivals: Arrivals = Field(default_factory=Arrivals)
    unsent: list[Notice] = []
    told: list[str] = []
    """The standing troubles, other than findings, that a notice has named."""

    @property
    def in_use(self) -> list[ModelInUse]:
        return [*self.existing, *filter(None, [self.champion])]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def waiting(self) -> list[str]:
        """What waits for a person, each in a few words."""
        waiting = []
        if self.last_run and self.last_run.state in ("failed", "died"):
            waiting.append(self.last_run.message)
        if self.bypassed:
            waiting.append(BYPASSED)
        if challenger := self.challenger:
            state = "is held" if challenger.doubts else "waits for promotion"
            waiting.append(f"Challenger {challenger.name} (version {challenger.version}) {state}.")
        if self.arrivals.stopped and self.arrivals.last:
            waiting.append(f"No new data since {self.arrivals.last:%Y-%m-%d}.")
        if unsent := [notice for notice in self.unsent if notice.errors]:
            targets = ", ".join(dict.fromkeys(target for notice in unsent for target in notice.errors))
            waiting.append(f"{counted(len(unsent), 'notice')} could not be sent to {targets}.")
        return waiting


def known_slugs(workspace: Workspace) -> set[str]:
    """Those with a status or with runs. No slug starts with a dot, as drafts and a file manager's notes do."""
    statuses = next(os.walk(workspace.statuses), ("", [], []))[2]
    slugs = {name.removesuffix(".json") for name in statuses if name.endswith(".json")}
    slugs |= set(next(os.walk(workspace.runs("")), ("", [], []))[1])
    return {slug for slug in slugs if not slug.startswith(".")}


def read_statuses(workspace: Workspace) -> list[Status]:
    """Of every spec that the workspace knows, by name."""
    return sorted(
        (read_status(workspace, slug) for slug in known_slugs(workspace)), key=lambda status: status.name.casefold()
    )


def read_status(workspace: Workspace, slug: str) -> Status:
    status = _stored(workspace, slug)
    if status.last_run and status.last_run.state == "running":
        # A run holds its spec's lock for as long as it lives. It may have ended well since the file was read.
        with suppress(Timeout, OSError), workspace.spec_lock(slug).acquire(blocking=False):
            status = _stored(workspace, slug)
            if status.last_run and status.last_run.state == "running":
                status.last_run.state, status.last_run.message = "died", DIED
    return status


@contextmanager
def updating(workspace: Workspace, slug: str, name: str) -> Iterator[Status]:
    """The spec's status, for one process at a time to change."""
    with workspace.lock(f"status-{slug}"):
        status = _stored(workspace, slug)
        status.name = name
        yield status
        workspace.statuses.mkdir(exist_ok=True)
        replace_text(workspace.statuses / f"{slug}.json", status.model_dump_json(indent=1))


def open_finding(entry: dict[str, Any], run_id: str, since: datetime) -> OpenFinding:
    """From a finding as findings.json has it."""
    evidence = {key: value for key, value in entry["evidence"].items() if key in ("level", "columns", "over")}
    return OpenFinding.model_validate(entry | {"evidence": evidence, "run_id": run_id, "since": since})


def last_audit(findings: dict[str, Any], *, conclusion: str = "", period: str = "") -> LastAudit:
    """From the content of findings.json."""
    known = {key: findings[key] for key in ("run_id", "started", "mlflow_run_id", "unanswered") if key in findings}
    return LastAudit(**known, rows=findings["data"]["rows"], conclusion=conclusion, period=period)


def _stored(workspace: Workspace, slug: str) -> Status:
    try:
        return Status.model_validate_json((workspace.statuses / f"{slug}.json").read_bytes())
    except FileNotFoundError, ValueError:
        return _from_run_folders(workspace, slug)


def _from_run_folders(workspace: Workspace, slug: str) -> Status:
    """What the other files say, where release 0.1.0 kept no status or it is damaged."""
    status = Status(name=slug, slug=slug)

    def registered(run_id: str) -> dict[str, str]:
        model = json.loads((workspace.champions(slug) / run_id / "baseline.json").read_bytes())["model"]
        return {"name": model["candidate"], "version": model["version"]}

    champion_run = ""
    with suppress(OSError, ValueError, KeyError):
        champion_run = (workspace.champions(slug) / "champion").read_text()
        status.champion = ModelInUse.model_validate(registered(champion_run))
    if (folder := max(workspace.runs(slug).glob("*/"), default=None)) is None:
        return status
    try:
        findings = json.loads((folder / "findings.json").read_bytes())
        audit = status.last_audit = last_audit(findings)
        alarms = [entry for entry in findings["findings"] if entry["severity"] != "info"]
        status.name, status.findings = findings["name"], [open_finding(f, audit.run_id, audit.started) for f in alarms]
    except OSError, ValueError, KeyError:
        status.last_run = LastRun(state="failed", run_id=folder.name, message=f"{folder} is damaged.")
        return status
    state: RunState = "stopped" if findings["stopped"] else "finished"
    status.last_run = LastRun(state=state, started=audit.started, run_id=audit.run_id)
    if champion_run != audit.run_id and not any(model["champion"] for model in findings["models"]):
        held = [finding.summary for finding in status.findings if finding.code == "challenger_held"]
        with suppress(OSError, ValueError, KeyError):
            status.challenger = Challenger(**registered(audit.run_id), run_id=audit.run_id, doubts=held)
    return status
