import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from expectations.errors import InputError
from expectations.reading.options import ReadOptions
from expectations.reading.replay import Replay
from expectations.reading.table import ColumnRule
from tests.support.tables import values, warnings_of


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "-1,000,000"], [1234.5, 12, -1e6]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1\u00a0234,5", "2 000", "0,125"], [1234.5, 2000, 0.125]),
        (["1'234.5", "12,34,567.8"], [1234.5, 1234567.8]),
        (["1,234", "12"], [1234, 12]),
        (["1.234", "12.500"], [1.234, 12.5]),
        (["1e3", "+2", " 3 ", "−4", "(5.5)", "１２", ".5"], [1000, 2, 3, -4, -5.5, 12, 0.5]),
        (["1.234,50-", "2,25"], [-1234.5, 2.25]),
        (["$1,200.50", "-$3", "$ 4"], [1200.5, -3, 4]),
        (["12 kg", "3.5 kg", ""], [12, 3.5, None]),
        (["1", "NA", "n/a", "NULL", "None", "?", "-", "#N/A", "#DIV/0!", "nan", "."], [1, *[None] * 10]),
        (["yes", "No", "Y", "n", "TRUE", "false", "1", "0.0", "NA"], [1, 0, 1, 0, 1, 0, 1, 0, None]),
    ],
)
def test_numbers(read_column, cells, expected):
    table = read_column(cells)
    assert values(table) == expected and table.frame["x"].dtype == float and not warnings_of(table)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["DE", "NA", "FR", ""], ["DE", "NA", "FR", None]),
        (["EMEA", "NA"], ["EMEA", "NA"]),
        (["paper", "NA", "None", "?", "N/A", "unknown"], ["paper", None, "None", None, None, "unknown"]),
        (["paper", "Null", "(blank)", "#n/a"], ["paper", None, None, None]),
        (["M", "F", "NA"], ["M", "F", None]),
        (["+", "-"], ["+", "-"]),
        (["yes", "no", "unknown"], ["yes", "no", "unknown"]),
        (["F", "N"], ["F", "N"]),
        (["paper", " paper ", "PAPER", "paper."], ["paper"] * 4),
        (["01234", "98765"], ["01234", "98765"]),
        (["12345678901234567", "12345678901234568"], ["12345678901234567", "12345678901234568"]),
        (["12 kg", "3 t"], ["12 kg", "3 t"]),
        (["1", "2", "3+", "3+"], ["1", "2", "3+", "3+"]),
    ],
)
def test_levels(read_column, cells, expected):
    table = read_column(cells)
    assert values(table) == expected and table.rules["x"].type == "categorical"


def test_a_mark_that_reads_both_ways_must_be_settled(read_text, read_column):
    cells = ["1.234", "12"]
    with pytest.raises(InputError, match=r'(?s)line 2: column "x" holds "1.234".*read: \{decimal'):
        read_column(cells, delimiter=";")
    with pytest.raises(InputError, match="decimal"):
        read_column(["1,234", "12"], delimiter="\t")
    assert values(read_column(cells, delimiter="\t")) == [1.234, 12]
    assert values(read_column(cells, delimiter=";", options={"decimal": ","})) == [1234, 12]
    assert values(read_column(cells, delimiter=";", known={"x": ColumnRule("numeric", decimal=",")})) == [1234, 12]
    assert values(read_text("x;y\n1.234;0,5\n12;1\n", known={"x": ColumnRule("numeric", decimal=".")})) == [1234, 12]


@pytest.mark.parametrize("gap", [".", "...", "n.a."])
def test_a_gap_with_a_point_shows_no_decimal_mark(read_text, gap):
    assert values(read_text(f"y;x\n0,5;1.234\n1;{gap}\n2;12\n")) == [1234, None, 12]


def test_stray_words_are_a_warning_that_quotes_no_single_cell(read_column):
    table = read_column([*range(50), "Ms Jansen", "refused", "refused", "inf"])
    (remark,) = table.remarks
    assert values(table)[49:] == [49, None, None, None, None] and remark.severity == "warning"
    assert remark.evidence["rows"] == [51, 52, 53, 54] and "refused" in remark.text and "Jansen" not in repr(remark)


