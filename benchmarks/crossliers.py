"""How well do crosslier scores find changed labels, beside cleanlab with default LightGBM?"""

from sklearn.metrics import average_precision_score

from benchmarks.harness import report, timed
from benchmarks.noisy_labels import NOISE, cleanlab_scores, labelled, run_trials, spoiled
from riskmodels import crosslier_scores


def missed(changed, scores):
    return 1 - average_precision_score(changed, scores)


def ours(table, noise, seed):
    X, y = labelled(table)
    labels = spoiled(y, noise, seed)
    default = timed(crosslier_scores, X, labels, random_state=seed)
    expose = crosslier_scores(X, labels, method="expose", random_state=seed)
    return {"ours": missed(labels != y, default.value), "expose": missed(labels != y, expose), "our_cpu": default.cpu}


def peer(table, noise, seed):
    X, y = labelled(table)
    labels = spoiled(y, noise, seed)
    scores = timed(cleanlab_scores, X, labels, seed)
    return {"cleanlab": missed(labels != y, scores.value), "cleanlab_cpu": scores.cpu}


def main():
    crosslier_scores([[0], [1]] * 20, [0, 1] * 20)  # Compiling the kernel is paid once for an installation.
    results = run_trials(ours, peer, list(NOISE), __doc__)
    print(results.groupby(level=[0, 1], sort=False).mean().round(3).to_string())
    for table, mean in results.groupby(level=0, sort=False).mean().iterrows():
        print(f"{table}: 1 - AP {mean['ours']:.3f}, EXPOSE {mean['expose']:.3f}, cleanlab {mean['cleanlab']:.3f}")
        report(f"{table}: 1 - AP over cleanlab's", mean["ours"] / mean["cleanlab"], at_most=1)
        report(f"{table}: CPU time over cleanlab's", mean["our_cpu"] / mean["cleanlab_cpu"], at_most=1)
    report("All: 1 - AP over cleanlab's", results["ours"].mean() / results["cleanlab"].mean(), at_most=0.7)


if __name__ == "__main__":
    main()
