from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, roc_auc_score

from riskmodels import crosslier_scores
from riskmodels.crossliers import Crossliers
from riskmodels.crossliers.forest import CHANCE_GAIN, MIN_LEAF, best_cut
from riskmodels.crossliers.likeness import cross_predict


def clusters(rows=2000, levels=4, seed=0, spread=4.0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(levels, size=rows)
    X = pd.DataFrame(rng.normal(size=(rows, 5)) + spread * rng.normal(size=(levels, 5))[labels]).add_prefix("x")
    return X.assign(port=rng.choice(["NA", "Oslo", None], rows)), labels


def changed(labels, share, to=None):
    rng, levels = np.random.default_rng(1), labels.max() + 1
    others = (labels + rng.integers(1, levels, len(labels))) % levels if to is None else to
    return np.where(rng.random(len(labels)) < share, others, labels)


def fall_in_squares(target, side):
    if min(side.sum(), (~side).sum()) < MIN_LEAF:
        return -np.inf
    return len(target) * target.var() - sum(part.sum() * target[part].var() for part in (side, ~side))


@pytest.mark.parametrize("ordered", [True, False])
def test_a_cut_is_as_good_as_brute_force_finds(ordered):
    rng = np.random.default_rng(0)
    column = rng.permutation(np.repeat([1, 2, 5, 6, 9], 20)).astype(np.uint16)
    target = rng.normal(size=100) + rng.normal(size=10)[column]
    target -= target.mean()
    sums, values = np.zeros((2, 11)), np.zeros(11, dtype=np.int64)
    gain, start, stop = best_cut(column, ordered, np.arange(100, dtype=np.uint32), target, sums, values)
    subsets = [subset for size in (1, 2) for subset in combinations(np.unique(column), size)]
    sides = [column <= cut for cut in range(10)] if ordered else [np.isin(column, subset) for subset in subsets]
    best = max(fall_in_squares(target, side) for side in sides)
    assert fall_in_squares(target, np.isin(column, values[start:stop])) == pytest.approx(best)
    assert gain == pytest.approx(best if ordered else best - CHANCE_GAIN * 3 * target.var())
    assert not sums.any()


@pytest.mark.parametrize("method", ["directed", "expose"])
@pytest.mark.parametrize("levels", [2, 5, 40])
def test_finds_labels_changed_at_random(levels, method):
    X, truth = clusters(levels=levels)
    labels = changed(truth, 0.05)
    assert average_precision_score(labels != truth, crosslier_scores(X, labels, method=method, random_state=0)) > 0.85


@pytest.mark.parametrize("levels", [5, 40])
def test_the_default_sees_through_fraud_with_a_direction_and_names_the_true_level(levels):
    X, truth = clusters(levels=levels, spread=2 if levels == 5 else 4)
    labels = changed(truth, 0.2, to=0)
    found, wrong = Crossliers.find(X, labels, random_state=0), labels != truth
    directed, expose = (
        average_precision_score(wrong, s) for s in (found.assessment.directed, found.assessment.expose())
    )
    assert directed > 0.95
    assert 1 - directed < (1 - expose) / 2
    suggested = np.array(found.levels, dtype=int)[found.assessment.suggestions(np.flatnonzero(wrong))]
    assert np.mean(suggested == truth[wrong]) > 0.9


@pytest.mark.parametrize(("levels", "share"), [(5, 0.1), (20, 0.1), (5, 0.3)])
def test_fraud_from_one_level_to_one_other_outranks_honest_overlap(levels, share):
    X, truth = clusters(rows=6000, levels=levels, spread=1.5)
    X["x0"] += 20 * (truth == 1)
    labels = np.where(truth == 1, changed(truth, share, to=0), truth)
    scores = crosslier_scores(X, labels, random_state=0)
    assert np.median(scores[labels != truth]) > -2
    assert roc_auc_score(labels != truth, scores) > 0.97


def test_expose_is_minus_log2_of_the_true_probability():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    risk = 1 / (1 + np.exp(-2 * x))
    y = rng.random(6000) < risk
    scores = crosslier_scores(x[:, None], y, method="expose", random_state=0)
    assert np.abs(2**-scores - np.where(y, risk, 1 - risk)).mean() < 0.03


def test_rare_levels_do_not_outrank_wrong_rows():
    X, truth = clusters()
    labels = changed(truth, 0.03)
    wrong = labels != truth
    rare = np.flatnonzero(~wrong)[:25]
    labels[rare] = [*range(100, 110), *[110] * 15]
    X.loc[rare[10:], "x0"] = 50 + np.arange(15)
    assessment = Crossliers.find(X, labels, random_state=0).assessment
    assert assessment.directed[rare].max() < np.quantile(assessment.directed[wrong], 0.1)
    assert assessment.expose()[rare[:10]].min() > np.median(assessment.expose()[wrong])
    assert assessment.rare[rare].all()
    assert not assessment.rare[wrong].any()


def test_rows_of_one_group_do_not_vouch_for_each_other():
    X, truth = clusters(rows=300)
    labels = changed(truth, 0.1)
    groups = np.repeat(np.arange(300), 12)
    X, labels, wrong = X.iloc[groups].assign(firm=groups.astype(str)), labels[groups], (labels != truth)[groups]
    apart, together = (crosslier_scores(X, labels, method="expose", groups=g, random_state=0) for g in (groups, None))
    assert np.median(together[wrong]) < 1
    assert np.median(apart[wrong]) > 3


def test_labels_that_only_groups_share_are_seen_to_be_unpredictable():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), 10)
    X, labels = rng.normal(size=(200, 3))[groups], rng.integers(3, size=200)[groups]
    auc = Crossliers.find(X, labels, groups=groups, random_state=0).assessment.overall_auc
    assert auc.low < 0.5 < auc.high


