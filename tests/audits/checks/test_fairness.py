import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from audits.checks.fairness import check
from audits.evidence import Evidence
from audits.results import Skip
from tests.support.published import compas
from tests.support.records import records_of

# Admitted and applied, for men and for women, at Berkeley's six largest departments (Bickel and others, 1975).
BERKELEY = {
    "A": [(512, 825), (89, 108)],
    "B": [(353, 560), (17, 25)],
    "C": [(120, 325), (202, 593)],
    "D": [(138, 417), (131, 375)],
    "E": [(53, 191), (94, 393)],
    "F": [(22, 373), (24, 341)],
}


def audit(frame, fairness=None, constraints=None, **columns):
    columns = {"score": "score", "sensitive": ["group"]} | columns
    return check(
        Evidence(
            records_of(frame, columns=columns, fairness=fairness or {}, constraints=constraints or {}, train=False)
        )
    )


def admissions(counts, **fairness):
    rows = [
        (office, group, int(i < admitted))
        for office, both in counts.items()
        for group, (admitted, applied) in zip(("men", "women"), both, strict=True)
        for i in range(applied)
    ]
    frame = pd.DataFrame(rows, columns=["office", "group", "score"])
    return audit(frame, {"threshold": 1, **fairness}, score={"column": "score", "higher": "better"})


def scored(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"group": rng.choice(["a", "b"], rows), "score": rng.normal(size=rows)})
    return frame.assign(outcome=(rng.random(rows) < expit(2 * frame["score"])).astype(int))


def warned(result):
    return {finding.code: finding for finding in result.findings if finding.severity == "warning"}


def groups(result, subject="group"):
    return next(f.evidence["groups"] for f in result.findings if (f.code, f.subject) == ("group_rates", subject))


def exhibit(result, title):
    return next(exhibit for exhibit in result.exhibits if title in exhibit.title).frame


def test_reproduces_propublicas_rates():
    columns = {"outcome": "two_year_recid", "score": "decile_score", "sensitive": ["race", "sex"]}
    result = check(Evidence(records_of(compas().drop(columns="is_recid"), columns=columns, fairness={"threshold": 5})))
    race = groups(result, "race")
    published = {"African-American": (0.4485, 0.2799), "Caucasian": (0.2345, 0.4772)}
    for group, rates in published.items():
        assert (race[group]["fpr"], race[group]["fnr"]) == pytest.approx(rates, abs=5e-5)
    assert race["African-American"]["impact_ratio"] == pytest.approx((1 - 2174 / 3696) / (1 - 79 / 377))
    assert sum(group["n"] for group in race.values()) == 7214
    assert {f.subject for f in warned(result).values()} == {"race"}
    assert warned(result)["false_positive_gap"].evidence["level"] == "African-American"
    assert warned(result)["adverse_impact"].evidence["levels"] == ["African-American", "Native American"]


def test_follows_the_direction_and_warns_where_the_outcome_contradicts_it():
    frame = scored().assign(score=lambda frame: frame["score"] + (frame["group"] == "b"))
    riskier = audit(frame, outcome="outcome")
    mirrored = audit(
        frame.assign(score=-frame["score"]), outcome="outcome", score={"column": "score", "higher": "better"}
    )
    for name in ("fpr", "fnr", "impact_ratio"):
        assert groups(mirrored)["b"][name] == pytest.approx(groups(riskier)["b"][name])
    assert groups(mirrored)["b"]["selection_rate"] == pytest.approx(1 - groups(riskier)["b"]["selection_rate"])
    assert warned(riskier)["adverse_impact"].evidence["level"] == "b"
    assert "riskier" in riskier.lead
    assert "score_direction" not in warned(riskier) | warned(mirrored)
    for sensitive in (["group"], []):
        backwards = audit(frame.assign(score=-frame["score"]), outcome="outcome", sensitive=sensitive)
        assert "score_direction" in warned(backwards)


def test_unknown_and_tiny_groups_are_shown_apart_and_are_never_the_benchmark():
    frame = scored()
    frame.loc[:199, ["group", "score"]] = None, -9
    frame.loc[200:239, ["group", "score"]] = "tiny", -9
    frame.loc[240:241, "group"] = "two people"
    frame.loc[242:251, "score"] = np.nan
    result = audit(frame)
    assert not warned(result)
    assert max(groups(result)[group]["impact_ratio"] for group in "ab") == 1
    assert groups(result)["unknown"] | {"impact_ratio": 0} == {
        "n": 200,
        "selection_rate": 0,
        "fpr": None,
        "fnr": None,
        "impact_ratio": 0,
        "judged": False,
    }
    apart = exhibit(result, "unknown and very small").set_index("Group")
    assert apart["Rows"].to_dict() == {"tiny": 40, "two people": 2, "unknown": 200}
    assert np.isnan(apart["Selection rate"]["two people"])
    assert [name for name, value in groups(result)["two people"].items() if value is not None] == ["n", "judged"]
    assert "10 rows" in result.lead
    assert any("outcome" in omission for omission in result.omitted)
    json.dumps(groups(result), allow_nan=False)


