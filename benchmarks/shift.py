"""False alarms and power of `detect_shift`: python -m benchmarks.shift"""

import numpy as np
import pandas as pd

from benchmarks.harness import reference_table, report
from expectations import detect_shift

TABLES = ["adult_train", "nhanes_cholesterol", "customs_synthetic", "hmeq", "compas", "acs_connecticut"]
SIZES = {(200, 200): 50, (1000, 1000): 25, (5000, 200): 25, (200, 5000): 15, (20_000, 200): 15, (20_000, 20_000): 4}
LARGEST = 100_000
TRIES = 100


def two_samples(table, sizes, rng):
    """Disjoint samples where the table has the rows, else independent draws with replacement."""
    rows = rng.choice(len(table), sum(sizes), replace=sum(sizes) > len(table))
    return table.iloc[rows[: sizes[0]]], table.iloc[rows[sizes[0] :]]


def false_alarms(tables, rng):
    for sizes, tries in {**SIZES, (LARGEST, LARGEST): 2}.items():
        alarms = [detect_shift(*two_samples(table, sizes, rng)).shifted for table in tables for _ in range(tries)]
        report(f"Alarms on {sizes[0]:,} against {sizes[1]:,} rows, of {len(alarms)}", np.mean(alarms), at_most=0.05)


def false_alarms_with_entities(rng):
    def batch():
        return pd.DataFrame(np.repeat(rng.normal(size=(50, 10)), 20, axis=0) + rng.normal(size=(1000, 10)))

    pairs, entity = [(batch(), batch()) for _ in range(TRIES)], np.repeat(np.arange(100), 20)
    named = np.mean([detect_shift(*pair, groups=entity).shifted for pair in pairs])
    report("Alarms with 50 entities a side, named", named, at_most=0.05)
    report("Alarms with 50 entities a side, not named", np.mean([detect_shift(*pair).shifted for pair in pairs[:20]]))


def normal_table(rng, correlation=0.0):
    values = rng.normal(size=(2000, 30))
    values[:, 1] = correlation * values[:, 0] + np.sqrt(1 - correlation**2) * values[:, 1]
    return pd.DataFrame(values)


def power(acs, rng):
    def found(what, make, **target):
        hits = []
        for _ in range(TRIES):
            reference, current, column = make()
            hits.append(column in detect_shift(reference, current).columns)
        report(f"Found at 2,000 rows a side: {what}", np.mean(hits), **target)

    def moved(reference, current):
        column = reference.columns[rng.integers(30)]
        return reference, current.apply(lambda x: x + 0.3 * x.std() if x.name == column else x), column

    def changed(change, correlation=0.0):
        current = normal_table(rng)
        current[0] = change(current[0])
        return normal_table(rng, correlation), current, 0

    census = acs.iloc[:, :30]
    found("0.3 sd in one of 30 normal columns", lambda: moved(normal_table(rng), normal_table(rng)), at_least=0.9)
    found("0.3 sd in one of 30 census columns", lambda: moved(*two_samples(census, (2000, 2000), rng)), at_least=0.9)
    found("a spread 1.3 times as wide", lambda: changed(lambda x: 1.3 * x))
    found("a correlation of 0.4 lost", lambda: changed(lambda x: x, 0.4))
    found("5% of values going missing", lambda: changed(lambda x: x.mask(rng.random(len(x)) < 0.05)))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    tables = [reference_table(name) for name in TABLES]
    false_alarms(tables, rng)
    false_alarms_with_entities(rng)
    power(tables[-1], rng)
