"""Waste transports, some of them metal that is declared as paper."""

import numpy as np
import pandas as pd

COLUMNS = {"id": "id", "category": "waste", "outcome": "violation"}


def transports(rows=1500, seed=0):
    """The table, and which rows are falsely declared."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=rows)
    false = (kind == 2) & (rng.random(rows) < 0.06)
    frame = pd.DataFrame(
        {
            "id": [f"{i:06d}" for i in range(rows)],
            "weight": (np.array([10, 20, 40])[kind] + 2 * rng.normal(size=rows)).round(2),
            "truck": np.where(rng.random(rows) < 0.9, np.array(["van", "van", "tipper"])[kind], "other"),
            "hour": rng.integers(24, size=rows),
            "waste": np.where(false, "paper", np.array(["paper", "glass", "metal"])[kind]),
            "violation": (rng.random(rows) < np.array([0.03, 0.1, 0.9])[kind]).astype(float),
        }
    )
    return frame, false


def judgements_on(queue, answer="confirmed", true_category=None):
    return queue[["key", "fingerprint", "declared", "score"]].assign(answer=answer, true_category=true_category)
