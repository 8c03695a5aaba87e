import json

import numpy as np
import pandas as pd
import pytest

from audits.checks.crossliers import check
from audits.checks.crossliers.queue import QUEUE_COLUMNS
from audits.data.history import History
from audits.evidence import Evidence
from audits.results import Skip
from tests.support.records import records_of, reference_records
from tests.support.transports import COLUMNS, judgements_on, transports


def run(frame, judgements=None, **columns):
    history = History() if judgements is None else History(judgements=judgements)
    return check(Evidence(records_of(frame, columns=COLUMNS | columns), history))


def by_code(result):
    return {finding.code: finding for finding in result.findings}


@pytest.fixture(scope="module")
def planted():
    frame, false = transports()
    return frame, false, run(frame)


def test_false_declarations_lead_the_queue_with_what_they_look_like(planted):
    frame, false, result = planted
    queue = result.queue
    top = queue.head(false.sum())
    assert tuple(queue.columns) == QUEUE_COLUMNS
    assert queue["score"].is_monotonic_decreasing
    assert set(frame["id"][false]) <= set(queue["id"])
    assert false[top["row"] - 1].mean() > 0.9
    assert list(frame["id"][top["row"] - 1]) == list(top["id"])
    assert set(top.loc[false[top["row"] - 1], "suggested"]) == {"metal"}
    assert set(top["kind"]) == {"inconsistent"}
    json.dumps(queue.to_dict("records"), allow_nan=False)


def test_reasons_agree_with_the_table(planted):
    frame, _, result = planted
    first = result.queue.iloc[0]
    weight = next(detail for detail in first["details"] if detail["feature"] == "weight")
    assert weight["position"]["value"] == frame["weight"][first["row"] - 1]
    for side, level in (("declared", "paper"), ("suggested", "metal")):
        usual = frame["weight"][frame["waste"] == level].quantile([0.1, 0.5, 0.9])
        assert weight["position"][side] == pytest.approx(list(usual), abs=0.2)
    assert f'{first["details"][0]["value"]} (usual for "paper": ' in first["reasons"]
    assert f"weight is {weight['value']} (usual" in first["reasons"] and f": {weight['usual']})" in first["reasons"]
    assert "hour" not in first["reasons"]
    assert len(first["similar"]) == 3
    for other in first["similar"]:
        assert other["row"] != first["row"]
        assert frame["weight"][other["row"] - 1] == float(other["values"]["weight"]) > 30


def test_a_flag_reads_as_yes_or_no():
    frame, _ = transports()
    frame["sealed"] = np.where(frame["weight"] > 30, "Y", "N")
    assert run(frame).queue["values"][0]["sealed"] == "yes"


def test_rows_appear_only_in_the_listing_that_says_so(planted):
    _, _, result = planted
    public = [each.frame.to_string() for each in result.exhibits if not getattr(each, "holds_rows", False)]
    text = " ".join([result.lead, repr(result.findings), *public])
    assert not any(identifier in text.split() for identifier in result.queue["id"])
    assert {finding.severity for finding in result.findings} == {"info"}
    assert result.exhibits[0].frame["y"].nunique() == 3


def test_the_scorer_reads_no_outcome_score_sensitive_column_or_leak(planted):
    frame, false, result = planted
    frame = frame.assign(points=false * 1.0, flag=np.where(false, "a", "b"), leak=false * 2.0)
    features = ["weight", "truck", "hour", "waste", "flag", "leak"]
    records = records_of(frame, columns=COLUMNS | {"score": "points", "sensitive": ["flag"], "features": features})
    assert check(Evidence(records.without(("leak",)))).queue["score"].equals(result.queue["score"])


def test_similar_rows_come_from_other_entities(planted):
    frame = planted[0].assign(firm=lambda table: (table["weight"] * 10).astype(int).astype(str))
    queue = run(frame, entity="firm").queue
    assert len(queue) > 10
    for row, similar in zip(queue["row"], queue["similar"], strict=True):
        assert frame["firm"][row - 1] not in {frame["firm"][other["row"] - 1] for other in similar}


