"""Scoring a million rows, against reading the file and calling LightGBM directly. Each side is a process of its own."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from audits.data.loading import load_table
from audits.spec import load_spec
from benchmarks.harness import report, timed
from flows.model_package import save_model
from flows.scoring.export import write_csv
from flows.tracking.registry import open_registry
from flows.workspace.layout import Workspace
from riskmodels import BoostedClassifier

ROWS, TRAINING_ROWS, NUMBERS, CATEGORIES = 1_000_000, 20_000, 24, 6

MEASURE = """
import json, time
{imports}
wall = time.perf_counter()
{work}
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([time.perf_counter() - wall, time.process_time(), peak / 1024**2]))
"""
DIRECT = {
    "imports": "import lightgbm, pandas as pd",
    "work": """
stored = json.load(open("model/model.json"))["model"]
levels = {column["name"]: pd.CategoricalDtype(column["levels"]) for column in stored["columns"] if column["levels"]}
rows = pd.read_csv("rows.csv", dtype=levels)
for name in levels:
    rows[name] = rows[name].cat.codes
features = rows[[column["name"] for column in stored["columns"]]].to_numpy(float)
lightgbm.Booster(model_str=stored["state"]["trees"]).predict(features).tofile("direct.bin")
""",
}
OURS = {
    "imports": "from audits.spec import load_spec; from flows.scoring.files import score_file",
    "work": 'score_file("model", 1, load_spec("spec.yaml"), "rows.csv", "scores.csv")',
}
COMMAND = {
    "imports": "from flows.cli import app",
    "work": 'app(["score", "spec.yaml", "rows.csv", "-o", "scores.csv"], standalone_mode=False)',
}


def simulate(rows, start, rng):
    numbers = rng.normal(size=(rows, NUMBERS)).round(4)
    margin = numbers[:, :8].sum(axis=1) / 2 + numbers[:, 8] * numbers[:, 9] - 2
    numbers[:, ::3][rng.random((rows, NUMBERS // 3)) < 0.1] = np.nan
    frame = pd.DataFrame(numbers).add_prefix("x")
    for i in range(CATEGORIES):
        codes = rng.integers(0, 5 + 10 * i, rows)
        frame[f"kind{i}"] = pd.Categorical.from_codes(codes, [f"level {code}" for code in range(5 + 10 * i)])
        margin += 0.3 * (codes % 3 == 0)
    return frame.assign(id=np.arange(start, start + rows), violation=rng.logistic(size=rows) < margin)


def prepare(folder):
    rng = np.random.default_rng(0)
    (folder / "spec.yaml").write_text("name: speed\ndata: training.csv\ncolumns: {id: id, outcome: violation}\n")
    spec = load_spec(folder / "spec.yaml")
    table = load_table(spec, simulate(TRAINING_ROWS, 0, rng))
    features = table.frame.drop(columns=["id", "violation"])
    model = BoostedClassifier(random_state=0).fit(features, table.frame["violation"])
    save_model(folder / "model", model, spec, table.rules)
    with open_registry(Workspace(folder / "riskscope-workspace"), spec) as registry:
        registry.client.create_registered_model(spec.name)
        version = registry.client.create_model_version(spec.name, (folder / "model").as_uri())
        registry.promote(version, by="the benchmark", reason="To be timed.")
    write_csv((simulate(100_000, start, rng) for start in range(0, ROWS, 100_000)), folder / "rows.csv")
    print(f"{ROWS:,} rows, {features.shape[1]} features, {model.booster_.num_trees()} trees")


def measure(name, side, folder):
    command = [sys.executable, "-c", MEASURE.format(**side)]
    run = timed(subprocess.run, command, cwd=folder, check=True, stdout=subprocess.PIPE)
    wall, whole_cpu, gigabytes = json.loads(run.value.stdout)
    print(f"{name}: {run.wall:.1f} s, {whole_cpu:.1f} CPU s, {gigabytes:.2f} GB")
    return np.array([run.wall, wall])


def main():
    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name))
        peer = measure("pandas and LightGBM", DIRECT, folder)
        function, command = (
            measure("score_file", OURS, folder) / peer,
            measure("riskscope score", COMMAND, folder) / peer,
        )
        ours, direct = pd.read_csv(folder / "scores.csv")["risk"], np.fromfile(folder / "direct.bin")
    report("largest difference in risk", np.abs(ours - direct).max(), at_most=1e-9)
    report("the command with MLflow's registry, ratio of time", command[0], at_most=2)
    report("the function, ratio of time with imports", function[0], at_most=2)
    report("the function, ratio of time without imports", function[1], at_most=2)


if __name__ == "__main__":
    main()
