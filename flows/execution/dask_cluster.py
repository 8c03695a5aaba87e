"""Running stages, and the folds and chains inside them, on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array  # noqa: F401  A worker must have it whole before two stages run: see import_stages.
import scipy.linalg  # noqa: F401  It has its own BLAS, whose threads can be limited only once it is loaded.
from distributed import get_worker
from distributed.comm import CommClosedError
from joblib import parallel_config
from prefect.task_runners import TaskRunner
from prefect_dask import DaskTaskRunner
from threadpoolctl import threadpool_limits

from expectations.passwords import without_password
from flows.errors import ServiceError
from flows.execution.stages import Cores
from flows.progress import progress, stage_done

WAIT_SECONDS = 30


@contextmanager
def cluster_runner(address: str) -> Iterator[tuple[TaskRunner, Callable[..., Any]]]:
    """The runner of tasks, and the function with which a worker runs a stage."""
    if without_password(address) != address:
        raise ServiceError(f"Dask takes no password in its address. Give it as {address.partition('?')[0]}.")
    with DaskTaskRunner(address=address, client_kwargs={"timeout": WAIT_SECONDS}) as runner:
        try:
            runner.client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except OSError, ValueError:
            raise ServiceError(
                f"No Dask scheduler with a worker answers at {address}. Start one, or drop --dask."
            ) from None
        progress(f"Running on the Dask cluster at {address}")
        topic = f"riskscope-{uuid4().hex}"
        runner.client.subscribe_topic(topic, lambda event: stage_done(*event[1]))
        try:
            yield runner, partial(_run_on_worker, topic)
        except Exception as error:
            if runner.client.status == "running" and not isinstance(error, CommClosedError):
                raise
            raise ServiceError(f"The Dask scheduler at {address} went away. Start it again, or drop --dask.") from None


def _run_on_worker(topic: str, name: str, work: Callable[..., Any], *inputs: Any) -> Any:
    threadpool_limits(1)
    return Cores(lambda *done: get_worker().log_event(topic, done)).run(name, _spread, work, *inputs)


def _spread(work: Callable[..., Any], *inputs: Any) -> Any:
    with parallel_config(backend="dask"):
        result = work(*inputs)
    if result.status == "failed":
        # Data sent to a worker that died cannot be computed again, so try once more with every fold kept here.
        return work(*inputs)
    return result
