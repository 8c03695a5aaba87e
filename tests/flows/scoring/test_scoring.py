import io
import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import riskmodels
from audits.data.loading import load_table
from audits.spec import parse_spec
from expectations.errors import InputError
from flows.model_package import load_model, save_model
from flows.scoring.files import RefusedBatch, score_file
from tests.support.programs import free_port

FEATURES = ["weight", "count", "port", "kind", "insured", "built"]


def transports(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"{i:07}" for i in range(rows)],
            "company": rng.choice([*"abcdefghijklmnop", None], rows),
            "weight": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(5, 1, rows).round(2)),
            "count": rng.choice([-9, 1, 2, 3, 4], rows),
            "port": rng.choice(["01", "02", "10"], rows),
            "kind": rng.choice(["paper", "None", None], rows),
            "insured": rng.choice(["yes", "no"], rows),
            "built": rng.choice(["13/01/2020", "01/02/2021", "03/04/2022"], rows),
        }
    )
    signs = [frame["port"] == "01", frame["kind"] == "None", frame["insured"] == "no", frame["built"] == "01/02/2021"]
    margin = frame["weight"].fillna(7) - 8 + frame["count"].clip(0) / 2 + sum(signs)
    return frame.assign(violation=rng.logistic(size=rows) < margin)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, raw = tmp_path_factory.mktemp("model"), transports(2000)
    columns = {"id": "id", "entity": "company", "outcome": "violation"}
    spec = parse_spec({"name": "a", "data": "a.csv", "read": {"missing": {"count": -9}}, "columns": columns}, folder)
    table = load_table(spec, raw)
    model = riskmodels.BoostedClassifier(n_estimators=30, random_state=0).fit(table.frame[FEATURES], raw["violation"])
    save_model(folder, model, spec, table.rules)
    risk = model.predict_proba(table.frame)[:, 1]
    return SimpleNamespace(folder=folder, spec=spec, raw=raw, table=table, model=model, risk=risk)


@pytest.fixture
def score(trained, tmp_path):
    def scorer(frame, output="out.csv", folder=trained.folder, csv=None, **options):
        frame.to_csv(tmp_path / "in.csv", index=False, **(csv or {}))
        scorer.result = score_file(folder, 7, trained.spec, tmp_path / "in.csv", tmp_path / output, **options)
        if output.endswith(".parquet"):
            return pd.read_parquet(tmp_path / output)
        return (pd.read_csv if output.endswith(".csv") else pd.read_excel)(tmp_path / output, dtype={"id": str})

    return scorer


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.xlsx"])
def test_scores_are_the_models_in_order_beside_id_and_version(trained, score, output):
    rows = trained.raw.head(200)
    scores = score(
        rows.iloc[:, ::-1].rename(columns=str.upper).assign(extra="x"), output, csv={"sep": ";", "decimal": ","}
    )
    assert scores["id"].tolist() == rows["id"].tolist() and set(scores["model_version"].astype(str)) == {"7"}
    np.testing.assert_allclose(scores["risk"], trained.risk[:200], rtol=1e-12)


def test_a_single_row_is_read_by_the_training_rules(trained, score):
    stored = load_model(trained.folder)
    for row in range(12):
        assert score(trained.raw.iloc[[row]])["risk"].item() == pytest.approx(trained.risk[row], rel=1e-12)
        retyped = trained.raw.iloc[[row]].astype({"port": int}).assign(insured=lambda rows: rows["insured"] == "yes")
        assert stored.risk(retyped) == trained.risk[row]


def test_a_long_file_gives_the_same_scores_and_the_same_top(trained, score):
    copies = 130
    long = pd.concat([trained.raw] * copies, ignore_index=True).assign(risk=np.tile(trained.risk, copies))
    long.loc[len(long) - 1, ["company", "weight"]] = ["last", 12]
    long.loc[len(long) - 1, "risk"] = load_model(trained.folder).risk(long.tail(1)).item()
    scores = score(long, "out.parquet")
    assert np.array_equal(scores["risk"], long["risk"]) and np.array_equal(scores["row"], long.index + 1)

    ranked = long.sort_values("risk", ascending=False, kind="stable")
    ranked = ranked[ranked["company"].isna() | ~ranked["company"].duplicated()].head(3000)
    top = score(long, top=3000)
    assert top["row"].tolist() == (ranked.index + 1).tolist() and top["rank"].tolist() == list(range(1, 3001))


