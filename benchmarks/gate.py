"""The promotion gate on real tables, in real workspaces: what it lets through, and whether it stays alive."""

import argparse
import shutil
import tempfile
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import report
from benchmarks.months import COLUMNS, FAULTS, GROSS, SOURCES, dated, deal, spoiled, table
from riskmodels.metrics.ranking import auc
from tests.support.command import Project
from tests.support.runs import alarms, doubts, run_here

FIRST_ROWS, MONTH_ROWS = 2000, 1000


def gain_on(clean, contest):
    """The challenger's AUC less the champion's, on sound rows that neither has seen."""
    challenger, champion = (
        auc(clean["y"], each.model.predict_proba(clean)[:, 1]) for each in (contest.challenger, contest.incumbent)
    )
    return challenger - champion


def run(project, batches, growing, clean):
    audit = run_here(project.write(pd.concat(batches) if growing else batches[-1], columns=COLUMNS))
    contest = audit.contest
    won = bool(contest and contest.incumbent and (contest.promotion.promote or contest.promotion.waiting))
    return {
        "won": won,
        "promoted": won and contest.promotion.promote,
        "gain": gain_on(clean, contest) if contest and contest.incumbent and contest.challenger else np.nan,
        "alarms": sorted(code for code, _ in alarms(audit) if code != "challenger_held"),
        "doubts": sorted(doubts(audit)) if contest else [],
    }


def year(folder, name, seed, fault, others):
    """One batch has the `fault` and is mended a month later. Each of the `others` strikes a copy of that month."""
    months, clean = deal(name, [FIRST_ROWS] + [MONTH_ROWS] * 11, seed)
    batches, growing = [dated(rows, month) for month, rows in enumerate(months)], seed % 2 == 1
    project, bad = Project(folder / "year"), np.random.default_rng([seed, len(name)]).integers(1, 9)
    for month in range(12):
        line = {"table": name, "seed": seed, "month": month}
        if month != bad:
            yield line | {"fault": None} | run(project, batches[: month + 1], growing, clean)
            continue
        control = run(
            Project(shutil.copytree(project.folder, folder / "control")), batches[: month + 1], growing, clean
        )
        for each in [*(other for other in others if other != fault), fault]:
            copy = project if each == fault else Project(shutil.copytree(project.folder, folder / each))
            broken = dated(spoiled(months[month], name, each, seed), month)
            result = run(copy, [*batches[:month], broken], growing, clean)
            # Only what the same month does not draw without the fault counts as a report of it.
            yield line | {"fault": each} | result | {"alarms": sorted({*result["alarms"]} - {*control["alarms"]})}


def years(seeds, tables):
    lines, faults = [], cycle(FAULTS)
    for seed, name in product(seeds, tables):
        with tempfile.TemporaryDirectory() as folder:
            for line in year(Path(folder), name, seed, next(faults), FAULTS):
                lines.append(line)
                print(*line.values(), flush=True)
    runs = pd.DataFrame(lines).assign(reported=lambda runs: runs["alarms"].map(bool))
    bad, sound = runs[runs["fault"].notna()], runs[runs["fault"].isna()]
    print(bad.groupby("fault")[["won", "promoted", "reported"]].sum().assign(of=bad["fault"].value_counts()))
    report("Runs", len(runs), at_least=200)
    report("Bad batches", len(bad))
    report("Challengers that won, and would have cost over 0.02", (runs["won"] & (runs["gain"] < -0.02)).sum())
    report("Promotions", runs["promoted"].sum())
    report("The most that a promotion cost on clean rows", -runs["gain"][runs["promoted"]].min(), at_most=0.02)
    report("Gross faults reported", bad["reported"][bad["fault"].isin(list(GROSS))].mean(), at_least=0.95)
    report("Challengers that won on a sound batch", sound["won"].sum())
    report("Of those, held", (sound["won"] & ~sound["promoted"]).sum())


def alive(seeds, tables):
    """The champion has few rows or lacks a column, so that the next challenger is truly better."""
    lines = []
    for seed, name in product(seeds, tables):
        with tempfile.TemporaryDirectory() as folder:
            project, held_out = Project(Path(folder)), 5000
            fitting = min(20_000, len(table(name)) - held_out - 5000)
            (first, *later), clean = deal(name, [(400, 700, 1000, 2000)[seed % 4], fitting, held_out], seed)
            first = first.drop(columns=SOURCES[name].second) if seed % 4 > 1 else first
            if not run_here(project.write(dated(first, 0), columns=COLUMNS)).promoted:
                continue
            batches = [dated(rows, month) for month, rows in enumerate(later, 1)]
            lines.append({"table": name, "seed": seed} | run(project, batches, True, clean))
            print(*lines[-1].values(), flush=True)
    runs = pd.DataFrame(lines)
    for what, most in (("0.025 or more", 1), ("0.025 to 0.04", 0.04)):
        better = runs["promoted"][runs["gain"].between(0.025, most)]
        report(f"Of {len(better)} challengers that are truly better by {what}, promoted", better.mean(), at_least=0.9)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["years", "alive"])
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--tables", nargs="+", default=list(SOURCES))
    arguments = parser.parse_args()
    part, seeds = {"years": (years, range(2)), "alive": (alive, range(8))}[arguments.part]
    part(arguments.seeds or seeds, arguments.tables)


if __name__ == "__main__":
    main()
