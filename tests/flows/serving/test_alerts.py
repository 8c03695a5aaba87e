"""Which runs send a notice, to a real webhook."""

from datetime import UTC, datetime

import pandas as pd
import pytest

from audits.spec import parse_spec
from flows.intake import read_evidence
from flows.serving.alerts import alert, note_arrival, note_death
from flows.serving.notifications import Audience
from flows.workspace.layout import Workspace
from flows.workspace.status import Arrivals, LastRun, OpenFinding, read_status, updating
from tests.support.command import loans

AUDIENCE = Audience("loans", ["HOOK"])


@pytest.fixture
def home(tmp_path, webhook, monkeypatch):
    monkeypatch.setenv("HOOK", webhook.url)
    return Workspace(tmp_path)


def find(home, code="column_moved", severity="warning", size=0.4):
    """As a run that finds this and nothing else leaves the status."""
    with updating(home, "loans", "loans") as status:
        told = next((each.told for each in status.findings if each.code == code), None)
        found = {"check": "shift", "code": code, "subject": "debt", "severity": severity, "size": size, "told": told}
        status.findings = [OpenFinding(**found, summary=f"{code} by {size}.", run_id="1", since=datetime.now(UTC))]


def test_a_finding_is_named_again_only_once_it_is_worse_than_when_last_named(home, webhook):
    sent = []
    for size, severity in [*((size, "warning") for size in (0.4, 0.4, 0.3, 0.45, 0.55)), (0.5, "critical")]:
        find(home, size=size, severity=severity)
        alert(home, AUDIENCE)
        sent.append(len(webhook.messages))
    assert sent == [1, 1, 1, 1, 2, 3]
    assert "1 warning\nNew, warning: column_moved by 0.4." in webhook.messages[0]
    assert "report.html" in webhook.messages[0] and "Worse, critical" in webhook.messages[2]


def test_notify_on_critical_still_hears_of_a_held_challenger(home, webhook):
    for code in ("column_moved", "challenger_held"):
        find(home, code)
        alert(home, Audience("loans", ["HOOK"], "critical"))
    assert ["a challenger is held" in message for message in webhook.messages] == [True]


def test_an_unsent_notice_shows_and_goes_out_with_the_next_to_those_who_lack_it(home, webhook, monkeypatch):
    both = Audience("loans", ["HOOK", "LATE"])
    find(home)
    alert(home, both)
    assert read_status(home, "loans").waiting == ["1 notice could not be sent to LATE."]
    monkeypatch.setenv("LATE", webhook.url)
    find(home, "outcome_rate")
    alert(home, both)
    assert [message.count(" by 0.4") for message in webhook.messages] == [1, 1, 2]
    assert read_status(home, "loans").unsent == []


def test_a_death_and_a_failure_share_a_notice_and_the_failure_is_not_repeated(home, webhook):
    note_death(home, AUDIENCE, "1")
    for message in ("No file.", "No file.", "No disk."):
        alert(home, AUDIENCE, LastRun(state="failed", message=message))
    first, second = webhook.messages
    assert "died" in first and "No file." in first and "No disk." in second


def test_runs_that_keep_dying_are_heard_of(home, webhook):
    note_death(home, AUDIENCE, "1")
    note_death(home, AUDIENCE, "2")
    assert [message.count("ended before") for message in webhook.messages] == [2]


@pytest.mark.parametrize(
    ("runs", "stopped_at"),
    [
        ("NNN....", [4, 5, 6]),
        ("NN.NN.N", []),
        ("N" + "NNNNN.." * 3 + "...", [7, 24]),
        ("NNNee", [4]),
    ],
    ids=["it stops", "one is late", "weekends are learned", "old rows are exported anew"],
)
def test_data_has_stopped_when_it_is_later_than_usual(runs, stopped_at):
    spec = parse_spec({"name": "a", "data": "a", "columns": {"time": "opened"}})
    arrivals, stopped = Arrivals(), []
    for number, run in enumerate(runs):
        if run != ".":
            day = pd.Timestamp("2025-01-01") + pd.Timedelta(days=runs[: number + 1].count("N"))
            records = read_evidence(spec, loans(20, seed=number).assign(opened=day)).records
        note_arrival(arrivals, records, scheduled=True)
        stopped += [number] * arrivals.stopped
    assert stopped == stopped_at
