"""Each model at a glance. An overview is worked out again only when what it rests on has changed."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from markupsafe import Markup
from sqlalchemy.orm import Session

from audits.report.answers import Life
from expectations.messages import counted
from flows.review.answers import last_answer_numbers, latest_answers, life_of, today
from flows.review.roles import User
from flows.review.web import fragment
from flows.workspace.layout import Workspace
from flows.workspace.provenance import manifest_digest
from flows.workspace.signatures import accounts_that_ruled
from flows.workspace.status import OpenFinding, Status, known_slugs, read_status


@dataclass(frozen=True)
class Overview:
    status: Status
    findings: list[tuple[OpenFinding, Life]]
    ruled: set[str]
    """The accounts that have ruled on the run of the challenger that waits."""

    @classmethod
    def of(cls, workspace: Workspace, session: Session, status: Status) -> Overview:
        answers, ruled = latest_answers(session, status.name), set()
        if status.challenger:
            with suppress(OSError):
                digest = manifest_digest(workspace.runs(status.slug) / status.challenger.run_id)
                ruled = accounts_that_ruled(workspace.signatures / digest)
        return cls(status, [(finding, life_of(finding, answers)) for finding in status.findings], ruled)

    @cached_property
    def unsettled(self) -> list[tuple[OpenFinding, Life]]:
        return [(finding, life) for finding, life in self.findings if life.state in ("open", "fixing")]

    @cached_property
    def state(self) -> tuple[str, str]:
        """A tone and its words. Only an audit that answered everything and found nothing is all clear."""
        run, audit = self.status.last_run, self.status.last_audit
        severities = {finding.severity for finding, _ in self.unsettled}
        if run and run.state in ("failed", "died", "stopped"):
            return "critical", "Data refused" if run.state == "stopped" else "Last run failed"
        if self.status.bypassed:
            return "critical", "Champion not approved"
        if severities:
            return ("critical", "Critical") if "critical" in severities else ("warning", "Warning")
        if self.status.arrivals.stopped:
            return "warning", "No new data"
        if audit is None or audit.unanswered:
            return "unknown", "Not fully checked" if audit else "Not audited yet"
        return ("unknown", "Findings answered") if self.findings else ("clear", "All clear")

    @cached_property
    def card(self) -> Markup:
        """The part of the home page that is the same for everyone."""
        return fragment("reviewing/card.html", overview=self, status=self.status)

    def tasks(self, user: User) -> list[tuple[str, str]]:
        """What waits for this user, each as words and an address."""
        status, tasks = self.status, []
        if status.challenger and user.may("rule") and user.name not in self.ruled:
            address = f"/models/{status.slug}/runs/{status.challenger.run_id}"
            tasks.append((f"Approve or reject version {status.challenger.version}", address))
        for finding, life in self.unsettled:
            if life.answer and life.answer.owner == user.name:
                due = life.answer.due
                when = f" ({'was due' if due < today() else 'due'} {due})" if due else ""
                tasks.append((f"Yours{when}: {finding.summary}", f"/models/{status.slug}/findings/{finding.id}"))
        if unowned := sum(not (life.answer and life.answer.owner) for _, life in self.unsettled):
            tasks.append((f"{counted(unowned, 'finding')} without an owner", f"/models/{status.slug}#findings"))
        return tasks


class Overviews:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: dict[str, tuple[object, Overview]] = {}

    def all(self, session: Session) -> list[Overview]:
        numbers, day, overviews = last_answer_numbers(session), today(), []
        for slug in known_slugs(self._workspace):
            stamp, overview = self._known.get(slug, (None, None))
            files = self._file_stamp(slug)
            if overview is None or stamp != (files, day, numbers.get(overview.status.name)) or _is_running(overview):
                overview = Overview.of(self._workspace, session, read_status(self._workspace, slug))
                self._known[slug] = (files, day, numbers.get(overview.status.name)), overview
            overviews.append(overview)
        return sorted(overviews, key=lambda overview: overview.status.name.casefold())

    def _file_stamp(self, slug: str) -> object:
        """A status is replaced whole. Release 0.1.0 kept none, so its specs go by their folder of runs."""
        for place in (f"{self._statuses}/{slug}.json", f"{self._runs}/{slug}"):
            with suppress(FileNotFoundError):
                found = os.stat(place)  # noqa: PTH116  (To build a Path takes longer than the call.)
                return found.st_ino, found.st_mtime_ns
        return None

    @cached_property
    def _statuses(self) -> str:
        return str(self._workspace.statuses)

    @cached_property
    def _runs(self) -> str:
        return str(self._workspace.runs(""))


def _is_running(overview: Overview) -> bool:
    """A run that dies changes no file."""
    return overview.status.last_run is not None and overview.status.last_run.state == "running"
