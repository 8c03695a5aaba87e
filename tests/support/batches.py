import numpy as np
import pandas as pd
from scipy.special import expit

from audits.data.history import History
from audits.data.loading import load_table
from audits.data.records import Records
from audits.evidence import Evidence
from audits.spec import Spec

ROLES = {"id": "id", "decision": "inspected", "outcome": "violation"}


def batch(seed, rows=2000):
    """Inspections with a skewed number, gaps that fall at random and a category. Every batch is of one population."""
    rng = np.random.default_rng(seed)
    weight, inspected = rng.normal(size=rows), rng.random(rows) < 0.6
    return pd.DataFrame(
        {
            "id": [f"T{seed}-{i}" for i in range(rows)],
            "weight": weight,
            "price": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(size=rows)),
            "port": rng.choice(["north", "south", "west"], rows, p=[0.5, 0.3, 0.2]),
            "inspected": inspected.astype(float),
            "violation": np.where(inspected, rng.random(rows) < expit(weight - 1), np.nan),
        }
    )


def evidence_of(current, reference=None, champion=None, columns=ROLES, **sections):
    """As the flow reads it. The reference is the champion's training rows if there is one, else the spec's."""
    if reference is not None and champion is None:
        sections["shift"] = {"reference": "earlier.csv"}
    spec = Spec(name="test", data="test.csv", columns=columns, **sections)
    earlier = None if reference is None else load_table(spec, reference)
    table = load_table(spec, current, known=earlier.rules if earlier else None)
    return Evidence(Records(spec, table), History(earlier, champion))


def alerts(result):
    return {(finding.code, finding.subject) for finding in result.findings if finding.severity != "info"}
