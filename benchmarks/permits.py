"""A table for timing that no method was tuned to: simulated permits with skewed, gappy, correlated columns."""

import numpy as np
import pandas as pd
from scipy.special import expit

ROLES = {
    "id": "permit",
    "time": "month",
    "decision": "visited",
    "outcome": "defect",
    "sensitive": ["owner"],
    "category": "use",
}
ANCHORS = ["x0", "x1"]
TABLES = {
    "2,000": {"rows": 2000},
    "20,000": {"rows": 20_000},
    "100,000": {"rows": 100_000},
    "200,000": {"rows": 200_000},
    "1,000,000": {"rows": 1_000_000},
    "wide": {"rows": 20_000, "columns": 300},
    "levels": {"rows": 50_000, "levels": 5000},
}


def permits(rows, *, columns=30, levels=12, seed=0):
    """The table and its prevalence. `columns` counts the roles too; `levels` is the size of the declared category."""
    rng = np.random.default_rng(seed)
    use = rng.choice(levels, rows, p=(weights := 1 / np.arange(3, levels + 3)) / weights.sum())
    owner = rng.choice(3, rows, p=[0.6, 0.3, 0.1])
    numbers = rng.normal(size=(rows, columns - 10)) + 0.5 * rng.normal(size=(rows, 1))
    numbers[:, 2] += 0.4 * owner
    numbers[:, 8:14] += 1.2 * rng.normal(size=(levels, 6))[use]
    kinds = {f"kind{i}": rng.integers(size, size=rows) for i, size in enumerate([2, 4, 8, 20])}
    risk = numbers[:, :6] @ [0.7, 0.6, 0.4, -0.4, 0.3, 0.2] + 0.3 * kinds["kind0"] + rng.normal(size=rows) - 2.4
    visited = rng.random(rows) < expit(risk - 0.3 * numbers[:, 4] + 1.5)
    defect = rng.random(rows) < expit(risk)
    numbers[:, 6::4] = np.exp(numbers[:, 6::4] / 2)
    numbers[:, 5::6][rng.random(numbers[:, 5::6].shape) < 0.1] = np.nan
    frame = pd.DataFrame(numbers.round(3)).add_prefix("x")
    for name, codes in {**kinds, "use": use, "owner": owner}.items():
        frame[name] = pd.Categorical(codes).rename_categories(lambda code, name=name: f"{name} {code}")
    months = pd.period_range("2023-01", periods=30, freq="M").astype(str)
    frame["permit"] = pd.RangeIndex(rows).astype(str).str.zfill(8)
    frame["month"] = pd.Categorical.from_codes(rng.integers(len(months), size=rows), months)
    frame["visited"], frame["defect"] = visited.astype(int), np.where(visited, defect, np.nan)
    return frame, float(expit(risk).mean())
