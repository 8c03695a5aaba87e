"""Ways for a model to recognise a row instead of judging it: identifiers, and copies of rows."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from expectations.digests import digests
from expectations.roles import Roles

FEWEST_VALUES = 30  # With fewer, a model cannot single out many rows by it, and it may well be a category.
NAMES_AN_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|ssn)$|^id[\W_])|[a-z](Id|ID)$")
NAMES_A_NUMBER = re.compile(r"(?i:(^|[\W_])(no|nr|number|ref|reference|serial)\.?$)|[a-z](No|Nr|Number|Ref)$")
BY_CHANCE = 2e-3  # The most twins that a row may expect in a table of independent columns, to count as distinctive.


def identifiers(frame: pd.DataFrame, roles: Roles) -> list[str]:
    """The features that name a row or a subject. One that the spec calls a code is not judged by its name."""
    codes = (*roles.categorical, roles.category)
    features = [name for name in roles.features_of(list(frame.columns)) if name in frame]
    return [name for name in features if _is_identifier(frame[name], "" if name in codes else name)]


def _is_identifier(values: pd.Series, name: str) -> bool:
    """Text that differs in nearly every row, or whole numbers that were handed out rather than measured."""
    seen = values.dropna()
    if is_datetime64_any_dtype(seen) or (is_numeric_dtype(seen) and (seen != seen.round()).any()):
        return False
    if (distinct := seen.nunique()) < FEWEST_VALUES:
        return False
    if NAMES_AN_IDENTIFIER.search(name) and distinct >= max(0.1 * len(seen), min(100, len(seen))):
        return True
    if not is_numeric_dtype(seen) or NAMES_A_NUMBER.search(name):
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
    log_chance, entropies = np.zeros(len(frame)), []
    for _, values in frame.items():
        codes = pd.factorize(values)[0] + 1
        log_share = np.log(np.maximum(np.bincount(codes) - 1, 1) / len(frame))[codes]
        log_chance += log_share
        entropies.append(-log_share.mean())
    distinctive = log_chance + np.log(len(frame)) < np.log(BY_CHANCE)
    whole = pd.factorize(digests(frame))[0]
    equals = np.bincount(whole)[whole]
    copied = distinctive & (equals > 1)
    if not copied.any():
        return none
    nearly = pd.factorize(digests(frame.drop(columns=frame.columns[np.argmax(entropies)])))[0]
    near_miss = np.bincount(nearly)[nearly] > equals
    # From the rarest rows on, for as long as copies outnumber near misses.
    order = np.argsort(log_chance, kind="stable")
    surplus = np.cumsum(np.where(near_miss, -1, copied)[order])
    if surplus.max() <= 0:
        return none
    return np.where(copied & (log_chance <= log_chance[order[surplus.argmax()]]), whole, -1)
