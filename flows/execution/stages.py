"""Running the pipeline's stages side by side, each as soon as its inputs and a core are free."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import BoundedSemaphore
from time import perf_counter
from typing import Any, Protocol, Self

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from audits.results import Status

# More than there are stages, so that one that waits for its inputs never keeps a ready one from starting.
THREADS = 48


class StageOutput(Protocol):
    @property
    def status(self) -> Status: ...


class Pending[T: StageOutput](Protocol):
    def result(self) -> T: ...


class Stages(Protocol):
    def start[S: StageOutput](self, name: str, work: Callable[..., S], *inputs: Any) -> Pending[S]:
        """Call `work` with the inputs, each pending one replaced by its result."""


@dataclass
class Cores:
    """The run's one thread budget: a stage holds one core while it works, and then reports, unless it was skipped."""

    on_done: Callable[[str, float], None] = lambda name, seconds: None
    _free: BoundedSemaphore = field(default_factory=lambda: BoundedSemaphore(cpu_count()))

    def run[S: StageOutput](self, name: str, work: Callable[..., S], *inputs: Any) -> S:
        with self._free:
            began = perf_counter()
            result = work(*inputs)
            if result.status != "skipped":
                self.on_done(name, perf_counter() - began)
            return result


class DirectStages:
    """Stages in threads of this process, with no server."""

    def __init__(self, cores: Cores | None = None) -> None:
        self._cores = cores or Cores()
        self._threads = ThreadPoolExecutor(THREADS)

    def __enter__(self) -> Self:
        self._limit = threadpool_limits(1)
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._limit.restore_original_limits()

    def start[S: StageOutput](self, name: str, work: Callable[..., S], *inputs: Any) -> Pending[S]:
        def run() -> S:
            return self._cores.run(name, work, *(x.result() if isinstance(x, Future) else x for x in inputs))

        return self._threads.submit(run)
