import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError

from audits.data.history import JUDGEMENT_COLUMNS
from expectations.errors import InputError
from flows.review.inspecting.selection import Selection, count, history
from flows.review.store import ReviewStore
from flows.review.tables import Base, Judgement
from tests.support.review import LEVELS, find_record, judge, line, queue_of

pytestmark = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


def ids(store, status="open", name="waste"):
    with store.session() as session:
        found = {record.id for record in Selection(name, status).after(session, None, 1000)}
        assert count(session, Selection(name)).by_status[status] == len(found)
        return found


def test_the_migrations_build_the_tables_of_the_models(store):
    with store.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "review_version"})
        assert compare_metadata(context, Base.metadata) == []


def test_processes_that_open_a_new_database_at_once_all_succeed(database_url):
    script = "import sys; from flows.review.database import *; print(flush=True); input(); open_database(sys.argv[1])"
    command = [sys.executable, "-c", script, database_url]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0, 0, 0]


def test_a_newer_schema_is_refused(store, database_url):
    with store.session.begin() as session:
        session.execute(text("UPDATE review_version SET version_num = 'future'"))
    with pytest.raises(InputError, match="newer riskscope"):
        ReviewStore(database_url)


def test_a_judgement_follows_its_record_when_the_file_is_resorted_and_grows(store):
    judge(store, 1, "confirmed", true_category="glass")
    store.publish("waste", "run-2", queue_of([70, 2, 1]).assign(row=[2, 1, 3], score=[3.0, 2.0, 1.0]), LEVELS)
    assert ids(store) == {"00070", "00002"}
    assert ids(store, "confirmed") == {"00001"}
    assert store.judgements("waste").to_numpy().tolist() == [
        [line(1)["key"], "f1", "confirmed", "glass", "paper", 8.99]
    ]


def test_a_judged_record_returns_only_when_its_values_changed(store):
    judge(store, 0, "correct")
    judge(store, 1, "unsure")
    store.publish("waste", "run-2", pd.DataFrame([line(0, fingerprint="f2"), line(1)]))
    assert ids(store) == {"00000"}
    assert list(store.judgements("waste")["fingerprint"]) == ["f1", "f1"]
    with store.session() as session:
        assert [past.answer for past in history(session, find_record(store, 0, fingerprint="f2"))] == ["correct"]


def test_a_late_judgement_stays_with_the_values_that_were_seen(store):
    store.publish("waste", "run-2", queue_of([0], fingerprint="f2"))
    assert judge(store, 0, "confirmed").was_retired
    assert list(store.judgements("waste")["fingerprint"]) == ["f1"]
    assert find_record(store, 0, fingerprint="f2").status == "open"


def test_queues_are_apart_and_may_be_empty(store):
    store.publish("other", "run-1", queue_of([0]))
    judge(store, 0, "correct", name="other")
    assert store.judgements("waste").empty and list(store.judgements("waste")) == JUDGEMENT_COLUMNS
    store.publish("other", "run-2", pd.DataFrame())
    assert (len(ids(store)), ids(store, name="other"), len(store.judgements("other"))) == (60, set(), 1)


def test_identical_rows_are_judged_together(store):
    store.publish("waste", "run-2", queue_of([5, 5, 5], id=None))
    assert (find_record(store, 5).copies, find_record(store, 5).title) == (3, "Row 6")


def test_a_publication_that_fails_leaves_the_old_queue(store):
    with pytest.raises(Exception, match="(?i)not.null"):
        store.publish("waste", "run-2", pd.DataFrame([line(100), line(101, declared=None)]))
    assert len(ids(store)) == 60


def test_awkward_values_are_stored(store):
    details = [{"feature": "a\0", "bits": float("nan")}]
    store.publish("waste", "run-2", queue_of([0], id="a\0b", suggested=float("nan"), details=details))
    record = find_record(store, 0)
    assert (record.id, record.suggested, record.details) == ("a\ufffdb", None, [{"feature": "a\0", "bits": None}])


def test_inspectors_at_once_lose_nothing_even_while_a_run_publishes(store):
    judgements = ["confirmed", "correct", "unsure"] * 8
    with ThreadPoolExecutor(6) as pool:
        work = [pool.submit(judge, store, at % 2, answer, f"inspector {at}") for at, answer in enumerate(judgements)]
        work.insert(0, pool.submit(store.publish, "waste", "run-2", queue_of(range(60))))
    assert all(job.result().added for job in work[1:]) and work[0].result() is None
    with store.session() as session:
        given = session.scalars(select(Judgement).order_by(Judgement.number)).all()
    assert len(given) == 24
    assert {past.reference: past.answer for past in given} == {
        record.reference: record.status for record in (find_record(store, 0), find_record(store, 1))
    }
    assert sum(len(ids(store, status)) for status in ("confirmed", "correct", "unsure")) == 2
    assert len(ids(store)) == 58


def test_the_latest_judgement_counts_and_sending_one_again_adds_nothing(store):
    judge(store, 0, "confirmed", true_category="metal")
    assert judge(store, 0, "unsure", "ben", true_category="glass").earlier.inspector == "anna"
    assert not judge(store, 0, "confirmed", true_category="metal").added
    latest = store.judgements("waste")
    assert list(latest["answer"]) == ["unsure"] and latest["true_category"].isna().all()


def test_the_database_refuses_to_change_a_judgement(store):
    judge(store, 0, "confirmed")
    for statement in ("UPDATE verdicts SET verdict = 'correct'", "DELETE FROM verdicts"):
        with pytest.raises(DBAPIError, match="append-only"), store.session.begin() as session:
            session.execute(text(statement))


def test_contradictory_judgements_are_refused(store):
    for answer, more, message in [
        ("guilty", {}, "not a verdict"),
        ("confirmed", {"true_category": "paper"}, "cannot be the true"),
        ("confirmed", {"true_category": "wood"}, "not a known waste_type"),
        ("correct", {"true_category": "metal"}, "is given as true"),
        ("unsure", {"note": "x" * 4001}, "Shorten"),
    ]:
        with pytest.raises(InputError, match=message):
            judge(store, 0, answer, **more)
    assert store.judgements("waste").empty


def test_pages_cover_a_selection_once_in_both_directions_despite_tied_scores(store):
    selection, walked = Selection("waste", category="paper"), []
    with store.session() as session:
        while page := selection.after(session, walked[-1] if walked else None, 3):
            assert not walked or selection.before(session, page[0], 3) == walked[-3:]
            walked += page
    assert sorted(record.row for record in walked) == [number + 1 for number in range(60) if number % 3 != 2]
    assert [record.score for record in walked] == sorted((record.score for record in walked), reverse=True)