def hiring(counts, **columns):
    """From each group's numbers hired and applied."""
    rows = [(group, i < hired) for group, (hired, applied) in counts.items() for i in range(applied)]
    frame = pd.DataFrame(rows, columns=["group", "score"])
    frame["result"] = frame["score"].map({True: "Hired", False: "rejected "})
    frame["answer"] = frame["score"].map({True: "Yes", False: "No"})
    return audit(frame, **{"score": {"column": "score", "higher": "better"}} | columns)


def ratios(result, subject="group"):
    return {name: group["impact_ratio"] for name, group in groups(result, subject).items()}


@pytest.mark.parametrize(
    "score", [{"column": "score"}, {"column": "answer"}, {"column": "result", "order": ["Rejected", "Hired"]}]
)
def test_a_group_with_two_percent_of_the_rows_can_be_the_benchmark(score):
    result = hiring({"White": (200, 500), "Black": (156, 410), "Asian": (72, 90)}, score=score | {"higher": "better"})
    assert ratios(result) == pytest.approx({"White": 0.5, "Black": 156 / 410 / 0.8, "Asian": 1})
    assert warned(result)["adverse_impact"].evidence["levels"] == ["Black", "White"]


def test_chance_decides_what_warns_and_not_a_number_of_rows():
    assert warned(hiring({"men": (48, 80), "women": (12, 40)}))["adverse_impact"].evidence["ratio"] == 0.5
    assert warned(hiring({"most": (1000, 2000), "few": (0, 15)}))["adverse_impact"].evidence["level"] == "few"
    few = hiring({"men": (12, 20), "women": (3, 10)})
    assert ratios(few) == {"men": 1, "women": 0.5}
    assert not warned(few)
    assert "impact_in_doubt" in [finding.code for finding in few.findings]


def test_those_who_would_not_say_are_never_the_benchmark():
    alike = {"men": (200, 500), "women": (200, 500)}
    silent = hiring(alike | {"Prefer not to say": (150, 150), "Declined": (50, 50)})
    assert ratios(silent) == {"men": 1, "women": 1, "unknown": 2.5}
    assert not warned(silent)
    assert warned(hiring(alike | {"Z": (150, 150)}))
    assert not warned(hiring(alike | {"Z": (150, 150)}, sensitive=[{"column": "group", "unknown": ["z"]}]))


def test_grades_are_selected_from_the_threshold_up():
    frame = pd.DataFrame({"group": np.tile(["a", "b"], 200), "grade": np.tile(["AA", "B", "A", "A"], 100)})
    score = {"column": "grade", "order": ["B", "A", "AA"], "higher": "better"}
    result = audit(frame, {"threshold": "A"}, score=score)
    assert ratios(result) == {"a": 1, "b": 0.5}
    assert "A score of A or AA counts as selected" in result.lead
    with pytest.raises(ValueError, match="one of the grades"):
        audit(frame, {"threshold": 2}, score=score)
    with pytest.raises(ValueError, match=r'holds "B", which is not under `score\.order`'):
        audit(frame, score=score | {"order": ["A", "AA"]})
    with pytest.raises(ValueError, match="from the lowest score to the highest"):
        audit(frame, score="grade")


def test_gives_scoring_rates_beside_selection_rates():
    frame = scored().assign(sex=np.tile(["f", "m"], 2000))
    result = audit(frame, {"threshold": 1}, sensitive=["group", "sex"])
    for kind, high in (("Selection", frame["score"] >= 1), ("Scoring", frame["score"] > frame["score"].median())):
        expected = high.groupby([frame["group"], frame["sex"]]).mean()
        assert np.allclose(exhibit(result, f"{kind} rates and impact ratios by intersection")[f"{kind} rate"], expected)


def test_finds_a_gap_that_only_an_intersection_has():
    frame = scored().assign(sex=np.tile(["f", "m"], 2000))
    frame["score"] += (frame["group"] == "a") == (frame["sex"] == "f")
    assert warned(audit(frame, sensitive=["group", "sex"]))["adverse_impact"].evidence["level"] in ("a, f", "b, m")


def test_finds_a_rare_burden_that_four_fifths_misses():
    frame = scored().assign(score=lambda frame: frame["score"] + 0.7 * (frame["group"] == "b"))
    assert list(warned(audit(frame, {"threshold": 2}))) == ["unequal_burden"]


def test_finds_a_score_that_is_noise_for_one_group():
    frame = scored()
    frame.loc[frame["group"] == "b", "score"] *= np.resize([1, -1], (frame["group"] == "b").sum())
    assert set(warned(audit(frame, outcome="outcome"))) == {"false_positive_gap", "false_negative_gap"}


