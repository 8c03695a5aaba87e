"""Services as child processes that end with their parent, even a killed one."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from flows.errors import ServiceError

TETHER = Path(__file__).with_name("tether.py")
SECONDS_TO_START = 600


@dataclass(frozen=True)
class Service:
    name: str
    command: list[str]
    environment: dict[str, str] = field(repr=False)
    is_ready: Callable[[], bool]


class Processes:
    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self._running: list[tuple[Service, subprocess.Popen]] = []

    def __enter__(self) -> Self:
        self.logs.mkdir(mode=0o700, exist_ok=True)
        return self

    def __exit__(self, *_: object) -> None:
        """Last first, so that a run in progress can still tell the servers that it was stopped."""
        for _service, process in reversed(self._running):
            process.communicate()

    def start(self, service: Service, folder: Path | None = None) -> None:
        with self._log(service).open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-I", TETHER, *service.command],
                env=service.environment,
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._running.append((service, process))

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + SECONDS_TO_START
        for service, _ in self._running:
            while not service.is_ready():
                self.check()
                if time.monotonic() > deadline:
                    raise ServiceError(f'The service "{service.name}" did not start. See {self._log(service)}.')
                time.sleep(0.25)

    def check(self) -> None:
        for service, process in self._running:
            if process.poll() is not None:
                raise ServiceError(f'The service "{service.name}" stopped, so all did. See {self._log(service)}.')

    def _log(self, service: Service) -> Path:
        return self.logs / f"{service.name}.log"
