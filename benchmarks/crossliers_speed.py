"""CPU time of crosslier scores beside cleanlab's, and how it grows with rows and levels."""

import numpy as np
import pandas as pd

from benchmarks.harness import peak_gigabytes, report, timed
from benchmarks.noisy_labels import cleanlab_scores, labelled, spoiled
from riskmodels import crosslier_scores


def clusters(rows, levels, columns=30):
    rng = np.random.default_rng(0)
    labels, X = rng.integers(levels, size=rows), rng.normal(size=(rows, columns))
    X[:, :6] += 3 * rng.normal(size=(levels, 6))[labels]
    return pd.DataFrame(X), spoiled(labels, "random-5", 0)


def main():
    crosslier_scores(*clusters(300, 3))  # Compiling the kernel is paid once for an installation.
    for table in ("adult", "dry_bean", "bank"):
        X, y = labelled(table)
        labels = spoiled(y, "random-5", 0)
        ours, peer = timed(crosslier_scores, X, labels, random_state=0), timed(cleanlab_scores, X, labels, 0)
        report(f"{table}: CPU time over cleanlab's ({peer.cpu:.1f} s)", ours.cpu / peer.cpu, at_most=1)
    report("20,000 rows, 5,000 levels: CPU seconds", timed(crosslier_scores, *clusters(20_000, 5000)).cpu)
    small, large = (timed(crosslier_scores, *clusters(rows, 100)).cpu for rows in (100_000, 1_000_000))
    report("A million rows by 30 columns, 100 levels: CPU seconds", large)
    report("The same over a tenth of the rows", large / small, at_most=12)
    report("Peak memory, GB", peak_gigabytes(), at_most=8)


if __name__ == "__main__":
    main()
