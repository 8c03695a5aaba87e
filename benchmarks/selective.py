"""Are the verdicts on past decisions right? False flags on risk-based policies, power, and the anchor check.

python -m benchmarks.selective [--seeds 50] [--large-seeds 10] [--method auto] [--first-seed 0]
"""

import argparse
from functools import partial
from itertools import product

import numpy as np

from audits.checks.testing_policy.departures import FLAGS, review
from audits.checks.testing_policy.words import withheld_finding
from benchmarks.harness import report
from riskmodels import SelectiveRiskModel
from riskmodels.simulate import simulate_testing

ALPHAS = (0.7, 1.0, 1.5, -1.5)
HARDSHIPS = {
    "plain": {},
    "nonlinear": {"bend": 0.15},
    "correlated": {"correlation": 0.5},
    "rare": {"risk_intercept": -5.3},
    "all three": {"bend": 0.15, "correlation": 0.5, "risk_intercept": -5.7},
    "no prevalence": {"prevalence_known": False, "decision_intercept": -0.5},
}


def reviewed(model):
    """The method "quick" is many times as fast, but would withhold every verdict for being unchecked."""
    model.doubts_ = model.misfits_ + model.sampler_doubts_
    return review(model)


def one_audit(rows, seed, anchors=("x0", "x1"), *, method, first_seed, prevalence_known=True, **simulation):
    seed += first_seed
    past = simulate_testing(rows, random_state=seed, **simulation)
    prevalence = past.prevalence if prevalence_known else None
    groups = np.random.default_rng(seed).choice(["a", "b", "c"], rows, p=[0.6, 0.3, 0.1])
    model = SelectiveRiskModel(prevalence=prevalence, anchors=anchors, method=method, random_state=seed)
    return reviewed(model.fit(past.X, past.y, sensitive_features=groups))


def false_flags(audit, rows, seeds):
    """Each seed takes the next hardship, so that all are met at every α."""
    flagged, warned, withheld = [], [], []
    for (i, alpha), seed in product(enumerate(ALPHAS), range(seeds)):
        hardship = list(HARDSHIPS)[seed % len(HARDSHIPS)]
        result = audit(rows, rows + 1000 * i + seed, alpha=alpha, **HARDSHIPS[hardship])
        causes = {obstacle.code for obstacle in result.obstacles}
        flagged.append(result.table["verdict"].isin(FLAGS).any())
        severities = [withheld_finding(obstacle, result).severity for obstacle in result.obstacles]
        warned.append(flagged[-1] or "warning" in severities)
        withheld.append(bool(causes))
        if warned[-1] or causes:
            print(f"  α {alpha}, {hardship}, seed {seed}: {', '.join(causes) or 'flagged'}", flush=True)
    about = f"of {len(flagged)} risk-based policies at {rows:,} rows"
    report(f"Share flagged {about}", np.mean(flagged), at_most=0.05)
    report(f"Share with any warning {about}", np.mean(warned), at_most=0.02)
    report(f"Share withheld {about}", np.mean(withheld))


def wide_tables(audit, seeds):
    """Of 150 features, decisions misuse only x2."""
    risk_coef, policy_coef = np.r_[1, -0.8, 0.8, np.resize([0.1, 0, -0.1], 147)], np.r_[0, 0, -0.4, np.zeros(147)]
    results = [audit(10_000, 900 + seed, risk_coef=risk_coef, policy_coef=policy_coef) for seed in range(seeds)]
    flagged = [set(result.table.loc[result.table["verdict"].isin(FLAGS), "feature"]) for result in results]
    report(f"Share of {seeds} wide audits that find it", np.mean(["x2" in names for names in flagged]), at_least=0.75)
    report("Share of those that flag anything else", np.mean([bool(names - {"x2"}) for names in flagged]), at_most=0.05)


def power(audit, seeds):
    """x2 has a risk coefficient of 0.8, of which decisions use half."""
    tables = [audit(5000, seed, policy_coef=(0, 0, -0.4, 0, 0)).table for seed in range(seeds)]
    found = [table.set_index("feature").loc["x2", "verdict"] == "underused" for table in tables]
    others = [table.loc[table["feature"] != "x2", "verdict"].isin(FLAGS).any() for table in tables]
    report(f"Share of {seeds} audits that find a feature at half its weight", np.mean(found), at_least=0.75)
    report("Share of those audits that flag anything else", np.mean(others), at_most=0.05)


def wrong_anchor(audit, seeds):
    results = [audit(5000, 500 + seed, ("x0", "x1", "x2"), policy_coef=(0, 0, -0.4, 0, 0)) for seed in range(seeds)]
    caught = [result.anchors["conflicts"].any() for result in results]
    misled = [result.table["verdict"].isin(FLAGS).any() for result in results]
    report(f"Share of {seeds} audits that catch an anchor at half its weight", np.mean(caught))
    report("Share of those audits that it misleads into a flag", np.mean(misled))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=50, help="for each α at 5,000 rows; twice as many for power")
    parser.add_argument("--large-seeds", type=int, default=10, help="for each α at 50,000 rows; twice as many wide")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    audit = partial(one_audit, method=options.method, first_seed=options.first_seed)
    false_flags(audit, 5000, options.seeds)
    false_flags(audit, 50_000, options.large_seeds)
    wide_tables(audit, 2 * options.large_seeds)
    power(audit, 2 * options.seeds)
    wrong_anchor(audit, options.seeds)
