import csv
import gzip
import hashlib
import io
from datetime import date, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from expectations import read_table
from expectations.errors import InputError
from expectations.reading import limits
from expectations.reading.options import ReadOptions
from expectations.reading.reader import read
from expectations.reading.replay import Replay
from expectations.reading.table import ColumnRule
from expectations.roles import Roles
from tests.support.tables import values

ROLES = Roles(id="id", time="day", outcome="bad", sensitive=("member",), categorical=("port",))
FRAME = pd.DataFrame(
    {
        "id": ["007", "008", "123456789012345678", "x"],
        "day": pd.to_datetime(["2024-02-01 00:00", "2024-02-13 08:30", None, "2024-03-01 00:00"]),
        "bad": [True, False, None, True],
        "member": [True, False, False, True],
        "port": [1, None, 123456789012, 3],
        "country": ["NA", "DE", None, "FR"],
        "weight": [0.1, None, 1.234, -0.0],
        "count": [1, 2, 3, 4],
        "insured": [True, False, True, True],
        "empty": [None] * 4,
    }
)
WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path, index=False),
    "a.tsv.gz": lambda path: FRAME.to_csv(path, index=False, sep="\t"),
    "a.parquet": lambda path: (
        FRAME.astype({"weight": "float32", "country": "category"}).iloc[[0, 1, 2, 3]].to_parquet(path)
    ),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "a.csv.zip": lambda path: FRAME.to_csv(path, index=False),
    "a.feather": lambda path: FRAME.to_feather(path),
    "a.json": lambda path: FRAME.to_json(path, orient="records", date_format="iso", indent=1),
    "a.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
}
ONE_FILE_FOR_ALL = [HealthCheck.function_scoped_fixture]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_frame_and_keys(tmp_path, name):
    WRITERS[name](tmp_path / name)
    expected, found = (read(data, ROLES, ReadOptions()) for data in (FRAME, tmp_path / name))
    assert values(expected, "port") == ["1", None, "123456789012", "3"]
    pd.testing.assert_frame_equal(found.frame, expected.frame, check_exact=True)
    assert pd.util.hash_pandas_object(found.frame).equals(pd.util.hash_pandas_object(expected.frame))
    assert found.digest == hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()


def test_a_parsed_frame_reads_as_itself(tmp_path):
    table = read(FRAME, ROLES, ReadOptions())
    table.frame.to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(read(tmp_path / "a.parquet", ROLES, ReadOptions(), table.rules).frame, table.frame)


def test_frames_as_notebooks_hold_them():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 3], dtype="Int8"),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "band": pd.cut([1, 5, 9], [0, 4, 10]),
            "zoned": pd.date_range("2024-01-01 01:00", periods=3, tz="Europe/Paris"),
            "mixed": ["a", 1, pd.NA],
            "lists": [[1], [], None],
        },
        index=pd.Index([7, 8, 9], name="id"),
    )
    before = frame.copy()
    table = read(frame, Roles(id="id", time="month"), ReadOptions())
    assert table.frame.iloc[0].tolist() == ["7", 1, pd.Timestamp("2024"), "(0, 4]", pd.Timestamp("2024"), "a", "[1]"]
    assert table.digest != read(frame.iloc[:2], Roles(id="id", time="month"), ReadOptions()).digest
    pd.testing.assert_frame_equal(frame, before)


def test_the_sheet_with_the_specs_columns_is_read_with_its_padded_ids(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet("Data")
    for row in (["ID", "x"], [7, 1.5], [12, "n/a"]):
        sheet.append(row)
    sheet["A2"].number_format = sheet["A3"].number_format = "0000"
    workbook.save(path := tmp_path / "a.xlsx")
    table = read(path, Roles(id="id"), ReadOptions())
    assert (values(table, "id"), values(table), table.layout["sheet"]) == (["0007", "0012"], [1.5, None], "Data")
    with pytest.raises(InputError, match='Did you mean "Data"'):
        read_table(path, sheet="Date")


def test_a_partitioned_folder_gives_its_keys_as_columns(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "year": [2023, 2023, 2024], "port": ["Le Havre", None, "Riga"]})
    frame.to_parquet(tmp_path / "lake", partition_cols=["year", "port"])
    (tmp_path / "lake" / "_SUCCESS").touch()
    for path in (tmp_path / "lake", tmp_path / "lake" / "*" / "*" / "*.parquet"):
        pd.testing.assert_frame_equal(read_table(path), read(frame, Roles(), ReadOptions()).frame)


