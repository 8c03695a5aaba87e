"""After a restart: one run makes up for all that were missed, and waits for servers that are still starting."""

import time
from collections.abc import Callable
from datetime import UTC

import httpx
import requests
from prefect import get_client
from prefect.client.schemas import FlowRun, StateType
from prefect.client.schemas.filters import (
    FlowRunFilter,
    FlowRunFilterDeploymentId,
    FlowRunFilterExpectedStartTime,
)
from prefect.states import Cancelled
from prefect.types import DateTime

from flows.progress import progress

WAITS = (5, 10, 20, 40, 60, 60)
"""Seconds between tries. Three minutes let a database recover and a server migrate it."""
MADE_UP_FOR = "Another run made up for this one, which was missed."


def is_superfluous(run: FlowRun) -> bool:
    """Whether a run that fell due later has started already. If none has, this one stands for them."""
    if not (run.auto_scheduled and run.deployment_id):
        return False
    due = FlowRunFilter(
        deployment_id=FlowRunFilterDeploymentId(any_=[run.deployment_id]),
        expected_start_time=FlowRunFilterExpectedStartTime(after_=run.expected_start_time, before_=DateTime.now(UTC)),
    )
    with get_client(sync_client=True) as client:
        later = [each for each in client.read_flow_runs(flow_run_filter=due) if each.auto_scheduled]
        later = [each for each in later if each.id != run.id and each.state_type != StateType.CANCELLED]
        if any(each.state_type != StateType.SCHEDULED for each in later):
            return True
        for each in later:
            client.set_flow_run_state(each.id, Cancelled(name="Skipped", message=MADE_UP_FOR))
    return False


def patiently[T](work: Callable[[], T]) -> T:
    """Try again for as long as a server cannot be reached. Any other failure would only repeat itself."""
    for seconds in WAITS:
        try:
            return work()
        except Exception as error:
            if not _is_unreachable(error):
                raise
        progress(f"A server does not answer. Trying again in {seconds} seconds")
        time.sleep(seconds)
    return work()


def _is_unreachable(error: BaseException | None) -> bool:
    from psycopg import OperationalError

    # A proxy answers 502 or 503 for a server that is starting, on which MLflow's client ends in a RetryError.
    kinds = ConnectionError, requests.ConnectionError, requests.exceptions.RetryError, httpx.ConnectError
    while error and not isinstance(error, (*kinds, OperationalError)):
        error = error.__cause__ or error.__context__
    return error is not None
