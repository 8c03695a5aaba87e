"""Every interface at every size: time, peak memory, and the ratio to the floor or to a peer."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml

from benchmarks.commands import RISKSCOPE, Measure, floor, measure
from benchmarks.harness import report
from benchmarks.permits import ANCHORS, ROLES, TABLES, permits
from benchmarks.scale_servers import measure_review, measure_served
from flows.scoring.export import write_csv

COMMANDS = {
    "check": ["--fail-on", "critical"],
    "run": ["--fail-on", "critical"],
    "score": ["data.csv", "-o", "risks.csv"],
}
TENFOLD = [("2,000", "20,000"), ("20,000", "200,000"), ("100,000", "1,000,000")]


def write(name, folder):
    frame, prevalence = permits(**TABLES[name])
    write_csv(frame, folder / "data.csv")
    constraints = {"prevalence": [prevalence - 0.02, prevalence + 0.02], "anchors": ANCHORS}
    spec = {"name": "permits", "data": "data.csv", "columns": ROLES, "constraints": constraints}
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec | {"fairness": {"max_sensitive_auc": 0.56}}))


def time_commands(name, floor_seconds):
    """Each interface's measure, and its ratio in words."""
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        write(name, folder := Path(scratch))
        for command, more in COMMANDS.items():
            result = measure(RISKSCOPE, command, "spec.yaml", *more, folder=folder)
            rows[command] = result, f"{result.seconds / floor_seconds:.2f} floors"
        print(rows["run"][0].stages, file=sys.stderr)
        whole, one = measure_served(folder / "riskscope-workspace", folder / "data.csv")
        rows["served model"] = whole, f"{whole.seconds / rows['score'][0].seconds:.2f} of score"
        for what, result in {
            "served, one row": one,
            "review app": measure_review(folder / "riskscope-workspace"),
        }.items():
            rows[what] = result, f"{result.seconds / floor_seconds:.4f} floors"
    return rows


def time_estimators(name):
    command, root = [sys.executable, "-m", "benchmarks.scale_estimators", name], Path(__file__).parents[1]
    printed = measure(*command, folder=root, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1").log.splitlines()[-1]
    results = {estimator: Measure(*figures) for estimator, figures in json.loads(printed).items()}
    peer = results["LightGBM"].seconds
    return {estimator: (result, f"{result.seconds / peer:.1f} of LightGBM") for estimator, result in results.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--commands-only", action="store_true")
    options, floor_seconds = parser.parse_args(), floor().seconds
    report("floor, seconds", floor_seconds)
    results = {}
    for name in options.tables:
        rows = time_commands(name, floor_seconds) | ({} if options.commands_only else time_estimators(name))
        results[name] = pd.DataFrame(
            [(result.seconds, result.gigabytes, ratio) for result, ratio in rows.values()],
            list(rows),
            ["seconds", "GB", "ratio"],
        )
        print(f"\n{TABLES[name]}\n{results[name].to_string(float_format='{:.3f}'.format)}", flush=True)
    for small, large in TENFOLD:
        for column in ("seconds", "GB") if small in results and large in results else ():
            growth = (results[large][column] / results[small][column]).drop("LightGBM", errors="ignore")
            what = f"worst growth in {column} from {small} to {large} rows ({growth.idxmax()})"
            report(what, growth.max(), at_most=12)
    if "1,000,000" in results:
        report("a million rows audited, GB", results["1,000,000"].loc["run", "GB"], at_most=8)


if __name__ == "__main__":
    main()
