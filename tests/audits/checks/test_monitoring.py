"""An existing score over a year. The champion goes through the same code; see the tests of the gate."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from audits.checks import fairness
from audits.checks.monitoring import check
from audits.data.history import History
from audits.data.track import score_track
from audits.evidence import ModelEvidence
from audits.false_alarms import BUDGET, SHARES
from expectations.errors import InputError
from flows import audit
from tests.support.batches import alerts
from tests.support.records import records_of


def year(slopes=(1.1,) * 12, *, offset=0.0, rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    month, signal = np.repeat(np.arange(len(slopes)), rows), rng.normal(size=rows * len(slopes))
    hidden = rng.logistic(size=len(month))
    return pd.DataFrame(
        {
            "id": seed * 10**6 + np.arange(len(month)),
            "month": [f"2025-{number + 1:02}" for number in month],
            "risk": expit(1.1 * signal - 1.5 + offset).round(4),
            "y": (np.array(slopes)[month] * signal - 1.5 + hidden > 0).astype(float),
            "hunch": signal + hidden / 2 + rng.normal(size=len(month)),
        }
    )


def evidence_of(frame, ledger=None, columns=None, **spec):
    roles = {"id": "id", "time": "month", "outcome": "y", "score": {"column": "risk", "probability": True}}
    return ModelEvidence(records_of(frame, columns=roles | (columns or {}), **spec), History(score_ledger=ledger))


def codes(frame, **keywords):
    return {code for code, _ in alerts(check(evidence_of(frame, **keywords)))}


def test_the_shares_of_false_alarms_keep_the_budget():
    assert sum(SHARES.values()) <= BUDGET


def test_sound_years_are_quiet_and_fully_answered():
    results = [check(evidence_of(year(seed=seed))) for seed in range(10)]
    assert not any(alerts(result) or result.unanswered for result in results)
    listing = results[0].exhibits[-1].frame
    assert list(listing.columns) == ["Period", "Outcomes", "AUC", "Predicted", "Found", "Yield"] and len(listing) == 12


def test_a_score_that_died_in_november_is_named_with_the_month():
    findings = {finding.code: finding for finding in check(evidence_of(year([1.1] * 10 + [0] * 2))).findings}
    for code in ("performance_fell", "no_better_than_chance"):
        assert findings[code].severity == "critical" and findings[code].subject == "risk"
        assert findings[code].evidence["period"] == "November 2025 to December 2025"
        assert findings[code].evidence["auc"] == pytest.approx(0.5, abs=0.04)


def test_a_score_that_never_ranked_has_not_fallen():
    assert codes(year([0] * 12), columns={"score": "risk"}) == {"no_better_than_chance"}


def test_too_few_outcomes_accuse_no_score_and_clear_none():
    result = check(evidence_of(year([0.1], rows=200), columns={"score": {"column": "risk", "probability": False}}))
    assert not alerts(result) and result.unanswered


@pytest.mark.parametrize(
    ("change", "score"),
    [
        (lambda risk: risk, {"probability": True}),
        (lambda risk: 100 * risk, {"probability": True}),
        (lambda risk: 1 - risk, {"probability": True, "higher": "better"}),
    ],
)
def test_a_probability_that_is_twice_too_high_is_miscalibrated_in_any_form(change, score):
    columns = {"score": {"column": "risk"} | score, "time": None, "ignore": ["month"]}
    for offset, expected in ((0, set()), (1.2, {"miscalibrated"})):
        assert codes(year(offset=offset).assign(risk=lambda frame: change(frame["risk"])), columns=columns) == expected


def test_only_a_score_that_claims_to_be_a_probability_is_accused_as_one():
    frame = year(offset=1.2)
    assert codes(frame.rename(columns={"risk": "default_prob"}), columns={"score": "default_prob"}) == {"miscalibrated"}
    undeclared = check(evidence_of(frame, columns={"score": "risk"}))
    assert not alerts(undeclared) and "probability: true" in undeclared.unanswered[0]
    assert not check(evidence_of(frame, columns={"score": {"column": "risk", "probability": False}})).unanswered
    assert check(evidence_of(frame.assign(pd=100 * frame["risk"]), columns={"score": "pd"})).unanswered
    with pytest.raises(InputError, match="no probability"):
        audit(frame.assign(risk=800 * frame["risk"]), columns={"score": {"column": "risk", "probability": True}})


def test_the_table_by_group_shows_what_a_probability_promised():
    frame = year(offset=1.2).assign(sex=lambda frame: frame.index % 2)
    exhibits = fairness.check(evidence_of(frame, columns={"sensitive": ["sex"]})).exhibits
    table = next(each.frame for each in exhibits if each.title == "Calibration by group and intersection")
    assert table["Expected from scores"].mean() == pytest.approx(frame["risk"].mean(), abs=0.001)


def test_risks_that_are_too_extreme_are_miscalibrated_although_right_on_average():
    frame = year([0.45] * 12, offset=-0.25)
    assert frame["risk"].mean() == pytest.approx(frame["y"].mean(), abs=0.02)
    assert codes(frame) == {"miscalibrated"}


def test_outcomes_that_are_still_to_come_accuse_no_score():
    frame = year()
    late = frame["month"].isin(["2025-11", "2025-12"]) & (frame["y"] == 0) & (frame["risk"] < 0.3)
    result = check(evidence_of(frame.assign(y=frame["y"].mask(late))))
    assert not alerts(result) and "November 2025 and December 2025" in result.omitted[0]
    assert codes(frame[~late]) >= {"performance_fell"}


def test_outcomes_that_never_come_hide_no_collapse_and_allow_no_all_clear():
    def holed(frame):
        return frame.assign(y=frame["y"].mask((frame["month"] > "2025-06") & (frame.index % 7 == 0)))

    assert codes(holed(year([1.1] * 6 + [0] * 6))) == {"performance_fell", "no_better_than_chance"}
    sound = check(evidence_of(holed(year())))
    assert not alerts(sound) and "known_after" in sound.unanswered[0]


@pytest.mark.parametrize("seeks", [1, -1])
def test_selection_on_a_hunch_accuses_no_sound_score_and_hides_no_later_fault(seeks):
    def selected(frame):
        tested = seeks * frame["hunch"] > 0
        return frame.assign(tested=tested.astype(int), y=frame["y"].where(tested))

    frame, columns = year(rows=3000), {"decision": "tested"}
    assert codes(selected(frame), columns=columns) == set()
    halved = frame["risk"].where(frame["month"] < "2025-12", expit(np.log(frame["risk"] / (1 - frame["risk"])) - seeks))
    assert codes(selected(frame.assign(risk=halved)), columns=columns) == {"miscalibrated"}


@pytest.mark.parametrize(("floor", "expected"), [(0.65, set()), (0.8, {"performance_fell"})])
def test_the_users_floor_holds_over_everyone(floor, expected):
    frame = year(rows=2000)
    assert codes(frame, monitor={"min_auc": floor}) == expected
    tested = (frame["risk"] > 0.25) | (frame.index % 10 == 0)
    chosen = frame.assign(tested=tested.astype(int), y=frame["y"].where(tested))
    assert (
        codes(chosen, columns={"decision": "tested"}, monitor={"min_auc": floor + (0.05 if expected else 0)})
        == expected
    )


@pytest.mark.parametrize("columns", [{}, {"time": None, "ignore": ["month"]}], ids=["dated", "undated"])
@pytest.mark.parametrize("growing", [False, True])
def test_monthly_files_add_up_and_a_mended_month_is_forgiven(columns, growing):
    sound, ledger, seen = year([1.1] * 4), None, []
    broken = sound.assign(y=sound["y"].mask(sound["month"] == "2025-04", 1 - sound["y"]))
    for month, frame in [(1, sound), (2, sound), (2, sound), (3, sound), (4, broken), (4, sound)]:
        name = f"2025-{month:02}"
        evidence = evidence_of(frame[frame["month"] <= name if growing else frame["month"] == name], ledger, columns)
        seen.append("performance_fell" in {code for code, _ in alerts(check(evidence))})
        ledger = score_track(evidence)[1].ledger
    assert seen == [False] * 4 + [True, False]


def test_a_dip_is_a_warning_once():
    frame = year([1.1] * 5 + [0] + [1.1] * 6)
    assert codes(frame) == {"performance_fell"}
    assert codes(frame, ledger=score_track(evidence_of(frame))[1].ledger) == set()