def test_the_spec_can_insist_on_quantities(read_column):
    assert values(read_column(["007", "120"], options={"numeric": "x"})) == [7, 120]


@pytest.mark.parametrize("codes", [[-200], [999], [-9, -8], [-1], [9999.9], [998, 999]])
def test_likely_codes_for_missing(read_column, codes):
    cells = [*np.random.default_rng(0).integers(18, 90, 200), *codes * 6]
    (remark,) = read_column(cells).remarks
    assert (remark.code, remark.severity, remark.evidence["values"]) == ("missing_code", "warning", codes)
    settled = read_column(cells, options={"missing": {"x": codes}})
    assert settled.frame["x"].isna().sum() == 6 * len(codes) and not settled.remarks


def test_honest_numbers_are_not_called_codes(read_text):
    rng = np.random.default_rng(0)
    shapes = [
        lambda n: rng.normal(rng.uniform(0, 8), rng.uniform(1, 5), n).round(),
        lambda n: rng.lognormal(rng.uniform(2, 6), 1, n).round(),
        lambda n: rng.integers(-1, 6, n),
        lambda n: rng.integers(0, 100, n),
        lambda n: rng.integers(1, 1000, n),
        lambda n: rng.normal(0, 300, n).round(-2),
    ]
    frame = pd.DataFrame({f"x{i}": shapes[i % len(shapes)](500) for i in range(300)})
    assert len(warnings_of(read_text(frame.to_csv(index=False)))) <= 1


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-02-01", "2024/2/1", "2024.02.01"], "2024-02-01"),
        (["01/02/2024", "13/02/2024"], "2024-02-01"),
        (["2/1/24", "2/13/24"], "2024-02-01"),
        (["01.02.2024"], "2024-02-01"),
        (["01FEB2024:18:30:00"], "2024-02-01 18:30"),
        (["01-FEB-24 06.30.00.000000 PM"], "2024-02-01 18:30"),
        (["1 Feb 2024", "01-FEB-24", "Thu, February 1st, 2024", "01feb2024"], "2024-02-01"),
        (["2024-02", "Feb 2024", "02/2024", "2024M02", "Feb-24"], "2024-02-01"),
        (["2024Q2", "Q2 2024"], "2024-04-01"),
        (["2024-W05"], "2024-01-29"),
        (["2024-02-01T15:30:00Z", "2024-02-01 17:30+02:00", "Feb 1 2024 3:30 PM"], "2024-02-01 15:30"),
        (["2024-02-01 15:30 UTC", "2024-02-01 16:30 GMT+1", "2024-02-01 21:00:00 +0530 IST"], "2024-02-01 15:30"),
        (["2024-02-01 10:30 America/New_York", "2024-02-01T16:30+01:00[Europe/Paris]"], "2024-02-01 15:30"),
        (["Thu Feb 01 2024 16:30:00 GMT+0100 (Central European Standard Time)"], "2024-02-01 15:30"),
        (["2024"], "2024-01-01"),
        (["202402"], "2024-02-01"),
        (["20240201"], "2024-02-01"),
        (["45323.5"], "2024-02-01 12:00"),
        (["1706745600"], "2024-02-01"),
    ],
)
def test_times(read_column, cells, expected):
    times = read_column([*cells, "n/a"], time="x").frame["x"]
    same = [time for cell, time in zip(cells, times, strict=False) if "13" not in cell]
    assert set(same) == {pd.Timestamp(expected)} and times.dtype == "datetime64[us]" and pd.isna(times.iloc[-1])


def test_a_zones_abbreviation_leaves_the_clock_as_written_and_says_so(read_column):
    table = read_column(["2024-03-01 10:00 CST", "2024-07-01 10:00 AM CDT"])
    assert values(table) == [pd.Timestamp("2024-03-01 10:00"), pd.Timestamp("2024-07-01 10:00")]
    assert [remark.code for remark in table.remarks] == ["zone_names"]


