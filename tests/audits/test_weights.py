"""Sampling weights through a whole audit: against the unsampled table, against repeated rows, and in any unit."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from audits.checks import contract, leakage, missingness, shift
from audits.results import Figure, Skip
from audits.spec.draft import draft_spec
from audits.training.samples import require_training
from audits.training.selection import training_fit
from expectations.errors import InputError
from flows import audit
from riskmodels.metrics.ranking import auc
from tests.support.batches import alerts, evidence_of
from tests.support.records import records_of

FEATURES = ["debt", "income"]
LOANS = {"id": "id", "time": "month", "outcome": "default", "sensitive": ["sex"], "score": "pd"}
WEIGHTED = LOANS | {"weight": "w"}


def loans(rows, seed=0, intercept=-3.0):
    """`pd` is the true risk, and nothing changes over time or between the sexes."""
    rng = np.random.default_rng(seed)
    debt, income = rng.normal(size=(2, rows))
    risk = expit(intercept + debt - 0.7 * income)
    return pd.DataFrame(
        {
            "id": [f"L{seed}-{i}" for i in range(rows)],
            "month": pd.to_datetime([f"2024-{month:02}-01" for month in range(1, 7)])[rng.integers(0, 6, rows)],
            "debt": debt,
            "income": income,
            "sex": rng.choice(["f", "m"], rows),
            "pd": risk,
            "default": (rng.random(rows) < risk).astype(float),
        }
    )


def sampled(table, chance, seed=0):
    kept = np.random.default_rng([seed, 1]).random(len(table)) < chance
    return table.assign(w=1 / chance)[kept].reset_index(drop=True)


def by_outcome(table):
    return np.where(table["default"] == 1, 1, 0.1)


def by_feature(table):
    """Unweighted, women would seem far riskier than men, and the later months riskier than the earlier."""
    return np.where((table["debt"] > 0) & ((table["sex"] == "f") | (table["month"] >= "2024-05")), 0.5, 0.1)


def finding(result, code):
    return next(each for each in result.audit.findings if each.code == code)


def warnings_of(result):
    return {each.code for each in result.audit.findings if each.severity != "info"}


@pytest.fixture(scope="module")
def population():
    return loans(40_000)


@pytest.mark.parametrize("design", [by_outcome, by_feature])
def test_a_sound_score_is_judged_as_on_the_unsampled_table(population, design):
    sample = sampled(population, design(population))
    result = audit(sample, columns=WEIGHTED, train=False)
    assert warnings_of(result) == set()
    selected = (population["pd"] > population["pd"].median()).groupby(population["sex"]).mean()
    for sex, rates in finding(result, "group_rates").evidence["groups"].items():
        assert rates["selection_rate"] == pytest.approx(selected[sex], abs=0.03)
    assert warnings_of(audit(sample.drop(columns="w"), columns=LOANS, train=False))


def test_weights_hide_no_fault(population):
    sample = sampled(population, by_outcome(population))
    sample["pd"] = np.where(sample["sex"] == "f", np.sqrt(sample["pd"]), sample["pd"])
    assert {"miscalibrated", "adverse_impact"} <= warnings_of(audit(sample, columns=WEIGHTED, train=False))


def test_a_lender_who_keeps_a_tenth_of_the_good_loans_gets_a_calibrated_champion(population):
    sample = sampled(population, by_outcome(population)).drop(columns=["pd", "sex"])
    result = audit(sample, columns={"id": "id", "time": "month", "outcome": "default", "weight": "w"})
    assert warnings_of(result) == set()
    assert result.audit.promoted
    for candidate in result.audit.candidates:
        assert candidate.model.encoder_.names == FEATURES
        risk = candidate.model.predict_proba(population[FEATURES])[:, 1]
        assert risk.mean() == pytest.approx(population["default"].mean(), rel=0.15)
        assert (
            candidate.metrics["auc_low"] - 0.01
            < auc(population["default"], risk)
            < candidate.metrics["auc_high"] + 0.01
        )


@pytest.fixture(scope="module")
def counted():
    table = loans(2400, intercept=-1).assign(w=np.random.default_rng(1).integers(1, 4, 2400))
    return table.assign(
        w=table["w"] + 2 * (table["debt"] > 0) * (table["default"] == 0),
        age=np.random.default_rng(2).integers(18, 80, 2400),
        office=np.where(table["income"] > 0, "east", "west"),
    ).drop(columns="id")


def score_audit(table, **more):
    columns = {"time": "month", "outcome": "default", "sensitive": ["sex", "age"], "score": "pd", **more}
    return audit(table, columns=columns, fairness={"within": "office"}, train=False).audit


def point_estimates(done):
    """By title, without intervals, counts of rows and what rests on a search."""
    found = {}
    for check in ("fairness", "monitoring", "model_card", "shift"):
        for exhibit in done.section(check).result.exhibits:
            if not re.match(
                "About|Limits|Main drivers|Weakest|What moved|Every change|.* by intersection|.* small", exhibit.title
            ):
                frame = exhibit.frame.reset_index(drop=True)
                if check == "shift":  # Repeated rows pass for new evidence, so columns seem to have moved.
                    frame = frame[frame["panel"].str.contains(" rate")]
                unwanted = "low|high|From|To|.*[Ii]nterval|Rows|Outcomes|With(out)? outcome|Selected|flagged"
                frame = frame[[name for name in frame if not re.fullmatch(unwanted, name)]]
                found[check, exhibit.title] = (
                    frame if isinstance(exhibit, Figure) else frame.replace(r" \(.*", "", regex=True)
                )
    return found


def test_whole_weights_equal_repeated_rows(counted):
    weighted = score_audit(counted, weight="w")
    repeated = score_audit(counted.loc[counted.index.repeat(counted["w"])].drop(columns="w"))
    ours, theirs = point_estimates(weighted), point_estimates(repeated)
    assert ours.keys() == theirs.keys()
    assert len(ours) > 12
    for key, frame in ours.items():
        pd.testing.assert_frame_equal(frame, theirs[key], obj=str(key))
    medians = [re.search(r"median \(.*?\)", done.section("fairness").result.lead)[0] for done in (weighted, repeated)]
    assert medians[0] == medians[1]
    groups = [
        pd.DataFrame(next(f for f in done.findings if f.code == "group_rates").evidence["groups"]).drop("n")
        for done in (weighted, repeated)
    ]
    pd.testing.assert_frame_equal(*groups)


def test_neither_the_unit_of_the_weights_nor_rows_without_weight_change_anything(counted):
    nobody = counted.head(300).assign(w=0, default=1.0, debt=9.0)
    first = score_audit(counted, weight="w")
    second = score_audit(pd.concat([nobody, counted.assign(w=counted["w"] * 0.0037)]), weight="w")
    assert [f.summary for f in first.findings] == [f.summary for f in second.findings if f.code != "zero_weights"]
    for ours, theirs in zip(first.sections, second.sections, strict=True):
        assert ours.result.lead == theirs.result.lead
        for one, other in zip(ours.result.exhibits, theirs.result.exhibits, strict=True):
            if not one.title.startswith(("About", "The top of the queue")):
                pd.testing.assert_frame_equal(one.frame, other.frame, obj=one.title)
    assert (second.queue["row"] - first.queue["row"]).unique().tolist() == [len(nobody)]
    assert any("not used for the queue" in line for line in first.section("crossliers").result.assumptions)


def test_another_way_of_sampling_is_no_shift_but_a_moved_population_is():
    before, after = loans(4000, seed=1), loans(30_000, seed=2)
    columns = {"id": "id", "outcome": "default", "weight": "w", "ignore": ["month"]}
    sample = sampled(after, by_outcome(after))
    evidence = evidence_of(sample, before.assign(w=1.0), columns=columns)
    assert alerts(shift.check(evidence)) | alerts(contract.check(evidence)) == set()
    moved = evidence_of(sample.assign(debt=sample["debt"] + 0.5), before.assign(w=1.0), columns=columns)
    assert ("column_moved", "debt") in alerts(shift.check(moved))


def test_sampling_makes_no_leak_and_no_informative_gap(population):
    rng = np.random.default_rng(3)
    default = population["default"] == 1
    table = population.assign(
        arrears=(rng.random(len(default)) < np.where(default, 0.6, 0.006)).astype(float),
        income=population["income"].mask(rng.random(len(default)) < 0.3),
    )
    sample = sampled(table, np.where(default, 1, np.where(table["income"].isna(), 0.05, 0.15)))

    def found(table, columns):
        evidence = evidence_of(table, columns=columns)
        return alerts(leakage.check(evidence)) | alerts(missingness.check(evidence))

    assert found(sample, WEIGHTED) == found(table, LOANS) == set()
    assert found(sample.drop(columns="w"), LOANS) == {("predicts_outcome", "arrears"), ("informative_gaps", "income")}


def test_the_prevalence_and_the_capacity_are_those_of_the_population(population):
    tested = np.random.default_rng(4).random(len(population)) < expit(population["debt"] - 2.5)
    table = population.assign(tested=tested.astype(float), default=population["default"].where(tested))
    sample = sampled(table, np.where(tested, 0.5, 0.05))
    columns = {"id": "id", "decision": "tested", "outcome": "default", "weight": "w", "features": FEATURES}
    prevalence = population["default"].mean()
    records = records_of(sample, columns=columns, constraints={"prevalence": prevalence})
    assert records.capacity == pytest.approx(tested.mean(), rel=0.1)
    assert training_fit(records).predict_proba(population)[:, 1].mean() == pytest.approx(prevalence, rel=0.2)


def test_a_few_heavy_rows_are_too_few_to_learn_from():
    table = loans(1500, intercept=-1).assign(w=np.where(np.arange(1500) < 12, 1e6, 1))
    with pytest.raises(Skip, match="weighted so that they are worth fewer than 10"):
        require_training(records_of(table, columns=WEIGHTED))


@pytest.mark.parametrize("bad", [-1, None, np.inf, "heavy"])
def test_a_weight_must_be_a_number_of_zero_or_more(bad):
    table = loans(50).assign(w=[1.5, 2, bad, *[3] * 47])
    with pytest.raises(InputError, match=r'column "w" is empty, negative or no finite number in 1 row \(first: 3\)'):
        records_of(table, columns=WEIGHTED)


def test_a_weight_is_never_a_feature():
    with pytest.raises(ValueError, match="under both `weight` and `features`"):
        records_of(loans(50).assign(w=2), columns=WEIGHTED | {"features": ["debt", "w"]})


def test_an_undeclared_weight_is_set_aside_unless_it_is_listed():
    table = loans(2000).assign(sample_weight=np.random.default_rng(0).uniform(1, 9, 2000))
    found = leakage.check(evidence_of(table, columns=LOANS))
    assert found.set_aside == ("sample_weight",)
    assert "`weight: sample_weight`" in found.findings[0].action
    assert not leakage.check(evidence_of(table, columns=LOANS | {"features": ["debt", "sample_weight"]})).findings


@pytest.mark.parametrize(
    ("name", "proposed"),
    [(name, True) for name in ("sample_weight", "Survey Weight", "wt", "fnlwgt", "PWeight")]
    + [(name, False) for name in ("weight", "weight_kg", "weight_tonnes", "birth_weight")],
)
def test_init_proposes_a_sampling_weight_but_no_mass(tmp_path, name, proposed):
    table = loans(200)
    table.assign(**{name: 1 / by_outcome(table)}).to_csv(tmp_path / "loans.csv", index=False)
    assert (f"\n  weight: {name}" in draft_spec(tmp_path / "loans.csv", tmp_path)) == proposed
