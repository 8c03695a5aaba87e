"""Stages as Prefect tasks, in threads of this process or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from prefect import Task, allow_failure
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.states import Completed, Failed, State
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner
from threadpoolctl import threadpool_limits

from audits.results import Section
from expectations.messages import listed
from flows.execution.stages import THREADS, Cores
from flows.progress import stage_done


class Sealed:
    """Prefect searches every list and dataclass that passes through a task; it leaves a plain object alone."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _state_of(output: Any, *, on_dask: bool) -> State:
    """A stage that is red still hands on its output, since the audit goes on and reports it.

    Its words have not been made public yet, so a state gives only the codes.
    """
    section: Section | None = output if isinstance(output, Section) else output.setback
    if section is None:
        return Completed(data=Sealed(output))
    if section.status == "skipped":
        return Completed(name="Skipped", message="It did not run. The report says why.", data=Sealed(output))
    if section.status == "failed":
        # Dask strips `allow_failure` from an input, so there a stage that others wait for cannot be red.
        if on_dask and section is not output:
            return Completed(name="Crashed", message=section.reason, data=Sealed(output))
        return Failed(message=section.reason, data=Sealed(output))
    if critical := [finding.code for finding in section.result.findings if finding.severity == "critical"]:
        return Failed(name="Critical", message=listed(dict.fromkeys(critical)), data=Sealed(output))
    return Completed(data=Sealed(output))


@dataclass(frozen=True)
class TaskResult:
    future: PrefectFuture

    def result(self) -> Any:
        sealed = self.future.result(raise_on_failure=False)
        if isinstance(sealed, BaseException):
            raise sealed
        return sealed.value


@dataclass(frozen=True)
class PrefectStages:
    runner: TaskRunner
    run: Callable[..., Any]
    """Called with a stage's name, its work and its inputs, wherever the task lands."""
    on_dask: bool = False

    def start(self, name: str, work: Callable[..., Any], *inputs: Any) -> TaskResult:
        run, on_dask = self.run, self.on_dask

        def stage(sealed: list[Sealed]) -> State:
            # A line for each stage would bury the findings, and an exception's text may quote a cell.
            logging.getLogger("prefect.task_runs").setLevel(logging.CRITICAL)
            for each in sealed:
                if isinstance(each, BaseException):
                    raise each
            return _state_of(run(name, work, *(each.value for each in sealed)), on_dask=on_dask)

        task = Task(stage, name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
        return TaskResult(self.runner.submit(task, {"sealed": list(map(self._as_input, inputs))}))

    def _as_input(self, given: Any) -> Any:
        if not isinstance(given, TaskResult):
            return Sealed(given)
        return given.future if self.on_dask else allow_failure(given.future)


@contextmanager
def prefect_stages(dask_address: str | None) -> Iterator[PrefectStages]:
    if dask_address:
        from flows.execution.dask_cluster import cluster_runner

        with cluster_runner(dask_address) as (cluster, run_on_worker):
            yield PrefectStages(cluster, run_on_worker, on_dask=True)
    else:
        with threadpool_limits(1), ThreadPoolTaskRunner[Sealed](max_workers=THREADS) as threads:
            yield PrefectStages(threads, Cores(stage_done).run)
