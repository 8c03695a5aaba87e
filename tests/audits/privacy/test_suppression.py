"""An outsider's attack: all that the public report and findings.json give, as equations in the rows' values."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.special import expit

from audits.report import render
from audits.results import Figure, Finding, Listing, Result, Section
from flows import audit
from tests.support.audits import audit_of
from tests.support.published import compas
from tests.support.records import records_of


def members(frame, attribute, group):
    attribute, _, where = attribute.partition(", where ")
    columns = frame[attribute.split(" × ")].astype("str")
    rows = columns.isna().any(axis=1) if group == "unknown" else (columns == group.split(", ")).all(axis=1)
    if where:
        column, stratum = where.split(" is ")
        rows &= frame[column] == stratum
    return rows.to_numpy(dtype=float)


def cells_in(html, findings=()):
    """Every cell that is listed, and those of them that have a figure in any table, picture or finding."""
    listed, shown = set(), set()
    for markup in re.findall(r"<table.*?</table>", html, re.DOTALL):
        head, *rows = (re.findall(r"<t[hd](?: [^>]*)?>([^<]*)", row) for row in markup.split("<tr>")[1:])
        table = pd.DataFrame(rows, columns=head).map(str.strip).rename(columns={"Column": "Attribute"})
        if {"Attribute", "Group"} <= set(table):
            cells = list(zip(table["Attribute"], table["Group"], strict=True))
            figures = table.drop(columns=["Attribute", "Group", "Rows"]).map(lambda text: bool(re.search(r"\d", text)))
            listed |= set(cells)
            shown |= {cell for cell, has_one in zip(cells, figures.any(axis=1), strict=True) if has_one}
    pictures = " ".join(re.findall(r"<svg.*?</svg>", html, re.DOTALL))
    shown |= {cell for cell in listed if ": ".join(cell) in pictures}
    for finding in findings:
        evidence = finding["evidence"]
        for group, figures in evidence.get("groups", {}).items():
            if any(isinstance(value, float) for value in figures.values()):
                shown.add((finding["subject"], group))
        if "%" in finding["summary"] and not evidence.get("stratum"):
            attribute = evidence.get("attribute", finding["subject"])
            shown |= {(attribute, group) for group in re.findall('"(.*?)"', finding["summary"])} & listed
    return listed, shown


def derivable(frame, shown, wanted, *, total=True):
    known = np.array([np.full(len(frame), float(total)), *(members(frame, *cell) for cell in shown)]).T
    sought = np.array([members(frame, *cell) for cell in wanted]).T
    residuals = sought - known @ np.linalg.lstsq(known, sought)[0]
    return {cell for cell, residual in zip(wanted, residuals.T, strict=True) if np.abs(residual).max() < 1e-6}


def test_compas_no_longer_gives_away_its_asian_and_native_american_women():
    frame = compas()[["race", "sex", "decile_score", "two_year_recid"]]
    columns = {"outcome": "two_year_recid", "score": "decile_score", "sensitive": ["race", "sex"]}
    result = audit(frame, columns=columns, fairness={"threshold": 5}, train=False)
    women = {("race × sex", f"{race}, Female") for race in ("Asian", "Native American")}
    listed, shown = cells_in(result.html)
    assert derivable(frame, shown, listed - shown) == women

    findings = result.to_dict()["findings"]
    listed, shown = cells_in(render(result.audit).public, findings)
    assert women < listed - shown
    assert len(listed - shown) == 6
    assert not derivable(frame, shown, listed - shown)
    known = np.array([members(frame, *cell) for cell in shown])
    high, outcome = frame["decile_score"] >= 5, frame["two_year_recid"] == 1
    for values in (high, outcome, high & ~outcome, outcome & ~high):
        for cell in women:  # Nor do the bounds of 0 and 1 pin a count down.
            least, most = (
                linprog(sign * members(frame, *cell), A_eq=known, b_eq=known @ values, bounds=(0, 1)).fun * sign
                for sign in (1, -1)
            )
            assert most - least > 0.99
    race = next(f["evidence"]["groups"] for f in findings if (f["code"], f["subject"]) == ("group_rates", "race"))
    assert {name: group["selection_rate"] for name, group in race.items()} == pytest.approx(
        high.groupby(frame["race"]).mean().to_dict()
    )


@pytest.mark.parametrize("seed", range(4))
def test_no_hidden_cell_follows_from_three_attributes_and_strata(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "race": rng.choice(["r1", "r2", "r3", "r4"], 600, p=[0.6, 0.3, 0.07, 0.03]),
            "sex": rng.choice(["men", "women"], 600, p=[0.8, 0.2]),
            "age": rng.choice(["young", "old"], 600),
            "office": rng.choice(["north", "south", "west"], 600, p=[0.7, 0.25, 0.05]),
        }
    )
    frame["points"] = rng.normal(size=600) + (frame["sex"] == "women")
    frame.loc[: seed - 1, "sex"] = None
    columns = {"score": "points", "sensitive": ["race", "sex", "age"]}
    result = audit(frame, columns=columns, fairness={"within": "office"})
    listed, shown = cells_in(result.html)
    assert derivable(frame, shown, listed - shown)
    listed, shown = cells_in(render(result.audit).public, result.to_dict()["findings"])
    assert not derivable(frame, shown, listed - shown)
    assert min(members(frame, *cell).sum() for cell in shown) >= 5
    assert {("race", "r1"), ("race", "r4"), ("age", "old")} < shown
    assert "adverse_impact" in [finding["code"] for finding in result.to_dict()["findings"]]


def test_decisions_examiners_and_the_users_own_model_are_covered():
    rng = np.random.default_rng(0)
    race = np.repeat(["r1", "r2", "r3", "r4", "r5"], [700, 500, 250, 40, 3])
    frame = pd.DataFrame({"race": race, "size": rng.normal(size=len(race)), "stopped": rng.random(len(race)) < 0.6})
    frame["officer"] = rng.choice(["Ulrika Quince", "Zebulon Yodel"], len(race))
    frame.loc[frame["race"] == "r4", "stopped"] = np.arange(40) < 2
    found = frame["size"] + 2 * (frame["officer"] == "Zebulon Yodel") + rng.logistic(size=len(race)) > 1
    frame["found"] = found.astype(float).where(frame["stopped"])
    columns = {"decision": "stopped", "outcome": "found", "examiner": "officer", "sensitive": ["race"], "features": []}
    result = audit(frame, columns=columns, train=False, model=lambda rows: expit(rows["size"]))
    public, findings = render(result.audit).public, result.to_dict()["findings"]
    assert {"examiner_effect", "group_rates"} < {finding["code"] for finding in findings}
    assert "Zebulon" in result.html
    assert "Zebulon" not in public + str(findings)
    listed, shown = cells_in(public, findings)
    assert {("race", "r1"), ("race", "r5")} & shown == {("race", "r1")}
    assert not derivable(frame, shown, listed - shown)
    groups = next(finding["evidence"]["groups"] for finding in findings if finding["code"] == "decision_rates")
    for rate, rows in (("decision_rate", frame), ("hit_rate", frame[frame["stopped"]])):
        given = {("race", name) for name, group in groups.items() if group[rate] is not None}
        assert len(given) >= 2
        assert not derivable(rows, given, {cell for cell in listed - given if members(rows, *cell).any()})


def test_a_plain_audit_of_hiring_keeps_both_large_groups_and_leaves_out_the_total():
    frame = pd.DataFrame({"sex": ["men"] * 200 + ["women"] * 100 + [None] * 2, "hired": np.arange(302) % 400 < 150})
    frame["offered"] = frame["hired"]
    result = audit(frame, columns={"score": {"column": "hired", "higher": "better"}, "sensitive": ["sex"]})
    listed, shown = cells_in(render(result.audit).public, result.to_dict()["findings"])
    assert listed - shown == {("sex", "unknown")}
    assert [result.to_dict()["data"]["columns"][name]["mean"] for name in ("hired", "offered")] == [None, None]


def test_a_check_that_knows_nothing_of_privacy_is_covered():
    frame = pd.DataFrame({"sex": ["men"] * 200 + ["women"] * 100 + [None], "y": np.arange(301) % 2})
    records = records_of(frame, columns={"outcome": "y", "sensitive": ["sex"]})
    rates = pd.DataFrame({"Who": ["men", "women", "unknown"], "Rate": [0.111, 0.777, 0.888]})
    exhibits = (
        Listing("Rates by sex", rates),
        Figure("bars", "Rates", pd.DataFrame({"y": "sex: " + rates["Who"], "x": rates["Rate"]})),
    )
    finding = Finding("gap", "warning", "sex", 'Of "women", 77.7% wait.', evidence={"rate": 0.777}, check="new")
    result = Result("Where sex is women, 77.7% wait. In all, 33.3% do.", (finding,), exhibits)
    made = audit_of(Section("new", "New", "data", "ran", result), records=records)
    text = re.sub(r"<style.*?</style>|<svg.*?</svg>", "", render(made).public, flags=re.DOTALL)
    assert re.findall(r"77\.?7|888|0\.111|33\.3", text) == ["33.3", "0.111"]
    assert made.public.sections[0].result.exhibits[1].frame["y"].tolist() == ["sex: men"]
    assert (made.public.findings[0].severity, made.public.findings[0].evidence) == ("warning", {"rate": None})
