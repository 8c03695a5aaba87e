"""A finding's life: in the site, in notices and in the next report."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from flows.review import answers
from flows.serving.alerts import alert
from flows.serving.notifications import Audience
from flows.workspace.layout import Workspace
from flows.workspace.status import OpenFinding, read_status, updating
from tests.support.approvals import run_folders
from tests.support.command import loans
from tests.support.runs import run_here

SOON = answers.today() + timedelta(days=30)
ACCEPT = {"state": "accepted", "until": str(SOON), "answer": "Mr <b>Kowalski</b> knows of it"}


def find(project, size=0.4, run_id="1"):
    """As a run that finds this and nothing else leaves the status. Returns the finding's address."""
    with updating(Workspace(project.workspace), "loans", "loans") as status:
        told = next((each.told for each in status.findings if each.subject == "pay"), None)
        found = {"check": "shift", "code": "column_moved", "subject": "pay", "severity": "warning", "size": size}
        status.findings = [
            OpenFinding(**found, summary="Pay moved.", run_id=run_id, since=datetime.now(UTC), told=told)
        ]
    return f"/models/loans/findings/{status.findings[0].id}"


@pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
def test_a_finding_is_owned_resolved_and_reopened_and_its_history_stays(site, be, waiting):
    finding, rita, rob = find(waiting), be("rita"), be("rob")
    assert "1 finding without an owner" in rob.get("/").text
    rita.post(finding, data={"state": "fixing", "owner": "rob", "due": "2020-01-31", "until": "", "answer": "Asked IT"})
    assert "Yours (was due 2020-01-31): Pay moved." in rob.get("/").text and "Yours" not in rita.get("/").text
    rob.post(finding, data={"state": "resolved", "owner": "rob", "answer": "Mended"})
    assert "Yours" not in rob.get("/").text and "All clear" not in rob.get("/").text
    find(waiting, run_id="2")
    page = rob.get(finding).text
    assert all(words in page for words in ("a later run raised it again", "Asked IT", "Mended"))
    assert "Yours" in rob.get("/").text
    for statement in ("UPDATE answers SET text = ''", "DELETE FROM answers"):
        with pytest.raises(DBAPIError, match="answers are append-only"), site.state.store.session.begin() as session:
            session.execute(text(statement))


def test_an_answer_that_is_refused_keeps_its_text(be, waiting):
    finding, rita = find(waiting), be("rita")
    for mistake in ({"until": ""}, {"until": "2020-01-01"}, {"owner": "other-reviewer"}, {"run_id": "0"}):
        refusal = rita.post(finding, data=ACCEPT | mistake)
        assert refusal.status_code == 422 and "&lt;/b&gt; knows of it</textarea>" in refusal.text
    assert "Nobody has answered" in rita.post(finding, data=ACCEPT | {"answer": " "}).text


@pytest.mark.parametrize("end", ["Worse", "No longer accepted"])
def test_an_accepted_finding_is_silent_until_it_worsens_or_its_date_passes(be, waiting, webhook, monkeypatch, end):
    def notices():
        alert(Workspace(waiting.workspace), Audience("loans", ["HOOK"]))
        return len(webhook.messages)

    monkeypatch.setenv("HOOK", webhook.url)
    find(waiting, 0.2)
    assert notices() == 1
    be("rita").post(find(waiting, 0.4), data=ACCEPT)
    monkeypatch.setattr(answers, "today", lambda: SOON)
    assert notices() == 1
    if end == "Worse":
        find(waiting, 0.6)
    else:
        monkeypatch.setattr(answers, "today", lambda: SOON + timedelta(days=1))
        find(waiting, 0.2)
    assert (notices(), notices()) == (2, 2) and f"{end}, warning: Pay moved." in webhook.messages[-1]


def test_the_next_report_shows_the_answer_but_nothing_public_does(be, waiting):
    waiting.write(loans(start=3000, seed=2).assign(debt=lambda rows: rows["debt"] + 1))
    run_here(waiting)
    (moved,) = (each for each in read_status(Workspace(waiting.workspace), "loans").findings if each.subject == "debt")
    be("rita").post(f"/models/loans/findings/{moved.id}", data=ACCEPT)
    assert "Kowalski" in be("rita").get(f"/models/loans/runs/{moved.run_id}/report.html").text
    run_here(waiting)
    report = run_folders(waiting)[-1] / "report.html"
    assert f"Accepted until {SOON}" in report.read_text() and "Mr &lt;b&gt;Kowalski" in report.read_text()
    files = [path for path in waiting.workspace.rglob("*") if path.is_file()]
    assert [path for path in files if b"Kowalski" in path.read_bytes()] == [report]
