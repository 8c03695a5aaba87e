"""Timing whole commands, each in a process and a folder of its own."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from expectations.telemetry import SILENCE

RISKSCOPE = str(Path(sys.executable).with_name("riskscope"))
FLOOR = """
import evidently, great_expectations, lightgbm, mlflow, prefect, pymc
prefect.flow(lambda: None, name="empty")()
"""


@dataclass(frozen=True)
class Measure:
    seconds: float
    gigabytes: float
    """The peak of the largest process."""
    log: str


def measure(*command, folder=None, **variables):
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        environment = os.environ | SILENCE | variables
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder or scratch, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        log.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{log.read()}")
        return Measure(seconds, usage.ru_maxrss / 1024**2, log.read())


def floor():
    """Importing the six main libraries and running one empty Prefect flow in a new workspace."""
    patience = {"PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120"}
    with tempfile.TemporaryDirectory() as home:
        return measure(sys.executable, "-c", FLOOR, PREFECT_HOME=home, **patience)
