"""Fail closed: months of runs in a real workspace, with the faults that must not move the champion."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from audits.report import render
from audits.report.summary import headline
from flows import audit
from tests.support.command import Project
from tests.support.runs import alarms, doubts, run_here

pytestmark = pytest.mark.usefixtures("lean")

COLUMNS = {"id": "loan", "time": "day", "outcome": "default"}


def month(number, rows=2500, *, debt=1.0, arrears=0.8, age=0.0):
    """The keywords say how far each feature moves the risk."""
    rng = np.random.default_rng(number)
    features = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["debt", "arrears", "age"])
    return features.assign(
        loan=[f"L{number}-{row}" for row in range(rows)],
        day=pd.Timestamp(2025, 1, 1) + pd.DateOffset(months=number) + pd.to_timedelta(np.arange(rows) % 28, "D"),
        default=(features @ [debt, arrears, age] + rng.logistic(size=rows) > 1).astype(int),
    )


BETTER = month(1, 5000, age=1.5, debt=1.3, arrears=1.0)


def run(project, *months, fail_on=None, **spec):
    return run_here(project.write(pd.concat(months), **{"columns": COLUMNS} | spec), fail_on=fail_on)


@pytest.fixture(scope="module")
def first(lean, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("first"))
    assert run(project, month(0)).promoted
    return project


@pytest.fixture
def project(first, tmp_path):
    return Project(shutil.copytree(first.folder, tmp_path / "copy"))


def aliases(project):
    return {name: int(version) for name, version in project.mlflow.get_registered_model("loans").aliases.items()}


def folder_of(project, done):
    return project.workspace / "runs" / "loans" / done.run_id


@pytest.mark.parametrize(
    ("fault", "doubt", "critical"),
    [
        ({"debt": lambda rows: rows["debt"] * 1000}, "broken_data", "out_of_range"),
        ({"default": lambda rows: 1 - rows["default"]}, "rival_fell", "no_better_than_chance"),
        ({"arrears": lambda rows: -rows["arrears"]}, "rival_fell", "performance_fell"),
        ({"arrears": lambda rows: rows["age"], "age": lambda rows: month(1, 5000)["arrears"]}, "fails_backtest", None),
    ],
    ids=["another unit", "outcome swapped", "sign flipped", "columns swapped"],
)
def test_a_challenger_that_wins_on_a_broken_batch_is_held_every_time(project, fault, doubt, critical):
    for _ in range(2):
        done = run(project, month(1, 5000).assign(**fault))
        assert doubt in doubts(done) and aliases(project)["champion"] == 1 < aliases(project)["challenger"]
        assert ("challenger_held", "warning") in alarms(done)
        assert critical is None or (critical, "critical") in alarms(done)
    assert not alarms(run(project, month(1, 5000)))


def test_a_model_that_is_honestly_better_is_promoted_and_one_that_loses_is_quiet(project):
    assert not alarms(lost := run(project, month(2))) and aliases(project) == {"champion": 1}
    assert headline(lost).mark == "clear"
    assert (won := run(project, BETTER)).promoted and aliases(project) == {"champion": 2}
    assert ("lead_is_new", "warning") in alarms(won), "`age` said nothing before"


def test_a_challenger_that_only_has_more_rows_is_promoted_without_a_warning(tmp_path, whole):
    def wide(number, rows):
        noise = np.random.default_rng([number, 1]).normal(size=(rows, 20)).round(2)
        return month(number, rows).assign(**{f"x{i}": values for i, values in enumerate(noise.T)})

    assert run(Project(tmp_path), wide(0, 400)).promoted
    assert (done := run(Project(tmp_path), wide(1, 12_000))).promoted and not alarms(done)


def test_a_batch_into_which_the_outcome_has_seeped_is_held(project):
    rows = month(1, 5000)
    seeped = rows["arrears"] + 1.5 * rows["default"]
    done = run(project, rows.assign(arrears=((seeped - seeped.mean()) / seeped.std()).round(3)))
    assert doubts(done) == {"fails_backtest"}


@pytest.mark.parametrize("months", [1, 4])
def test_a_swapped_outcome_beats_no_existing_score_into_use(months):
    rows = pd.concat(month(number, 1000) for number in range(months))
    rows = rows.assign(points=rows["debt"].round(1), default=1 - rows["default"])
    assert doubts(audit(rows, columns=COLUMNS | {"score": "points"}).audit) == {"rival_fell"}


def test_a_champion_gives_way_to_a_new_limit_but_not_to_one_batch_that_makes_it_look_unfair(tmp_path):
    def grouped(number, link):
        rows = month(number, 4000)
        return rows.assign(
            sex=np.where(link * rows["arrears"] + np.random.default_rng(7 + number).normal(size=4000) > 0, "f", "m")
        )

    columns, limit = COLUMNS | {"sensitive": ["sex"]}, {"max_sensitive_auc": 0.56}
    for name, link, first in (("batch", 0, {"fairness": limit}), ("limit", 2, {})):
        project = Project(tmp_path / name)
        assert run(project, grouped(0, link), columns=columns, **first).promoted
        done = run(project, grouped(1, 2), columns=columns, fairness=limit)
        assert doubts(done) == ({"fails_backtest"} if name == "batch" else set()) and (
            "champion_breaks_limit",
            "critical",
        ) in alarms(done)
        assert project.champion() == (1 if name == "batch" else 2)


def test_a_champion_without_a_record_is_guarded_by_its_training_rows(tmp_path):
    def chosen(rows):
        tested = rows["debt"] + np.random.default_rng(9).logistic(size=len(rows)) > -1
        return rows.assign(tested=tested, default=rows["default"].where(tested))

    project, columns = Project(tmp_path), COLUMNS | {"decision": "tested"}
    spec = {"columns": columns, "constraints": {"anchors": ["debt"]}}
    run(project, chosen(month(0)), **spec)
    shutil.rmtree(project.workspace / "tracks")  # Release 0.1.0 kept none.
    done = run(project, chosen(month(1, 4000)).assign(arrears=lambda rows: -rows["arrears"]), **spec)
    assert doubts(done) == {"fails_backtest"}


def test_a_champion_is_watched_on_a_coarse_table_without_ids_or_dates(tmp_path):
    def coarse(rows):
        return rows[["debt", "arrears", "age"]].clip(-1, 1).round().assign(default=rows["default"])

    project, columns = Project(tmp_path), {"outcome": "default"}
    run(project, coarse(month(0, 5000)), columns=columns)
    assert headline(run(project, coarse(month(1, 5000)), columns=columns)).mark == "clear"
    assert ("performance_fell", "critical") in alarms(
        run(project, coarse(month(2, 5000, debt=0, arrears=0)), columns=columns)
    )


def test_a_champion_that_stops_predicting_is_reported_and_nothing_takes_its_place(project):
    months = [month(0), *(month(n, 1000) for n in range(1, 6)), *(month(n, 1000, debt=0, arrears=0) for n in (6, 7))]
    done = run(project, *months)
    assert {("performance_fell", "critical"), ("no_better_than_chance", "critical")} <= alarms(done)
    assert "expected_auc" not in {finding.code for finding in done.findings}
    assert aliases(project) == {"champion": 1}


def turning(number, share):
    """The risk passes from `debt` to `age`."""
    return month(number, 2000, debt=np.cos(share * np.pi / 2), age=np.sin(share * np.pi / 2))


def test_a_slow_decline_is_followed_month_by_month(project):
    runs = [run(project, turning(number, number / 8)) for number in range(1, 9)]
    assert sum(bool(done.promoted) for done in runs) >= 2 and not any(map(doubts, runs))


def test_recent_rows_are_offered_after_a_change_and_only_a_slow_one_is_promoted(project, tmp_path):
    slow = run(
        Project(shutil.copytree(project.folder, tmp_path / "slow")),
        month(0),
        *(turning(n, n / 11) for n in range(1, 12)),
    )
    assert slow.promoted.name.endswith("_recent")
    sudden = run(project, month(0), *(turning(n, n > 6) for n in range(1, 12)))
    aucs = {model.name: model.metrics["auc"] for model in sudden.candidates}
    assert sudden.contest.challenger.settings["since"] == "2025-08-01"
    assert aucs[sudden.contest.challenger.name] > aucs["boosted"] + 0.03
    assert doubts(sudden) and aliases(project)["champion"] == 1


def test_a_first_champion_is_not_fitted_to_months_whose_outcome_was_swapped():
    months = [month(n, 1000).assign(default=lambda rows, n=n: abs((n > 5) - rows["default"])) for n in range(10)]
    assert doubts(audit(pd.concat(months), columns=COLUMNS).audit) == {"sudden_change"}


def test_a_rollback_sticks_until_other_rows_come(project):
    run(project, BETTER)
    project.riskscope("rollback", "spec.yaml", "--reason", "Complaints")
    assert doubts(run(project, BETTER)) == {"rolled_back"} and aliases(project)["champion"] == 1
    assert doubts(run(project, BETTER.assign(loan="renumbered " + BETTER["loan"]))) == {"rolled_back"}
    assert run(project, month(2, 5000, age=1.5, debt=1.3, arrears=1.0)).promoted


def test_a_person_overrules_a_leak_once_unless_the_run_is_rejected(tmp_path):
    def leaky(rows, strength):
        return rows.assign(fee=strength * rows["default"] + np.random.default_rng(1).normal(size=len(rows)))

    project, columns = Project(tmp_path), COLUMNS | {"features": ["debt", "arrears", "fee"]}
    done = run(project, leaky(month(0), 3.6), columns=columns)
    assert doubts(done) == {"leak"} and aliases(project) == {"challenger": 1}

    def sign(decision):
        project.riskscope("sign", folder_of(project, done), "--reviewer", "Ada", "--decision", decision)

    sign("rejected")
    sign("noted")
    assert "Ada rejected" in project.riskscope("promote", "spec.yaml", "--reason", "In a hurry", status=3).stderr
    assert aliases(project) == {"challenger": 1}
    sign("approved")
    assert "Overruled: It reads fee" in project.riskscope("promote", "spec.yaml", "--reason", "Known before").stdout
    (record,) = (v for k, v in project.mlflow.get_model_version("loans", 1).tags.items() if k.startswith("promoted"))
    assert json.loads(record)["reason"] == "Known before" and "fee" in json.loads(record)["overruled"]
    later = run(project, leaky(month(1), 3.6), columns=columns | {"features": ["debt", "fee"]})
    assert ("predicts_outcome", "critical") in alarms(later) and later.promoted


def test_held_out_rows_that_copy_training_rows_void_the_test():
    rows = month(0, 1500)
    copied = pd.concat([rows, rows.assign(loan="C" + rows["loan"])]).drop(columns="day")
    assert doubts(audit(copied, columns={"id": "loan", "outcome": "default"}).audit) == {"repeated_rows"}


def test_a_sample_whose_weights_are_not_declared_makes_no_champion():
    rows = month(0).assign(sample_weight=lambda rows: 10 - 9 * rows["default"])
    assert doubts(audit(rows, columns=COLUMNS).audit) == {"undeclared_weight"}
    assert audit(rows, columns=COLUMNS | {"weight": "sample_weight"}).audit.promoted
    harmless = audit(
        rows.assign(sample_weight=np.random.default_rng(1).uniform(1, 7, len(rows))), columns=COLUMNS
    ).audit
    assert harmless.promoted and not alarms(harmless) and "sample_weight" not in harmless.evidence.records.features


def test_a_run_that_is_to_fail_moves_no_champion_and_says_so_everywhere(project, whole):
    done = run(project, BETTER.assign(loan=BETTER["loan"].mask(BETTER.index < 5)), fail_on="warning")
    assert doubts(done) == {"fail_on"} and aliases(project) == {"champion": 1, "challenger": 2}
    told = [(folder_of(project, done) / name).read_text() for name in ("report.html", "findings.json")]
    for text in (*told, project.runs("audit")[-1].data.tags["promotion"]):
        assert "Version 1 stays the champion" in text and "new champion" not in text and "new model in use" not in text


def interrupt(monkeypatch, method, error, *, after=False):
    real = getattr(MlflowClient, method)

    def interrupted(*arguments):
        if after:
            real(*arguments)
        raise error

    monkeypatch.setattr(MlflowClient, method, interrupted)


def test_a_run_killed_just_before_the_alias_moves_claims_nothing_and_is_undone(project, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, "set_registered_model_alias", KeyboardInterrupt)
        run(project, BETTER)
    killed = project.runs("audit")[-1]
    assert len(list((project.workspace / "runs" / "loans").iterdir())) == project.champion() == 1
    assert "promotion" not in killed.data.tags and not project.mlflow.list_artifacts(killed.info.run_id)
    (draft,) = (project.workspace / "staging" / "loans").iterdir()
    arguments = "--reviewer", "Ada", "--decision", "approved", "--workspace", project.workspace
    assert "did not reach its end" in project.riskscope("sign", draft, *arguments, status=3).stdout
    project.riskscope("promote", "spec.yaml", "--version", 2, "--reason", "It said so", status=3)
    run(project, month(2))
    assert [int(version.version) for version in project.mlflow.search_model_versions()] == [1]


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_run_that_is_cut_short_after_the_alias_moved_is_completed(project, monkeypatch, error):
    with monkeypatch.context() as patch:
        interrupt(patch, "set_registered_model_alias", error, after=True)
        if error is OSError:
            assert folder_of(project, run(project, BETTER)).is_dir()
        else:
            pytest.raises(error, run, project, BETTER)
    run(project, BETTER)
    _, cut_short, _ = project.runs("audit")
    assert project.champion() == 2 and cut_short.info.status == "FINISHED"
    assert "It is the new champion" in cut_short.data.tags["promotion"]
    assert len(list((project.workspace / "runs" / "loans").iterdir())) == 3


def test_the_banner_is_green_only_if_all_that_the_spec_asks_was_answered(whole):
    rows = month(0)
    tested = rows["debt"] + np.random.default_rng(0).logistic(size=len(rows)) > 0
    result = audit(
        rows.assign(tested=tested, default=rows["default"].where(tested)),
        columns=COLUMNS | {"decision": "tested"},
        constraints={"prevalence": rows["default"].mean()},
    )
    assert not alarms(result.audit) and result.audit.promoted
    assert result.to_dict()["unanswered"] == ["testing_policy"]
    page = render(result.audit).public
    assert (
        'class="verdict open"' in page
        and "Without anchors" in page.partition('id="not-checked"')[2].partition("</section>")[0]
    )
    assert doubts(audit(month(0, debt=0, arrears=0), columns=COLUMNS).audit) == {"barely_ranks"}, "Noise won by luck"
    assert headline(audit(rows, columns=COLUMNS).audit).mark == "clear"
    assert headline(audit(month(2, debt=0, arrears=0), columns=COLUMNS).audit).mark == "open"


def test_a_weighted_champion_is_watched_as_in_the_population_however_the_rows_are_sampled(tmp_path):
    def sample(number, share):
        rows = month(number, 6000)
        kept = (rows["default"] == 1) | (np.random.default_rng([number, 1]).random(len(rows)) < share)
        return rows.assign(sample_weight=np.where(rows["default"] == 1, 1, 1 / share))[kept]

    project, columns = Project(tmp_path), COLUMNS | {"weight": "sample_weight"}
    assert run(project, sample(0, 0.1), columns=columns).promoted
    later = run(project, sample(1, 0.5), columns=columns)
    assert alarms(later) == set()
    offset = later.contest.track.tally[1:].offset()
    assert offset.observed == pytest.approx(month(1, 6000)["default"].mean(), abs=0.02)
    assert offset.predicted == pytest.approx(offset.observed, abs=0.04)
