"""How good the challenger is for everyone, on real tables where only the tested have an outcome.

python -m benchmarks.challenger [design|report] [ALPHA] [SEED]
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from audits.catalogue import RECIPES, Attempt
from audits.data.loading import load_table
from audits.data.records import Records
from audits.evidence import Evidence
from audits.measures import plain_auc_on
from audits.spec import Spec
from audits.training.contest import hold_contest
from audits.training.fitting import fit_candidate, fit_training_selection
from benchmarks.harness import report
from benchmarks.trial import DESIGN_TABLES, REPORT_TABLES, trial

ROWS = 20_000


def fitted(name, alpha, seed):
    """The evidence, every candidate, and everyone's true outcome."""
    past = trial(name, ROWS, alpha=alpha, seed=seed)
    spec = Spec(
        name="trial",
        data="trial.csv",
        columns={"id": "row", "decision": "chosen", "outcome": "found", "sensitive": ["group"]},
        constraints={"prevalence": past.prevalence, "anchors": past.anchors},
    )
    frame = past.X.assign(row=past.X.index, chosen=past.tested, found=past.y, group=past.group)
    evidence = Evidence(Records(spec, load_table(spec, frame)))
    selection = fit_training_selection(evidence)
    return evidence, [fit_candidate(recipe, evidence, selection) for recipe in RECIPES.values()], past.outcome


def judged(evidence, candidates, outcome):
    """The challenger beside the candidate that does best among the tested validation rows."""
    contest, records = hold_contest(evidence, (), Attempt(), *candidates).output, evidence.records
    rows = records.held_out
    aucs = {each.name: roc_auc_score(outcome[rows], each.risk[rows]) for each in contest.candidates}
    among_tested = max(contest.candidates, key=lambda each: plain_auc_on(records, records.validation, each.risk))
    line = {"best": max(aucs, key=aucs.get), "promoted": contest.promotion.promote}
    for key, model in (("pick", contest.challenger), ("tested", among_tested)):
        size = model.risk[rows].mean() / outcome[rows].mean()
        line |= {key: model.name, f"{key} gap": max(aucs.values()) - aucs[model.name], f"{key} size": size}
    return line


def main(half="report", alpha=3, seed=0):
    tables = DESIGN_TABLES if half == "design" else REPORT_TABLES
    lines = pd.DataFrame([judged(*fitted(name, float(alpha), int(seed))) for name in tables], tables)
    print(lines.round(4).to_string())
    report("AUC over everyone below the best candidate's", lines["pick gap"].mean(), at_most=0.005)
    report("  if picked among the tested", lines["tested gap"].mean())
    report("Largest factor by which the mean risk is off", np.exp(np.log(lines["pick size"]).abs().max()))


if __name__ == "__main__":
    main(*sys.argv[1:])