def test_typed_durations_are_days(tmp_path):
    pd.DataFrame({"x": pd.to_timedelta([36, 6, None], "h")}).to_parquet(tmp_path / "a.parquet")
    assert values(read(tmp_path / "a.parquet", Roles(), ReadOptions())) == [1.5, 0.25, None]


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt", "sas7bdat"])
def test_files_of_statistical_packages(tmp_path, suffix):
    frame = pd.DataFrame({"x": [1.5, np.nan], "port": ["Riga", ""], "day": [date(2024, 2, 1), date(2024, 3, 1)]})
    getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")(frame, path := tmp_path / f"a.{suffix}")
    pd.testing.assert_frame_equal(read_table(path), read(frame, Roles(), ReadOptions()).frame)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=f"as a .{suffix} file"):
        read_table(path)


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels_and_a_packages_own_codes_for_missing(tmp_path, suffix):
    codes = ["a", "b"] if suffix == "dta" else [98, 99]
    frame = pd.DataFrame({"sex": [1, 2, 2, 1], "x": [30, 90, *codes], "bad": [0, 1, 1, 0]})
    labels = {"sex": {1: "male", 2: "female"}, "x": {90: "90 or older"}, "bad": {0: "repaid", 1: "default"}}
    missing = (
        {"missing_user_values": {"x": codes}} if suffix == "dta" else {"missing_ranges": {"x": [{"lo": 97, "hi": 99}]}}
    )
    getattr(pyreadstat, f"write_{suffix}")(
        frame, path := tmp_path / f"a.{suffix}", variable_value_labels=labels, **missing
    )
    for positive in ({}, {"bad": "default"}, {"bad": "1"}):
        table = read(path, Roles(outcome="bad", positive=positive), ReadOptions())
        assert values(table, "bad") == [0, 1, 1, 0] and values(table, "sex") == ["male", "female", "female", "male"]
    assert values(table) == [30, 90, None, None] and list(table.gaps["x"][2:]) == [*map(str, codes)]


def test_a_workbook_is_read_as_people_see_it(tmp_path):
    rows = [
        ["port", "x", "day"],
        ["Riga", 0.07, date(2024, 2, 1)],
        [None, 1, date(2024, 2, 2)],
        ["Kiel", 0.01234, None],
    ]
    new, old = openpyxl.Workbook(), xlwt.Workbook()
    sheet, formats = old.add_sheet("a"), ["General", "0.0%", "yyyy-mm-dd"]
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            new.active.cell(i + 1, j + 1, value).number_format = formats[j]
            if value is not None:
                sheet.write(i, j, value, xlwt.easyxf(num_format_str=formats[j]))
    new.active.merge_cells("A2:A3")
    sheet.merge(1, 2, 0, 0)
    for workbook, path in ((new, tmp_path / "a.xlsx"), (old, tmp_path / "a.xls")):
        workbook.save(path)
        table = read(path, Roles(), ReadOptions())
        assert (values(table, "port"), values(table)) == (["Riga", "Riga", "Kiel"], [7, 100, 1.234])
        assert values(table, "day")[1] == pd.Timestamp("2024-02-02")
        first_edition = {"x": ColumnRule("numeric")}
        assert values(read(path, Roles(), ReadOptions(), first_edition)) == [0.07, 1, 0.01234]
        assert next(Replay(first_edition, ReadOptions()).batches(path)).values["x"].tolist() == [0.07, 1, 0.01234]


def test_a_formula_without_a_result_is_refused_in_a_column_in_use(tmp_path):
    pd.DataFrame({"n": [1, 2], "x": ["=A2*2", "=A3*2"]}).to_excel(path := tmp_path / "a.xlsx", index=False)
    with pytest.raises(InputError, match="cell B2 holds a formula.*save it"):
        read_table(path)
    assert values(read(path, Roles(ignore=("x",)), ReadOptions()), "n") == [1, 2]


