"""How often the audit of an existing score warns when the score treats all groups alike, and when it does not."""

import numpy as np
import pandas as pd
from scipy.special import expit

from audits.checks import fairness
from audits.data.loading import load_table
from audits.data.records import Records
from audits.evidence import Evidence
from audits.spec import Spec
from benchmarks.harness import report

AUDITS = 100
SETTINGS = {
    "2 groups, 1,000 rows": {"rows": 1000, "groups": 2},
    "50 groups, 10,000 rows": {"rows": 10_000, "groups": 50},
    "50 groups, 10,000 rows, 5% selected": {"rows": 10_000, "groups": 50, "threshold": 1.645},
    "5 groups, 4,000 rows from 200 entities": {"rows": 4000, "groups": 5, "entities": 200},
}


def audit(seed, *, rows, groups, entities=None, threshold=None, handicap=0.0):
    """Groups of uneven size, a second attribute and strata, so that every test in the check runs."""
    rng = np.random.default_rng(seed)
    entity = rng.integers(entities, size=rows) if entities else np.arange(rows)
    sizes = 1 / np.sqrt(np.arange(1, groups + 1))
    group = rng.choice(groups, rows, p=sizes / sizes.sum())[entity]
    risk = 0.8 * rng.normal(size=rows)[entity] + 0.6 * rng.normal(size=rows)
    frame = pd.DataFrame(
        {
            "entity": entity,
            "group": [f"g{code}" for code in group],
            "sex": rng.choice(["f", "m"], rows)[entity],
            "office": rng.choice(["north", "south", "west"], rows)[entity],
            "score": risk + handicap * (group == 1),
            "outcome": (rng.random(rows) < expit(1.5 * risk - 1)).astype(int),
        }
    )
    columns = {
        "score": "score",
        "outcome": "outcome",
        "sensitive": ["group", "sex"],
        "entity": "entity" if entities else None,
    }
    spec = Spec(name="alike", data="alike.csv", columns=columns, fairness={"within": "office", "threshold": threshold})
    findings = fairness.check(Evidence(Records(spec, load_table(spec, frame)))).findings
    return any(finding.severity != "info" for finding in findings)


def main():
    for name, setting in SETTINGS.items():
        report(
            f"{name}: share of audits that warn",
            np.mean([audit(seed, **setting) for seed in range(AUDITS)]),
            at_most=0.05,
        )
    found = [audit(seed, rows=1000, groups=2, handicap=0.39) for seed in range(AUDITS)]
    report("2 groups, 1,000 rows, a true impact ratio of 0.73: share of audits that warn", np.mean(found))


if __name__ == "__main__":
    main()
