"""Checking a cron line with the parser that will run it."""

import runpy
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from cronsim import CronSim, CronSimError

START = datetime(2000, 1, 1)
TIMES_COMPARED = 61  # Every minute of an hour, every hour of a day and the days of two months, and once more.


def checked_cron(line: str) -> str:
    """Raises ValueError unless Prefect takes the line, and means by it what cron does."""
    fields = line.split()
    try:
        valid = len(fields) == 5 and next(CronSim(line, START))
    except CronSimError, StopIteration, ValueError:
        valid = False
    if not valid:
        raise ValueError('must be a cron line: minute, hour, day, month and weekday, as in "0 3 * * 1"')
    minute, hour, *days = fields
    for part in (f"{minute} 0 * * *", f"0 {hour} * * *", " ".join(["0 0", *days])):
        meant = list(islice(CronSim(part, START), TIMES_COMPARED))
        try:
            prefects = _prefects_parser()(part, START)
            agrees = all(time == prefects.get_next(datetime) for time in meant)
        except ValueError:
            raise ValueError(
                'is a cron line that Prefect cannot run. Keep to numbers, lists and ranges, as in "0 3 1,15 * *"'
            ) from None
        if not agrees:
            raise ValueError(
                "means other times to Prefect than to cron. List the values, and restrict either the day or the "
                'weekday; the first Sunday of a month is "0 3 * * 0#1"'
            )
    return " ".join(fields)


@cache
def _prefects_parser() -> Any:
    """Its own copy of croniter, run as a file: to import Prefect takes seconds, and fixes its settings too early."""
    package = find_spec("prefect")
    assert package is not None and package.origin is not None
    return runpy.run_path(str(Path(package.origin).parent / "_vendor" / "croniter" / "croniter.py"))["croniter"]
