"""The folder that holds all state."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock, Timeout

from expectations.errors import InputError
from expectations.telemetry import SILENCE
from flows.progress import progress

WITH_ROWS = ("runs", "staging", "checks", "champions", "tracks", "demos")


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def locate(cls, path: Path | str | None = None) -> Self:
        return cls(Path(path or os.environ.get("RISKSCOPE_WORKSPACE") or "riskscope-workspace").resolve())

    def create(self) -> Self:
        """Make the folder, for its owner alone since it holds rows."""
        if found := re.search(r"\?|%[0-9A-Fa-f]{2}", str(self.root)):
            raise self._unusable(f'"{found[0]}" means something else in the address of a database')
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except FileExistsError, NotADirectoryError:
            raise self._unusable("a file is in its way") from None
        except PermissionError:
            raise self._unusable("you may not create it") from None
        if not os.access(self.root, os.W_OK):
            raise self._unusable("you may not write there")
        # A folder that was there before may be open to all, and may be the user's for other things too.
        for name in WITH_ROWS:
            (folder := self.root / name).mkdir(mode=0o700, exist_ok=True)
            if folder.stat().st_mode & 0o077:
                with suppress(PermissionError):  # It is another user's, who chose to share it.
                    folder.chmod(0o700)
        return self

    def _unusable(self, why: str) -> InputError:
        return InputError(f"{self.root} cannot be the workspace: {why}. Name another with --workspace.")

    def existing(self) -> Self:
        """For commands that only make sense after a run."""
        if not (self.root.is_dir() or os.environ.get("MLFLOW_TRACKING_URI")):
            raise InputError(f"There is no workspace at {self.root}. Run an audit first, or name one with --workspace.")
        return self

    @property
    def mlflow_database(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def tracking_uri(self) -> str:
        return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{self.mlflow_database}"

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def database_url(self) -> str:
        return os.environ.get("RISKSCOPE_DATABASE_URL") or f"sqlite:///{self.root / 'review.db'}"

    @property
    def prefect_home(self) -> Path:
        return self.root / "prefect"

    @property
    def signatures(self) -> Path:
        return self.root / "signatures"

    @property
    def statuses(self) -> Path:
        return self.root / "status"

    def runs(self, slug: str) -> Path:
        return self.root / "runs" / slug

    def checks(self, slug: str) -> Path:
        return self.root / "checks" / slug

    def staging(self, slug: str) -> Path:
        """Where a run folder is written before it is moved into `runs` whole."""
        return self.root / "staging" / slug

    def champions(self, slug: str) -> Path:
        return self.root / "champions" / slug

    def tracks(self, slug: str) -> Path:
        return self.root / "tracks" / slug

    def lock(self, name: str) -> BaseFileLock:
        """A lock between processes that ends with its holder, even a killed one."""
        return FileLock(self.create().root / "locks" / f"{name}.lock")

    def spec_lock(self, slug: str) -> BaseFileLock:
        return FileLock(self.root / "locks" / f"spec-{slug}.lock")

    @contextmanager
    def alone(self, slug: str) -> Iterator[None]:
        """Wait until nothing else may move this spec's champion, and keep it so."""
        lock = self.create().spec_lock(slug)
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            progress("Waiting for another run of this spec to end")
            held = lock.acquire()
        with held:
            yield

    def environment(self) -> dict[str, str]:
        """Variables for a child process. The safe path keeps a user's own `flows` folder from being imported."""
        return {
            **os.environ,
            **SILENCE,
            "RISKSCOPE_WORKSPACE": str(self.root),
            "PREFECT_HOME": str(self.prefect_home),
            "PYTHONSAFEPATH": "1",
            "no_proxy": unproxied(),
        }


def unproxied() -> str:
    """The user's `no_proxy` and loopback, since a proxy would get our own servers' passwords and not reach them."""
    return ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
