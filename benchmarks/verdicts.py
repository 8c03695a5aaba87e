"""Do the verdicts on past decisions hold on real tables? See `benchmarks.trial` for how the decisions come about.

python -m benchmarks.verdicts [--design] [--seeds 2] [--first-seed 0] [--rows 5000 20000] [--policies fair ...]
                              [--method auto]
"""

import argparse
from itertools import product

import pandas as pd

from audits.checks.testing_policy.consequences import gain_shares
from audits.checks.testing_policy.departures import FLAGS
from benchmarks.harness import report
from benchmarks.selective import reviewed
from benchmarks.trial import ALPHAS, DESIGN_TABLES, REPORT_TABLES, trial
from riskmodels import SelectiveRiskModel

POLICIES = {
    "fair": [{}],
    "unequal": [{"spreads": (1.5, 0.75)}],
    "biased": [{"odds": 1.6}, {"odds": 1 / 1.6}],
    "ignoring": [{"ignore": True}],
}


def one_audit(table, rows, alpha, policy, seed, turn, method):
    """Successive turns take the table's own group and a random one, and then the policy's next variant."""
    variant = POLICIES[policy][turn // 2 % len(POLICIES[policy])]
    past = trial(table, rows, alpha=alpha, seed=seed, real_group=turn % 2 == 0, **variant)
    model = SelectiveRiskModel(prevalence=past.prevalence, anchors=past.anchors, method=method, random_state=seed)
    result = reviewed(model.fit(past.X, past.y, sensitive_features=past.group))
    flagged = result.table[result.table["verdict"].isin(FLAGS)]
    group = set(flagged.loc[flagged["sensitive"] & (flagged["level"] == "in"), "verdict"])
    run = {
        "flagged": sorted(set(flagged["feature"])),
        "withheld": [obstacle.code for obstacle in result.obstacles],
        "accused": bool(flagged["sensitive"].any()),
        "found": past.strong in set(flagged["feature"]),
        "covered": None,
    }
    if policy == "biased":
        run["found"] = group == {"over_tested" if variant["odds"] > 1 else "under_tested"}
    if policy in ("biased", "ignoring") and len(flagged):
        low, _, high = gain_shares(model, result)
        run["covered"] = bool(low <= past.gain <= high)
    print(f"  {table}, {len(past.X):,} rows, α {alpha}, {policy}, seed {seed}: {run}", flush=True)
    return run | {"rows": rows, "policy": policy}


def summarise(runs):
    for rows, alike in runs.groupby("rows"):
        fair, unequal, biased, ignoring = (alike[alike["policy"] == policy] for policy in POLICIES)
        for what, hits, target in [
            ("Fair decisions with any flag", fair["flagged"], {"at_most": 0.05}),
            ("Fair decisions with all verdicts withheld", fair["withheld"], {"at_most": 0.05}),
            ("A group accused under unequal knowledge", unequal["accused"], {"at_most": 0.1}),
            ("A group's odds times or over 1.6 found", biased["found"], {"at_least": 0.75}),
            ("An ignored strong feature found", ignoring["found"], {"at_least": 0.85}),
            ('"More cases found" covers the truth', alike["covered"].dropna(), {"at_least": 0.9}),
        ]:
            if len(hits):
                count = hits.map(bool).sum()
                report(f"{what}, up to {rows:,} rows, {count} of {len(hits)}", count / len(hits), **target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--design", action="store_true", help="the tables on which the design was chosen")
    parser.add_argument("--seeds", type=int, default=2, help="for each table, size, α and policy")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 20_000])
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=list(POLICIES))
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    cells = list(enumerate(product(DESIGN_TABLES if options.design else REPORT_TABLES, ALPHAS)))
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    runs = [
        one_audit(table, rows, alpha, policy, 100 * seed + cell, seed + cell, options.method)
        for seed, rows, policy, (cell, (table, alpha)) in product(seeds, options.rows, options.policies, cells)
    ]
    summarise(pd.DataFrame(runs))
