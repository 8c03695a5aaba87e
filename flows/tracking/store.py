"""Opening the MLflow store: the workspace's own SQLite file, or the server that MLFLOW_TRACKING_URI names."""

import json
import logging
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from expectations.passwords import without_password
from flows.errors import ServiceError, cause_of, stored
from flows.files import replace_text
from flows.tracking.relocation import relocate
from flows.workspace.layout import Workspace

FORMAT = 1


def quiet_mlflow() -> None:
    """MLflow's defaults retry an unreachable server for four minutes, and draw progress bars."""
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    logging.getLogger("mlflow").setLevel(logging.ERROR)


@contextmanager
def open_mlflow(workspace: Workspace, *, read_only: bool = False) -> Iterator[MlflowClient]:
    """A client, whose failures become one message without the address's password."""
    quiet_mlflow()
    uri = workspace.tracking_uri
    try:
        if read_only:
            with _snapshot(workspace) as address:
                yield _connect(address)
            return
        with workspace.lock("mlflow"):
            client = _connect(uri)
            _follow_move(workspace)
        yield client
    except (MlflowException, RequestException, SQLAlchemyError, sqlite3.Error) as error:
        stores = list(dict.fromkeys([uri, registry_uri(uri) or uri]))
        advice = (
            "Check that its disk has room; if the file is damaged, restore it from a backup."
            if all(store.startswith("sqlite") for store in stores)
            else "Check that it is reachable, that its password is right and that its disk has room."
        )
        where = " and ".join(map(without_password, stores))
        raise ServiceError(f"MLflow at {where} failed: {cause_of(error)}\n{advice}") from None


@contextmanager
def _snapshot(workspace: Workspace) -> Iterator[str]:
    """The address of a copy of the workspace's own store. To open the store itself may write to it."""
    if os.environ.get("MLFLOW_TRACKING_URI"):
        yield workspace.tracking_uri
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "mlflow.db")
        if workspace.mlflow_database.exists():
            original = sqlite3.connect(f"{workspace.mlflow_database.as_uri()}?mode=ro", uri=True)
            with closing(original), closing(sqlite3.connect(copy)) as target:
                original.backup(target)
            if old := _known(workspace).get("artifacts"):
                relocate(copy, old=old, new=workspace.artifacts.as_uri())
        yield f"sqlite:///{copy}"


def registry_uri(tracking_uri: str | None) -> str | None:
    return os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri


def _connect(uri: str) -> MlflowClient:
    try:
        return MlflowClient(uri, registry_uri(uri))
    except ModuleNotFoundError as error:
        raise ServiceError(
            f"MLFLOW_TRACKING_URI needs the driver {error.name}, which is not installed. "
            "Install it, or for PostgreSQL start the address with postgresql+psycopg://."
        ) from None


def workspace_id(workspace: Workspace) -> str:
    """Tells this workspace's runs from those of others that share a server."""
    return json.loads(_marker(workspace).read_bytes())["id"]


def _marker(workspace: Workspace) -> Path:
    return workspace.root / "workspace.json"


def _known(workspace: Workspace) -> dict[str, Any]:
    with stored(marker := _marker(workspace)):
        return json.loads(marker.read_bytes()) if marker.exists() else {"format": FORMAT, "id": uuid4().hex}


def _follow_move(workspace: Workspace) -> None:
    """The marker says where the artifacts lay when the store was last opened."""
    known, here = _known(workspace), workspace.artifacts.as_uri()
    if known.get("artifacts") == here:
        return
    if "artifacts" in known and workspace.mlflow_database.exists():
        relocate(workspace.mlflow_database, old=str(known["artifacts"]), new=here)
    replace_text(_marker(workspace), json.dumps(known | {"artifacts": here}))
