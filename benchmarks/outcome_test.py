"""How often the robust outcome test warns on real tables, with neither anchors nor a prevalence.

python -m benchmarks.outcome_test
"""

from collections import Counter
from itertools import product

from audits.checks.decision_rates import check
from audits.data.loading import load_table
from audits.data.records import Records
from audits.evidence import Evidence
from audits.spec import Spec
from benchmarks.trial import ALPHAS, REPORT_TABLES, trial

COLUMNS = {"id": "row", "decision": "chosen", "outcome": "found", "sensitive": ["group"]}
CASES = {"fair": {}, "unequal knowledge": {"spreads": (1.5, 0.75)}, "odds ×3": {"odds": 3.0}}


def main():
    spec, warned = Spec(name="trial", data="trial.csv", columns=COLUMNS), Counter()
    for case, settings in CASES.items():
        for seed, (name, alpha) in enumerate(product(REPORT_TABLES, ALPHAS)):
            past = trial(name, 20_000, alpha=alpha, seed=seed, **settings)
            frame = past.X.assign(row=past.X.index, chosen=past.tested, found=past.y, group=past.group)
            findings = check(Evidence(Records(spec, load_table(spec, frame)))).findings
            warned[case] += any(finding.severity == "warning" for finding in findings)
        print(f"{case}: a warning in {warned[case]} of {seed + 1}", flush=True)


if __name__ == "__main__":
    main()