def test_json_lines_may_lack_keys_but_not_be_broken(read_text):
    assert values(read_text('{"n": 1}\n\n{"x": 2, "n": 2}\n', name="a.jsonl")) == [None, 2]
    with pytest.raises(InputError, match="line 2"):
        read_text('{"n": 1}\n{"n": \n', name="a.jsonl")
    with pytest.raises(InputError, match="an array of records"):
        read_text('{"n": {"0": 1, "1": 2}}', name="a.json")


def test_statas_single_precision_gives_the_digits_that_were_saved(tmp_path):
    pd.DataFrame({"x": np.float32([0.1, 2.7])}).to_stata(tmp_path / "a.dta", write_index=False)
    assert read_table(tmp_path / "a.dta")["x"].tolist() == [0.1, 2.7]


def test_across_a_glob_the_last_files_row_wins(tmp_path):
    folder = tmp_path / "exports [old]"
    folder.mkdir()
    (folder / "part2.csv").write_text("id,day,x\na,1/2/2024,1\nb,1/2/2024,2\n,1/2/2024,3\n")
    (folder / "part10.csv").write_text("X;ID;Day\n4,5;b;1/13/2024\n5;c;1/13/2024\n6;c;1/13/2024\n7;;1/13/2024\n")
    table = read(folder / "part*.csv", Roles(id="id", time="day", features=("x",)), ReadOptions())
    assert values(table) == [1, 3, 4.5, 5, 6, 7] and table.frame["day"][0] == pd.Timestamp("2024-01-02")
    assert [remark.evidence for remark in table.remarks] == [{"count": 1}]
    with pytest.raises(InputError, match='no file.*Did you mean "part2.csv"'):
        read_table(folder / "prat2.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(folder)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gzip.compress(b"x\n" + b"1\n" * (limits.MAX_ROWS + 1), 1), "10,000,000 rows"),
        (lambda: gzip.compress(b"x" * 20_000_000, 1), "line past the limit"),
        (lambda: ",".join(f"x{i}" for i in range(limits.MAX_COLUMNS + 1)), "2,001 columns"),
        (lambda: ",".join(f"x{i}" for i in range(1000)) + "\n1" * 400_000, "300,000,000 cells"),
    ],
)
def test_limits(read_text, make, message):
    with pytest.raises(InputError, match=message):
        read_text(make())


def test_a_small_parquet_file_cannot_fill_the_memory(tmp_path):
    repeated = pa.DictionaryArray.from_arrays(np.zeros(100_000, dtype=np.int32), ["x" * 100_000])
    pq.write_table(pa.table({"x": repeated}), tmp_path / "a.parquet", store_schema=False, write_statistics=False)
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "a.parquet")


NOTES = st.text("abé漢=,;|\t\"' ", max_size=12).map("<{}>".format)
RECORDS = st.tuples(st.integers(0, 10**6), st.integers(-(10**9), 10**9), st.integers(0, 3000), NOTES)


@settings(max_examples=80, suppress_health_check=ONE_FILE_FOR_ALL)
@given(
    records=st.lists(RECORDS, min_size=1, max_size=12),
    delimiter=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", " ")]),
    date_format=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_any_dialect_gives_the_values_back_or_asks(read_text, records, delimiter, marks, date_format, encoding, end):
    days = [date(2020, 1, 1) + timedelta(record[2]) for record in records]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=end)
    writer.writerow(["id", "price", "day", "note"])
    for (number, cents, _, note), day in zip(records, days, strict=True):
        price = f"{cents / 100:_.2f}".replace(".", marks[0]).replace("_", marks[1])
        writer.writerow([f"{number:08}", price, day.strftime(date_format), note])
    try:
        table = read_text(text.getvalue(), encoding=encoding, id="id", time="day", entity="note")
    except InputError as error:
        assert "dates: day-first" in str(error) and "/" in date_format and all(day.day <= 12 for day in days)
        return
    assert values(table, "id") == [f"{record[0]:08}" for record in records]
    assert values(table, "price") == [record[1] / 100 for record in records]
    assert values(table, "day") == [pd.Timestamp(day) for day in days]
    assert values(table, "note") == [record[3] for record in records]


FRAGMENTS = [
    *',;\t"\n\r -.0\0é',
    "x",
    "y",
    "1",
    "1.234",
    "1,5",
    "NA",
    "1/2/2024",
    "yes",
    "1e999",
    "Total",
    "9" * 30,
    "٣",
]


