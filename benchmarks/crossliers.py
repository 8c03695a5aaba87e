"""How well do crosslier scores find changed labels, beside cleanlab with default LightGBM?"""

from itertools import product

import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.harness import report, timed
from benchmarks.noisy_labels import NOISE, arguments, cleanlab_scores, labelled, spoiled
from riskmodels import crosslier_scores


def trial(X, y, noise, seed):
    """1 - average precision, and CPU seconds."""
    labels = spoiled(y, noise, seed)
    ours, peer = timed(crosslier_scores, X, labels, random_state=seed), timed(cleanlab_scores, X, labels, seed)
    scores = {
        "ours": ours.value,
        "expose": crosslier_scores(X, labels, method="expose", random_state=seed),
        "cleanlab": peer.value,
    }
    missed = {name: 1 - average_precision_score(labels != y, score) for name, score in scores.items()}
    return missed | {"our_cpu": ours.cpu, "cleanlab_cpu": peer.cpu}


def main():
    chosen, trials = arguments(__doc__, list(NOISE)), {}
    for table in chosen.tables:
        X, y = labelled(table)
        crosslier_scores(X[::20], y[::20])  # Compiling the kernel is paid once for an installation.
        for noise, seed in product(chosen.settings, chosen.seeds):
            trials[table, noise, seed] = result = trial(X, y, noise, seed)
            print(table, noise, seed, *(f"{name} {value:.4f}" for name, value in result.items()), flush=True)
    results = pd.DataFrame(trials).T
    print(results.groupby(level=[0, 1], sort=False).mean().round(3).to_string())
    for table, mean in results.groupby(level=0, sort=False).mean().iterrows():
        print(f"{table}: 1 - AP {mean['ours']:.3f}, EXPOSE {mean['expose']:.3f}, cleanlab {mean['cleanlab']:.3f}")
        report(f"{table}: 1 - AP over cleanlab's", mean["ours"] / mean["cleanlab"], at_most=1)
        report(f"{table}: CPU time over cleanlab's", mean["our_cpu"] / mean["cleanlab_cpu"], at_most=1)
    report("All: 1 - AP over cleanlab's", results["ours"].mean() / results["cleanlab"].mean(), at_most=0.7)


if __name__ == "__main__":
    main()
