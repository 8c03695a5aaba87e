"""How long the review app takes to show a page with 100,000 records in the queue, beside 1,000."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import report, timed
from flows.review.accounts import Accounts
from flows.review.store import ReviewStore
from tests.support.review import PASSWORD, find_record, judge, line, review_server, signed_in

SIZES = (1_000, 100_000)
CATEGORIES = [f"type {number}" for number in range(20)]
REPEATS = 40


def prepare(folder, size):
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
        "one record": ("GET", f"/records/{middle}"),
        "verdict and next record": ("POST", f"/records/{deep}"),
    }


def milliseconds(server, client, method, path):
    """How long the inspector waits, and the server's CPU time, which other load on the machine does not blur."""
    form, before = {"verdict": "unsure"} if method == "POST" else None, sum(server.cpu_times()[:2])
    timing = timed(client.request, method, path, data=form, follow_redirects=True)
    assert timing.value.status_code == 200 and "/records/" in timing.value.text
    return 1000 * timing.wall, 1000 * (sum(server.cpu_times()[:2]) - before)


def main():
    with ExitStack() as stack:
        apps = []
        for size in SIZES:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            requests = prepare(folder, size)
            process, address, _ = stack.enter_context(review_server(folder))
            apps.append((psutil.Process(process.pid), signed_in(address), requests))
        for page in requests:
            # Taking turns lets both sizes meet the same load. The first turn compiles templates and queries.
            turns = [[milliseconds(*app, *pages[page]) for *app, pages in apps] for _ in range(1 + REPEATS)]
            waited, cpu = np.transpose(turns[1:])
            for what, (small, large) in (("waited", np.median(waited, axis=1)), ("CPU", cpu.mean(axis=1))):
                report(f"{page}, {what} {large:.1f} ms against {small:.1f} ms, ratio", large / small, at_most=3)


if __name__ == "__main__":
    main()
