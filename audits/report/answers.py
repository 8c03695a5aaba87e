"""How a finding stands, given the latest answer that a person gave to it."""

from dataclasses import dataclass
from datetime import date
from typing import Protocol

from audits.audit import Audit
from audits.data.history import Answer, State
from audits.report.changes import Sized, is_worse
from audits.report.identity import STAND_IN, Identifiable, identity

STATES: dict[State, str] = {"open": "Open", "fixing": "Being fixed", "accepted": "Accepted", "resolved": "Resolved"}


class Raised(Identifiable, Sized, Protocol):
    """A finding, as findings.json or the workspace's status has it."""


@dataclass(frozen=True)
class Life:
    state: State
    answer: Answer | None = None
    why: str = ""
    """Why the state is not the answer's own."""

    @property
    def words(self) -> str:
        until = f" until {self.answer.until}" if self.answer and self.state == "accepted" else ""
        return STATES[self.state] + until


def life(answer: Answer | None, finding: Raised | None, run_id: str, today: date) -> Life:
    """`finding` is None once the audit no longer raises it, and `run_id` is the latest run that did."""
    if finding is None:
        return Life("resolved", answer, "The audit no longer raises it.")
    if answer is None:
        return Life("open")
    if run_id != answer.run_id and STAND_IN.search(str(finding.evidence.get("level"))):
        return Life("open", answer, "Unnamed people are numbered anew in each run, so the answer may concern another.")
    if answer.state == "accepted" and is_worse(answer, finding):
        return Life("open", answer, "It is worse than when it was accepted.")
    if answer.state == "accepted" and answer.until and answer.until < today:
        return Life("open", answer, f"It was accepted until {answer.until}.")
    if answer.state == "resolved" and run_id != answer.run_id:
        return Life("open", answer, "It was marked as resolved, but a later run raised it again.")
    return Life(answer.state, answer)


def answered(audit: Audit) -> list[tuple[str, Life]]:
    """The summary and the life of each of this run's findings that has an answer, and then of the last run's."""
    history, today = audit.evidence.history, audit.started.date()
    if not history.answers:
        return []
    # The site knows a finding by its public version.
    raised = [finding for finding in audit.public.findings if finding.severity != "info"]
    lives = [
        (finding.summary, life(answer, finding, audit.run_id, today))
        for finding in raised
        if (answer := history.answers.get(identity(finding)))
    ]
    gone = {identity(finding) for finding in history.findings or ()} - set(map(identity, raised))
    # "What changed" says whether these are resolved or were not checked again.
    earlier = [answer for key, answer in history.answers.items() if key in gone]
    return lives + [(each.summary, Life(each.state, each, "This run did not raise it.")) for each in earlier]
