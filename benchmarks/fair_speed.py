"""The SCAFF forest's speed beside `fair-trees`, with equal trees, depth and threads, and its memory at scale."""

from fair_trees import FairRandomForestClassifier

from benchmarks.fair_tables import adult, continuous
from benchmarks.harness import peak_gigabytes, report, timed
from riskmodels import ScaffForestClassifier

SETTINGS = {"theta": 0.6, "n_estimators": 100, "max_depth": 8, "n_jobs": 1, "random_state": 0}


def fastest(repeats, function, *arguments, **keywords):
    return min(timed(function, *arguments, **keywords).cpu for _ in range(repeats))


def compare(name, task, our_inputs, repeats):
    """Our times include reading and binning the table; the peer's leave out the one-hot encoding that it needs."""
    train, test, matrix = ~task.test, task.test, task.one_hot
    peer = FairRandomForestClassifier(**SETTINGS)
    peer_fit = fastest(repeats, peer.fit, matrix[train], task.y[train], Z=task.group_codes[train])
    peer_predict = fastest(5, peer.predict_proba, matrix[test])
    report(f"{name}: fair-trees' CPU seconds to fit", peer_fit)
    for form, (X, fit_target, predict_target) in our_inputs.items():
        ours = ScaffForestClassifier(**SETTINGS)
        fit = fastest(5, ours.fit, X[train], task.y[train], sensitive_features=task.Z[train])
        report(f"{name}, {form}: times as fast to fit", peer_fit / fit, at_least=fit_target)
        predict = fastest(5, ours.predict_proba, X[test])
        report(f"{name}, {form}: times as fast to predict", peer_predict / predict, at_least=predict_target)


def main():
    task = adult("sex")
    compare("Adult", task, {"as it comes": (task.X, 8, 2), "one-hot for us too": (task.one_hot, 8, 2)}, repeats=5)
    task = continuous(50_000, 30)
    compare("30 continuous features", task, {"the same table": (task.X, 30, 2)}, repeats=1)
    task = continuous(1_000_000, 30)
    million = timed(ScaffForestClassifier(**SETTINGS).fit, task.X, task.y, sensitive_features=task.Z)
    report("A million rows by 30 columns: CPU seconds to fit", million.cpu)
    report("A million rows by 30 columns: peak GB", peak_gigabytes(), at_most=4)


if __name__ == "__main__":
    main()
