"""False alarms and power of `mcar_test` beside Little's test: python -m benchmarks.missingness_tests"""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import reference_table, report
from expectations import littles_test, mcar_test

NULL_TRIES = 400
POWER_TRIES = 600
ROWS = 300


def normal(rng, rows=ROWS):
    return pd.DataFrame(0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, 6)))


def awkward(rng):
    frame = np.exp(1.5 * normal(rng))
    frame[4], frame[5] = (rng.random((2, ROWS)) < 0.02).astype(float)
    return frame


def scattered(frame, rng):
    return frame.mask(rng.random(frame.shape) < 0.1)


def in_blocks(frame, rng):
    """Columns are empty together or never together, which is still completely at random."""
    block = rng.integers(4, size=(len(frame), 1))
    return frame.mask(block == np.array([0, 0, 1, 1, 2, -1]))


def by(driver, frame, rng):
    frame[0] = frame[0].mask(rng.random(len(frame)) < expit(driver(frame) - 1.4))
    return frame


def rejections(make, tries, rng):
    tables = (make() for _ in range(tries))
    p_values = [
        (mcar_test(frame, random_state=rng.integers(2**31)).p_value, littles_test(frame).p_value) for frame in tables
    ]
    return (np.array(p_values) <= 0.05).mean(axis=0)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    airquality = littles_test(reference_table("airquality"))
    report("Little's statistic on airquality less naniar's 35.1061", abs(airquality.statistic - 35.1061), at_most=0.001)
    adult = reference_table("adult_train").dropna().iloc[:, [0, 1, 5, 8, 9, 10, 11, 12]]
    nulls = {
        "normal": lambda: scattered(normal(rng), rng),
        "skewed and rare binary": lambda: scattered(awkward(rng), rng),
        "gaps in blocks": lambda: in_blocks(normal(rng), rng),
        "40 rows": lambda: scattered(normal(rng, 40), rng),
        "Adult's rows": lambda: scattered(adult.sample(ROWS, random_state=rng), rng),
    }
    for name, make in nulls.items():
        ours, little = rejections(make, NULL_TRIES, rng)
        report(f"MCAR, {name}: rejected (Little: {little:.3f})", ours, at_most=0.07)
    alternatives = {
        "one column": lambda: by(lambda x: 0.5 * x[1], normal(rng), rng),
        "one column, among other gaps": lambda: scattered(by(lambda x: 0.6 * x[1], normal(rng), rng), rng),
        "a skewed column": lambda: by(lambda x: 0.35 * np.log(x[1]), awkward(rng), rng),
        "the sum of five columns": lambda: by(lambda x: 0.13 * x.iloc[:, 1:].sum(axis=1), normal(rng), rng),
        "the difference of two": lambda: by(lambda x: 0.45 * (x[1] - x[2]), normal(rng), rng),
        "a column's spread": lambda: by(lambda x: 0.4 * (x[1] ** 2 - 1), normal(rng), rng),
    }
    for name, make in alternatives.items():
        ours, little = rejections(make, POWER_TRIES, rng)
        report(f"MAR through {name}: rejected", ours, at_least=little)
