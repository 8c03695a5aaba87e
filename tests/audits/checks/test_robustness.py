"""The checks of missing values at scoring time and of stability, on really fitted candidates."""

import numpy as np
import pandas as pd
import pytest

from audits.catalogue import RECIPES, Attempt
from audits.checks import missing_at_scoring, stability
from audits.evidence import Evidence, ModelEvidence, Promotion
from audits.results import Skip
from audits.training.fitting import fit_candidate
from riskmodels.simulate.proxies import proxy_table
from tests.support.records import records_of

ROLES = {"stable": ["g"], "proxies": ["a", "b"]}
THREE = ("boosted", "stable_only", "counterfactual")


def evidence_of(frame, names, **spec):
    evidence = Evidence(records_of(frame, **spec))
    candidates = tuple(fit_candidate(RECIPES[name], evidence, Attempt()).output for name in names)
    return ModelEvidence(evidence.records, candidates=candidates, promotion=Promotion(names[0], True, ""))


def years(last_coupling):
    tables = [proxy_table(1500, coupling, random_state=i) for i, coupling in enumerate([1.5] * 3 + [last_coupling])]
    return pd.concat([X.assign(y=y, day=f"202{i}-01-15") for i, (X, y) in enumerate(tables)], ignore_index=True)


def redundant(rows=4000):
    rng = np.random.default_rng(0)
    cause = rng.normal(size=rows)
    readings = cause[:, None] + rng.normal(size=(rows, 4)) * [0.05, 0.5, 0.5, 0.5]
    return pd.DataFrame(readings, columns=list("abcd")).assign(y=(3 * cause + rng.logistic(size=rows) > 0) * 1)


@pytest.mark.parametrize(("coupling", "verdict"), [(-1.5, "do better than all"), (1.5, "do worse than all")])
def test_counterfactual_features_win_only_where_the_proxies_shifted(coupling, verdict):
    evidence = evidence_of(years(coupling), THREE, columns={"outcome": "y", "time": "day"}, shift=ROLES)
    result = stability.check(evidence)
    (finding,) = result.findings
    assert verdict in finding.summary and "better than the stable features alone" in finding.summary
    aucs = finding.evidence["auc"]
    assert finding.evidence["lead_over"]["boosted"]["estimate"] == pytest.approx(
        aucs["counterfactual"] - aucs["boosted"]
    )
    assert finding.severity == "info" and not result.omitted


def test_without_a_time_it_does_not_claim_a_test_under_shift():
    result = stability.check(evidence_of(years(1.5).drop(columns="day"), THREE, columns={"outcome": "y"}, shift=ROLES))
    assert "latest period" not in result.findings[0].summary and "time: COLUMN" in result.omitted[0]


def test_without_roles_it_names_the_line_to_add():
    with pytest.raises(Skip, match="shift: {stable"):
        stability.check(ModelEvidence(records_of(redundant(100), columns={"outcome": "y"})))


def test_a_leak_is_no_proxy():
    records = records_of(years(1.5), columns={"outcome": "y", "time": "day"}, shift=ROLES)
    one_left = fit_candidate(RECIPES["counterfactual"], Evidence(records.without(("a",))), Attempt()).output
    assert one_left.model.encoder_.names == ["g", "b"]
    assert (
        "leaves no proxy"
        in fit_candidate(RECIPES["counterfactual"], Evidence(records.without(("a", "b"))), Attempt()).setback.reason
    )


def test_shows_that_expected_predictions_fall_back_on_redundant_columns():
    evidence = evidence_of(redundant(), ("boosted", "conformant"), columns={"outcome": "y"})
    result = missing_at_scoring.check(evidence)
    aucs = result.exhibits[0].frame.pivot(index="x", columns="series", values="y")
    for model in evidence.candidates:
        assert aucs.loc[0, model.title] == pytest.approx(model.metrics["auc"])
        assert aucs[model.title].is_monotonic_decreasing
    (finding,) = result.findings
    assert finding.severity == "info" and finding.evidence["better"] == "conformant"
    assert "sample" not in result.lead


def test_a_large_table_is_sampled_whatever_the_order_of_its_rows():
    frame = redundant(25_000)
    first, second = (evidence_of(rows, ("conformant",), columns={"outcome": "y"}) for rows in (frame, frame[::-1]))
    first, second = missing_at_scoring.check(first), missing_at_scoring.check(second)
    assert "a sample of 4,000" in first.lead and "better" not in first.findings[0].evidence
    assert np.allclose(first.exhibits[0].frame["y"], second.exhibits[0].frame["y"], atol=0.002)
