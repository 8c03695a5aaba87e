"""`detect_shift` beside Evidently's drift preset, and at a million rows: python -m benchmarks.shift_speed"""

import numpy as np
import pandas as pd

from benchmarks.harness import peak_gigabytes, report, timed
from expectations import detect_shift


def table(rows, seed):
    """Twenty numbers, a quarter of them with gaps, and ten columns of text."""
    rng = np.random.default_rng(seed)
    numbers = {f"x{i}": rng.lognormal(size=rows) if i % 2 else rng.normal(size=rows) for i in range(20)}
    for values in list(numbers.values())[:5]:
        values[rng.random(rows) < 0.1] = np.nan
    levels = pd.Series([f"level {i}" for i in range(50)])
    text = {f"c{i}": levels.take(rng.integers(3 + 5 * i, size=rows)).reset_index(drop=True) for i in range(10)}
    return pd.DataFrame(numbers | text)


if __name__ == "__main__":
    report("CPU seconds at a million rows a side", timed(detect_shift, table(10**6, 0), table(10**6, 1)).cpu)
    report("Peak GB, the tables included", peak_gigabytes(), at_most=4)

    from evidently import Report
    from evidently.presets import DataDriftPreset

    reference, current = table(100_000, 0), table(100_000, 1)
    ours = min(timed(detect_shift, reference, current).cpu for _ in range(2))
    theirs = min(timed(Report([DataDriftPreset()]).run, current, reference).cpu for _ in range(2))
    report("CPU seconds at 100,000 rows a side", ours)
    report("Evidently's CPU seconds", theirs)
    report("Times as fast as Evidently", theirs / ours, at_least=5)
