"""The contest on simulated rows, with scores whose true quality is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from audits.catalogue import CHECKS, RECIPES, Attempt, run_check
from audits.data.history import Champion, History
from audits.evidence import DecisionEvidence, Evidence
from audits.measures import held_out_metrics, plain_auc_on
from audits.scorers import Candidate, Scorer
from audits.training.contest import hold_contest
from audits.training.fitting import fit_candidate, fit_selection, fit_training_selection
from audits.training.limit import doubts_on_limit
from riskmodels import BoostedClassifier
from riskmodels.metrics.ranking import auc
from tests.support.records import records_of


def population(rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["a", "b", "noise", "more_noise"])
    frame["group"] = np.where(frame["b"] + rng.normal(size=rows) > 0, "x", "y")
    return frame.assign(y=(rng.random(rows) < expit(frame["a"] + frame["b"] - 1)).astype(float))


def contest(frame, scores, champion=None, *, seen=False, reads=("a",), columns=None, **spec):
    records = records_of(frame, columns={"outcome": "y", "sensitive": ["group"]} | (columns or {}), **spec)
    risks = {name: expit(np.asarray(score) - 1) for name, score in scores.items()}
    candidates = [
        Candidate(n, n, "", BoostedClassifier(), r, {}, held_out_metrics(records, r)) for n, r in risks.items()
    ]
    if champion is not None:
        risk = expit(np.asarray(champion) - 1)
        champion = Champion("1", "boosted", list(reads), np.full(len(frame), seen), risk, model=BoostedClassifier())
    return hold_contest(Evidence(records, History(champion=champion)), (), Attempt(), *map(Attempt, candidates)).output


FRAME = population()
BEST, FAIR, USELESS = FRAME["a"] + FRAME["b"], FRAME["a"], FRAME["noise"]
LIMIT = {"max_sensitive_auc": 0.55}


def test_a_first_champion_must_beat_chance():
    assert not contest(FRAME, {"useless": USELESS}).promotion.promote
    assert contest(FRAME, {"useless": USELESS, "best": BEST}).in_use.name == "best"


def test_a_first_champion_must_beat_the_existing_score_in_its_direction():
    columns = {"score": {"column": "points", "higher": "better"}}
    assert "existing score" in contest(FRAME.assign(points=-BEST), {"fair": FAIR}, columns=columns).promotion.reason
    assert not contest(FRAME.assign(points=-BEST), {"fair": FAIR}, columns=columns).promotion.promote
    assert contest(FRAME.assign(points=-FAIR), {"best": BEST}, columns=columns).promotion.promote


def test_the_limit_picks_and_blocks():
    assert contest(FRAME, {"best": BEST, "fair": FAIR}, fairness=LIMIT).in_use.name == "fair"
    assert "breaks the fairness limit" in contest(FRAME, {"best": BEST}, fairness=LIMIT).promotion.reason


def test_an_equal_challenger_is_rarely_promoted():
    frames = [population(2000, seed) for seed in range(60)]
    promoted = [contest(f, {"same": f["a"] + f["noise"]}, f["a"] + f["more_noise"]).promotion.promote for f in frames]
    assert sum(promoted) <= 7


def test_rows_that_the_champion_saw_decide_nothing():
    assert contest(FRAME, {"best": BEST}, FAIR).promotion.promote
    assert "cannot be tested" in contest(FRAME, {"best": BEST}, FAIR, seen=True).promotion.reason


@pytest.mark.parametrize(
    ("situation", "code"),
    [({"fairness": LIMIT}, "champion_breaks_limit"), ({"reads": ["group"]}, "champion_reads_barred_column")],
)
def test_an_unfit_champion_gives_way_to_a_weaker_challenger(situation, code):
    assert not contest(FRAME, {"fair": FAIR}, BEST).promotion.promote
    evidence = contest(FRAME, {"fair": FAIR}, BEST, **situation)
    assert evidence.promotion.promote
    assert [finding.code for finding in run_check(CHECKS["promotion"], evidence).result.findings] == [code]


def test_a_champion_that_cannot_score_stays_and_its_challenger_is_held():
    records = records_of(FRAME, columns={"outcome": "y"})
    risk = expit(FAIR.to_numpy() - 1)
    challenger = Candidate("fair", "fair", "", BoostedClassifier(), risk, {}, held_out_metrics(records, risk))
    champion = Champion("1", "boosted", ["a"], np.zeros(len(FRAME), dtype=bool))
    promotion = hold_contest(
        Evidence(records, History(champion=champion)), (), Attempt(), Attempt(challenger)
    ).output.promotion
    assert promotion.waiting and [doubt.code for doubt in promotion.doubts] == ["no_comparison"]


def doubts(evidence):
    assert evidence.promotion.promote == (not evidence.promotion.doubts and "beats" in evidence.promotion.reason)
    return [doubt.code for doubt in evidence.promotion.doubts]


def test_the_challenger_is_of_the_right_size_for_everyone_or_is_held():
    frame = chosen_by(BEST, FRAME, 0)
    spec = {"columns": {"decision": "tested"}, "constraints": {"prevalence": FRAME["y"].mean()}}
    assert doubts(contest(frame, {"too high": BEST + 0.8}, **spec)) == ["wrong_size"]
    assert contest(frame, {"too high": BEST + 0.8, "right": BEST + 0.3 * USELESS}, **spec).in_use.name == "right"


def test_the_challenger_is_picked_over_everyone_and_by_no_held_out_outcome():
    frame = FRAME.assign(row=FRAME.index, tested=BEST + FRAME["more_noise"] > 0.7)
    frame["y"] = frame["y"].where(frame["tested"])
    spec = {"columns": {"id": "row", "decision": "tested"}, "constraints": {"prevalence": FRAME["y"].mean()}}
    # The first is flat where few are tested, as trees that learn from the tested are, and is the sharper elsewhere.
    scores = {"narrow": BEST.clip(lower=0.7) - 0.9, "broad": BEST + 0.5 * USELESS}
    assert auc(FRAME["y"], scores["broad"]) > auc(FRAME["y"], scores["narrow"]) + 0.04
    held = contest(frame, scores, **spec)
    narrow, broad = (plain_auc_on(held.records, held.records.validation, each.risk) for each in held.candidates)
    assert narrow > broad and held.challenger.name == "broad"
    flipped = frame.assign(y=frame["y"].mask(held.records.held_out, 1 - frame["y"]))
    assert contest(flipped, scores, **spec).challenger.name == "broad"


def test_a_challenger_that_beats_a_useless_champion_must_still_beat_chance():
    promotion = contest(FRAME, {"useless": USELESS}, -BEST).promotion
    assert not (promotion.promote or promotion.waiting) and "not clearly better than chance" in promotion.reason


def test_a_challenger_that_is_unsound_in_its_own_right_is_held():
    large = population(100_000)
    assert doubts(contest(large, {"faint": 0.08 * large["a"] + 0.5 * large["noise"]})) == ["barely_ranks"]
    assert doubts(contest(FRAME, {"too high": BEST + 1.2})) == ["wrong_size"]
    assert doubts(contest(FRAME, {"fair": FAIR}, monitor={"min_auc": 0.78})) == ["below_floor"]
    assert doubts(contest(FRAME, {"best": BEST}, monitor={"min_auc": 0.78})) == []


def with_minority(rows):
    return FRAME.assign(group=np.where(FRAME["b"].rank(ascending=False) <= rows, "few", "many"))


def test_the_limit_holds_for_a_minority_with_few_held_out_rows():
    evidence = contest(with_minority(364), {"best": BEST}, fairness=LIMIT)
    assert (evidence.records.frame["group"][evidence.records.held_out] == "few").sum() < 100
    assert "breaks the fairness limit" in evidence.promotion.reason
    assert contest(with_minority(364), {"best": BEST, "fair": FAIR}, fairness=LIMIT).in_use.name == "fair"


def test_a_group_under_100_rows_blocks_nothing_and_is_named():
    evidence = contest(with_minority(99), {"best": BEST}, fairness=LIMIT)
    assert evidence.promotion.promote
    assert 'group "few"' in run_check(CHECKS["promotion"], evidence).result.omitted[0]


@pytest.mark.parametrize("left", [0, 1, 5])
def test_a_large_group_that_was_all_but_used_up_in_fitting_holds_the_challenger(left):
    frame = with_minority(150)
    used_up = (frame["group"] == "few") & ((frame["group"] == "few").cumsum() > left)
    records = records_of(frame, columns={"outcome": "y", "sensitive": ["group"]}, fairness=LIMIT)
    scorer = Scorer("a", "", "", None, FAIR.mask(used_up).to_numpy())
    assert [doubt.code for doubt in doubts_on_limit(records, scorer)] == ["limit_unsure"]


def test_failed_diagnostics_bar_only_what_rests_on_the_selection_model():
    frame = chosen_by(FRAME["a"] / 4, FRAME, 0)
    evidence = Evidence(
        records_of(frame, columns={"outcome": "y", "decision": "tested"}, constraints={"anchors": ["a"]})
    )
    selection = fit_training_selection(evidence)
    fitted = [fit_candidate(RECIPES[name], evidence, selection) for name in ("selective", "conformant", "boosted")]
    # The quick method checks nothing, so it stands for a fit that is not reliable.
    failed = Attempt(DecisionEvidence(evidence.records, selection=selection.output))
    barred = hold_contest(evidence, (), failed, *fitted).output
    assert [model.name for model in barred.candidates if model.barred] == ["selective", "conformant"]
    assert barred.in_use.name == "boosted"
    sound = hold_contest(evidence, (), fit_selection(evidence), *fitted).output
    assert not any(model.barred for model in sound.candidates) and sound.promotion.promote


def chosen_by(score, frame, seed):
    tested = np.random.default_rng(seed).random(len(frame)) < expit(4 * (score - score.quantile(0.75)))
    return frame.assign(tested=tested.astype(int), y=frame["y"].where(tested))


def test_a_champion_that_chose_the_tests_is_not_replaced_by_a_worse_challenger():
    looked_better = 0
    for seed in range(5):
        frame = population(30_000, seed)
        champion, worse = frame["a"], frame["b"] + 0.5 * frame["noise"]
        assert roc_auc_score(frame["y"], champion) > roc_auc_score(frame["y"], worse)
        evidence = contest(chosen_by(champion, frame, seed), {"worse": worse}, champion, columns={"decision": "tested"})
        assert not evidence.promotion.promote
        assert evidence.incumbent.metrics["auc_everyone"] == pytest.approx(
            roc_auc_score(frame["y"], champion), abs=0.06
        )
        looked_better += "may lose over everyone" in evidence.promotion.reason
    assert looked_better >= 3


def test_a_truly_better_challenger_wins_on_the_champions_tests():
    frame = population(30_000)
    champion = frame["a"] + frame["b"] + 1.2 * frame["noise"]
    scores = {"better": frame["a"] + frame["b"]}
    assert contest(chosen_by(champion, frame, 0), scores, champion, columns={"decision": "tested"}).promotion.promote


def test_a_coarse_table_can_replace_its_champion_although_every_row_looks_seen():
    coarse = FRAME[["a", "b"]].gt(0).astype(int).assign(group=FRAME["group"], y=FRAME["y"])
    assert contest(coarse, {"both": coarse["a"] + coarse["b"] - 1}, coarse["a"] - 0.5, seen=True).promotion.promote


def test_only_a_champion_that_is_clearly_worse_than_chance_is_called_so():
    def codes(frame, champion):
        tested = frame.index % 40 > 0
        frame = frame.assign(tested=tested, y=frame["y"].where(tested))
        evidence = contest(frame, {"same": champion}, champion, columns={"decision": "tested"})
        return [finding.code for finding in run_check(CHECKS["performance"], evidence).result.findings]

    assert codes(FRAME, -BEST) == ["worse_than_chance"]
    for frame in (population(600, seed) for seed in range(8)):
        assert codes(frame, frame["noise"]) == []


def test_few_entities_leave_a_lead_in_doubt():
    frame = FRAME.assign(year=2020 + FRAME.index % 5)
    for offices, verdict in ((1, "all of one entity"), (2, "not clearly better"), (30, "beats the champion")):
        rows = frame.assign(office=np.random.default_rng(0).integers(offices, size=len(frame)))
        better = FAIR + FRAME["b"] * np.where(rows["office"] == 0, 0.1, 0.2)
        assert (
            verdict in contest(rows, {"b": better}, FAIR, columns={"time": "year", "entity": "office"}).promotion.reason
        )
