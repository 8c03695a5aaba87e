import gzip
import subprocess
import sys

import pandas as pd
import pytest
import yaml

from expectations import read_table
from expectations.errors import InputError
from expectations.reading.options import ReadOptions
from expectations.reading.replay import Replay
from expectations.reading.sources import delimited
from expectations.reading.table import ColumnRule
from tests.support.tables import values, warnings_of

HEADER = ["id", "company", "weight", "price", "violation"]
ROWS = [
    [f"{i:03}", ["Muñoz", "Björk, Ltd", "Acme"][i % 3], f"{i}.5", str(i * 31), "yes" if i % 2 else "no"]
    for i in range(1, 15)
]
ROLES = {"id": "id", "outcome": "violation", "features": ("company", "weight", "price")}


def table(rows=(HEADER, *ROWS), delimiter=",", end="\n"):
    return "".join(delimiter.join(f'"{cell}"' if delimiter in cell else cell for cell in row) + end for row in rows)


CLEAN = table()
SAME = {
    "semicolons and decimal commas": table(delimiter=";").replace(".5", ",5"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "Windows line ends": table(end="\r\n"),
    "old Mac line ends": table(end="\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": table(delimiter="\t", end="\r\n").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title rows": "Inspections, 2024\n\nExported by: Kim\n" + CLEAN,
    "titles as wide as the table": "Inspections, 2024, all ports, by day, final\nBy,Kim,unit,4,HQ\n,,,,\n" + CLEAN,
    "title of two lines": '"Inspections\n2024",,,,\n' + CLEAN,
    "separator line": "sep=;\n" + table(delimiter=";"),
    "group names": table([["Who", "", "Load", "", "Result"], HEADER, *ROWS]),
    "empty rows": table([HEADER, *ROWS[:3], [""], ["  "], [""] * 5, [""] * 3, *ROWS[3:], [""], [""] * 5]),
    "trailing separators": table(end=",,\n"),
    "trailing separators below the header only": table([HEADER]) + table(ROWS, end=",\n"),
    "trailing separator in the header only": table([HEADER], end=",\n") + table(ROWS),
    "spacer column": table([[row[0], "", *row[1:]] for row in (HEADER, *ROWS)]),
    "other case and spaces": table([[f" {name.upper()} " for name in HEADER], *ROWS]),
    "accents stored apart": CLEAN.replace("ñ", "n\u0303"),
}


@pytest.mark.parametrize("variant", SAME)
def test_reads_like_the_clean_file(read_text, variant):
    expected, found = read_text(CLEAN, **ROLES), read_text(SAME[variant], **ROLES)
    assert values(expected, "id")[:2] == ["001", "002"] and values(expected, "weight")[:2] == [1.5, 2.5]
    pd.testing.assert_frame_equal(found.frame, expected.frame)
    assert not warnings_of(found)


@pytest.mark.parametrize("variant", [name for name in SAME if name != "other case and spaces"])
def test_needs_no_spec(read_text, variant):
    pd.testing.assert_frame_equal(read_text(SAME[variant]).frame, read_text(CLEAN).frame)


def with_line(number, line):
    lines = CLEAN.splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]]) + "\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_line(4, "099,Acme,7,no"), "line 4: this row has 4 fields"),
        (with_line(2, "099,Acme,7,no"), "line 2: this row has 4 fields"),
        (
            "Title\n\n" + with_line(4, '098,"two\nlines",1,1,no\n\n099,Acme, Inc,1,7,no'),
            "line 9: this row has 6 fields",
        ),
        (with_line(16, "Total,,112,3255,"), "line 16: this looks like a row of totals"),
        (with_line(16, ",,112,3255,"), "line 16: this looks like a row of totals"),
        (with_line(16, "Σύνολο,,112,3255,"), "line 16: this looks like a row of totals"),
        (with_line(2, "Total,,112,3255,"), "line 2: this looks like a row of totals"),
        (with_line(6, "January Total,,12,310,"), "line 6: this looks like a row of totals"),
        (with_line(16, "TOTAL,All,112,3255,") + "Kim,,,,\n", "line 16: this looks like a row of totals"),
        (with_line(16, "(14 rows affected),,,,"), "line 16: this looks like a footnote"),
        (with_line(6, "Subtotal,,12,310,"), "line 6: this looks like a row of totals"),
        (with_line(16, "Source: the port,,,,"), "line 16: this looks like a footnote"),
        (with_line(2, ",,kg,-,"), "line 2: this looks like units"),
        (with_line(9, ",".join(HEADER)), "line 9: this looks like the header again"),
        (with_line(12, '099,Acme,1,7,"no'), "line 12: a quote opens here"),
        (
            CLEAN.replace("Björk, ", "").replace('"', "").replace("003,", '003,"').replace("Acme,8", 'Acme",8'),
            "line 4: a quote",
        ),
        (table(end=",\n").replace("3.5,93,yes,", "3,5,93,yes"), "line 4: there is a value past the last named"),
        (table([HEADER]), "no rows"),
        (table([HEADER]).rstrip(), "no rows"),
        ("", "is empty"),
        ("\n , \n", "is empty"),
        (table(ROWS), "line 1: this looks like data"),
        (CLEAN.replace("price", "weight"), '2 columns called "weight"'),
        (gzip.compress(CLEAN.encode())[:-20], "damaged or cut short"),
        (bytes(range(256)) * 20, "is a binary file"),
        (b"\xd0\xcf\x11\xe0old", r"\.xlsx"),
        (b"PK\x03\x04junk", "damaged"),
        ("<html><table>\n<tr><td>id</td></tr>\n</table></html>", "a web page"),
        (b"PAR1junk", "damaged"),
    ],
)
def test_names_what_is_wrong_and_where(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text, **ROLES)


