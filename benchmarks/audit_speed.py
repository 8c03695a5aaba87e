"""`run`, `demo` and `check`, each in a new workspace, against the floor. The median of three turns."""

from benchmarks.commands import RISKSCOPE, floor, measure
from benchmarks.harness import reference_folder, report

TURNS = 3


def main():
    nhanes = reference_folder() / "specs" / "nhanes.yaml"
    commands = {
        "floor": floor,
        "run on NHANES": lambda: measure(RISKSCOPE, "run", nhanes),
        "demo": lambda: measure(RISKSCOPE, "demo"),
        "check on NHANES": lambda: measure(RISKSCOPE, "check", nhanes),
    }
    turns = [{name: command() for name, command in commands.items()} for _ in range(TURNS)]
    median = {name: sorted((turn[name] for turn in turns), key=lambda m: m.seconds)[TURNS // 2] for name in commands}
    for name, most in {"floor": None, "run on NHANES": 1.1, "demo": 2, "check on NHANES": 0.5}.items():
        what = f"{name} ({median[name].seconds:.1f} s), in floors"
        report(what, median[name].seconds / median["floor"].seconds, at_most=most)
    report("run on NHANES, peak GB", median["run on NHANES"].gigabytes, at_most=3)
    print("\nNHANES by stage: when each ended, and how long it took")
    print(median["run on NHANES"].stages)


if __name__ == "__main__":
    main()
