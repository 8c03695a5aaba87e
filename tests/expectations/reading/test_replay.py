"""A cell's value, and whether it is marked, owe nothing to the cells beside it."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from expectations.errors import InputError
from expectations.reading.options import ReadOptions
from expectations.reading.replay import Replay
from expectations.reading.table import EDITION, ColumnRule

NUMBERS = [
    "12",
    "12 kg",
    "500 g",
    "1,250",
    "1.250",
    "2,5",
    "2.5",
    "$3",
    "7%",
    "yes",
    "F",
    "t",
    "6:30",
    "heavy",
    "NA",
    "",
]
LEVELS = ["paper", "PAPER", "Paper.", "NA", "DE", "-", "+", "7", "7.0", "007", "Y", "yes", "True", "no", ""]
DATES = ["01/02/2024", "13/02/2024", "02/13/2024", "01.02.58", "24/01/31", "2024-02-01", "45323", "2024", "soon", ""]
CASES = [
    *((ColumnRule("numeric", decimal=mark), NUMBERS) for mark in (None, ".", ",")),
    *((ColumnRule("numeric", **rule), NUMBERS) for rule in ({"unit": "kg"}, {"unit": "hours"}, {"yes_no": True})),
    *((ColumnRule("categorical", levels=levels), LEVELS) for levels in (("007", "paper"), ("no", "yes"), ("DE", "NA"))),
    (ColumnRule("categorical", levels=("7", "7.0", "paper"), exact=True, edition=EDITION), LEVELS),
    *((ColumnRule("time", dates=order), DATES) for order in (None, "day-first", "month-first", "year-first")),
]


def replayed(rule, cells):
    batch = Replay({"x": rule}, ReadOptions()).frame(pd.DataFrame({"x": cells}, dtype="str"))
    marks = batch.broken.reindex(columns=["x"], fill_value=False)["x"]
    return [(None if pd.isna(value) else value, mark) for value, mark in zip(batch.values["x"], marks, strict=True)]


@pytest.mark.parametrize(("rule", "spellings"), CASES)
def test_a_cell_reads_the_same_in_every_batch_that_is_not_refused(rule, spellings):
    seen = {}

    @given(st.lists(st.sampled_from(spellings), min_size=2, max_size=4))
    def compare(cells):
        try:
            readings = replayed(rule, cells)
        except InputError as refusal:
            assert "read: {d" in str(refusal) or "one way" in str(refusal)
            return
        for cell, reading in zip(cells, readings, strict=True):
            assert seen.setdefault(cell, reading) == reading, cell

    compare()
    assert len(seen) > len(spellings) / 2


def test_another_unit_is_marked_and_never_taken_for_the_models():
    assert replayed(ColumnRule("numeric", unit="kg"), ["500 g", "12 kg", "12"]) == [
        (None, True),
        (12, False),
        (12, False),
    ]
    assert replayed(ColumnRule("numeric"), ["12 kg", "$12"]) == [(12, True), (12, False)]


def test_the_rule_settles_a_doubtful_cell_unless_its_neighbours_belie_it():
    assert replayed(ColumnRule("numeric", decimal=","), ["1,250", "1.250"]) == [(1.25, False), (1250, False)]
    with pytest.raises(InputError, match="decimal"):
        replayed(ColumnRule("numeric", decimal="."), ["1,250", "2,5"])
    with pytest.raises(InputError, match="day or the month"):
        replayed(ColumnRule("time", dates="day-first"), ["01/02/2024", "01/13/2024"])


@pytest.mark.parametrize("other", [2.0, "n/a", "2,5", float("inf")])
def test_a_typed_number_owes_nothing_to_the_decimal_mark(other):
    replay = Replay({"x": ColumnRule("numeric", decimal=",")}, ReadOptions())
    assert replay.frame(pd.DataFrame({"x": [1.125, other]})).values["x"][0] == 1.125


def test_a_number_read_without_its_unit_is_not_said_to_be_a_gap():
    replay = Replay({"x": ColumnRule("numeric")}, ReadOptions())
    replay.frame(pd.DataFrame({"x": ["12 kg", "heavy", "3"]}))
    assert [remark.evidence["rows"] for remark in replay.remarks.values()] == [[2]]
