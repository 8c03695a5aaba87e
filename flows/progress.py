"""Saying on standard error how far a run has come."""

import sys
from time import perf_counter

from expectations.messages import printable

_BEGAN = perf_counter()


def progress(message: str) -> None:
    sys.stderr.write(f"[{perf_counter() - _BEGAN:5.1f} s] {printable(message)}\n")


def stage_done(name: str, seconds: float) -> None:
    progress(f"{name} ({seconds:.1f} s)")