def test_day_and_month_are_never_guessed(read_column, read_text):
    monthly = [f"{month}/1/2024" for month in range(1, 13)]
    for roles in ({"time": "x"}, {}):
        with pytest.raises(InputError, match="dates: month-first"):
            read_column(monthly, **roles)
    for settled in (
        read_column(monthly, time="x", options={"dates": "month-first"}),
        read_column(monthly, time="x", known={"x": ColumnRule("time", dates="month-first")}),
        read_text("x,y\n" + "".join(f"{day},1/31/2024\n" for day in monthly)),
    ):
        assert settled.frame["x"].dt.month.tolist() == list(range(1, 13))
    with pytest.raises(InputError, match="line 2.*day first.*line 3.*month first"):
        read_column(["13/01/2024", "01/13/2024"], time="x")
    with pytest.raises(InputError, match="line 14.*not month-first"):
        read_column([*monthly, "13/1/2024"], time="x", options={"dates": "month-first"})


@pytest.mark.parametrize("cells", [["2024-01-31", "2024-02-31"], ["2023", "soon"], ["2023", "203", "2024"]])
def test_a_time_that_is_none_is_named(read_column, cells):
    with pytest.raises(InputError, match=f'line 3: column "x" holds "{cells[1]}"'):
        read_column(cells, time="x")


def test_a_short_year_is_not_taken_for_the_day(read_column):
    cells = ["24/01/31", "24/02/15", "24/03/01"]
    with pytest.raises(InputError, match="year-first"):
        read_column(cells, time="x")
    assert values(read_column(cells, time="x", options={"dates": "year-first"}))[0] == pd.Timestamp("2024-01-31")
    assert values(read_column(["31/01/24", "15/02/24"], time="x"))[0] == pd.Timestamp("2024-01-31")


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        (["06:15", "23:30:00", "12:30 AM", "1:45 pm", ""], [6.25, 23.5, 0.5, 13.75, None], "hours"),
        (
            ["1 day, 12:00:00", "3 days", "0 days 06:00:00", "P2DT12H", "-1 days +18:00:00"],
            [1.5, 3, 0.25, 2.5, -0.25],
            "days",
        ),
    ],
)
def test_times_of_day_and_durations_are_numbers(read_column, cells, expected, unit):
    table = read_column(cells)
    assert (values(table), table.rules["x"].unit) == (expected, unit)


def test_two_digit_years_are_kept_together_or_asked_about(read_column):
    assert [day.year for day in values(read_column(["20/05/61", "21/05/88", "22/05/03"]))] == [1961, 1988, 2003]
    with pytest.raises(InputError, match="last_year"):
        read_column(["20/05/61", "21/05/66"])
    assert values(read_column(["20/05/61", "21/05/66"], options={"last_year": 2030}))[0].year == 1961


def test_codes_keep_their_text(read_column):
    cells = ["Bb", "BB", "bb", "250.0", "250", "7E2"]
    assert values(read_column(cells, categorical=("x",))) == cells
    assert values(read_column(["7E2", "3E4"])) == ["7E2", "3E4"]


@pytest.mark.parametrize(
    ("rule", "cells", "expected"),
    [
        (ColumnRule("categorical", levels=("BB",)), ["BB", "BB", "bb"], ["BB"] * 3),
        (ColumnRule("categorical", levels=("06:15",)), ["06:15", "07:00"], ["06:15", "07:00"]),
        (
            ColumnRule("time", dates="day-first"),
            ["20/05/61", "20/05/88"],
            [pd.Timestamp(f"{year}-05-20") for year in (2061, 1988)],
        ),
    ],
)
def test_a_rule_of_the_first_edition_reads_as_it_did(read_column, rule, cells, expected):
    table = read_column(cells, known={"x": rule}, categorical=("x",) if "BB" in cells else ())
    assert values(table) == expected and table.rules["x"].edition == 1


def test_numbered_periods_keep_their_order(read_column):
    assert read_column([3, 1, 12], time="x").frame["x"].rank().tolist() == [2, 1, 3]


@pytest.mark.parametrize(
    ("cells", "positive", "negative"),
    [
        (["Y", "no", ""], None, ()),
        (["true", "0", "unknown"], "yes", ()),
        (["0", "1", ""], "no", ()),
        (["fail", "PASS", "n/a"], "FAIL", ()),
        ([">50K.", "<=50K.", ""], ">50K", ()),
        (["F", "N", ""], "F", ()),
        (["+", "-", ""], "+", ()),
        (["major", "None", ""], "major", ()),
        (["2.0", "1.0", ""], "2", ()),
        (["fail", "warn", ""], "fail", ("pass", "warn")),
    ],
)
def test_outcomes(read_column, cells, positive, negative):
    roles = {"positive": {"x": positive} if positive else {}, "negative": {"x": negative}}
    assert values(read_column(cells, outcome="x", **roles)) == [1, 0, None]