def test_no_model_learns_from_unseen_rows():
    X, labels = clusters(rows=600, spread=1)
    rows = replace(Crossliers.find(X, labels).assessment.rows, unseen=np.arange(600) < 100)
    rows.bins[-1] = 1 + rows.labels * rows.unseen  # A feature that gives the label away, but only on the unseen rows.
    likeness = cross_predict(rows, random_state=0).probability[:, 0]
    assert likeness[:100].mean() < likeness[100:].mean() + 0.05


def test_the_auc_of_each_level_is_the_usual_one():
    X, labels = clusters(spread=0.5)
    assessment = Crossliers.find(X, labels, random_state=0).assessment
    for level in range(4):
        likeness = assessment.likeness.probability[assessment.likeness.asked == level]
        assert assessment.auc[level] == pytest.approx(roc_auc_score(labels == level, likeness), abs=1e-3)


def test_scores_depend_on_neither_threads_nor_row_order():
    X, labels = clusters(spread=1)
    scores = crosslier_scores(X, labels, random_state=0)
    assert np.array_equal(scores, crosslier_scores(X, labels, n_jobs=2, random_state=0))
    order = np.argsort(labels)
    assert spearmanr(scores[order], crosslier_scores(X.iloc[order], labels[order], random_state=0))[0] > 0.93


def test_a_gap_in_the_category_has_no_score_and_the_category_is_never_a_feature():
    X, truth = clusters(rows=400)
    X["declared"] = pd.Series(changed(truth, 0.05)).mask(np.arange(400) % 10 == 0)
    scores = crosslier_scores(X, X["declared"], random_state=0)
    assert np.array_equal(np.isnan(scores), X["declared"].isna())
    assert np.array_equal(scores, crosslier_scores(X.drop(columns="declared"), X["declared"], random_state=0), True)


def test_thousands_of_levels():
    X, truth = clusters(rows=12_000, levels=2000, spread=10)
    labels = changed(truth, 0.05)
    assert roc_auc_score(labels != truth, crosslier_scores(X, labels, random_state=0)) > 0.9


@pytest.mark.parametrize("method", ["directed", "expose"])
@pytest.mark.parametrize("rows", [3, 10, 300])
def test_tiny_tables_and_useless_columns_get_finite_scores(rows, method):
    X = pd.DataFrame({"constant": 1.0, "empty": np.nan, "far": np.inf, "name": [f"n{i}" for i in range(rows)]})
    assert np.isfinite(crosslier_scores(X, ["a"] * (rows - 1) + ["b"], method=method, random_state=0)).all()


@pytest.mark.parametrize(
    ("category", "keywords", "message"),
    [
        (["a"] * 6, {}, "only one level"),
        ([None] * 6, {}, "empty in every row"),
        (list("abcdef"), {}, "more than one row"),
        (list("ababab"), {"groups": [1] * 6}, "one group"),
        (list("abab"), {}, "inconsistent numbers"),
        (pd.Series(list("ababab"), index=range(1, 7)), {}, "index"),
        (list("ababab"), {"method": "best"}, "directed"),
    ],
)
def test_bad_input_names_its_cause(category, keywords, message):
    with pytest.raises(ValueError, match=message):
        crosslier_scores(pd.DataFrame({"x": range(6)}), category, **keywords)
