"""What release 0.1 stored after a run and two judgements. Every later one must read it; never regenerate it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from audits.data.corrections import attach
from audits.report.findings_json import read_findings
from flows.intake import read_before_run
from flows.review.store import ReviewStore
from flows.workspace.layout import Workspace

STORED = Path(__file__).with_name("stored") / "workspace-1"


def evidence():
    return read_before_run(STORED / "spec.yaml", None, Workspace(STORED))[1]


def test_the_champion_still_knows_its_training_rows():
    today = evidence()
    assert (today.history.champion.seen == ~today.records.held_out).all()
    assert len(today.history.reference.frame) == today.history.champion.seen.sum()


def test_judgements_still_find_their_records(tmp_path):
    with closing(sqlite3.connect(tmp_path / "review.db")) as database:
        database.executescript((STORED / "review.sql").read_text())
    with closing(ReviewStore(f"sqlite:///{tmp_path / 'review.db'}")) as store:
        records = evidence().records
        attached = attach(records, store.judgements("loans"))
    assert records.frame["loan"][attached["position"]].tolist() == ["L000017", "L000005"]
    assert attached["answer"].tolist() == ["confirmed", "correct"]


def test_its_findings_can_still_be_compared():
    written = json.loads((STORED / "findings.json").read_text())["findings"]
    assert [finding.code for finding in read_findings(STORED / "findings.json")] == [each["code"] for each in written]
    assert written