@settings(max_examples=400, suppress_health_check=ONE_FILE_FOR_ALL)
@given(
    text=st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join),
    header=st.sampled_from(["", "x\n", "x,y\n"]),
    role=st.sampled_from(["id", "time", "outcome", "score", "category", None]),
)
def test_any_text_gives_a_table_or_one_message(read_text, text, header, role):
    try:
        table = read_text(header + text, **({role: "x"} if role else {}))
    except InputError as error:
        assert str(error).replace("\n", "").isprintable()
    else:
        assert len(table.frame) and list(table.frame) == list(table.rules)


@pytest.mark.parametrize(
    ("suffix", "style", "number", "value"),
    [
        ("dta", "%tdDD/NN/CCYY", 23_376, pd.Timestamp("2024-01-01")),
        ("dta", "%tcDDmonCCYY_HH:MM", 2_019_690_000_000, pd.Timestamp("2024-01-01 01:00")),
        ("dta", "%tcHH:MM", 2_019_691_800_000, 1.5),
        ("dta", "%tm", 769, pd.Timestamp("2024-02-01")),
        ("dta", "%tq", 257, pd.Timestamp("2024-04-01")),
        ("dta", "%9.0g", 257, 257),
        ("sav", "MOYR8", 13_923_446_400, pd.Timestamp("2024-01-01")),
        ("sav", "DTIME11", 91_800, 25.5),
        ("xpt", "DDMMYYP10.", -1, pd.Timestamp("1959-12-31")),
        ("xpt", "DTDATE9.", 2_019_686_400, pd.Timestamp("2024-01-01")),
        ("xpt", "TIME8.", -91_800, -25.5),
    ],
)
def test_a_packages_display_format_says_what_a_number_counts(tmp_path, suffix, style, number, value):
    write = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    write(
        pd.DataFrame({"x": [None, number], "n": [1, 2]}), path := tmp_path / f"a.{suffix}", variable_format={"x": style}
    )
    assert values(read(path, Roles(), ReadOptions())) == [None, value]


def test_a_code_for_missing_among_dates_is_its_own_gap(tmp_path):
    frame, path = pd.DataFrame({"x": [13_923_446_400, 99.0]}), tmp_path / "a.sav"
    pyreadstat.write_sav(frame, path, variable_format={"x": "DATE11"}, missing_ranges={"x": [99]})
    table = read(path, Roles(), ReadOptions())
    assert values(table) == [pd.Timestamp("2024-01-01"), None] and list(table.gaps["x"]) == ["filled", "99"]


def test_a_label_is_no_gap_for_being_spelled_like_a_code_for_missing(tmp_path):
    frame, path = pd.DataFrame({"x": [1.0, 2.0, "a"]}), tmp_path / "a.dta"
    labels = {"x": {1: "A", 2: "B", "a": "Refused"}}
    pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values={"x": ["a"]})
    assert values(read(path, Roles(), ReadOptions())) == ["A", "B", None]


def test_labels_that_are_numbers_are_read_again_in_scoring_and_in_the_next_run(tmp_path):
    path = tmp_path / "a.dta"
    pyreadstat.write_dta(pd.DataFrame({"x": [1, 2]}), path, variable_value_labels={"x": {1: "36", 2: "60"}})
    first = read(path, Roles(), ReadOptions())
    assert values(first) == values(read(path, Roles(), ReadOptions(), first.rules)) == [36, 60]
    assert next(Replay(first.rules, ReadOptions()).batches(path)).values["x"].tolist() == [36, 60]


def test_records_wrapped_in_an_object_are_not_one_row(read_text):
    with pytest.raises(InputError, match="an array of records"):
        read_text('{"count": 2, "data": [{"x": 1}, {"x": 2}]}', name="a.json")


def test_a_typed_number_keeps_its_value_beside_a_file_with_decimal_commas(tmp_path):
    pd.DataFrame({"x": [1.125], "n": [1]}).to_parquet(tmp_path / "part1.parquet")
    (tmp_path / "part2.csv").write_text("x;n\n2,5;2\n")
    assert read_table(tmp_path / "part*", decimal=",")["x"].tolist() == [1.125, 2.5]