@pytest.mark.parametrize("rows", [40, 1500])
def test_says_when_the_features_predict_too_poorly(rows):
    frame, _ = transports(rows)
    result = run(frame.assign(waste=np.random.default_rng(1).permutation(frame["waste"])))
    assert "too poorly" in result.lead
    assert "crossliers" not in by_code(result)
    assert all("means little" in line.reasons or line.kind == "rare" for line in result.queue.itertuples())


def test_a_catch_all_level_is_named_and_leaves_room_for_the_false(planted):
    frame, false, _ = planted
    other = ~false & (np.random.default_rng(1).random(len(frame)) < 0.25)
    frame = frame.assign(waste=frame["waste"].mask(other, "other"))
    result = run(frame)
    assert by_code(result)["vague_levels"].evidence == {"levels": ["other"]}
    assert set(frame["id"][false]) <= set(result.queue["id"])
    assert set(result.queue.loc[result.queue["caution"] != "", "declared"]) == {"other"}
    assert false[result.exhibits[-1].frame["Row"] - 1].all()

    judged = result.queue[lambda queue: false[queue["row"] - 1] | (queue["declared"] == "other")]
    judgements = judgements_on(judged, np.where(judged["declared"] == "other", "correct", "confirmed"))
    bands = run(frame, judgements).exhibits[1].frame
    assert set(bands["x"][:-1]) == {1.0}
    assert bands["y"].iloc[-1].startswith("Weak leads") and bands["x"].iloc[-1] == 0
    assert len(run(frame, judgements[judgements["declared"] == "other"]).exhibits[1].frame) == 1


def test_a_record_shows_whose_it_is_and_its_exact_values(planted):
    frame = planted[0].assign(
        firm=np.arange(1500) % 90, day="2024-03-01", weight=lambda t: (t["weight"] + 1e4).round(2)
    )
    first = run(frame, entity="firm", time="day").queue.iloc[0]
    row = frame.iloc[first["row"] - 1]
    assert (first["values"]["firm"], first["values"]["day"]) == (str(row["firm"]), "2024-03-01")
    assert float(first["values"]["weight"].replace(",", "")) == row["weight"]


def test_gaps_and_single_rows_are_told_apart_from_inconsistency(planted):
    frame = planted[0].copy()
    frame.loc[:9, "waste"] = [None] * 9 + ["papre"]
    frame = frame.assign(sent=pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["weight"], "D"), weight=np.nan)
    result = run(frame)
    assert "9 rows" in result.omitted[0]
    assert by_code(result)["rare_levels"].evidence == {"levels": 1, "rows": 1}
    assert result.queue["row"].min() == 10
    assert list(result.queue.loc[result.queue["kind"] == "rare", "declared"]) == ["papre"]
    assert "sent is 2024-02-" in result.queue["reasons"][0]


def test_without_a_category_observed_outcomes_are_surprising_not_false(planted):
    frame = planted[0].drop(columns="waste").assign(tested=np.arange(1500) % 2)
    frame["violation"] = frame["violation"].where(frame["tested"] == 1)
    result = run(frame, category=None, decision="tested")
    assert set(result.queue["kind"]) == {"surprising"}
    assert frame["tested"][result.queue["row"] - 1].all()
    assert not any(word in " ".join([result.lead, *result.queue["reasons"]]) for word in ("false", "eclared"))


@pytest.mark.parametrize(("waste", "message"), [("paper", "only one level"), (lambda t: "w" + t["id"], "1,500 levels")])
def test_a_category_that_cannot_be_judged_is_skipped(planted, waste, message):
    with pytest.raises(Skip, match=message):
        run(planted[0].assign(waste=waste))


