"""Every interface at every size: time, peak memory, and the ratio to the floor or to plain LightGBM."""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import lightgbm
import pandas as pd
import yaml

import riskmodels
from benchmarks.commands import RISKSCOPE, floor, measure
from benchmarks.harness import report, timed
from benchmarks.permits import ANCHORS, ROLES, permits
from expectations import detect_shift, mcar_test
from flows.export import write_csv

TABLES = {
    "2,000": {"rows": 2000},
    "20,000": {"rows": 20_000},
    "200,000": {"rows": 200_000},
    "1,000,000": {"rows": 1_000_000},
    "wide": {"rows": 20_000, "columns": 300},
    "levels": {"rows": 50_000, "levels": 5000},
}
REQUEST_ROWS = 20_000


def write(name, folder):
    frame, prevalence = permits(**TABLES[name])
    write_csv(frame, folder / "data.csv")
    constraints = {"prevalence": [prevalence - 0.02, prevalence + 0.02], "anchors": ANCHORS}
    spec = {"name": "permits", "data": "data.csv", "columns": ROLES, "constraints": constraints}
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec | {"fairness": {"max_sensitive_auc": 0.56}}))


def estimators(name):
    """Each is fitted on one thread, and then scores every row."""
    frame, prevalence = permits(**TABLES[name])
    X, tested = frame.drop(columns=["permit", "month", "visited", "defect", "owner"]), frame["visited"] == 1
    known, y, fair = X[tested], frame["defect"][tested], {"sensitive_features": frame["owner"][tested]}

    def scores(model, **more):
        return lambda: model.fit(known, y, **more).predict_proba(X)

    selective = riskmodels.SelectiveRiskModel(prevalence=prevalence, anchors=ANCHORS, random_state=0)
    return {
        "LightGBM": scores(lightgbm.LGBMClassifier(n_jobs=1, verbosity=-1)),
        "BoostedClassifier": scores(riskmodels.BoostedClassifier(random_state=0)),
        "DenoisedClassifier": scores(riskmodels.DenoisedClassifier(random_state=0)),
        "FairBoostClassifier": scores(riskmodels.FairBoostClassifier(max_sensitive_auc=0.56, random_state=0), **fair),
        "ScaffForestClassifier": scores(riskmodels.ScaffForestClassifier(random_state=0), **fair),
        "ConformantClassifier": scores(riskmodels.ConformantClassifier(random_state=0)),
        "CounterfactualClassifier": scores(riskmodels.CounterfactualClassifier(stable=["x0"], proxies=["x1", "x2"])),
        "SelectiveRiskModel": lambda: selective.fit(X, frame["defect"]).predict_proba(X),
        "crosslier_scores": lambda: riskmodels.crosslier_scores(X.drop(columns="use"), X["use"], random_state=0),
        "mcar_test": lambda: mcar_test(X, random_state=0),
        "detect_shift": lambda: detect_shift(X[: len(X) // 2], X[len(X) // 2 :], random_state=0),
    }


def time_estimators(name):
    for warm_up in estimators("2,000").values():
        warm_up()
    seconds = {estimator: timed(work).wall for estimator, work in estimators(name).items()}
    print(json.dumps(seconds))


@contextmanager
def served_champion(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    programs = Path(sys.executable).parent
    command = [
        programs / "mlflow",
        "models",
        "serve",
        "-m",
        "models:/permits@champion",
        "--env-manager",
        "local",
        "-p",
        str(port),
    ]
    variables = {
        "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/riskscope-workspace/mlflow.db",
        "PATH": f"{programs}:{os.environ['PATH']}",
    }
    server = subprocess.Popen(
        command,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300) as client:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    client.get("/ping")
                    break
                time.sleep(0.2)
            yield client
    finally:
        os.killpg(server.pid, signal.SIGTERM)


def time_served(folder):
    """Seconds to score the whole file in CSV requests."""
    header, *lines = (folder / "data.csv").read_bytes().splitlines(keepends=True)
    with served_champion(folder) as client:

        def post(rows):
            client.post(
                "/invocations", content=header + b"".join(rows), headers={"Content-Type": "text/csv"}
            ).raise_for_status()

        post(lines[:1])
        return sum(
            timed(post, lines[start : start + REQUEST_ROWS]).wall for start in range(0, len(lines), REQUEST_ROWS)
        )


def time_table(name, floor_seconds, with_estimators):
    """Rows of seconds, GB and ratio. The table is made in another process, so that this one stays small."""
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder, here = Path(scratch), Path(__file__).parents[1]
        call = "from pathlib import Path; from benchmarks.scale_speed import *; "
        measure(sys.executable, "-c", f"{call}write({name!r}, Path({scratch!r}))", folder=here)
        for command, more in {"check": [], "run": [], "score": ["data.csv", "-o", "risks.csv"]}.items():
            gate = ["--fail-on", "critical"] if not more else []
            result = measure(RISKSCOPE, command, "spec.yaml", *more, *gate, folder=folder)
            rows[command] = (result.seconds, result.gigabytes, f"{result.seconds / floor_seconds:.2f} floors")
            print(*(line for line in result.log.splitlines() if line.startswith("[")), sep="\n", file=sys.stderr)
        served = time_served(folder)
        rows["served model"] = (served, None, f"{served / rows['score'][0]:.2f} of score")
    if with_estimators:
        result = measure(sys.executable, "-c", f"{call}time_estimators({name!r})", folder=here, OMP_NUM_THREADS="1")
        seconds = json.loads(result.log.splitlines()[-1])
        rows |= {key: (value, None, f"{value / seconds['LightGBM']:.1f} of LightGBM") for key, value in seconds.items()}
        rows["all estimators"] = (sum(seconds.values()), result.gigabytes, "")
    return pd.DataFrame.from_dict(rows, orient="index", columns=["seconds", "GB", "ratio"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--commands-only", action="store_true")
    options, floor_seconds = parser.parse_args(), floor().seconds
    report("floor, seconds", floor_seconds)
    results = {}
    for name in options.tables:
        results[name] = time_table(name, floor_seconds, not options.commands_only)
        print(f"\n{TABLES[name]}\n{results[name].to_string(na_rep='', float_format='{:.2f}'.format)}", flush=True)
    for small, large, most in [("2,000", "20,000", 12), ("20,000", "200,000", 12), ("200,000", "1,000,000", 6)]:
        if small in results and large in results:
            for column in ("seconds", "GB"):
                growth = (results[large][column] / results[small][column]).drop("LightGBM", errors="ignore")
                report(
                    f"worst growth in {column} from {small} to {large} rows ({growth.idxmax()})",
                    growth.max(),
                    at_most=most,
                )
    if "1,000,000" in results:
        report("a million rows audited, GB", results["1,000,000"].loc["run", "GB"], at_most=8)


if __name__ == "__main__":
    main()
