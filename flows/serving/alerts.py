"""What people hear about. A run sends at most one notice, and names a trouble once for as long as it lasts."""

import math
from contextlib import closing, suppress
from datetime import UTC, datetime

from sqlalchemy.exc import SQLAlchemyError

from audits.data.history import Answer
from audits.data.records import Records
from audits.report.answers import Life
from audits.report.changes import is_worse
from audits.results import SEVERITIES
from expectations.errors import InputError
from expectations.messages import counted, listed
from flows.review.answers import latest_answers, life_of
from flows.review.store import ReviewStore
from flows.serving.notifications import Audience, send
from flows.workspace.layout import Workspace
from flows.workspace.status import BYPASSED, DIED, Arrivals, LastRun, Notice, OpenFinding, Status, Told, updating

MOST_FINDINGS = 10  # What a chat message shows without being folded away.
MOST_UNSENT = 12  # A year of monthly runs; the status itself still has whatever older ones said and is still true.
WAITS_KEPT = 20  # Four working weeks, which show a daily schedule its weekends.
OVERDUE = 1.5
"""Times the usual wait. One late delivery is no news, and months differ in length."""
EARLIER_DEATH = "an earlier run died"
NO_DATA = "no new data arrives"


def is_due(finding: OpenFinding, audience: Audience, life: Life) -> bool:
    """Whether a notice names this finding. Whatever mutes a finding belongs here."""
    severe = SEVERITIES.index(finding.severity) >= SEVERITIES.index(audience.notify_on)
    told, lapsed = finding.told, _lapsed(life)
    is_news = told is None or is_worse(told, finding) or lapsed not in (None, told.lapsed)
    return is_news and life.state != "accepted" and (severe or finding.code == "challenger_held")


def _lapsed(life: Life) -> datetime | None:
    """When the acceptance was given that no longer holds."""
    return life.answer.given_at if life.answer and life.answer.state == "accepted" != life.state else None


def _answers(workspace: Workspace, status: Status) -> dict[str, Answer]:
    """A database that is out of reach mutes nothing."""
    with suppress(InputError, SQLAlchemyError):
        if status.findings:
            with closing(ReviewStore(workspace.database_url)) as store, store.session() as session:
                return latest_answers(session, status.name)
    return {}


