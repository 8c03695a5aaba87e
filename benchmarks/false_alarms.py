"""How often a whole audit of the demo's inspectorate warns when no fault is planted. No server runs."""

import argparse
from collections import Counter
from importlib.resources import files

from benchmarks.harness import report
from flows import audit
from riskmodels.simulate.waste import simulate_waste


def warnings_of(seed):
    transports = simulate_waste(faults=False, random_state=seed)
    result = audit(
        transports.drop(columns=["check_violation", "check_waste_type"]), str(files("flows.demos") / "waste.yaml")
    )
    return {(finding.check, finding.code) for finding in result.audit.findings if finding.severity != "info"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    audits = []
    for seed in range(1, parser.parse_args().seeds + 1):
        audits.append(warnings_of(seed))
        print(f"seed {seed}: {sorted(audits[-1]) or 'quiet'}", flush=True)
    for (check, code), count in Counter(warning for warnings in audits for warning in warnings).most_common():
        report(f"audits with {check}: {code}", count)
    report("share of audits with any warning", sum(map(bool, audits)) / len(audits), at_most=0.1)


if __name__ == "__main__":
    main()