@pytest.mark.parametrize("kind", ["BoostedClassifier", "ConformantClassifier"])
def test_reasons_are_the_largest_contributions_with_their_values(trained, score, tmp_path, kind):
    features = trained.table.frame[FEATURES]
    model = getattr(riskmodels, kind)(random_state=0).fit(features.head(500), trained.raw["violation"].head(500))
    save_model(tmp_path / "model", model, trained.spec, trained.table.rules)
    reasons = score(trained.raw.head(50), folder=tmp_path / "model", explain=True)["reasons"].fillna("")
    for row, raised in model.contributions(features.head(50)).iterrows():
        phrases = list(filter(None, reasons[row].split("; ")))
        assert [phrase.split()[0] for phrase in phrases] == list(raised[raised > 0].nlargest(4).index)
        weight = features.loc[row, "weight"]
        said = {phrase for phrase in phrases if phrase.startswith("weight")}
        assert said <= {"weight is missing" if np.isnan(weight) else f"weight = {weight:g}"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.rename(columns={"weight": "wieght"}), {}, 'needs: weight. Is "wieght" meant'),
        (lambda rows: rows.assign(weight="heavy"), {}, '"weight" held numbers when the model was trained'),
        (lambda rows: rows.drop(columns="company"), {"top": 5}, "company"),
        (lambda rows: rows.head(0), {}, "no rows"),
        (lambda rows: rows, {"output": "in.csv"}, "would replace"),
        (lambda rows: rows, {"output": "out.txt"}, "must end in"),
        (lambda rows: rows, {"output": "absent/out.csv"}, "does not exist"),
    ],
)
def test_bad_requests_write_nothing(trained, score, tmp_path, change, options, message):
    with pytest.raises(InputError, match=message):
        score(change(trained.raw.head(30)), **options)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_stray_words_and_recoded_levels_are_remarked(trained, score):
    score(trained.raw.head(30).assign(weight=["heavy", *[5] * 29], kind="K1"))
    assert {(remark.code, remark.column) for remark in score.result.remarks} == {
        ("stray_text", "weight"),
        ("unseen_levels", "kind"),
        ("outside", None),
    }


def test_a_row_far_outside_is_marked_with_its_columns_alone_or_not(trained, score):
    rows = trained.raw.head(30).copy()
    rows.loc[:2, ["weight", "count", "kind"]] = [[5000, 1, "paper"], [-5, 300, "paper"], [np.nan, -9, "glass"]]
    expected, stored = ["weight", "weight; count", *[""] * 28], load_model(trained.folder)
    assert score(rows)["outside"].fillna("").tolist() == expected
    assert "2 of 30 rows, in weight (2) and count (1)" in score.result.remarks[-1].text
    assert [stored.score(rows.iloc[[row]])["outside"].item() for row in range(4)] == expected[:4]
    with pytest.warns(UserWarning, match="2 rows, in weight and count"):
        stored.risk(rows)


