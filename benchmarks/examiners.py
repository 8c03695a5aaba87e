"""Examiners on real tables: false alarms, power, and Chicago's food inspections.

python -m benchmarks.examiners alike|unlike [design|report] [SEED]
python -m benchmarks.examiners chicago
"""

import sys

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.stats import rankdata
from sklearn.model_selection import cross_val_predict

import flows
from audits.checks.examiners import check
from audits.data.loading import load_table
from audits.data.records import Records
from audits.evidence import Evidence
from audits.spec import Spec
from benchmarks.harness import reference_table, report
from benchmarks.trial import DESIGN_TABLES, REPORT_TABLES, trial

ROWS = 8000
PUBLISHED_DAYS = 7.44


def assignments(past, count, rng):
    """Ways to give examiners unlike rows. Each reads only the table's features."""
    trees = LGBMClassifier(n_estimators=60, num_leaves=15, verbose=-1, n_jobs=1)
    risk = cross_val_predict(trees, past.X, past.outcome, cv=2, method="predict_proba")[:, 1]
    first, second = (pd.factorize(past.X[name], sort=True)[0] for name in past.anchors)

    def blurred(values, blur):
        place = rankdata(values) / len(values) + blur * rng.normal(size=len(values))
        return (rankdata(place, "ordinal") - 1) * count // len(values)

    cells = pd.factorize(pd.MultiIndex.from_arrays([rankdata(each) * 8 // len(each) for each in (first, second)]))[0]
    territory = rng.permutation(max(cells.max() + 1, count))[cells] % count
    return {
        "by risk": blurred(risk, 0.2),
        "by the strongest features": blurred(rankdata(first) * rankdata(second), 0.1),
        "territories, a fifth swapped": np.where(rng.random(len(risk)) < 0.2, rng.permutation(territory), territory),
        "strict territories": territory,
    }


def flagged(X, outcome, examiner):
    spec = Spec(name="trial", data="trial.csv", columns={"id": "row", "outcome": "found", "examiner": "examiner"})
    frame = X.assign(row=X.index, found=outcome, examiner=examiner)
    return bool(check(Evidence(Records(spec, load_table(spec, frame)))).findings)


def simulated(kind, half="report", seed=0):
    """With `unlike`, every third examiner overlooks half of the cases."""
    rng, lines = np.random.default_rng(int(seed)), []
    for place, name in enumerate(DESIGN_TABLES if half == "design" else REPORT_TABLES):
        past, count = trial(name, ROWS, seed=int(seed)), (6, 40)[(place + int(seed)) % 2]
        for way, examiner in assignments(past, count, rng).items():
            overlooked = (kind == "unlike") & (examiner % 3 == 1) & (rng.random(len(examiner)) < 0.5)
            lines.append((name, count, way, flagged(past.X, past.outcome * ~overlooked, examiner)))
            print(*lines[-1], flush=True)
    found = [line[-1] for line in lines]
    report(f"Flagged, of {len(found)}", np.mean(found), at_most=0.05 if kind == "alike" else None)


def days_earlier(rows, risk):
    """The city's measure: make the same visits on the same days, the riskiest first."""
    found = rows["critical_found"].to_numpy() == 1
    days = (rows["Inspection_Date"] - rows["Inspection_Date"].min()).dt.days.to_numpy()
    reordered = np.empty(len(days))
    reordered[np.argsort(-risk, kind="stable")] = np.sort(days)
    return (days - reordered)[found].mean()


def chicago():
    frame = reference_table("chicago_food").astype({"Inspection_Date": "datetime64[s]"})
    before, later = frame[frame["Inspection_Date"] < "2014-07-01"], frame[frame["Inspection_Date"] >= "2014-07-01"]
    print(f"{later['critical_found'].sum()} violations in {len(later):,} inspections; published: {PUBLISHED_DAYS} days")
    columns = {"id": "Inspection_ID", "entity": "License", "time": "Inspection_Date", "outcome": "critical_found"}
    roles = {
        "a feature": {},
        "ignored": {"ignore": ["Inspector_Assigned"]},
        "examiner": {"examiner": "Inspector_Assigned"},
    }
    for role, more in roles.items():
        result = flows.audit(before, columns=columns | more)
        for name, model in result.models.items():
            chosen = " (the challenger)" * (name == result.audit.contest.promotion.challenger)
            report(
                f"Days earlier, inspector {role}, {name}{chosen}", days_earlier(later, model.predict_proba(later)[:, 1])
            )


if __name__ == "__main__":
    chicago() if sys.argv[1] == "chicago" else simulated(*sys.argv[1:])
