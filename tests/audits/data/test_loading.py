import sqlite3
import traceback
from contextlib import closing

import numpy as np
import pandas as pd
import psycopg
import pytest

from audits.data.loading import load_table
from audits.data.records import Records
from audits.spec import parse_spec
from expectations.errors import InputError
from expectations.reading.limits import MAX_LEVELS

FRAME = pd.DataFrame({"id": ["01", "02"], "weight": [1.5, None], "told_result": [1, 0], "violation": [True, False]})
QUERY = "SELECT id, weight, told_result, violation FROM t WHERE id LIKE '0%' AND id <> ':x' ORDER BY id"


def spec_with(data="a.csv", read=None, **columns):
    columns = {"id": "id", "outcome": "violation", **columns}
    return parse_spec({"name": "a", "data": data, "read": read or {}, "columns": columns})


@pytest.mark.parametrize(
    ("spec", "meant"),
    [
        (spec_with(sensitive="wieght"), "weight"),
        (spec_with(categorical="wieght"), "weight"),
        (spec_with(read={"missing": {"wieght": -9}}), "weight"),
        (spec_with(ignore="told_reslt"), "told_result"),
    ],
)
def test_an_unknown_column_suggests_the_nearest(spec, meant):
    with pytest.raises(InputError, match=f'Did you mean "{meant}"'):
        load_table(spec, FRAME)


def test_what_the_contract_reports_is_let_through():
    spec = spec_with(features=["weight", "told_result"])
    later = FRAME.drop(columns="weight").assign(id="01", told_result=None)
    table = load_table(spec, later, known=load_table(spec, FRAME).rules)
    assert list(table.frame) == ["id", "told_result", "violation"] and table.frame["id"].tolist() == ["01", "01"]


def test_too_many_levels_are_refused_only_in_a_column_in_use():
    frame = pd.DataFrame({"id": 1, "violation": 1, "note": [f"a{i}" for i in range(MAX_LEVELS + 1)]})
    with pytest.raises(InputError, match='"note" is past the limit of 250,000 levels'):
        load_table(spec_with(), frame)
    assert load_table(spec_with(ignore="note"), frame).rules["note"].type == "text"


def test_known_after_needs_real_dates():
    spec = spec_with(time="told_result", outcome={"column": "violation", "known_after": "3 months"})
    with pytest.raises(InputError, match="numbers its periods"):
        load_table(spec, FRAME)


def test_a_date_is_a_feature_by_its_distance_from_the_time_or_said_not_to_be():
    frame = FRAME.assign(built=["2024-01-01", "2023-12-01"], day="2024-01-11")
    records = Records(spec := spec_with(time="day", features=["built"]), load_table(spec, frame))
    assert records.frame[records.features].to_dict("list") == {"built -> days before day": [10, 41]}
    records = Records(spec := spec_with(ignore="day"), load_table(spec, frame))
    assert records.features == ["weight", "told_result"]
    assert [(remark.code, remark.column) for remark in records.table.remarks] == [("date_not_used", "built")]


def test_each_code_for_missing_stays_its_own_kind_of_gap_and_changes_no_key():
    frame = pd.DataFrame({"months": ["3", "-7", "-8.0", ""], "violation": [0, 1, 0, 1]})
    spec = spec_with(read={"missing": {"months": [-7, -8]}}, id=None)
    records = Records(spec, table := load_table(spec, frame))
    np.testing.assert_array_equal(table.frame["months"], [3, np.nan, np.nan, np.nan])
    assert table.frame["months -> kind of gap"].tolist() == ["filled", "-7", "-8", "empty"]
    assert records.features == ["months", "months -> kind of gap"] and records.key_columns == ["months"]
    assert load_table(spec, frame.head(1), known=table.rules).frame["months -> kind of gap"].tolist() == ["filled"]


@pytest.mark.parametrize("query", ["DROP TABLE t", "WITH a AS (SELECT 1) DELETE FROM t RETURNING *", "VACUUM"])
def test_no_query_changes_a_sqlite_file(tmp_path, monkeypatch, query):
    with closing(sqlite3.connect(path := tmp_path / "a #1.db")) as connection:
        FRAME.to_sql("t", connection, index=False)
    monkeypatch.setenv("AUDIT_URL", f"sqlite:///{path}")
    before = path.read_bytes()
    with pytest.raises(InputError, match="query failed"):
        load_query(query)
    assert path.read_bytes() == before and len(load_query(QUERY).frame) == 2


@pytest.fixture(scope="module")
def database(postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE t (id text, weight numeric(5, 3), told_result int, violation boolean)")
        connection.execute("INSERT INTO t VALUES ('01', 1.5, 1, true), ('02', NULL, 0, false)")
    return url


def test_a_sqlite_uri_is_opened_read_only_too(tmp_path, monkeypatch):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as connection:
        FRAME.to_sql("t", connection, index=False)
    monkeypatch.setenv("AUDIT_URL", f"sqlite:///{path.as_uri()}?uri=true")
    before = path.read_bytes()
    with pytest.raises(InputError, match="query failed"):
        load_query("PRAGMA journal_mode = WAL")
    assert path.read_bytes() == before and len(load_query(QUERY).frame) == 2


def load_query(query):
    return load_table(spec_with({"query": query, "url_env": "AUDIT_URL"}))


def test_a_query_reads_like_its_values(database, postgres, monkeypatch):
    monkeypatch.setenv("AUDIT_URL", database)
    table, expected = load_query(QUERY), load_table(spec_with(), FRAME)
    pd.testing.assert_frame_equal(table.frame, expected.frame)
    assert table.digest == expected.digest and postgres.password not in repr(table)


def test_an_interval_is_a_number_of_days(database, monkeypatch):
    monkeypatch.setenv("AUDIT_URL", database)
    table = load_query("SELECT id, violation, interval '36 hours' * (told_result + 1) AS open_for FROM t ORDER BY id")
    assert table.frame["open_for"].tolist() == [3, 1.5]


@pytest.mark.parametrize(
    ("change", "query", "message"),
    [
        (lambda url: url, "SELECT * FROM absent", '"absent" does not exist'),
        (lambda url: url, "DELETE FROM t RETURNING *", "query failed"),
        (lambda url: url, "SELECT 1; COMMIT; DELETE FROM t; COMMIT", "query failed"),
        (lambda url: url, QUERY.replace("0%", "9%"), "no rows"),
        (lambda url: url.replace("@", "x@"), QUERY, "refused the connection"),
        (lambda url: url.replace("://", " "), QUERY, "no valid URL"),
        (lambda url: "", QUERY, "AUDIT_URL is not set"),
    ],
)
def test_no_failure_shows_the_password_or_changes_the_data(
    database, postgres, monkeypatch, caplog, change, query, message
):
    monkeypatch.setenv("AUDIT_URL", change(database))
    caplog.set_level("DEBUG")
    with pytest.raises(InputError, match=message) as raised:
        load_query(query)
    assert postgres.password not in "".join(traceback.format_exception(raised.value)) + caplog.text
    with psycopg.connect(database) as connection:
        assert connection.execute("SELECT count(*) FROM t").fetchone() == (2,)