def test_rows_are_left_out_only_on_request_and_with_a_remark(read_text):
    text = with_line(4, "099,Acme,7,no") + "Total,,112,3255,\nTotal,3\n"
    found = read_text(text, options={"ragged_rows": "skip", "skip_rows": ["total"]}, **ROLES)
    pd.testing.assert_frame_equal(found.frame, read_text(CLEAN, **ROLES).frame)
    said = " ".join(remark.text for remark in found.remarks)
    assert warnings_of(found) == {("ragged_rows", None)} and all(f"line {n}" in said for n in (4, 17, 18))


@pytest.mark.parametrize("characters", [1, 12, 30, 1000])
def test_a_block_may_end_anywhere(read_text, monkeypatch, characters):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", characters)
    text = 'n,x\n1,5" pipe\n2,"two\nlines"\n\n3,\r\n4\n5,"say ""no""\r\n\r\nagain"\n6,last'
    found = read_text(text, options={"ragged_rows": "skip"}, entity="x")
    assert values(found, "n") == [1, 2, 3, 5, 6]
    assert values(found) == ['5" pipe', "two\nlines", None, 'say "no"\r\n\r\nagain', "last"]
    assert [remark.evidence["lines"] for remark in found.remarks] == [[7]]


def test_scoring_mentions_the_rows_left_out_of_every_file(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("n,x\n1,2\n3\n4,5\n")
    replay = Replay({"x": ColumnRule("numeric")}, ReadOptions(ragged_rows="skip"))
    assert sum(len(batch.values) for batch in replay.batches(tmp_path / "*.csv")) == 4
    first, second = replay.remarks.values()
    assert "a.csv" in first.text and "b.csv" in second.text


EXITS = """
import gc, os, sys
from expectations import read_table

gc.freeze()
for _ in range(50):
    if not os.fork():
        try:
            read_table(sys.argv[1])
        except ValueError:
            sys.exit(2)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def test_python_exits_cleanly_right_after_a_refusal(tmp_path):
    """With a Python callback in Arrow's reader, about one exit in twenty aborted on a busy machine."""
    (path := tmp_path / "short.csv").write_text("n,x\n1,2\n3\n4,5\n")
    statuses = subprocess.check_output([sys.executable, "-c", EXITS, path], text=True)
    assert statuses.split() == ["2"] * 50


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Unit,kg,EUR\nMonth,3,3\nSeries,A1,A2\nNo. of rows,40,40\n", ""),
        ("", '"Source: the ""Yearbook of Ports"", as corrected by the office of statistics in its third edition",,\n'),
    ],
)
def test_the_line_that_a_refusal_offers_leaves_exactly_the_records(read_text, above, below):
    records = "".join(f"{1980 + i}-03-01,{i}.5,{i % 7}\n" for i in range(40))
    text = "day,weight,price\n" + above + records + below
    with pytest.raises(InputError, match="not a record") as refusal:
        read_text(text)
    options = yaml.safe_load(str(refusal.value).split("`")[1])["read"]
    pd.testing.assert_frame_equal(
        read_text(text, options=options).frame, read_text("day,weight,price\n" + records).frame
    )


def test_a_level_called_total_is_a_record(read_text):
    assert len(read_text("loss,cause,sum\npartial,fire,1\npartial,flood,2\ntotal,fire,9\n").frame) == 3


def test_a_company_called_total_is_a_record(read_text):
    rows = "".join(f"{['Shell', 'Total', 'Esso', 'Total SA'][i % 4]},port,{i % 3},{i * 7 % 11}\n" for i in range(201))
    assert len(read_text("company,place,loads,weight\n" + rows).frame) == 201


@pytest.mark.parametrize("name", ["Sum Lee Trading", "Average Joe", "Total"])
def test_a_last_row_is_a_total_by_its_numbers_not_its_name(read_text, name):
    text = "firm,loads\nA,4\nB,40\nC,9\nD,17\nE,3\nF,21\n"
    assert len(read_text(f"{text}{name},8\n").frame) == 7
    with pytest.raises(InputError, match="line 8: this looks like a row of totals"):
        read_text(f"{text}{name},94\n")


