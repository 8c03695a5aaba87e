import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit, logit

from audits.catalogue import RECIPES
from audits.checks.examiners import check
from audits.evidence import Evidence
from audits.spec import parse_spec
from audits.spec.draft import draft_spec
from audits.training.fitting import fit_candidate, fit_training_selection
from expectations.errors import InputError
from flows.commands.terminal import summary
from flows.model_package import load_model
from tests.support.command import Project
from tests.support.records import records_of
from tests.support.runs import run_here

NAMES = np.array(["Quillfeather", "Zebedee", "Oyelaran", "Vanterpool"])
COLUMNS = {"outcome": "found", "examiner": "inspector"}
STRICT = (1.0, 1.0, -1.0, -1.0)


def visits(rows=4000, effects=(0, 0, 0, 0), *, north_risk=0.0, home=0.85, seed=0):
    """The first two examiners mostly work in the north."""
    rng = np.random.default_rng(seed)
    x, north = rng.normal(size=rows), rng.random(rows) < 0.5
    who = 2 * (north != (rng.random(rows) < home)) + rng.integers(2, size=rows)
    found = rng.random(rows) < expit(x - 1 + north_risk * north + np.array(effects)[who])
    return pd.DataFrame({"x": x, "north": north.astype(int), "inspector": NAMES[who], "found": found.astype(float)})


def checked(frame, **columns):
    return check(Evidence(records_of(frame, columns=COLUMNS | columns)))


def test_alike_examiners_who_see_unlike_rows_are_not_flagged():
    frame = visits(north_risk=2)
    assert np.ptp(frame.groupby("inspector")["found"].mean()) > 0.2
    result = checked(frame)
    assert not result.findings and not result.unanswered


def test_examiners_who_share_no_rows_are_neither_accused_nor_cleared():
    result = checked(visits(north_risk=2, home=1).assign(inspector=lambda rows: NAMES[rows["north"]]))
    assert not result.findings and result.unanswered


def test_a_difference_is_found_at_its_size_although_plain_rates_hide_it():
    frame = visits(effects=STRICT, north_risk=-1.5)
    assert np.ptp(frame.groupby("inspector")["found"].mean()) < 0.25
    (found,) = checked(frame).findings
    base = frame["x"] - 1 - 1.5 * frame["north"]
    assert (found.code, found.severity, found.subject) == ("examiner_effect", "warning", "inspector")
    assert found.evidence["highest"] == pytest.approx(expit(base + 1).mean(), abs=0.04)
    assert found.evidence["lowest"] == pytest.approx(expit(base - 1).mean(), abs=0.03)


def test_repeated_visits_and_uneven_weights_are_not_taken_for_more_evidence():
    few = visits(120).assign(firm=lambda rows: rows.index)
    often = pd.concat([few] * 30, ignore_index=True).assign(x=np.random.default_rng(0).normal(size=3600))
    assert not checked(often, entity="firm").findings
    assert not checked(visits().assign(w=np.where(np.arange(4000) % 40, 1, 500)), weight="w").findings


def test_whom_examiners_test_is_shown_only_where_the_untested_have_one():
    frame = visits()
    eager = frame["inspector"] == NAMES[0]
    tested = np.random.default_rng(1).random(len(frame)) < expit(frame["x"] + 1.5 * eager)
    frame = frame.assign(tested=tested, found=frame["found"].where(tested))
    assert [each.code for each in checked(frame, decision="tested").findings] == ["examiner_decisions"]
    unnamed = checked(frame.assign(inspector=frame["inspector"].where(tested)), decision="tested")
    assert not unnamed.findings and "untested" in unnamed.omitted[0]


@pytest.mark.parametrize("selective", [False, True])
def test_candidates_do_not_learn_where_the_strict_examiners_work(selective):
    frame, columns = visits(8000, STRICT), COLUMNS
    truth = frame["found"].mean()
    if selective:
        tested = np.random.default_rng(1).random(len(frame)) < expit(frame["x"] + 0.5)
        frame = frame.assign(
            tested=tested, found=frame["found"].where(tested), inspector=frame["inspector"].where(tested)
        )
        columns = COLUMNS | {"decision": "tested"}
    evidence = Evidence(records_of(frame, columns=columns, constraints={"prevalence": truth} if selective else {}))
    selection = fit_training_selection(evidence)
    for name in ("selective", "conformant") if selective else ("boosted", "conformant"):
        model = fit_candidate(RECIPES[name], evidence, selection).output.model
        north, south = (model.predict_proba(frame[["x"]].assign(north=side))[:, 1].mean() for side in (1, 0))
        # A model that ignored them would put 1.1 between the two.
        assert abs(logit(north) - logit(south)) < 0.25
        assert (north + south) / 2 == pytest.approx(truth, abs=0.02)


def test_names_stay_in_the_full_report_and_the_champion_needs_no_examiner(tmp_path):
    frame = visits(2000, STRICT).assign(day=pd.date_range("2024-01-01", periods=2000, freq="4h"))
    frame.loc[:20, "inspector"] = NAMES[0].upper()
    frame.loc[1800:, "inspector"] = "Newcomer"
    project = Project(tmp_path).write(frame, columns=COLUMNS | {"time": "day"})
    audit = run_here(project)
    assert audit.promoted and "examiner_effect" in {each.code for each in audit.findings}
    names = [name.lower() for name in (*NAMES, "Newcomer")]
    files = [path for path in project.workspace.rglob("*") if path.is_file()]
    naming = [path for path in files if any(name.encode() in path.read_bytes().lower() for name in names)]
    # The workspace keeps rows for the champion's sake. MLflow's database and artifacts are among these files too.
    kept_rows = {"champions", "tracks"}
    assert [path.name for path in naming if kept_rows.isdisjoint(path.parts)] == ["report.html"]
    assert not any(name in summary(audit, notes=True).lower() for name in names)
    stored = load_model(next(path for path in files if path.name == "model.json").parent)
    assert stored.score(frame[["x", "north"]])["risk"].between(0, 1).all()


def test_an_examiner_cannot_also_be_a_feature():
    with pytest.raises(InputError, match="both `examiner` and `features`"):
        parse_spec({"name": "a", "data": "a", "columns": COLUMNS | {"features": ["inspector"]}})


def test_init_proposes_the_role_and_not_for_a_fact_about_examiners(tmp_path):
    frame = visits(400).rename(columns={"inspector": "Inspector_Assigned"})
    frame.insert(0, "inspector_years", np.arange(400) % 9)
    frame.to_csv(tmp_path / "visits.csv", index=False)
    assert yaml.safe_load(draft_spec(tmp_path / "visits.csv", tmp_path))["columns"]["examiner"] == "Inspector_Assigned"
