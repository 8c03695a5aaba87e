"""Our frontier of AUC against sensitive AUC beside those of `fair-trees` and fairlearn's ExponentiatedGradient."""

import numpy as np
import pandas as pd
from fair_trees import FairRandomForestClassifier
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure

from benchmarks.fair_tables import adult, bank_marketing, compas, german_credit
from benchmarks.harness import IMAGES, report
from riskmodels import FairBoostClassifier, ScaffForestClassifier, group_ks, sensitive_auc
from riskmodels.metrics.ranking import auc

THETAS = [0, 0.2, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.9]
FOREST = {"n_estimators": 100, "max_depth": 8, "random_state": 0}
BOOST, FOREST_NAME, PEER, REDUCTION = "Fair boosting", "SCAFF forest", "fair-trees", "ExponentiatedGradient"
STYLES = {BOOST: "o-", FOREST_NAME: "s-", PEER: "^--", REDUCTION: "x:"}
RESAMPLES = 40


def our_scores(task):
    train, X = ~task.test, task.X[task.test]
    rows, groups = (task.X[train], task.y[train]), {"sensitive_features": task.Z[train]}
    boost = FairBoostClassifier(random_state=0).fit(*rows, **groups)
    forests = ScaffForestClassifier(**FOREST).fit_each([*THETAS, 1], *rows, **groups)
    return {
        BOOST: [boost.at(penalty).predict_proba(X)[:, 1] for penalty in boost.path_["penalty"][::3]],
        FOREST_NAME: [forest.predict_proba(X)[:, 1] for forest in forests],
    }


def peer_scores(task, thetas=THETAS, bounds=(0.1, 0.01)):
    matrix, train = task.one_hot, ~task.test
    X, y, Z, X_test = matrix[train], task.y[train], task.group_codes[train], matrix[task.test]
    forests = [FairRandomForestClassifier(theta=theta, **FOREST).fit(X, y, Z=Z) for theta in thetas]
    return {
        PEER: [forest.predict_proba(X_test)[:, 1] for forest in forests],
        REDUCTION: [reduction_scores(X, y, Z, X_test, bound) for bound in bounds],
    }


def reduction_scores(X, y, Z, X_test, bound):
    """It mixes classifiers and gives no score, so we take the weighted mean of their probabilities."""
    learner = LGBMClassifier(n_estimators=50, learning_rate=0.2, num_leaves=12, n_jobs=1, verbosity=-1)
    mixture = ExponentiatedGradient(learner, DemographicParity(difference_bound=bound), max_iter=10)
    mixture.fit(X, y, sensitive_features=Z)
    used = mixture.weights_[mixture.weights_ > 0]
    return sum(weight * mixture.predictors_[i].predict_proba(X_test)[:, -1] for i, weight in used.items())


def points(scores, y, Z):
    rows = [
        (family, sensitive_auc(score, sensitive_features=Z), auc(y, score))
        for family in scores
        for score in scores[family]
    ]
    return pd.DataFrame(rows, columns=["family", "sensitive_auc", "auc"])


def leads(table, peer):
    """At each of the peer's points, how far above it our frontier runs: the line through our undominated points."""
    ours = table[table["family"].isin([BOOST, FOREST_NAME])].sort_values(["sensitive_auc", "auc"])
    ours, theirs = ours[ours["auc"] == ours["auc"].cummax()], table[table["family"] == peer]
    return np.interp(theirs["sensitive_auc"], ours["sensitive_auc"], ours["auc"]) - theirs["auc"].to_numpy()


def compare(name, task, axes):
    scores, y, Z = our_scores(task) | peer_scores(task), task.y[task.test], task.Z[task.test].astype("category")
    table = points(scores, y, Z)
    resampled = [
        points({family: [score[rows] for score in scores[family]] for family in scores}, y[rows], Z.iloc[rows])
        for rows in np.random.default_rng(0).integers(len(y), size=(RESAMPLES, len(y)))
    ]
    for peer in (PEER, REDUCTION):
        # A forest that makes no split is the same point for everyone, and would hide the rest.
        splits = table.loc[table["family"] == peer, "auc"].to_numpy() != 0.5
        lead, noise = leads(table, peer)[splits], np.std([leads(draw, peer) for draw in resampled], axis=0)[splits]
        report(f"{name}: least lead in AUC over {peer}", lead.min())
        report(f"{name}: greatest lead in AUC over {peer}", lead.max())
        report(f"{name}: least lead in standard errors", (lead / noise).min(), at_least=-2 if peer == PEER else None)
    for family, style in STYLES.items():
        line = table[table["family"] == family]
        axes.plot(line["sensitive_auc"], line["auc"], style, label=family, markersize=4, linewidth=1.2)
    axes.set(title=name, xlabel="Sensitive AUC", ylabel="AUC")
    axes.grid(alpha=0.3)


def adult_at_a_limit():
    task = adult("sex")
    train, y, Z = ~task.test, task.y[task.test], task.Z[task.test]
    model = FairBoostClassifier(max_sensitive_auc=0.52, random_state=0)
    risk = model.fit(task.X[train], task.y[train], sensitive_features=task.Z[train]).predict_proba(task.X[task.test])[
        :, 1
    ]
    report("Adult, sex, limit 0.52: AUC", auc(y, risk), at_least=0.885)
    report("Adult, sex, limit 0.52: sensitive AUC", sensitive_auc(risk, sensitive_features=Z), at_most=0.52)
    report("Adult, sex, limit 0.52: KS", group_ks(risk, sensitive_features=Z), at_most=0.06)
    for peer, (score,) in peer_scores(task, thetas=[0.8], bounds=[0.01]).items():
        report(f"Adult, sex, {peer}: AUC", auc(y, score))
        report(f"Adult, sex, {peer}: sensitive AUC", sensitive_auc(score, sensitive_features=Z))
        report(f"Adult, sex, {peer}: KS", group_ks(score, sensitive_features=Z))


def main():
    adult_at_a_limit()
    tasks = {
        "Adult (sex, race)": adult("sex", "race"),
        "COMPAS (race, sex)": compas(),
        "Bank marketing (marital status, age)": bank_marketing(),
        "German credit (sex, age)": german_credit(),
    }
    figure = Figure(figsize=(9, 7), layout="constrained")
    for (name, task), axes in zip(tasks.items(), figure.subplots(2, 2).flat, strict=True):
        compare(name, task, axes)
    figure.axes[0].legend(loc="lower right")
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / "fair_frontier.png", dpi=110)


if __name__ == "__main__":
    main()
