"""Little's test of whether values are missing completely at random."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import qr
from scipy.special import chdtrc

from riskmodels.encoding import Encoder

MOST_LEVELS = 20  # Each level is one more row and column of the covariance that EM inverts.
MOST_ITERATIONS = 200  # EM crawls where most values are missing, and the time must stay bounded.
TOLERANCE = 1e-6  # In standard deviations. It gives the statistic of R's naniar within 0.0001.
RIDGE = 1e-9  # Keeps the covariance invertible where columns are all but collinear.


@dataclass(frozen=True)
class LittlesTest:
    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True)
class _Batch:
    """The rows that lack equally many values, so that their small linear systems are solved in one call."""

    rows: np.ndarray
    pattern: np.ndarray
    """Each row's index into `lacking`."""
    lacking: np.ndarray
    """For each pattern, the columns that it lacks."""


def littles_test(frame: Any) -> LittlesTest:
    """Compare the means of each pattern of gaps with those estimated by EM for the whole table.

    Levels enter as indicators. The chi-squared p-value assumes normal columns and is too small with skewed or rare
    binary ones, so prefer `mcar_test` for a decision. A table without gaps gives a p-value of 1.

    References
    ----------
    Little (1988), A test of missing completely at random for multivariate data with missing values.

    Examples
    --------
    >>> import pandas as pd
    >>> age = np.arange(100.0)
    >>> littles_test(pd.DataFrame({"age": age, "income": np.where(age < 70, age % 7, np.nan)})).p_value < 0.001
    True
    """
    encoder = Encoder.fit(frame)
    codes = encoder.codes(frame)
    values = _standard_terms(encoder, codes)
    if values.size == 0:
        return LittlesTest(0.0, 0, 1.0)
    packed = np.ascontiguousarray(np.packbits(np.isnan(codes), axis=1))
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    lacks = np.isnan(values[first])
    df = int((~lacks).sum() - values.shape[1])
    if df <= 0:
        return LittlesTest(0.0, 0, 1.0)
    residuals, precision = _fit_normal(values, _batches(lacks, pattern))
    # With gaps at their conditional means, the full precision matrix gives the distance in the observed columns.
    sums = np.column_stack([np.bincount(pattern, column) for column in residuals.T])
    statistic = float((((sums @ precision) * sums).sum(axis=1) / np.bincount(pattern)).sum())
    return LittlesTest(statistic, df, float(chdtrc(df, statistic)))


def _standard_terms(encoder: Encoder, codes: np.ndarray) -> np.ndarray:
    """Standardised numbers and level indicators, less those that are constant or follow from the others."""
    terms = []
    for column, values in zip(encoder.columns, codes.T, strict=True):
        if column.counts is None:
            terms.append(values)
        else:
            common = min(MOST_LEVELS, len(column.counts) - 1, sum(count > 1 for count in column.counts))
            terms += [np.where(np.isnan(values), np.nan, values == level) for level in range(common)]
    seen = [(term, term[~np.isnan(term)]) for term in terms]
    terms = [(term - known.mean()) / known.std() for term, known in seen if len(known) and np.ptp(known) > 0]
    if not terms:
        return np.empty((len(codes), 0))
    matrix = np.column_stack(terms)
    filled = np.nan_to_num(matrix)
    triangle, order = qr(filled.T @ filled, mode="r", pivoting=True)
    pivots = np.abs(triangle.diagonal())
    return matrix[:, np.sort(order[pivots > 1e-10 * pivots[0]])]


def _batches(lacks: np.ndarray, pattern: np.ndarray) -> list[_Batch]:
    gaps = lacks.sum(axis=1)
    batches = []
    for count in np.unique(gaps[gaps > 0]):
        patterns, rows = np.flatnonzero(gaps == count), np.flatnonzero(gaps[pattern] == count)
        lacking = np.nonzero(lacks[patterns])[1].reshape(-1, count)
        batches.append(_Batch(rows, patterns.searchsorted(pattern[rows]), lacking))
    return batches


def _fit_normal(values: np.ndarray, batches: list[_Batch]) -> tuple[np.ndarray, np.ndarray]:
    """EM for a multivariate normal: each row less the mean, with gaps at their conditional means, and the precision."""
    rows, width = values.shape
    known, filled = np.ascontiguousarray(~np.isnan(values), dtype=float), np.ascontiguousarray(np.nan_to_num(values))
    mean, covariance = np.zeros(width), _starting_covariance(filled, known)
    for _ in range(MOST_ITERATIONS):
        precision = np.linalg.inv(covariance + RIDGE * np.eye(width))
        residuals = (filled - mean) * known
        uncertainty = _e_step(residuals, precision, batches)
        step = residuals.mean(axis=0)
        updated = (residuals.T @ residuals + uncertainty) / rows - np.outer(step, step)
        if max(np.abs(step).max(), np.abs(updated - covariance).max()) < TOLERANCE:
            break
        mean, covariance = mean + step, updated
    return residuals, precision


def _starting_covariance(filled: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The pairwise covariance, made positive definite."""
    eigenvalues, vectors = np.linalg.eigh(filled.T @ filled / np.maximum(known.T @ known, 1))
    return (vectors * np.maximum(eigenvalues, 0.01)) @ vectors.T


def _e_step(residuals: np.ndarray, precision: np.ndarray, batches: list[_Batch]) -> np.ndarray:
    """Put each gap's conditional mean in its place, and return the sum of the rows' conditional covariances."""
    width = len(precision)
    pull, uncertainty = residuals @ precision, np.zeros(width * width)
    for batch in batches:
        block = batch.lacking[:, :, None] * width + batch.lacking[:, None, :]
        conditional = np.linalg.inv(precision.take(block))
        cells = batch.rows[:, None] * width + batch.lacking[batch.pattern]
        residuals.put(cells, -np.einsum("rij,rj->ri", conditional[batch.pattern], pull.take(cells)))
        weighted = conditional * np.bincount(batch.pattern)[:, None, None]
        uncertainty += np.bincount(block.ravel(), weighted.ravel(), width * width)
    return uncertainty.reshape(width, width)