@pytest.mark.parametrize("roles", [{}, {"time": "day"}])
def test_units_above_a_single_column_of_numbers_and_totals_below_dates(read_text, roles):
    records = "".join(f"2024-01-{day + 1:02},{day}.5\n" for day in range(20))
    with pytest.raises(InputError, match="line 2: this looks like units"):
        read_text(f"day,weight\n,tonnes\n{records}", **roles)
    with pytest.raises(InputError, match="line 22: this looks like a row of totals"):
        read_text(f"day,weight\n{records}Total,200\n", **roles)


@pytest.mark.parametrize("cell", ["€5", "£12", "20 °C", "é"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_lone_sign_is_decoded(read_text, cell, encoding):
    assert values(read_text(f"n,x\n1,{cell}\n", encoding=encoding, id="x")) == [cell]


def test_a_sum_of_gains_and_losses_is_a_total(read_text):
    with pytest.raises(InputError, match="line 32: this looks like a row of totals"):
        read_text("id,gain\n" + "".join(f"A{i},{i - 4}\n" for i in range(30)) + ",315\n")


def test_an_empty_line_does_not_make_a_header_of_a_record(read_text):
    assert read_text("name,weight\nA,1\n\nB,refused\nC,3\n").frame.shape == (3, 2)
    assert read_text("name,weight\n\nB,n/a\nC,3\n").frame.shape == (2, 2)


def test_a_cell_may_hold_lines_of_prose(read_text):
    assert values(read_text('n,x\n1,"Wet, torn,\nand late"\n2,b\n'))[0] == "Wet, torn,\nand late"


def test_an_unnamed_first_column_is_named_by_its_place(read_text):
    assert list(read_text(",a,b\n0,1,x\n1,2,y\n").frame) == ["column 1", "a", "b"]


def test_the_specs_columns_tell_the_separator_from_a_commoner_mark(read_text):
    table = read_text("n\tplace, town\n" + "1\t1 Main St, Troy, NY\n" * 9, id="n", entity="place, town")
    assert table.layout["delimiter"] == "tab"


def test_one_column(read_text):
    assert values(read_text("x\n1.5\n2.5\n")) == [1.5, 2.5]


def test_an_accent_far_into_the_file_decides_the_encoding(read_text):
    table = read_text("n,x\n" + "1,plain text\n" * 200_000 + "2,Muñoz\n", encoding="cp1252")
    assert values(table)[-1] == "Muñoz" and table.layout["encoding"] == "Windows-1252"


@pytest.mark.parametrize("mark", ["✓", "≥65", "n.v.t.\xa0x"])
def test_valid_utf8_is_never_taken_for_windows_1252(read_text, mark):
    for rows in (1, 3, 3000):
        assert read_text("a,b,x\n" + f"{mark},{mark},{mark}\n" * rows).layout["encoding"] == "UTF-8"


@pytest.mark.parametrize(("word", "encoding"), [("Бумага", "cp1251"), ("東京都", "shift_jis"), ("金属废料", "gbk")])
def test_other_encodings_are_refused_until_named(read_text, word, encoding):
    text = "n,x\n" + f"1,{word}\n" * 20
    with pytest.raises(InputError, match="read: {encoding"):
        read_text(text, encoding=encoding)
    assert values(read_text(text, encoding=encoding, options={"encoding": encoding}))[1] == word


def test_files_as_people_saved_them(reference):
    folder = reference / "data" / "as-saved"
    with pytest.warns(UserWarning, match="holds -200"):
        air = read_table(folder / "AirQualityUCI.csv")
    assert air.shape == (9357, 15) and air.loc[0, ["Date", "AH"]].tolist() == [pd.Timestamp("2004-03-10"), 0.7578]
    heart = read_table(folder / "processed.hungarian.data")
    assert len(heart) == 294 and heart["chol"].isna().sum() == 23
    with pytest.raises(InputError, match="line 782"):
        read_table(folder / "bank-additional.csv")
    with pytest.raises(InputError, match="read: {sheet"):
        read_table(folder / "abs_6202021.xlsx")
    with pytest.raises(InputError, match="row 2: this looks like units") as refusal:
        read_table(folder / "abs_6202021.xlsx", sheet="Data1")
    hours = read_table(folder / "abs_6202021.xlsx", sheet="Data1", **refusal.value.setting)
    assert hours.shape == (148, 8) and hours.notna().all(axis=None)


def test_plain_ascii_is_shown_as_utf8(read_text):
    text = "loan,applied,income\n" + "".join(f"A{i:05},2024-01-{i % 28 + 1:02},{i * 37}\n" for i in range(3000))
    assert read_text(text).layout["encoding"] == "UTF-8"


def test_text_padded_with_nulls_is_read_once_its_encoding_is_named(read_text):
    text = "n,x\n1,a\0\0\0\n2,bb\0\0\n"
    with pytest.raises(InputError, match="encoding: utf-8"):
        read_text(text)
    assert values(read_text(text, options={"encoding": "utf-8"})) == ["a", "bb"]
