"""Running stages, and the folds and chains inside them, on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config
from prefect.task_runners import TaskRunner
from threadpoolctl import threadpool_limits

from audits.results import Section
from flows.errors import ServiceError
from flows.terminal import progress

WAIT_SECONDS = 30


@contextmanager
def cluster_runner(address: str) -> Iterator[TaskRunner]:
    from prefect_dask import DaskTaskRunner

    with DaskTaskRunner(address=address, client_kwargs={"timeout": WAIT_SECONDS}) as runner:
        try:
            runner.client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except (OSError, ValueError):
            raise ServiceError(
                f"No Dask scheduler with a worker answers at {address}. Start one, or drop --dask."
            ) from None
        progress(f"Running on the Dask cluster at {address}")
        yield runner


def run_on_worker(name: str, work: Callable[..., Any], *inputs: Any) -> Any:
    threadpool_limits(1)
    with parallel_config(backend="dask"):
        result = work(*inputs)
    if isinstance(result, Section) and result.status == "failed":
        # Data sent to a worker that died cannot be computed again, so try once more with every fold kept here.
        return work(*inputs)
    return result
