"""Ways for a model to recognise a row instead of judging it: identifiers, and copies of rows."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

FEWEST_VALUES = 30
NAMES_AN_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|ssn)$|^id[\W_])|[a-z](Id|ID)$")
BY_CHANCE = 1e-4


def is_identifier(values: pd.Series) -> bool:
    """Text that differs in nearly every row, or whole numbers that were handed out rather than measured."""
    seen = values.dropna()
    distinct = seen.nunique()
    if distinct < FEWEST_VALUES or (is_numeric_dtype(seen) and (seen % 1 != 0).any()):
        return False
    if NAMES_AN_IDENTIFIER.search(str(values.name)) and distinct >= max(0.1 * len(seen), min(100, len(seen))):
        return True
    if not is_numeric_dtype(seen):
        return distinct >= 0.9 * len(seen)
    # Measured numbers that lie this close together would often coincide.
    low, high = seen.quantile([0.25, 0.75])
    middle = seen[seen.between(low, high)]
    possible = high - low + 1
    expected_repeats = len(middle) + possible * np.expm1(-len(middle) / possible)
    return bool(expected_repeats >= 10 and middle.duplicated().sum() <= 0.1 * expected_repeats)


def copies(frame: pd.DataFrame) -> np.ndarray:
    """For each row that is a copy of another, a number that it shares with its copies; -1 for the other rows.

    Equal rows are copies only where coincidence cannot explain them: their values are rare enough together, and there
    are not as many near misses, which differ in the most varied column alone.
    """
    none = np.full(len(frame), -1)
    if frame.shape[1] < 2:
        return none
    log_chance, variety = np.zeros(len(frame)), []
    for _, values in frame.items():
        codes = pd.factorize(values)[0] + 1
        log_share = np.log(np.bincount(codes)[codes] / len(frame))
        log_chance += log_share
        variety.append(-log_share.mean())
    distinctive = log_chance + np.log(len(frame)) < np.log(BY_CHANCE)
    whole = pd.util.hash_pandas_object(frame, index=False)
    copied = distinctive & whole.duplicated(keep=False).to_numpy()
    if not copied.any():
        return none
    nearly = pd.util.hash_pandas_object(frame.drop(columns=frame.columns[np.argmax(variety)]), index=False)
    resembling = distinctive & nearly.duplicated(keep=False).to_numpy()
    return np.where(copied, pd.factorize(whole)[0], -1) if 2 * copied.sum() > resembling.sum() else none
