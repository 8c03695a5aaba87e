"""Queues to review, and the review app as its own process."""

import subprocess
import sys
from contextlib import contextmanager

import httpx
import pandas as pd
from fastapi.testclient import TestClient
from sqlalchemy import select

from flows.review.store import Judgement
from flows.review.tables import Record
from flows.workspace.layout import Workspace

RISKSCOPE = [sys.executable, "-c", "from flows.cli import main; main()"]
LEVELS = ["glass", "metal", "paper", "plastic"]
PASSWORD = "a long enough password"


def line(number, **changes):
    """Record 0 has the highest score. Scores tie in pairs."""
    position = {"value": 900.0, "declared": [60.0, 90.0, 150.0], "suggested": [700.0, 950.0, 1300.0]}
    values = {"price": "900", "port": "North", "weight": "12.5"}
    return {
        "row": number + 1,
        "id": f"{number:05d}",
        "key": f"{number:016x}",
        "fingerprint": "f1",
        "column": "waste_type",
        "declared": "plastic" if number % 3 == 2 else "paper",
        "suggested": "metal",
        "score": 9.0 - (number + 1) // 2 / 100,
        "kind": "inconsistent",
        "reasons": "Its price is that of metal.",
        "details": [
            {"feature": "price", "value": "900", "usual": "60 to 150", "usual_for_suggested": "700 to 1300"}
            | {"bits": 5.0, "position": position},
            {"feature": "port", "value": "North", "usual": "East in 80%", "usual_for_suggested": "North in 70%"}
            | {"bits": 1.0},
        ],
        "similar": [{"row": 7, "id": None, "declared": "metal", "values": {"price": "880", "port": "North"}}],
        "values": values,
    } | changes


def queue_of(numbers, **changes):
    return pd.DataFrame([line(number, **changes) for number in numbers])


def find_record(store, number, name="waste", fingerprint="f1"):
    with store.session() as session:
        return session.scalars(
            select(Record).filter_by(queue=name, key=f"{number:016x}", fingerprint=fingerprint)
        ).one()


def judge(store, number, answer, inspector="anna", name="waste", source="form", **more):
    reference = find_record(store, number, name).reference
    with store.judging(name) as ledger:
        return ledger.add(Judgement(reference, answer, inspector, f"{source} {inspector}", **more))


@contextmanager
def review_server(workspace):
    """The process, its address, and what it printed before that."""
    command = [*RISKSCOPE, "review", "--port", "0"]
    with subprocess.Popen(
        command, env=Workspace(workspace).environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            printed = []
            while not (said := process.stdout.readline()).startswith("Review app"):
                assert said, "the review app ended at once"
                printed.append(said)
            yield process, said.split()[2], "".join(printed)
        finally:
            process.terminate()


def signed_in(address, name="anna", password=PASSWORD):
    client = httpx.Client(base_url=address, trust_env=False, timeout=120)
    assert client.post("/sign-in", data={"name": name, "password": password}).status_code == 303
    return client


def go(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def sign_in(page, address, name):
    page.goto(address)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    go(page, "Enter")
    return page


def client_of(site, name):
    """Signed in to the site within this process, without the time that a password's hash takes."""
    cookies = {"riskscope_8000": site.state.accounts.sign_in(name)}
    return TestClient(site, base_url="http://127.0.0.1:8000", cookies=cookies)
