"""How often the search for a fairer model warns, and how often the whole population then contradicts it.

The candidates are fitted once for each setting. Each audit draws new rows on which to pick and confirm one.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from audits.catalogue import RECIPES, Attempt
from audits.checks.fairness.score import ExistingScore
from audits.checks.trade_off.alternative import CODE, SURELY_WITHIN, fairer_alternative
from audits.data.loading import load_table
from audits.data.records import Records
from audits.evidence import Evidence, ModelEvidence
from audits.spec import Spec
from audits.training.fitting import fit_candidate
from benchmarks.harness import report
from riskmodels.metrics.ranking import auc

AUDITS, ROWS, POPULATION = 100, 5000, 100_000
SETTINGS = {
    "the true risk, groups alike": (0.0, 0.0),
    "the true risk, a moderate real gap": (0.6, 0.0),
    "the true risk, a wide real gap": (1.0, 0.0),
    "a needless penalty on a proxy": (0.0, 0.3),
}
SPEC = Spec(name="loans", data="loans.csv", columns={"outcome": "y", "score": "score", "sensitive": ["group"]})


def population(real_gap, penalty):
    rng = np.random.default_rng(0)
    member, skill = rng.random(POPULATION) < 0.4, rng.normal(size=POPULATION)
    proxy = 2 * member + rng.normal(size=POPULATION)
    margin = 1.5 * skill + real_gap * (proxy - 0.8) - 1
    frame = pd.DataFrame({"skill": skill, "proxy": proxy, "group": np.where(member, "in", "out")})
    return frame.assign(score=margin + penalty * proxy, y=(rng.random(POPULATION) < expit(margin)).astype(int))


def gap(frame, risk):
    return np.ptp((risk > np.median(risk)).groupby(frame["group"]).mean())


def audits(frame):
    """For each audit, whether it warned, and whether that was false."""
    first = Evidence(Records(SPEC, load_table(SPEC, frame[:ROWS])))
    fitted = [fit_candidate(RECIPES[name], first, Attempt()).output for name in ("conformant", "fair_boost", "scaff")]
    frame = frame[ROWS:].reset_index(drop=True)
    points = [point for model in fitted for point in (model, *model.frontier)]
    risks = [pd.Series(point.model.predict_proba(frame)[:, 1]) for point in points]
    true = [
        auc(frame["y"], risk) > auc(frame["y"], frame["score"]) - SURELY_WITHIN
        and gap(frame, risk) < gap(frame, frame["score"])
        for risk in risks
    ]
    for seed in range(AUDITS):
        rows = frame.sample(ROWS, random_state=seed)
        records = Records(SPEC, load_table(SPEC, rows))
        models = tuple(
            replace(point, name=str(number), risk=risk[rows.index].to_numpy(), frontier=())
            for number, (point, risk) in enumerate(zip(points, risks, strict=True))
        )
        score = ExistingScore(records, "score", False, rows["score"].to_numpy())
        findings = fairer_alternative(ModelEvidence(records, candidates=models), score).findings
        offered = [int(finding.evidence["model"]) for finding in findings if finding.code == CODE]
        yield bool(offered), any(not true[number] for number in offered)


def main():
    for name, setting in SETTINGS.items():
        warned, wrong = np.mean(list(audits(population(*setting))), axis=0)
        report(f"{name}: share of audits that warn", warned)
        report(f"{name}: share that warn falsely", wrong, at_most=0.05)


if __name__ == "__main__":
    main()