def note_arrival(arrivals: Arrivals, records: Records, *, scheduled: bool) -> None:
    """A schedule may look more often than data comes, so each spec's usual wait is learned from its own past."""
    time, rows = records.frame.get(records.roles.time or ""), len(records.frame)
    end = "" if time is None else str(time.dropna().max())
    # A fresh export of the same old rows is no new data.
    is_new = records.table.digest != arrivals.digest and (not end or end != arrivals.period_end or rows > arrivals.rows)
    if is_new:
        if arrivals.last and (scheduled or arrivals.idle):
            arrivals.waits = [*arrivals.waits, arrivals.idle + 1][-WAITS_KEPT:]
        arrivals.last, arrivals.idle = datetime.now(UTC), 0
    else:
        arrivals.idle += scheduled
    arrivals.digest, arrivals.period_end, arrivals.rows = records.table.digest, end, rows
    # The longest wait, but for one in twenty, so that one outage does not excuse the next.
    usual = sorted(arrivals.waits or [1], reverse=True)[len(arrivals.waits) // WAITS_KEPT]
    arrivals.stopped = arrivals.idle >= math.ceil(OVERDUE * usual)


def note_death(workspace: Workspace, audience: Audience, run_id: str) -> None:
    """It goes out with this run's notice; but at once if runs keep dying, since this one may not end either."""
    with updating(workspace, audience.slug, audience.name) as status:
        keeps_dying = any(notice.subject == EARLIER_DEATH and not notice.errors for notice in status.unsent)
        status.unsent.append(Notice(subject=EARLIER_DEATH, body=f"Run {run_id}: {DIED}"))
        if keeps_dying:
            _deliver(status, audience)


def alert(workspace: Workspace, audience: Audience, failure: LastRun | None = None) -> None:
    """End a run: record its `failure`, if any, and send what is new together with what could not be sent before."""
    sent = False
    with suppress(OSError, ValueError), updating(workspace, audience.slug, audience.name) as status:
        status.last_run = failure or status.last_run
        if audience.targets:
            status.unsent += _news(workspace, status, audience)
        _deliver(status, audience)
        sent = True
    # A full disk keeps no status, and is just when someone must hear.
    if failure and not sent:
        for target in audience.targets:
            send(audience, target, "the run failed", failure.message)


def _news(workspace: Workspace, status: Status, audience: Audience) -> list[Notice]:
    troubles, notices = {}, []
    if status.last_run and status.last_run.state == "failed":
        troubles[status.last_run.message] = Notice(subject="the run failed", body=status.last_run.message)
    if status.bypassed:
        troubles[BYPASSED] = Notice(subject="the champion is not approved", body=BYPASSED)
    if (arrivals := status.arrivals).stopped:
        body = (
            f"The last {arrivals.idle} scheduled runs found no new rows. The latest came on {arrivals.last:%Y-%m-%d}, "
            "so nothing since then has been checked. Look at whatever writes the spec's data."
        )
        troubles[NO_DATA] = Notice(subject=NO_DATA, body=body)
    answers = _answers(workspace, status)
    if due := [finding for finding in status.findings if is_due(finding, audience, life_of(finding, answers))]:
        notices.append(_of_findings(workspace, status, due))
        for finding in due:
            finding.told = Told(severity=finding.severity, size=finding.size, lapsed=_lapsed(life_of(finding, answers)))
    notices += [notice for trouble, notice in troubles.items() if trouble not in status.told]
    status.told = list(troubles)
    return notices


def _of_findings(workspace: Workspace, status: Status, due: list[OpenFinding]) -> Notice:
    held = [finding for finding in due if finding.code == "challenger_held"]
    others = [finding for finding in due if finding not in held]
    critical = sum(finding.severity == "critical" for finding in others)
    subjects = {
        counted(critical, "critical finding"): critical,
        counted(len(others) - critical, "warning"): len(others) - critical,
        "a challenger is held": len(held),
    }
    lines = [
        f"{_news_of(finding)}, {finding.severity}: {finding.summary}" for finding in [*others[:MOST_FINDINGS], *held]
    ]
    lines += [f"And {len(others) - MOST_FINDINGS} more."] * (len(others) > MOST_FINDINGS)
    run_id = max(finding.run_id for finding in due)
    lines += [f"Run {run_id}", f"Report: {workspace.runs(status.slug) / run_id / 'report.html'}"]
    lines += [status.last_audit.url] if status.last_audit and status.last_audit.url else []
    return Notice(subject=listed(words for words, count in subjects.items() if count), body="\n".join(lines))


def _news_of(finding: OpenFinding) -> str:
    if finding.told is None:
        return "New"
    return "Worse" if is_worse(finding.told, finding) else "No longer accepted"


def _deliver(status: Status, audience: Audience) -> None:
    """Each target gets all that it lacks as one message. A target that the spec now names gets what others missed."""
    late = [notice for notice in status.unsent if notice.errors]
    for target in audience.targets:
        if not (lacking := [notice for notice in reversed(status.unsent) if target not in notice.reached]):
            continue
        subject = "; ".join(dict.fromkeys(notice.subject for notice in lacking))
        parts = [
            f"Could not be sent on {n.written:%Y-%m-%d %H:%M} UTC:\n{n.body}" if n in late else n.body for n in lacking
        ]
        error = send(audience, target, subject, "\n\n".join(parts))
        for notice in lacking:
            notice.errors.pop(target, None)
            if error:
                notice.errors[target] = error
            else:
                notice.reached.append(target)
    status.unsent = [notice for notice in status.unsent if set(audience.targets) - set(notice.reached)][-MOST_UNSENT:]
