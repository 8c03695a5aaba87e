"""Why a model that can only be called gave each row its risk: Shapley values, from the shap library."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import shap

BACKGROUND_ROWS = 24  # Each one more costs as much again as the first. These place a typical value to about 0.2 sd.
ROWS_AT_ONCE = 400  # With the background, they fill one batch of the model's.

type Predict = Callable[[pd.DataFrame], np.ndarray]


def typical_rows(predict: Predict, rows: pd.DataFrame) -> pd.DataFrame:
    """Evenly spread from the safest to the riskiest, so that a few stand for all."""
    middles = (np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS
    return rows.iloc[np.argsort(predict(rows), kind="stable")[(middles * len(rows)).astype(int)]]


def shapley_values(predict: Predict, rows: pd.DataFrame, background: pd.DataFrame, seed: int) -> pd.DataFrame:
    """How far each column raises each row's risk above the background's mean. Exact up to pairwise interactions."""
    parts = (rows.iloc[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))
    values = np.concatenate([_of_part(predict, part, background, seed) for part in parts])
    # A column that the model ignores must not become a reason by rounding.
    values[np.abs(values) <= 1e-6 * np.abs(values).max(axis=1, keepdims=True)] = 0
    return pd.DataFrame(values, rows.index, rows.columns)


def _of_part(predict: Predict, rows: pd.DataFrame, background: pd.DataFrame, seed: int) -> np.ndarray:
    """Row by row, shap would call the model once for each. So it plays one game, whose outputs are all the rows."""
    both, columns = pd.concat([rows, background], ignore_index=True), rows.shape[1]
    own = both.iloc[np.repeat(np.arange(len(rows)), len(background))].reset_index(drop=True)
    typical = both.iloc[np.tile(np.arange(len(rows), len(both)), len(rows))].reset_index(drop=True)

    def risks(coalitions: np.ndarray) -> np.ndarray:
        mixed = (own.assign(**typical.loc[:, kept == 0]) for kept in coalitions)
        return np.array([predict(frame).reshape(len(rows), -1).mean(axis=1) for frame in mixed])

    explainer = shap.PermutationExplainer(risks, np.zeros((1, columns)), seed=seed)
    explanation = explainer(np.ones((1, columns)), max_evals=2 * columns + 1, silent=True)
    return np.reshape(explanation.values, (columns, len(rows))).T
