"""Where to look at a run: its report, and its pages in the MLflow UI."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from expectations.passwords import without_password
from flows.files import replace_text
from flows.workspace.layout import Workspace

DEFAULT_UI = "http://127.0.0.1:5000"
"""Where both `mlflow ui` and `serve` listen, unless they are told otherwise."""


def mlflow_ui(workspace: Workspace) -> str | None:
    """The address at which a browser finds it; None if no server is known."""
    own = workspace.tracking_uri if workspace.tracking_uri.startswith(("http://", "https://")) else None
    served = note.read_text() if (note := _note(workspace)).exists() else None
    address = os.environ.get("RISKSCOPE_MLFLOW_UI") or own or served
    return without_password(address).partition("?")[0].rstrip("/") if address else None


@contextmanager
def serving_mlflow(workspace: Workspace, address: str) -> Iterator[None]:
    replace_text(_note(workspace), address)
    try:
        yield
    finally:
        _note(workspace).unlink(missing_ok=True)


def _note(workspace: Workspace) -> Path:
    return workspace.root / "locks" / "mlflow.address"


@dataclass(frozen=True)
class Links:
    report: Path
    ui: str | None
    experiment_id: str
    run_id: str

    @property
    def _runs(self) -> str:
        # The experiment's own address opens its traces, of which there are none.
        return f"{self.ui or DEFAULT_UI}/#/experiments/{self.experiment_id}/runs"

    @property
    def comparison(self) -> str:
        return f"{self._runs}?viewStateShareKey=candidates"

    @property
    def run(self) -> str:
        return f"{self._runs}/{self.run_id}"

    @property
    def public_report(self) -> str:
        return f"{self.run}/artifacts/report.html"
