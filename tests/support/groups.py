"""A table in which one feature is a proxy for a group whose outcome is more common."""

import numpy as np
import pandas as pd


def table_with_a_proxy(rows, seed=0):
    rng = np.random.default_rng(seed)
    member, skill = rng.random(rows) < 0.4, rng.normal(size=rows)
    X = pd.DataFrame(
        {"skill": skill, "proxy": 2 * member + rng.normal(size=rows), "port": rng.choice(["a", "b", "c"], rows)}
    )
    y = (1.5 * skill + 2 * member + rng.logistic(size=rows) > 1).astype(int)
    return X, y, pd.DataFrame({"group": np.where(member, "in", "out")})
