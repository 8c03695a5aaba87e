"""What the benchmarks share: the reference tables, clocks, and reporting a figure beside its target."""

import os
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def reference_folder():
    if "RISKSCOPE_REFERENCE" not in os.environ:
        sys.exit(
            "Set RISKSCOPE_REFERENCE to the folder of reference tables; docs/benchmarks.md says where they are from."
        )
    return Path(os.environ["RISKSCOPE_REFERENCE"]).resolve()


def reference_table(name):
    """A reference table without its answer keys."""
    frame = pd.read_csv(reference_folder() / "data" / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    return frame.drop(columns=[column for column in frame if column.startswith("check_")])


@dataclass(frozen=True)
class Timing:
    value: Any
    wall: float
    cpu: float


def timed(function, *arguments, **keywords):
    wall, cpu = time.perf_counter(), time.process_time()
    value = function(*arguments, **keywords)
    return Timing(value, time.perf_counter() - wall, time.process_time() - cpu)


def peak_gigabytes(process="self"):
    """The most memory that the process with this id has held, since it began or since `forget_peak`."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024**2


def forget_peak():
    Path("/proc/self/clear_refs").write_text("5")


def report(what, value, *, at_least=None, at_most=None):
    """Print a measured figure, and whether it meets its target."""
    bounds = [
        f"{word} {bound:g}" for word, bound in (("at least", at_least), ("at most", at_most)) if bound is not None
    ]
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = f"  [{'met' if met else 'MISSED'}: {' and '.join(bounds)}]" if bounds else ""
    print(f"{what}: {value:.4g}{target}", flush=True)
