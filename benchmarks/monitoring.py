"""Watching a model month by month on real tables: false alarms, misses, and NannyML's default threshold beside them."""

import argparse
import io
import subprocess
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import logit, ndtri
from sklearn.linear_model import LogisticRegression

from audits.checks import monitoring
from audits.data.history import Champion, History
from audits.data.loading import load_table
from audits.data.records import Records
from audits.data.track import champion_track, ledger_of
from audits.evidence import ModelEvidence
from audits.scorers import Candidate
from audits.spec import Spec
from benchmarks.harness import reference_table, report
from benchmarks.months import COLUMNS, SOURCES, dated, table
from riskmodels import BoostedClassifier
from riskmodels.metrics.ranking import auc

OUTCOMES, CASES, TESTED = 1000, 200, 0.3
BEFORE, AFTER = 0.78, 0.70
POLICIES = ("everyone is tested", "people choose the tests", "the champion takes over the choice")


def scored_pool(frame, seed):
    """A model of 3,000 rows, and the other rows with its risk."""
    frame = frame.sample(frac=1, random_state=seed)
    taught, pool = frame.iloc[:3000], frame.iloc[3000:]
    model = BoostedClassifier(random_state=seed).fit(taught.drop(columns="y"), taught["y"])
    return model, pool[["y"]].assign(risk=model.predict_proba(pool)[:, 1])


def looks(model, months):
    """The warnings of each month after the first, on which the model was accepted. Only the watch is run."""
    selective = "tested" in months[0]
    spec = Spec(name="a", data="a.csv", columns=COLUMNS | ({"decision": "tested"} if selective else {}))
    champion = None
    for month, rows in enumerate(months):
        records, risk = Records(spec, load_table(spec, dated(rows, month))), rows["risk"].to_numpy()
        if champion is None:
            champion = Champion("1", "boosted", [], np.empty(0), ledger=ledger_of(records, risk, accepted=True))
            continue
        incumbent = Candidate("champion", "", "", model, risk, {}, {})
        evidence = ModelEvidence(records, History(champion=champion), incumbent=incumbent)
        track = champion_track(evidence, incumbent)
        findings = monitoring.check(replace(evidence, track=track)).findings
        champion = replace(champion, ledger=track.ledger)
        yield {finding.code for finding in findings if finding.severity != "info"}


def selected(pool, by_champion, rng):
    """People see something of the outcome that the table lacks; the champion takes its top rows."""
    rows = pool.sample(round(OUTCOMES / TESTED), replace=True, random_state=rng)
    hunch = ndtri(rows["risk"].rank() / (len(rows) + 1)) + rows["y"] + 1.5 * rng.normal(size=len(rows))
    priority = rows["risk"] if by_champion else hunch
    tested = priority.rank(method="first") > len(rows) - OUTCOMES
    return rows.assign(tested=tested.astype(int), y=rows["y"].where(tested))


def faultless_year(pool, policy, rng):
    if policy == POLICIES[0]:
        return [pool.sample(OUTCOMES, replace=True, random_state=rng) for _ in range(13)]
    return [selected(pool, policy == POLICIES[2] and month > 0, rng) for month in range(13)]


def blurred(pool, wanted, rng):
    """The pool at a fifth of cases, with noise in its risks until they rank as `wanted`, and calibrated again."""
    rows = pd.concat(
        pool[pool["y"] == y].sample(20 * count, replace=True, random_state=rng)
        for y, count in ((1, CASES), (0, OUTCOMES - CASES))
    )
    noise, margin = rng.normal(size=len(rows)), logit(rows["risk"].clip(1e-4, 1 - 1e-4))
    score = margin + noise * brentq(lambda scale: auc(rows["y"], margin + scale * noise) - wanted, 0, 100)
    ranks = ndtri(score.rank() / (len(rows) + 1)).to_numpy()[:, None]
    return rows.assign(risk=LogisticRegression().fit(ranks, rows["y"]).predict_proba(ranks)[:, 1])


def month_of(pool, rng):
    sides = [pool[pool["y"] == y].sample(count, random_state=rng) for y, count in ((1, CASES), (0, OUTCOMES - CASES))]
    return pd.concat(sides).sample(frac=1, random_state=rng)


def strong_tables():
    """Those on which a model reaches an AUC of 0.78."""
    beans, loans = reference_table("dry_bean"), reference_table("hmeq")
    yield from (table(name) for name in ("adult_train", "bank_marketing", "acs_connecticut"))
    yield beans.drop(columns="class").assign(y=(beans["class"] == beans["class"].mode()[0]).astype(int))
    yield loans.rename(columns={"Default": "y"})


def nannyml(python, years):
    """For each year, the months after its reference in which NannyML alerts."""
    rows = pd.concat(
        rows.assign(year=year, month=month, reference=month < reference)
        for year, (months, reference) in enumerate(years)
        for month, rows in enumerate(months)
    )
    script = Path(__file__).with_name("peers") / "nannyml_alerts.py"
    done = subprocess.run(
        [python, "-I", script], input=rows.to_csv(index=False), capture_output=True, text=True, check=True
    )
    return pd.read_csv(io.StringIO(done.stdout))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(20))
    parser.add_argument("--nannyml", metavar="PYTHON", help="The Python of an environment that has NannyML.")
    arguments = parser.parse_args()

    warned = {policy: [] for policy in POLICIES}
    for seed, name in product(arguments.seeds, SOURCES):
        (model, pool), rng = scored_pool(table(name), seed), np.random.default_rng(seed)
        for policy in POLICIES:
            warned[policy].append(set().union(*looks(model, faultless_year(pool, policy, rng))))
            if warned[policy][-1]:
                print(f"{name}, seed {seed}, {policy}: {sorted(warned[policy][-1])}", flush=True)
    for policy, years in warned.items():
        report(
            f"Of {len(years)} faultless years in which {policy}, warned", np.mean(list(map(bool, years))), at_most=0.05
        )

    falls, steady, found, alarmed = [], [], [], []
    for seed, frame in product(arguments.seeds, strong_tables()):
        (model, pool), rng = scored_pool(frame, seed), np.random.default_rng(seed)
        before, after = blurred(pool, BEFORE, rng), blurred(pool, AFTER, rng)
        good = [month_of(before, rng) for _ in range(18)]
        falls.append((good[: 3 + seed % 7] + [month_of(after, rng) for _ in range(2)], 3 + seed % 7))
        found.append(any("performance_fell" in codes for codes in list(looks(model, falls[-1][0]))[-2:]))
        steady.append((good, 6))
        alarmed.append(any(list(looks(model, good))[-12:]))
    report(f"Of {len(found)} falls from {BEFORE} to {AFTER}, found within two months", np.mean(found), at_least=0.8)
    report(f"Of {len(alarmed)} years that stay at {BEFORE}, warned", np.mean(alarmed), at_most=0.05)
    if arguments.nannyml:
        for what, years in (("falls found within two months", falls), ("steady years warned", steady)):
            report(f"NannyML, {what}", nannyml(arguments.nannyml, years).groupby("year")["alert"].any().mean())


if __name__ == "__main__":
    main()
