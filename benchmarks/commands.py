"""Timing whole commands, each in a process and a folder of its own."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import timed
from expectations.telemetry import SILENCE

RISKSCOPE = str(Path(sys.executable).with_name("riskscope"))
FLOOR = """
import evidently, great_expectations, lightgbm, mlflow, prefect, pymc
prefect.flow(lambda: None, name="empty")()
"""
# A child starts with its parent's peak memory, so a small process stands between the benchmark and the command.
METER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024**2)
sys.exit(status)
"""


@dataclass(frozen=True)
class Measure:
    seconds: float
    gigabytes: float
    """The peak of the largest process."""
    log: str = ""

    @property
    def stages(self):
        return "\n".join(line for line in self.log.splitlines() if line.startswith("["))


def measure(*command, folder=None, **variables):
    with tempfile.TemporaryDirectory() as scratch:
        metered, environment = [sys.executable, "-IS", "-c", METER, *command], os.environ | SILENCE | variables
        run = timed(subprocess.run, metered, cwd=folder or scratch, env=environment, capture_output=True, text=True)
    if run.value.returncode:
        sys.exit(f"{command} failed:\n{run.value.stderr}")
    return Measure(run.wall, float(run.value.stdout), run.value.stderr)


def floor():
    """Importing the six main libraries and running one empty Prefect flow in a new workspace."""
    patience = {"PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120"}
    with tempfile.TemporaryDirectory() as home:
        return measure(sys.executable, "-c", FLOOR, PREFECT_HOME=home, **patience)
