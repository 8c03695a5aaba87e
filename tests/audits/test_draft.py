import re

import numpy as np
import pandas as pd
import pytest

from audits.draft import draft_spec
from audits.loading import load_table
from audits.spec import load_spec


def drafted(path, folder, edit=lambda text: text):
    (folder / "spec.yaml").write_text(edit(draft_spec(path, folder)), encoding="utf-8")
    spec = load_spec(folder / "spec.yaml")
    return spec, load_table(spec)


@pytest.fixture
def transports():
    rng, rows = np.random.default_rng(0), 600
    tested, bad = rng.random(rows) < 0.5, rng.random(rows) < 0.3
    return pd.DataFrame(
        {
            "ref": [f"{i:05}" for i in range(rows)],
            "company_id": rng.integers(0, 80, rows),
            "sent": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
            "weight": rng.normal(size=rows),
            "port_code": rng.integers(1, 9, rows),
            "gender": rng.choice(["f", "m"], rows),
            "risk_score": rng.random(rows),
            "status: #1": np.where(tested, "opened", "waved on"),
            "no": np.where(tested, np.where(bad, "FAIL", "PASS"), None),
            "fine": np.where(tested & bad, 500, 0) + 0.5,
            "lab_minutes": np.where(tested, rng.random(rows), np.nan),
        }
    )


def test_roles_come_from_the_values_and_leaks_are_ignored(transports, tmp_path):
    transports.to_csv(path := tmp_path / "a.csv", index=False)
    spec, table = drafted(path, tmp_path)
    roles = spec.roles
    assert (roles.id, roles.entity, roles.time, roles.sensitive) == ("ref", "company_id", "sent", ("gender",))
    assert roles.positive == {"status: #1": "opened", "no": "FAIL"} and roles.decision == "status: #1"
    assert set(roles.ignore) == {"fine", "lab_minutes"} and roles.categorical == ("port_code",)
    assert roles.features_of(list(table.frame)) == ["weight", "port_code", "risk_score"]


def test_a_doubtful_guess_works_once_uncommented(transports, tmp_path):
    transports[["weight", "risk_score"]].assign(z=transports["gender"]).to_csv(path := tmp_path / "a.csv", index=False)
    assert drafted(path, tmp_path)[0].roles.outcome is None
    roles = drafted(path, tmp_path, lambda text: re.sub(r"# (outcome|score):", r"\1:", text))[0].roles
    assert (roles.outcome, roles.score) == ("z", "risk_score")


def test_odd_names_ambiguous_dates_and_totals_still_give_a_spec_that_runs(tmp_path):
    rows = "".join(f"{i % 7},1/2/2024,{i % 3},{i % 5}\n" for i in range(30))
    (path := tmp_path / "_ [1].csv").write_text(f'null,day,"a\x1b: [b",2020-13-45\n{rows}Total,,30,60\n')
    spec, table = drafted(path, tmp_path)
    assert len(table.frame) == 30 and spec.roles.ignore == ("day",)
    (path := tmp_path / "b.csv").write_text(f'null,x,"a\x1b: [b",2020-13-45\n{rows.replace("/", "")}')
    assert drafted(path, tmp_path)[0].roles.features == ("null", "x", "a\x1b: [b", "2020-13-45")


@pytest.mark.parametrize(
    ("file", "decision", "outcome", "leaks"),
    [
        ("nhanes_cholesterol.csv.gz", "tested", "high_cholesterol", {"told_high_cholesterol", "check_lab_high"}),
        ("nypd_stops_2021.csv.gz", "frisked_or_searched", "weapon_found", {"check_weapon_recorded"}),
        ("sampleselection_reference.csv.gz", "ys", "yo", {"check_yo_all"}),
        ("compas.csv.gz", None, "two_year_recid", {"is_recid"}),
        ("heart_four_hospitals.csv.gz", None, "disease", {"num"}),
        ("as-saved/bank-additional.csv", None, "y", set()),
        ("as-saved/AirQualityUCI.csv", None, None, set()),
    ],
)
def test_reference_tables(reference, tmp_path, file, decision, outcome, leaks):
    roles = drafted(reference / "data" / file, tmp_path)[0].roles
    assert (roles.decision, roles.outcome) == (decision, outcome) and leaks <= set(roles.ignore)
