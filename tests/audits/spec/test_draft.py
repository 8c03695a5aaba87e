import re

import numpy as np
import pandas as pd
import pytest

from audits.data.loading import load_table
from audits.spec import load_spec
from audits.spec.draft import draft_spec
from expectations.errors import InputError
from flows.intake import read_evidence


def drafted(path, folder, edit=lambda text: text, read="{}"):
    (folder / "spec.yaml").write_text(edit(draft_spec(path, folder, read)), encoding="utf-8")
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


def test_a_name_alone_makes_no_answer_key(transports, tmp_path):
    frame = transports[["weight", "risk_score"]].set_axis(["true_weight", "check_amount"], axis=1)
    frame.assign(fraud=transports["gender"] == "f").to_csv(path := tmp_path / "a.csv", index=False)
    assert drafted(path, tmp_path)[0].roles.ignore == ()


def test_a_doubtful_guess_works_once_uncommented(transports, tmp_path):
    transports[["weight", "risk_score"]].assign(z=transports["gender"]).to_csv(path := tmp_path / "a.csv", index=False)
    assert drafted(path, tmp_path)[0].roles.outcome is None
    roles = drafted(path, tmp_path, lambda text: re.sub(r"# (outcome|score):", r"\1:", text))[0].roles
    assert (roles.outcome, roles.score) == ("z", "risk_score")


def test_a_decision_and_an_outcome_in_several_words_are_doubtful_guesses(transports, tmp_path):
    frame = transports[["weight", "gender"]].assign(
        marital_status=np.resize(["single", "married", "widowed"], 600),
        decision=np.resize(["Approved", "Declined", "Withdrawn"], 600),
        loan_status=np.resize(["Paid", None, None, "Current", None, None, "Charged off", None, None], 600),
    )
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert re.search(r"# decision: decision .*\n  # outcome: loan_status ", draft_spec(path, tmp_path))
    assert drafted(path, tmp_path)[0].roles.ignore == ("decision",)
    with pytest.raises(InputError, match=r'positive: "Approved".*missing: {decision: \["Withdrawn"'):
        drafted(path, tmp_path, lambda text: text.replace("# decision:", "decision:").replace("- decision", "- x"))


def test_a_doubtful_decision_is_offered_though_no_model_may_read_it(transports, tmp_path):
    inspected = transports["no"].notna()
    frame = transports[["weight"]].assign(inspected=inspected, violation=transports["no"] == "FAIL")
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert "# decision: inspected" in draft_spec(path, tmp_path)
    assert drafted(path, tmp_path)[0].roles.ignore == ("inspected",)


def test_odd_names_ambiguous_dates_and_totals_still_give_a_spec_that_runs(tmp_path):
    rows = "".join(f"{i % 7},1/2/2024,{i % 3},{i % 5}\n" for i in range(30))
    (path := tmp_path / "_ [1].csv").write_text(f'null,day,"a\x1b: [b",2020-13-45\n{rows}Total,,30,60\n')
    spec, table = drafted(path, tmp_path)
    assert len(table.frame) == 30 and spec.roles.ignore == ("day",)
    (path := tmp_path / "b.csv").write_text(f'null,x,"a\x1b: [b",2020-13-45\n{rows.replace("/", "")}')
    assert drafted(path, tmp_path)[0].roles.features == ("null", "x", "a\x1b: [b", "2020-13-45")


def test_a_column_that_reads_two_ways_is_set_aside_with_the_line_that_settles_it(tmp_path):
    rows = "".join(f"{i % 12 + 1:02}/01/2024;{i + 1}.{i + 100};{i % 3}\n" for i in range(30))
    (path := tmp_path / "a.csv").write_text(f"day;amount;kind\n{rows}")
    assert re.search(r"(?s)- day .*dates: day-first.*- amount .*decimal", draft_spec(path, tmp_path))
    spec, table = drafted(path, tmp_path, read='{dates: month-first, decimal: ",", missing: {kind: [2]}, header: 1}')
    assert spec.roles.time == "day" and table.frame["kind"].isna().sum() == 10
    assert table.frame.loc[1, ["day", "amount"]].tolist() == [pd.Timestamp("2024-02-01"), 2101]


def test_a_workbook_of_several_sheets_is_drafted_once_one_is_named(transports, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as workbook:
        transports.head(20).to_excel(workbook, sheet_name="2023", index=False)
        transports.head(30).to_excel(workbook, sheet_name="2024", index=False)
    with pytest.raises(InputError, match="--read"):
        draft_spec(path, tmp_path)
    with pytest.raises(InputError, match='Did you mean "sheet"'):
        draft_spec(path, tmp_path, "{shet: 2024}")
    assert len(drafted(path, tmp_path, read="{sheet: 2024}")[1].frame) == 30


def test_dates_among_words_are_only_a_doubtful_time(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "day,x\n" + "".join(f"2024-01-{i},{i % 3}\n" for i in range(1, 29)) + "soon,1"
    )
    assert drafted(path, tmp_path)[0].roles.time is None and "# time: day" in draft_spec(path, tmp_path)


NAMES = ["id", "date", "year", "target", "tested", "random", "later", "sex", "declared", "score", "zip", "firm id", "x"]
FILLINGS = [
    ["yes", "no"],
    ["Y", "n", "", "NA"],
    ["PASS", "FAIL"],
    ["none", "major"],
    ["1", "2"],
    ["0", "1", ""],
    ["a"],
    [""],
    [f"2024-01-{day:02}" for day in range(1, 29)] + ["soon"],
    ["2021", "2022", "2023"] * 9 + ["refused"],
    ["01/02/2024", "03/04/2024"],
    [f"{number:04}" for number in range(900)],
    [f"{number / 7:.2f}" for number in range(60)] + ["-999", "lost"],
]


@pytest.mark.parametrize("seed", range(12))
def test_any_draft_runs_as_it_is(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([3, 40, 150])
    frame = pd.DataFrame(
        {name: rng.choice(FILLINGS[rng.integers(len(FILLINGS))], rows) for name in rng.choice(NAMES, 7)}
    )
    if "tested" in frame and "target" in frame:
        frame["target"] = frame["target"].where(frame["tested"] == frame["tested"][0])
    frame.assign(weight=rng.normal(size=rows)).to_csv(path := tmp_path / "a.csv", index=False)
    assert len(read_evidence(drafted(path, tmp_path)[0]).records.frame) == rows


@pytest.mark.parametrize(
    ("file", "decision", "outcome", "leaks"),
    [
        ("nhanes_cholesterol.csv.gz", "tested", "high_cholesterol", {"told_high_cholesterol"}),
        ("nypd_stops_2021.csv.gz", "frisked_or_searched", "weapon_found", set()),
        ("sampleselection_reference.csv.gz", "ys", "yo", set()),
        ("compas.csv.gz", None, "two_year_recid", {"is_recid"}),
        ("heart_four_hospitals.csv.gz", None, "disease", {"num"}),
        ("as-saved/bank-additional.csv", None, "y", set()),
        ("as-saved/AirQualityUCI.csv", None, None, set()),
    ],
)
def test_reference_tables(reference, tmp_path, file, decision, outcome, leaks):
    roles = drafted(reference / "data" / file, tmp_path)[0].roles
    assert (roles.decision, roles.outcome) == (decision, outcome) and leaks <= set(roles.ignore)