@pytest.mark.parametrize(
    ("cells", "positive", "message"),
    [
        (
            ["yes", "no", "pending"],
            None,
            r'has 3 values \(yes, no, pending\), but an outcome needs 2.*"pending".*line 4',
        ),
        (["FAIL", "PASS", "pending"], "FAIL", "has 3 values"),
        (["<=50K", "<=50K", ">50K"], None, 'positive: ">50K"'),
        (["1", "2"], None, "not clear which means yes"),
        (["FAIL", "PASS"], "FAILED", '(?s)not among them.*positive: "FAIL"'),
        (range(40), None, "has 40 values, but"),
    ],
)
def test_an_unclear_outcome_is_refused(read_column, cells, positive, message):
    with pytest.raises(InputError, match=message):
        read_column(cells, outcome="x", positive={"x": positive} if positive else {})


def test_a_decision_that_never_says_no(read_column):
    assert warnings_of(read_column(["yes", ""], decision="x")) == {("no_refusals", "x")}
    assert values(read_column(["x", ""], decision="x", positive={"x": "x"}, negative={"x": ("",)})) == [1, 0]


def test_groups_keep_their_names_and_a_score_must_be_a_number(read_column):
    assert values(read_column(["yes", "yes", "Y", "no"], sensitive=("x",))) == ["yes", "yes", "yes", "no"]
    with pytest.raises(InputError, match='line 2: column "x" holds "Low", but a `score`'):
        read_column(["Low", "High"], score="x")


@pytest.mark.parametrize(
    ("before", "now", "kind", "first"),
    [
        (["01", "02", "12"], ["1", "12"] * 10, "categorical", "01"),
        (["A1", "17"], ["17", "18"] * 10, "categorical", "17"),
        (["Paper", "Metal"], ["PAPER"], "categorical", "Paper"),
        (["DE", "NA"], ["NA"], "categorical", "NA"),
        (["1", "0"], ["Y"], "numeric", 1),
        (["7", "12"], ["007"], "numeric", 7),
        (["paper", "metal"], ["", ""], "categorical", None),
        (["2024-01-31"], [""], "time", None),
        (["paper", "metal"], ["1.5", "2.5"] * 10, "numeric", 1.5),
        (["1.5", "2.5"], ["light", "heavy"], "categorical", "light"),
        (["1.5", "2.5"], ["yes", "no"], "categorical", "yes"),
    ],
)
def test_known_rules_hold_unless_the_type_has_plainly_changed(read_column, before, now, kind, first):
    stored = json.dumps(asdict(rule := read_column(before).rules["x"]))
    assert ColumnRule(**json.loads(stored)) == rule and rule.description
    table = read_column(now, known={"x": rule})
    assert (table.rules["x"].type, values(table)[0]) == (kind, first)


def test_ignored_columns_cause_no_error_and_no_remark(read_text):
    rows = "".join(f"{i},1/2/2024,{'oops' if i == 5 else 999 if i % 4 == 0 else i},1,2\n" for i in range(30))
    table = read_text("x,a,b,c,c\n" + rows, ignore=("a", "b", "c", "absent"))
    assert not table.remarks and len(table.frame) == 30


def test_a_word_that_was_a_gap_in_training_is_one_in_a_single_new_row(read_column):
    rule = read_column([*range(40), "<LOD", "<LOD"]).rules["x"]
    assert Replay({"x": rule}, ReadOptions()).frame(pd.DataFrame({"x": ["<LOD"]})).values["x"].isna().all()


@pytest.mark.parametrize("cells", [["9:30 a.m.", "5:45 P.M."], ["09:30:00Z", "17:45:00+00:00"]])
def test_a_time_of_day_may_bear_points_or_say_that_it_is_utc(read_column, cells):
    assert values(read_column(cells)) == [9.5, 17.75]
