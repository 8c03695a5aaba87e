import numpy as np
import pandas as pd
import pytest

from audits.candidates import denoised
from audits.data.corrections import as_hex, attach, corrected
from audits.data.fingerprints import fingerprints
from audits.data.history import History
from audits.training.samples import Training
from tests.support.records import records_of
from tests.support.transports import COLUMNS, judgements_on, transports

FRAME = transports(300)[0]
MORE = transports(900, seed=1)[0].assign(id=lambda new: "n" + new["id"])
both_ways = pytest.mark.parametrize("identifier", ["id", None])


def read(frame, identifier="id", **columns):
    return records_of(frame if identifier else frame.drop(columns="id"), columns=COLUMNS | {"id": identifier} | columns)


def judge(records, rows, *answer):
    rows = np.asarray(rows)
    queue = pd.DataFrame({"key": as_hex(records.keys[rows]), "fingerprint": fingerprints(records, rows)})
    return judgements_on(queue.assign(declared="paper", score=0.0), *answer)


def attached_ids(frame, judgements, identifier, **columns):
    return sorted(frame["id"].iloc[attach(read(frame, identifier, **columns), judgements)["position"]])


@both_ways
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: pd.concat([MORE, frame]),
        lambda frame: frame[frame.columns[::-1]],
        lambda frame: frame.assign(violation=1 - frame["violation"]),
        lambda frame: frame.assign(extra=np.arange(300))[["extra", *frame.columns]],
        lambda frame: frame.assign(extra=np.arange(300), more="x"),
    ],
    ids=["sorted", "grown", "columns moved", "outcomes arrived", "column inserted", "columns appended"],
)
def test_a_judgement_follows_its_record(identifier, change):
    judgements = judge(read(FRAME, identifier), [3, 7])
    assert attached_ids(change(FRAME), judgements, identifier) == ["000003", "000007"]


@both_ways
@pytest.mark.parametrize("more", [{"waste": "PAPER"}, {"hour": "night"}, {"sealed": "maybe"}, {"stamp": "red"}])
def test_a_judgement_holds_when_new_rows_change_how_a_column_is_read(identifier, more):
    frame = FRAME.assign(waste=FRAME["waste"].mask(FRAME.index < 9, "paper"), sealed=["yes", "no"] * 150, stamp=None)
    judgements = judge(read(frame, identifier), [3, 7])
    assert attached_ids(pd.concat([frame, MORE.assign(**more)]), judgements, identifier) == ["000003", "000007"]


@both_ways
@pytest.mark.parametrize("roles", [{"ignore": ["hour"]}, {"sensitive": ["truck"]}, {"categorical": ["hour"]}])
def test_a_judgement_holds_when_the_spec_gives_a_column_another_role(identifier, roles):
    assert attached_ids(FRAME, judge(read(FRAME, identifier), [3]), identifier, **roles) == ["000003"]


@both_ways
def test_a_judgement_holds_when_a_column_turns_out_to_be_a_leak(identifier):
    records = read(FRAME, identifier)
    assert list(attach(records.without(("hour",)), judge(records, [3]))["position"]) == [3]


def test_only_an_id_vouches_for_a_row_that_lost_a_column():
    narrower = FRAME.drop(columns="hour")
    assert attached_ids(narrower, judge(read(FRAME), [3]), "id") == ["000003"]
    assert attached_ids(narrower, judge(read(FRAME, None), [3]), None) == []


def test_codes_that_differ_only_in_case_or_leading_zeros_are_different_records():
    twins = pd.concat([FRAME.assign(code=code) for code in ["a", "A", "07", "7", *"bcdefghij"]], ignore_index=True)
    records = read(twins, None)
    assert list(attach(records, judge(records, [3, 603]))["position"]) == [3, 603]


def test_a_true_category_takes_the_spelling_of_today():
    records = read(FRAME)
    fixed = corrected(records, judge(records, range(300), "confirmed", "METAL"))
    assert set(fixed.frame["waste"][records.fitting]) == {"metal"}


@both_ways
@pytest.mark.parametrize("change", [{"weight": 0.5}, {"waste": "wood"}, {"truck": None}])
def test_a_judgement_lapses_when_a_judged_value_changes(identifier, change):
    frame = FRAME.copy()
    frame.loc[3, list(change)] = list(change.values())
    assert attached_ids(frame, judge(read(FRAME, identifier), [3, 7]), identifier) == ["000007"]


def test_a_judgement_reaches_no_other_record():
    judgements = judge(read(FRAME), range(300))
    assert attached_ids(FRAME.assign(id=np.roll(FRAME["id"], 1)), judgements, "id") == []
    assert attached_ids(FRAME.assign(id="n" + FRAME["id"]), judgements, "id") == []
    assert attached_ids(FRAME, judgements, "id", category=None) == []


def test_rows_that_differ_only_in_an_ignored_column_are_different_records():
    twins = pd.concat([FRAME.assign(note="a"), FRAME.assign(note="b")], ignore_index=True)
    records = read(twins, None, ignore=["note"])
    assert list(attach(records, judge(records, [3]))["position"]) == [3]


def test_identical_rows_without_an_id_are_not_corrected():
    records = read(pd.concat([FRAME, FRAME]), None)
    judgements = judge(records, np.flatnonzero(records.fitting)[:5], "confirmed", "wood")
    assert len(attach(records, judgements)) == 10
    assert corrected(records, judgements) is records


@both_ways
def test_only_fitting_rows_are_corrected_and_the_split_stays(identifier):
    records = read(FRAME, identifier)
    fixed = corrected(records, judge(records, range(300), "confirmed", "wood")).without(())
    assert np.array_equal(fixed.frame["waste"] == "wood", records.fitting)
    assert fixed.frame.drop(columns="waste").equals(records.frame.drop(columns="waste"))
    assert list(records.frame["waste"]) == list(FRAME["waste"])
    for name in ("keys", "units", "fitting", "validation", "held_out"):
        assert np.array_equal(getattr(fixed, name), getattr(records, name))


def test_each_kind_of_judgement():
    records = read(FRAME)
    rows = np.flatnonzero(records.fitting)[:3]
    fixed = corrected(records, judge(records, rows, ["confirmed", "correct", "unsure"], [None, "wood", "wood"]))
    assert fixed.frame["waste"].isna().to_numpy().nonzero()[0].tolist() == [rows[0]]
    assert "wood" not in set(fixed.frame["waste"])
    assert corrected(records, History().judgements) is records


@both_ways
def test_a_confirmed_outcome_flips_for_training_alone(identifier):
    records = read(FRAME, identifier, category=None)
    fixed = corrected(records, judge(records, range(300)))
    assert np.array_equal(fixed.outcome != records.outcome, records.fitting)
    risk = denoised.fit(Training(fixed)).model.predict_proba(records.frame[records.held_out])[:, 1]
    assert np.corrcoef(risk, records.outcome[records.held_out])[0, 1] < -0.5
