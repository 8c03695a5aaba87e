"""How long the site takes to show a page in a large workspace, beside a small one.

`queue` compares 100,000 records with 1,000, and `home` 50 specs with one, each of 100 runs. The default is both.
"""

import os
import secrets
import shutil
import sys
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from audits.data.history import Answer
from benchmarks.harness import report, timed
from flows.review.accounts import Accounts
from flows.review.answers import add_answer
from flows.review.store import ReviewStore
from flows.workspace.layout import Workspace
from flows.workspace.status import ModelInUse, OpenFinding, Point, read_status, updating
from tests.support.command import Project, loans
from tests.support.review import PASSWORD, find_record, judge, line, review_server, signed_in
from tests.support.runs import run_here

RUNS = 100
CATEGORIES = [f"type {number}" for number in range(20)]
REPEATS = 40


def with_queue(folder, size):
    """A workspace with this many records, and the requests to time."""
    store = ReviewStore(f"sqlite:///{folder / 'review.db'}")
    queue = pd.DataFrame([line(number, declared=CATEGORIES[number % 20]) for number in range(size)])
    report(f"CPU seconds to publish {size:,} records", timed(store.publish, "waste", "run", queue, CATEGORIES).cpu)
    for number in range(100):
        judge(store, number, "confirmed")
    Accounts(store.engine).add("anna", PASSWORD)
    middle, deep = (find_record(store, number).reference for number in (size // 2, size - 100))
    return {
        "first page": ("GET", "/queue?queue=waste"),
        "page near the end": ("GET", f"/queue?queue=waste&after={deep}"),
        "one category": ("GET", "/queue?queue=waste&category=type+7"),
        "confirmed records": ("GET", "/queue?queue=waste&status=confirmed"),
        "search for an id": ("GET", f"/queue?queue=waste&id={size - 1:05d}"),
        "search for part of an id": ("GET", "/queue?queue=waste&id=0999"),
        "one record": ("GET", f"/records/{middle}"),
        "verdict and next record": ("POST", f"/records/{deep}"),
    }


def with_specs(folder, specs):
    """Copies of one real run, with a challenger that waits. Each spec has a point for each run, and five findings."""
    audit = run_here(project := Project(folder / "one").write(loans(), approvals=2))
    one, workspace = Workspace(project.workspace), Workspace(folder)
    store, now = ReviewStore(workspace.database_url), datetime.now(UTC)
    for name in (f"model-{number}" for number in range(specs)):
        for run_id in [audit.run_id, *(f"2020-{number}" for number in range(RUNS - 1))]:
            shutil.copytree(one.runs("loans") / audit.run_id, workspace.runs(name) / run_id, copy_function=os.link)
        with updating(workspace, name, name) as status, store.session.begin() as session:
            real = read_status(one, "loans")
            status.last_run, status.last_audit, status.challenger = real.last_run, real.last_audit, real.challenger
            trend = [Point(period=str(number), auc=0.7 + number % 7 / 100) for number in range(RUNS)]
            status.champion = ModelInUse(name="boosted", version="1", accepted_auc=0.75, trend=trend)
            found = {"severity": "warning", "size": 0.4, "summary": "A column has moved.", "run_id": audit.run_id}
            status.findings = [OpenFinding(**found, check="shift", code="moved", subject=x, since=now) for x in "abcde"]
            for finding in status.findings[:2]:
                add_answer(session, name, Answer(finding.id, "fixing", "anna", None, None, "", "anna", now, **found))
    Accounts(store.engine).add("anna", PASSWORD, "reviewer")
    return {"home page": ("GET", "/")}


def milliseconds(server, client, method, path):
    """How long the inspector waits, and the server's CPU time, which other load on the machine does not blur."""
    form = {"verdict": "unsure", "note": secrets.token_hex()} if method == "POST" else None
    before = sum(server.cpu_times()[:2])
    timing = timed(client.request, method, path, data=form, follow_redirects=True)
    assert timing.value.status_code == 200 and ("/records/" in timing.value.text or "/models/" in timing.value.text)
    return 1000 * timing.wall, 1000 * (sum(server.cpu_times()[:2]) - before)


def compare(prepare, sizes):
    with ExitStack() as stack:
        apps = []
        for size in sizes:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            requests = prepare(folder, size)
            process, address, _ = stack.enter_context(review_server(folder))
            apps.append((psutil.Process(process.pid), signed_in(address), requests))
        for page in requests:
            # Taking turns lets both sizes meet the same load. The first turn compiles templates and queries.
            turns = [[milliseconds(*app, *pages[page]) for *app, pages in apps] for _ in range(1 + REPEATS)]
            report(f"{page}, the first time: CPU ms in the large workspace", turns[0][1][1])
            waited, cpu = np.transpose(turns[1:])
            for what, (small, large) in (("waited", np.median(waited, axis=1)), ("CPU", cpu.mean(axis=1))):
                report(f"{page}, {what} {large:.1f} ms against {small:.1f} ms, ratio", large / small, at_most=3)


def main():
    comparisons = {"queue": (with_queue, (1_000, 100_000)), "home": (with_specs, (1, 50))}
    for name in sys.argv[1:] or comparisons:
        compare(*comparisons[name])


if __name__ == "__main__":
    main()
