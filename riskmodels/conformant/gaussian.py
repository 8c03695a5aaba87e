"""Integrals over the numbers that a row lacks, under the density exp(shift·z − ½ z·precision·z + slopes[k]·z).

Only the block of the precision matrix that belongs to a row's gaps is factored, and neighbouring rows with the same
gaps share the factor. `pull` is shift − precision·z, with zeros in the gaps of z.
"""

import numpy as np
from numba import njit

# Sums may be reordered. Lest their last bits depend on which kernel a process happened to load first, every callee is
# inlined, and no kernel takes an integer power, which numba compiles once a process.
_kernel = njit(nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy", forceinline=True)


@_kernel
def log_integrals(gaps: np.ndarray, pull: np.ndarray, precision: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """For each row and class, the log of the integral over the gaps, without its powers of 2π."""
    rows, width = gaps.shape
    result = np.zeros((rows, len(slopes)))
    lacking, factor, solved = np.empty(width, np.int64), np.empty((width, width)), np.empty(width)
    count, log_determinant = 0, 0.0
    for i in range(rows):
        if _starts_pattern(gaps, i):
            count, log_determinant = _factor(gaps[i], precision, lacking, factor)
        for k in range(len(slopes)):
            for a in range(count):
                solved[a] = pull[i, lacking[a]] + slopes[k, lacking[a]]
            result[i, k] = 0.5 * _solve_lower(factor, solved, count) - log_determinant
    return result


@_kernel
def complete(
    numbers: np.ndarray,
    gaps: np.ndarray,
    pull: np.ndarray,
    precision: np.ndarray,
    slopes: np.ndarray,
    weight: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The expected numbers for each row and class, and the weighted sum of the covariances that remain."""
    rows, width = gaps.shape
    expected, spread = np.empty((rows, len(slopes), width)), np.zeros((width, width))
    lacking, factor, covariance = np.empty(width, np.int64), np.empty((width, width)), np.empty((width, width))
    count, linear = 0, np.empty(width)
    for i in range(rows):
        if _starts_pattern(gaps, i):
            count, _ = _factor(gaps[i], precision, lacking, factor)
            _invert(factor, covariance, count)
        for k in range(len(slopes)):
            for j in range(width):
                expected[i, k, j] = numbers[i, j]
            for a in range(count):
                linear[a] = pull[i, lacking[a]] + slopes[k, lacking[a]]
            for a in range(count):
                mean = 0.0
                for b in range(count):
                    mean += covariance[a, b] * linear[b]
                expected[i, k, lacking[a]] = mean
        for a in range(count):
            for b in range(count):
                spread[lacking[a], lacking[b]] += weight[i] * covariance[a, b]
    return expected, spread


@_kernel
def _starts_pattern(gaps: np.ndarray, row: int) -> bool:
    differs = row == 0
    for j in range(gaps.shape[1]):
        differs |= gaps[row, j] != gaps[row - 1, j]
    return differs


@_kernel
def _factor(gaps: np.ndarray, precision: np.ndarray, lacking: np.ndarray, factor: np.ndarray) -> tuple[int, float]:
    """List the gaps and write their block's Cholesky factor, mirrored, with reciprocals on its diagonal.

    Returns the number of gaps and the log-determinant of the factor.
    """
    count = 0
    for j in range(len(gaps)):
        lacking[count] = j
        count += gaps[j]
    log_determinant = 0.0
    for a in range(count):
        for b in range(a + 1):
            rest = precision[lacking[a], lacking[b]]
            for c in range(b):
                rest -= factor[a, c] * factor[b, c]
            factor[a, b] = factor[b, a] = rest * factor[b, b] if b < a else 1 / np.sqrt(rest)
        log_determinant -= np.log(factor[a, a])
    return count, log_determinant


@_kernel
def _solve_lower(factor: np.ndarray, vector: np.ndarray, count: int) -> float:
    """Replace the vector by factor⁻¹·vector and return its squared length."""
    length = 0.0
    for a in range(count):
        rest = vector[a]
        for b in range(a):
            rest -= factor[a, b] * vector[b]
        vector[a] = rest * factor[a, a]
        length += vector[a] * vector[a]
    return length


@_kernel
def _invert(factor: np.ndarray, inverse: np.ndarray, count: int) -> None:
    """Write the inverse of factor·factorᵀ, by Takahashi's recurrence."""
    for a in range(count - 1, -1, -1):
        for b in range(count - 1, a - 1, -1):
            rest = factor[a, a] if a == b else 0.0
            # Unsigned, since the check for negative indices would keep the loop from being vectorised.
            for c in range(np.uint64(a + 1), np.uint64(count)):
                rest -= factor[a, c] * inverse[b, c]
            inverse[a, b] = inverse[b, a] = rest * factor[a, a]
