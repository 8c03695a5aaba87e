"""Defects named, false alarms and time on sound and defective models of real tables; beside Deepchecks, if given."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from benchmarks.harness import report, timed
from benchmarks.planted_models import DEFECTS, cases
from flows import audit

APPROVED = 0.7
WITHOUT_PEER = ("not monotone", "reads the group", "jumpy")
"""The defects for which Deepchecks' suite has no check."""


def selective(validation, model, seed):
    """Outcomes only for those who were approved: by the model, by chance and by what only the decision makers saw."""
    margin = logit(model.predict_proba(validation)[:, 1])
    doubt = margin / margin.std() + 0.5 * validation["y"] + np.random.default_rng(seed).normal(size=len(margin))
    approved = doubt < np.quantile(doubt, APPROVED)
    return validation.assign(approved=approved.astype(int), y=validation["y"].where(approved))


def audited(table, model, development, validation, seed, *, hide):
    model.fit(development.drop(columns="y"), development["y"])
    line = {"table": table, "family": model.family, "defect": model.defect}
    line["auc"] = roc_auc_score(validation["y"], model.predict_proba(validation)[:, 1])
    columns, constraints = {"outcome": "y", "sensitive": ["group"]}, {"monotone": {model.source.rising: "rises"}}
    if hide:
        columns["decision"], constraints["prevalence"] = "approved", validation["y"].mean()
        development, validation = development.assign(approved=1), selective(validation, model, seed)
    with tempfile.TemporaryDirectory() as folder:
        development.to_parquet(reference := Path(folder, "development.parquet"))
        spec = {"columns": columns, "constraints": constraints, "shift": {"reference": reference}, "train": False}
        run = timed(audit, validation, spec, model=model)
    # What is found in the table itself, such as a code for a gap, says nothing about the model.
    findings = [f for s in run.value.audit.sections if s.question == "models" for f in s.result.findings]
    alarms = [finding for finding in findings if finding.severity != "info"]
    column = {"not monotone": model.source.rising, "blind segment": model.source.segment[0]}.get(model.defect)
    named = any(f.code == DEFECTS.get(model.defect) and column in (None, f.subject) for f in alarms)
    return line | {"seconds": run.cpu, "alarms": sorted({finding.code for finding in alarms}), "named": named}


def summarise(lines):
    sound, defective = lines[lines["defect"] == ""], lines[lines["defect"] != ""]
    print(defective.groupby("defect")["named"].agg(["sum", "count"]))
    report(f"share of {len(sound)} sound models with a warning", sound["alarms"].map(bool).mean(), at_most=0.1)
    report(f"share of {len(defective)} defects named", defective["named"].mean(), at_least=0.9)


def compare(lines, peer):
    """Any failed check of the peer counts as finding the defect, whether it names it or not."""
    both = lines.merge(peer, on=["table", "family", "defect"], suffixes=("", "_peer"))
    report("largest gap between a model's AUC in the two environments", (both["auc"] - both["auc_peer"]).abs().max())
    sound, theirs = both["defect"] == "", both["alarms_peer"].map(bool)
    errors = pd.DataFrame(
        {"riskscope": np.where(sound, both["alarms"].map(bool), ~both["named"]), "peer": theirs == sound}
    )
    kinds = np.select([sound, both["defect"].isin(WITHOUT_PEER)], ["false alarms", "misses, no check"], "misses")
    print(errors.groupby(kinds).agg(["sum", "count"]), both[["seconds", "seconds_peer"]].mean(), sep="\n")
    report("errors over the peer's", errors["riskscope"].sum() / errors["peer"].sum(), at_most=0.5)
    report("CPU time over the peer's", both["seconds"].sum() / both["seconds_peer"].sum(), at_most=0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--selective", action="store_true", help="Know the outcomes of the approved rows only.")
    parser.add_argument("--peer", type=Path, help="What benchmarks.peers.deepchecks_suite printed for the one seed.")
    parser.add_argument("--defects", nargs="*", choices=DEFECTS, default=list(DEFECTS), help="Plant only these.")
    arguments, lines = parser.parse_args(), []
    for seed in arguments.seeds:
        for case in (case for case in cases(seed) if case[1].defect in ("", *arguments.defects)):
            lines.append(audited(*case, seed, hide=arguments.selective))
            print(json.dumps(lines[-1]), flush=True)
    summarise(pd.DataFrame(lines))
    if arguments.peer:
        compare(pd.DataFrame(lines), pd.read_json(arguments.peer, lines=True))


if __name__ == "__main__":
    main()
