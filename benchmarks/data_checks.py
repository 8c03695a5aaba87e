"""How often each data check warns where nothing is wrong: python -m benchmarks.data_checks

The rows are real, with their skew, gaps and rare levels. Their months and outcomes are dealt out at random.
"""

import numpy as np

from audits.checks import contract, leakage, missingness, shift
from audits.data.loading import load_table
from audits.data.records import Records
from audits.evidence import Evidence
from audits.spec import Spec
from benchmarks.harness import reference_table, report

TRIES = 50
BUDGETS = {contract: 0.01, leakage: 0.005, missingness: 0.01, shift: 0.02}
TABLES = {
    "nhanes_cholesterol": {"decision": "tested", "outcome": "high_cholesterol"},
    "hmeq": {"outcome": "Default"},
    "compas": {"outcome": "two_year_recid"},
    "heart_four_hospitals": {"outcome": "disease"},
}


def faultless(table, roles, rng):
    rows = table.sample(min(len(table), rng.choice([500, 2000, 5000])), random_state=rng).reset_index(drop=True)
    flags = list(roles.values())
    rows[flags] = rng.permutation(rows[flags].to_numpy())
    rows["month"] = [f"2024-{month:02}" for month in rng.integers(1, 13, len(rows))]
    spec = Spec(name="faultless", data="rows.csv", columns={**roles, "time": "month"})
    return Evidence(Records(spec, load_table(spec, rows)))


def warns(check, evidence):
    """What the reader remarks on, such as a likely code for missing, is in the real rows and no false alarm."""
    remarked = {remark.code for remark in evidence.records.table.remarks}
    return any(f.severity != "info" and f.code not in remarked for f in check.check(evidence).findings)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    warned = []
    for name, roles in TABLES.items():
        table = reference_table(name)
        for _ in range(TRIES):
            evidence = faultless(table, roles, rng)
            warned.append([warns(check, evidence) for check in BUDGETS])
    for (check, budget), share in zip(BUDGETS.items(), np.mean(warned, axis=0), strict=True):
        report(f"{check.__name__.split('.')[-1]}: share of {len(warned)} tables with a warning", share, at_most=budget)
