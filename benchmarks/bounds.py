"""How many honest rows of real tables are marked as far outside, and how many wrong units are caught."""

import numpy as np

from benchmarks.harness import reference_folder, reference_table, report
from riskmodels.encoding import Encoder

FACTORS = (1000, 100, 0.001, -1)


def main():
    marked, caught = {}, {factor: [] for factor in FACTORS}
    for path in sorted((reference_folder() / "data").glob("*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        frame = reference_table(name).select_dtypes("number").sample(frac=1, random_state=0)
        if len(frame) < 1000:
            continue
        training, later = frame.iloc[::2], frame.iloc[1::2]
        outside = np.zeros(len(later), dtype=bool)
        for column in Encoder.fit(training).columns:
            if column.bounds:
                values = later[column.name].to_numpy(float)
                outside |= column.bounds.exclude(values)
                for factor in FACTORS:
                    caught[factor].append(column.bounds.exclude(factor * values[np.abs(values) > 0]).mean() > 0.5)
        marked[name] = outside.mean()
    report(f"Honest rows marked in the worst of {len(marked)} tables, %", 100 * max(marked.values()), at_most=0.5)
    for factor, columns in caught.items():
        report(f"Of {len(columns)} columns times {factor:g}, those with most values marked, %", 100 * np.mean(columns))


if __name__ == "__main__":
    main()