def test_judged_records_stay_out_and_give_the_hit_rate(planted):
    frame, false, result = planted
    judged = result.queue.head(30)
    judgements = judgements_on(judged, ["confirmed"] * 12 + ["correct"] * 8 + ["unsure"] * 10)
    edited = judged["id"][0]
    later = frame.assign(weight=frame["weight"] + 0.5 * (frame["id"] == edited)).sample(frac=1, random_state=0)
    second = run(later, judgements)
    assert set(second.queue["id"]) & set(judged["id"]) == {edited}
    hits = by_code(second)["hit_rate"].evidence
    assert (hits["judged"], hits["rate"]) == (20, 0.6)
    assert (hits["low"], hits["high"]) == pytest.approx((0.3866, 0.7812), abs=0.01)  # Wilson's interval
    assert list(second.exhibits[1].frame["x"]) == [1.0, 0.2]


def test_a_record_that_is_judged_again_after_a_change_counts_once(planted):
    frame, _, result = planted
    first = result.queue.head(10)
    later = frame.assign(weight=frame["weight"] + 0.5 * (frame["id"] == first["id"][0]))
    again = run(later).queue.loc[lambda queue: queue["id"] == first["id"][0]]
    judgements = pd.concat([judgements_on(first, "confirmed"), judgements_on(again, "correct")], ignore_index=True)
    hits = by_code(run(later, judgements))["hit_rate"].evidence
    assert (hits["judged"], hits["confirmed"]) == (10, 9)


def test_judgements_on_one_entity_count_as_fewer(planted):
    frame = planted[0].assign(firm=np.arange(1500) % 6)
    judged = run(frame, entity="firm").queue.head(30)
    judgements = judgements_on(judged, np.where((judged["row"] - 1) % 6 < 3, "confirmed", "correct"))
    hits = by_code(run(frame, judgements, entity="firm"))["hit_rate"].evidence
    assert hits["high"] - hits["low"] > 0.55


def test_nhanes_queue_opens_with_smokers_by_blood_who_deny_it(reference):
    records = reference_records(reference, "nhanes")
    top = check(Evidence(records)).queue.head(100)
    by_blood = records.frame["cotinine_ng_ml"].to_numpy()[top["row"] - 1] > 10
    assert np.mean(by_blood & top["declared"].isin(["never", "former"])) > 0.75


def test_a_date_far_in_the_future_can_be_a_reason():
    frame, false = transports(600)
    days = pd.Series(pd.date_range("2020-01-01", periods=600).strftime("%Y-%m-%d"))
    frame = frame.assign(due=days.mask(false | (frame["waste"] == "metal"), "9999-12-31"))
    assert run(frame).queue["reasons"].str.contains("due is 9999-12-31").any()


def test_a_level_that_few_entities_declare_is_not_said_to_have_few_rows():
    frame = transports(600)[0].assign(firm=np.arange(600) % 2)
    assert run(frame, entity="firm").queue["reasons"].str.contains("rows come from only 2 entities").all()


def test_reasons_cite_no_feature_that_is_noise(planted):
    frame, false, _ = planted
    rng = np.random.default_rng(1)
    noise = {f"noise{count}": [f"n{each}" for each in rng.integers(count, size=len(frame))] for count in (40, 200)}
    queue = run(frame.assign(**noise)).queue
    assert queue["reasons"].str.contains("noise|hour").mean() < 0.05
    assert queue["reasons"][false[queue["row"] - 1]].str.contains("weight is").all()


def test_a_surprising_outcome_is_spelled_as_in_the_file(planted):
    frame = planted[0].assign(violation=np.where(planted[0]["waste"] == "paper", "No", "Yes"))
    queue = run(frame.drop(columns="waste"), category=None, outcome={"column": "violation", "positive": "No"}).queue
    assert list(queue["declared"] == "No") == list(frame["violation"][queue["row"] - 1] == "No")
    assert (queue["declared"] == "No").any()
