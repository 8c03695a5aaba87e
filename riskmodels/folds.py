"""Folds that keep each group of rows together."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state


def assign_folds(labels: np.ndarray, folds: int, *, groups: Any = None, random_state: Any = None) -> np.ndarray:
    """Each row's fold. A group stays in one fold, and every label is spread as evenly as the groups allow."""
    group = np.arange(len(labels)) if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
    group_label = np.zeros(group.max() + 1, dtype=np.int64)
    np.maximum.at(group_label, group, labels)
    dealt = np.lexsort((check_random_state(random_state).random(len(group_label)), group_label))
    group_fold = np.empty_like(group_label)
    group_fold[dealt] = np.arange(len(dealt)) % folds
    return group_fold[group]


def number_groups(groups: Any, rows: int) -> np.ndarray:
    """Groups numbered from 0. A row with a gap, or without `groups`, is one of its own."""
    codes = np.arange(rows) if groups is None else pd.factorize(np.asarray(groups).ravel())[0]
    return np.where(codes < 0, np.cumsum(codes < 0) + codes.max(), codes)