def test_a_score_that_ignores_groups_is_not_blamed_for_their_outcome_rates():
    frame = scored(20_000)
    assert [finding.code for finding in audit(frame, outcome="outcome").findings] == ["group_rates"]
    frame["outcome"] = np.random.default_rng(1).random(20_000) < expit(2 * frame["score"] + 2 * (frame["group"] == "b"))
    result = audit(frame, outcome="outcome")
    notes = {finding.code: finding for finding in result.findings}
    assert not warned(result)
    assert {"false_positive_gap", "false_negative_gap"} < set(notes)
    off = notes["calibration_gap"]
    assert ("understates" if off.evidence["level"] == "b" else "overstates") in off.summary
    assert off.evidence["expected"] == pytest.approx(frame["outcome"].mean(), abs=0.01)


def test_pooling_invents_berkeleys_gap():
    assert list(warned(admissions(BERKELEY))) == ["adverse_impact"]
    found = warned(admissions(BERKELEY, within="office"))
    assert found["pooling_invents_gap"].evidence["level"] == "women"
    assert "adverse_impact" not in found


@pytest.mark.parametrize(
    "counts",
    [
        {"north": [(300, 500), (150, 500)], "south": [(150, 500), (300, 500)]},
        {f"easy {i}": [(9, 10), (21, 30)] for i in range(60)} | {f"hard {i}": [(11, 30), (1, 10)] for i in range(60)},
    ],
    ids=["opposite gaps", "small strata"],
)
def test_pooling_hides_a_gap(counts):
    assert not warned(admissions(counts))
    assert list(warned(admissions(counts, within="office"))) == ["pooling_hides_gap"]


def test_a_gap_in_every_stratum_is_not_put_down_to_pooling():
    assert list(warned(admissions(dict.fromkeys("xy", [(300, 500), (150, 500)]), within="office"))) == [
        "adverse_impact"
    ]


def test_with_a_decision_it_estimates_error_rates_for_everyone_and_blames_no_gap_in_testing_on_the_score():
    frame = scored(8000)
    truth = (frame["score"] > frame["score"].median())[(frame["outcome"] == 0) & (frame["group"] == "b")].mean()
    tested = np.random.default_rng(1).random(8000) < np.where(frame["group"] == "a", 0.8, expit(2 * frame["score"]))
    hidden = frame.assign(tested=tested.astype(int), outcome=frame["outcome"].where(tested))
    result = audit(hidden, constraints={"prevalence": frame["outcome"].mean()}, outcome="outcome", decision="tested")
    estimate = exhibit(result, "Error rates by attribute").set_index("Group")["False positive rate, everyone"]["b"]
    assert groups(result)["b"]["fpr"] > truth + 0.2
    assert float(estimate.split("%")[0]) / 100 == pytest.approx(truth, abs=0.04)
    assert "only the tested" in result.lead
    assert not warned(result)


def test_error_rates_for_everyone_allow_for_chance_among_the_tested_too():
    frame = scored(1000).assign(tested=lambda frame: frame.index % 50 > 0)
    frame["outcome"] = frame["outcome"].where(frame["tested"])
    rates = exhibit(audit(frame, outcome="outcome", decision="tested"), "Error rates by attribute").iloc[0]
    tested, everyone = (re.findall(r"[\d.]+", rates[f"False positive rate{end}"]) for end in ("", ", everyone"))
    assert np.array(everyone, dtype=float) == pytest.approx(np.array(tested, dtype=float), abs=2)


def test_a_few_entities_with_many_rows_accuse_nobody():
    firms = scored(60)
    frame = firms.assign(firm=firms.index).loc[firms.index.repeat(100)]
    assert warned(audit(frame, outcome="outcome"))
    assert not warned(audit(frame, outcome="outcome", entity="firm"))


def test_awkward_tables_get_an_answer():
    frame = scored(1000)
    assert "No two groups" in audit(frame.assign(group="a"), outcome="outcome").lead
    assert (
        groups(audit(frame.assign(outcome=frame["outcome"] * (frame["group"] == "a")), outcome="outcome"))["b"]["fnr"]
        is None
    )
    assert len(groups(audit(frame.assign(group=np.arange(1000) / 7), {"within": "outcome"}))) == 4
    assert groups(audit(frame.assign(score=1.0 * (frame["score"] > -1))))["a"]["selection_rate"] > 0.8
    assert list(warned(audit(frame, {"threshold": 99}))) == ["threshold_out_of_range"]
    assert list(warned(audit(frame.assign(score=3), outcome="outcome"))) == ["threshold_out_of_range"]
    assert not warned(audit(frame[:6], outcome="outcome"))
    with pytest.raises(Skip, match="score: COLUMN"):
        audit(frame, score=None)