@pytest.mark.parametrize("options", [{}, {"top": 3}])
def test_a_batch_that_is_mostly_outside_is_refused_unless_meant(trained, score, tmp_path, options):
    grams = trained.raw.head(20).assign(weight=lambda rows: rows["weight"] * 1000)
    with pytest.raises(RefusedBatch, match=r"of 20 rows, in weight \(.*\n.*--allow-outside"):
        score(grams, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    assert "weight" in set(score(grams, allow_outside=True, **options)["outside"])
    assert "weight" in set(score(grams.head(19), **options)["outside"])


def test_a_model_without_bounds_takes_them_from_its_training_rows_or_says_so(trained, score, tmp_path):
    content = json.loads((trained.folder / "model.json").read_text()) | {"format": 1}
    for column in content["model"]["columns"]:
        del column["bounds"]
    (tmp_path / "model.json").write_text(json.dumps(content))
    tonnes = trained.raw.head(40).assign(weight=lambda rows: rows["weight"] / 1000)
    with pytest.raises(RefusedBatch):
        score(tonnes, folder=tmp_path, training_rows=lambda: trained.table.frame)
    score(tonnes, folder=tmp_path)
    assert "could not check" in score.result.remarks[-1].text
    with pytest.raises(RefusedBatch):
        score(tonnes.assign(weight=5000), folder=tmp_path)


def test_the_package_is_plain_data_without_rows(trained, tmp_path):
    files = {path.name: path.read_text() for path in trained.folder.iterdir() if path.is_file()}
    assert not any("0000017" in text for text in files.values())
    assert not any("riskscope" in files[name] for name in ("requirements.txt", "conda.yaml", "python_env.yaml"))
    (tmp_path / "model.json").write_text(json.dumps({**json.loads(files["model.json"]), "format": 99}))
    with pytest.raises(InputError, match="newer riskscope"):
        load_model(tmp_path)


@pytest.fixture
def awkward(trained):
    rows = trained.raw.head(20).iloc[:, ::-1].copy()
    rows.loc[0, FEATURES] = [None, -9, None, None, None, None]
    rows.loc[1, ["port", "kind"]] = ["99", "glass"]
    rows.loc[2, "weight"] = 5000
    rows = rows.astype({"count": object})
    rows.loc[3, "count"] = "500 g"
    return [rows, rows.iloc[[0]], rows.iloc[[1]], rows.iloc[[5]].assign(weight=6)]


def test_mlflow_loads_the_model_and_agrees(trained, score, awkward):
    import mlflow

    model = mlflow.pyfunc.load_model(str(trained.folder))
    assert model.metadata.get_input_schema().input_names() == FEATURES
    for rows in awkward:
        np.testing.assert_allclose(model.predict(rows)["risk"], score(rows)["risk"], rtol=1e-12)
    assert model.predict(awkward[0])["outside"].tolist() == ["", "", "weight", "count", *[""] * 16]
    with pytest.raises(mlflow.MlflowException, match="weight"):
        model.predict(awkward[0].drop(columns="weight"))


@pytest.fixture
def own_packages(tmp_path_factory):
    """A user's folder, whose packages have the names of riskscope's."""
    folder = tmp_path_factory.mktemp("own")
    for package in ("flows", "expectations"):
        (folder / package).mkdir()
        (folder / package / "__init__.py").write_text("OWNER = 'user'")
    return folder


LOAD_BESIDE_OWN_PACKAGES = """
import sys, flows, mlflow, pandas
models = [mlflow.pyfunc.load_model(sys.argv[1]) for _ in range(2)]
import expectations
assert sys.modules["flows"].OWNER == expectations.OWNER == "user"
print(models[1].predict(pandas.read_csv("rows.csv", dtype=str, keep_default_na=False))["risk"].tolist())
"""


def test_mlflow_loads_the_model_beside_a_users_own_packages_and_leaves_them_be(trained, own_packages):
    trained.raw.head(20).to_csv(own_packages / "rows.csv", index=False)
    command = [sys.executable, "-c", LOAD_BESIDE_OWN_PACKAGES, trained.folder]
    done = subprocess.run(command, cwd=own_packages, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(json.loads(done.stdout), trained.risk[:20], rtol=1e-12)


@pytest.fixture
def served(trained, own_packages):
    port, programs = free_port(), Path(sys.executable).parent
    server = subprocess.Popen(
        [programs / "mlflow", "models", "serve", "-m", trained.folder, "--env-manager", "local", "-p", str(port)],
        cwd=own_packages,
        env={**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
        start_new_session=True,
    )

    def post(body, kind):
        request = urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body.encode(), {"Content-Type": kind})
        with urllib.request.urlopen(request) as response:
            return pd.DataFrame(json.load(response)["predictions"])

    try:
        for _ in range(1200):
            assert server.poll() is None
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/ping"):
                break
            time.sleep(0.25)
        yield post
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_mlflows_own_parser_still_loses_cells():
    """Once this fails, the served model need no longer replace that parser."""
    from mlflow.pyfunc.scoring_server import invocations, parse_csv_input
    from mlflow.types import ColSpec, Schema

    assert "parse_csv_input" in invocations.__code__.co_names
    assert parse_csv_input(io.StringIO("kind\nNone\n"), Schema([ColSpec("string", "kind")]))["kind"].isna().all()


def test_the_served_model_agrees(served, score, awkward):
    assert "None" in set(awkward[0]["kind"])
    for rows in awkward:
        expected = score(rows)[["risk", "outside"]].fillna("").astype({"outside": "str"})
        for layout in ("split", "records"):
            body = f'{{"dataframe_{layout}": {rows.to_json(orient=layout, index=False)}}}'
            pd.testing.assert_frame_equal(served(body, "application/json"), expected, rtol=1e-12)
        pd.testing.assert_frame_equal(served(rows.to_csv(index=False), "text/csv"), expected, rtol=1e-12)


def test_a_number_that_is_neither_yes_nor_no_is_marked(trained):
    rows = trained.raw.head(4).assign(insured=[0, 1, 2, None])
    assert load_model(trained.folder).score(rows)["outside"].tolist() == ["", "", "insured", ""]
