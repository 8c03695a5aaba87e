"""How often a whole audit warns when no fault is planted: on the demo's simulator, and on real tables."""

import argparse
import tempfile
from collections import Counter
from importlib.resources import files
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import report
from benchmarks.months import COLUMNS, SOURCES, dated, table
from flows import audit
from riskmodels import BoostedClassifier
from riskmodels.simulate.waste import simulate_waste
from tests.support.command import Project
from tests.support.runs import run_here

MONTHS, MONTH_ROWS = 6, 1500


def simulated(seeds):
    for seed in seeds:
        transports = simulate_waste(faults=False, random_state=seed).drop(
            columns=["check_violation", "check_waste_type"]
        )
        yield f"seed {seed}", audit(transports, str(files("flows.demos") / "waste.yaml")).audit


def real(seeds):
    """Monthly runs with a champion, a sound score and groups that differ in nothing. The file grows on odd seeds.

    Real gaps and codes for them are true findings, so they are left out: Adult's 99999 and the bank's `pdays`.
    """
    for seed, name in product(seeds, SOURCES):
        rng, source = np.random.default_rng(seed), SOURCES[name]
        rows = (
            table(name)
            .drop(columns="pdays", errors="ignore")
            .replace(99999, np.nan)
            .dropna()
            .sample(frac=1, random_state=seed)
        )
        taught, rows = rows.iloc[:3000], rows.iloc[3000:]
        model = BoostedClassifier(random_state=seed).fit(taught[[source.strong, source.category]], taught["y"])
        rows = rows.assign(pd=model.predict_proba(rows)[:, 1], group=rng.choice(["a", "b"], len(rows), p=[0.7, 0.3]))
        columns = COLUMNS | {"score": {"column": "pd", "probability": True}, "sensitive": ["group"]}
        months = [dated(rows.iloc[month * MONTH_ROWS :][:MONTH_ROWS], month) for month in range(MONTHS)]
        with tempfile.TemporaryDirectory() as folder:
            for month in range(MONTHS):
                batch = pd.concat(months[: month + 1]) if seed % 2 else months[month]
                done = run_here(Project(Path(folder)).write(batch, columns=columns))
                if done.evidence.history.champion:
                    yield f"{name}, seed {seed}, month {month}", done


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", choices=["simulated", "real"])
    parser.add_argument("--seeds", type=int, nargs="+")
    arguments = parser.parse_args()
    audits = (
        real(arguments.seeds or range(4)) if arguments.tables == "real" else simulated(arguments.seeds or range(1, 101))
    )
    warned = []
    for name, done in audits:
        warned.append({(finding.check, finding.code) for finding in done.findings if finding.severity != "info"})
        print(f"{name}: {sorted(warned[-1]) or 'quiet'}", flush=True)
    for (check, code), count in Counter(warning for warnings in warned for warning in warnings).most_common():
        report(f"audits with {check}: {code}", count)
    report(f"share of {len(warned)} audits with any warning", np.mean(list(map(bool, warned))), at_most=0.1)


if __name__ == "__main__":
    main()
