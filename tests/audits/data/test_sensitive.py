import pandas as pd
import pytest

from audits.spec import parse_spec
from expectations.errors import InputError
from expectations.reading.parsing.unknown import says_unknown
from tests.support.records import records_of


def groups_of(values, **entry):
    records = records_of(pd.DataFrame({"x": values, "y": 1}), columns={"sensitive": [{"column": "x", **entry}]})
    return records.sensitive["x"].tolist(), [remark.code for remark in records.table.remarks]


def test_the_usual_ways_to_say_unknown_are_told_from_answers():
    unknown = (
        "Prefer not to say; PREFER_NOT_TO_ANSWER; I don’t wish to answer; Decline to self-identify; Declined; Refused; "
        "Not stated; Undisclosed; Race Not Available; Unknown/Not reported; Don't know; I'd rather not say; (Missing)"
    )
    answers = "None; Other; Not Hispanic or Latino; Non-binary; X; No; Unmarried; Not disabled; Prefer to self-describe"
    assert [level for level in unknown.split("; ") if not says_unknown(level)] == []
    assert [level for level in answers.split("; ") if says_unknown(level)] == []
    assert groups_of(["M", "F", "U"])[0] == ["M", "F", "unknown"]
    assert groups_of(["R", "U"])[0] == ["R", "U"]


def test_bands_hold_their_lower_edge():
    bands = ["under 25", "25 to under 62", "25 to under 62", "62 or more", "unknown"]
    assert groups_of([24, 25, 61.9, 62, None], bands=[25, 62])[0] == bands
    assert groups_of([24, 25, 61.9, 62, 999], bands=[25, 62], unknown=[999])[0] == bands
    assert groups_of(["24", "25", "61", "62", "n.b."], bands=[25, 62], unknown=["n.b."]) == (bands, [])
    assert groups_of(["70", "Refused", "Refused"], bands=62)[0] == ["62 or more", "unknown", "unknown"]
    with pytest.raises(InputError, match="has `bands`, but does not hold only numbers"):
        groups_of(["young", "old"], bands=[62])


@pytest.mark.parametrize(
    ("entries", "complaint"),
    [
        ([{"column": "age", "bands": [62, 25]}], "must rise"),
        ([{"column": "age", "band": [25]}], 'Did you mean "bands"'),
        (["age", {"column": "age", "bands": [25]}], "names one column twice"),
    ],
)
def test_a_wrong_entry_is_explained(entries, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_spec({"name": "a", "data": "a.csv", "columns": {"sensitive": entries}})


@pytest.mark.parametrize(("word", "remarks"), [("Prefer not to say", []), ("fourty", ["stray_text"])])
def test_declining_to_give_a_number_is_no_stray_text(word, remarks):
    groups, found = groups_of([*map(str, range(20, 70)), "Refused", word], bands=62)
    assert (groups[-3:], found) == (["62 or more", "unknown", "unknown"], remarks)
