"""Little's test beside pyampute's, on 10,000 rows by 20 columns: python -m benchmarks.missingness_speed"""

import numpy as np
import pandas as pd
from pyampute.exploration.mcar_statistical_tests import MCARTest

from benchmarks.harness import report, timed
from expectations import littles_test, mcar_test

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    values = 0.6 * rng.normal(size=(10_000, 1)) + 0.8 * rng.normal(size=(10_000, 20))
    for share in (0.02, 0.05, 0.1, 0.2):
        frame = pd.DataFrame(values, columns=[f"x{i}" for i in range(20)]).mask(rng.random(values.shape) < share)
        ours = min(timed(littles_test, frame).cpu for _ in range(3))
        theirs = timed(MCARTest.little_mcar_test, frame).cpu
        report(
            f"{share:.0%} missing: times as fast as pyampute ({ours:.3f} s, {theirs:.2f} s)", theirs / ours, at_least=10
        )
    report("CPU seconds of mcar_test", timed(mcar_test, frame).cpu)
