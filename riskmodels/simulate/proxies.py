"""A test bed for counterfactual features, in which two proxies mix a cause of the outcome with an effect of it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.utils import check_random_state


def proxy_table(rows: int, coupling: float, *, random_state: Any = None) -> tuple[pd.DataFrame, np.ndarray]:
    """A table with the stable column g and the proxies a and b, and its outcome.

    `coupling` is how strongly the outcome moves its effect; a shift changes it. The column g is a poor reading of the
    cause. The sum of the proxies is a good one, and their difference is the effect.
    """
    rng = check_random_state(random_state)
    cause, noise = rng.normal(size=rows), rng.normal(size=(3, rows))
    y = (rng.random(rows) < expit(3 * cause)).astype(int)
    reading, effect = cause + 0.3 * noise[1], coupling * (2 * y - 1) + noise[2]
    proxies = {"a": (reading + effect) / np.sqrt(2), "b": (reading - effect) / np.sqrt(2)}
    return pd.DataFrame({"g": cause + 1.5 * noise[0], **proxies}), y
