import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from riskmodels import group_ks, sensitive_auc
from riskmodels.metrics.groups import as_groups
from riskmodels.metrics.parity import parity


def test_each_group_matches_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    Z = pd.DataFrame({"race": rng.choice(["a", "b", "c", None], 2000), "sex": rng.choice(["f", "m"], 2000)})
    scores = np.round(rng.normal(size=2000) - (Z["race"] == "b"), 1)
    result = parity(scores, sensitive_features=Z, intersect=True)
    for row in result.table.query("not intersection").itertuples():
        member = Z[row.attribute].fillna("unknown") == row.group
        assert row.auc == pytest.approx(0.5 + abs(roc_auc_score(member, scores) - 0.5))
        assert row.ks == pytest.approx(ks_2samp(scores[member], scores[~member]).statistic)
    assert sensitive_auc(scores, sensitive_features=Z) == pytest.approx(roc_auc_score(Z["race"] == "b", -scores))
    assert 0.7 < result.low < result.sensitive_auc < result.safe_limit < result.high
    crossed = result.table.query("intersection").set_index("group")["n"]
    assert crossed["b, f"] == ((Z["race"] == "b") & (Z["sex"] == "f")).sum()
    assert crossed["unknown"] == Z["race"].isna().sum()


def test_ks_sees_crossing_distributions_that_the_auc_misses():
    group = np.arange(4000) % 2
    scores = np.random.default_rng(0).normal(size=4000) * (1 + 4 * group)
    assert sensitive_auc(scores, sensitive_features=group) < 0.53
    assert group_ks(scores, sensitive_features=group) > 0.3


@pytest.mark.parametrize(("n_groups", "copies"), [(2, 1), (20, 1), (4, 20)])
def test_the_lower_bound_rarely_rises_at_parity(n_groups, copies):
    rng, entity = np.random.default_rng(0), np.arange(3000) // copies
    bounds = [
        parity(
            rng.random(3000)[entity], sensitive_features=rng.integers(n_groups, size=3000)[entity], groups=entity
        ).low
        for _ in range(100)
    ]
    assert np.mean(np.array(bounds) > 0.5) <= 0.1


def test_small_groups_and_single_entities_are_not_judged():
    group = np.repeat(["a", "b", "tiny", "one firm"], [2000, 2000, 20, 150])
    scores = np.random.default_rng(0).random(len(group)) + np.isin(group, ["tiny", "one firm"])
    result = parity(scores, sensitive_features=group, groups=np.where(group == "one firm", -1, np.arange(len(group))))
    assert result.table.query("not judged")["group"].tolist() == ["one firm", "tiny"]
    assert result.sensitive_auc < 0.55


def test_weights_count_as_copies():
    rng = np.random.default_rng(0)
    scores, group, copies = rng.random(600), rng.integers(2, size=600), rng.integers(1, 4, size=600)
    weighted = parity(scores, sensitive_features=group, sample_weight=copies)
    repeated = parity(scores.repeat(copies), sensitive_features=group.repeat(copies))
    assert (weighted.sensitive_auc, weighted.ks) == pytest.approx((repeated.sensitive_auc, repeated.ks))


def test_numbers_with_many_values_fall_in_bands_that_mean_what_they_say():
    assert as_groups(np.r_[np.arange(20, 100), np.nan])["group"].value_counts(sort=False).to_dict() == {
        "under 40": 20,
        "40 to under 60": 20,
        "60 to under 80": 20,
        "80 or more": 20,
        "unknown": 1,
    }
    assert as_groups(np.r_[np.zeros(900), np.arange(1, 101)])["group"].value_counts().tolist() == [900, 100]
    assert as_groups(pd.Categorical(np.arange(50)))["group"].nunique() == 50
    assert as_groups(pd.DataFrame(index=range(3))).shape == (3, 0)


def test_bad_input_is_named():
    scores = pd.Series(np.linspace(0, 1, 300))
    with pytest.warns(UserWarning, match="only one group"):
        assert np.isnan(sensitive_auc(scores, sensitive_features=["a"] * 300))
    with pytest.raises(ValueError, match="inconsistent numbers"):
        sensitive_auc(scores, sensitive_features=["a", "b"])
    with pytest.raises(ValueError, match="index of sensitive_features"):
        sensitive_auc(scores, sensitive_features=pd.Series(["a", "b"] * 150)[::-1])
    with pytest.raises(ValueError, match="one score a row"):
        sensitive_auc(np.ones((300, 2)), sensitive_features=["a", "b"] * 150)
