"""Counterfactual features under shift: on the simulated test bed, and on the census from before to after 2020."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from audits.catalogue import RECIPES, Attempt
from audits.checks import stability
from audits.data.loading import load_table
from audits.data.records import Records
from audits.evidence import Evidence, ModelEvidence
from audits.spec import load_spec
from audits.training.fitting import fit_candidate
from benchmarks.harness import reference_folder, report
from riskmodels import BoostedClassifier, CounterfactualClassifier, CounterfactualFeatures
from riskmodels.metrics.ranking import auc_difference, auc_estimate
from riskmodels.simulate.proxies import proxy_table

ROWS = 10_000
SEEDS = range(5)
COUPLING = 1.5


def accuracies(seed):
    X, y = proxy_table(ROWS, COUPLING, random_state=seed)
    tests = {"before": COUPLING, "after": -COUPLING}
    tests = {when: proxy_table(ROWS, coupling, random_state=100 + seed) for when, coupling in tests.items()}

    def with_features(proxies, form="shared_slope"):
        return make_pipeline(CounterfactualFeatures(["g"], proxies, form=form), LogisticRegression())

    ways = {
        "all features": (LogisticRegression(), lambda X: X),
        "stable only": (LogisticRegression(), lambda X: X[["g"]]),
        "published form": (with_features(["a", "b"], "published"), lambda X: X),
        "shared slope": (with_features(["a", "b"]), lambda X: X),
        "shared slope, boosted": (CounterfactualClassifier(["g"], ["a", "b"], random_state=seed), lambda X: X),
        "shared slope, one proxy": (with_features(["a"]), lambda X: X),
        "oracle": (LogisticRegression(), lambda X: X[["g"]].assign(reading=X["a"] + X["b"])),
    }
    fitted = {name: model.fit(view(X), y) for name, (model, view) in ways.items()}
    return {
        (name, when): fitted[name].score(view(table), outcome)
        for name, (_, view) in ways.items()
        for when, (table, outcome) in tests.items()
    }


def simulation():
    results = pd.DataFrame([accuracies(seed) for seed in SEEDS])
    for name in dict.fromkeys(name for name, _ in results):
        print(
            f"{name}: accuracy {results[name, 'before'].mean():.3f} before, {results[name, 'after'].mean():.3f} after"
        )
    for name in ("shared slope", "shared slope, boosted"):
        report(f"{name}: accuracy after the shift, in the worst seed", results[name, "after"].min(), at_least=0.78)


def census():
    spec = load_spec(reference_folder() / "specs" / "acs.yaml")
    records = Records(spec, load_table(spec))
    candidates = tuple(fit_candidate(RECIPES[name], Evidence(records), Attempt()).output for name in stability.TITLES)
    result = stability.check(ModelEvidence(records, candidates=candidates))
    print(result.lead, result.findings[0].summary, result.exhibits[0].frame.round(4), sep="\n")
    # The paper's own comparison: the stable feature and its proxies as they are.
    X, y, latest = records.frame[[*spec.shift.stable, *spec.shift.proxies]], records.outcome, records.held_out
    raw = BoostedClassifier(random_state=spec.seed).fit(X[records.fitting], y[records.fitting])
    risk = raw.predict_proba(X[latest])[:, 1]
    lead = auc_difference(y[latest], candidates[-1].risk[latest], risk)
    report("AUC of the stable feature and the raw proxies", auc_estimate(y[latest], risk).value)
    print(f"Lead of counterfactual features over that: {np.round([lead.value, lead.low, lead.high], 4)}")


if __name__ == "__main__":
    simulation()
    census()
