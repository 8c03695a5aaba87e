"""Opening the MLflow store: the workspace's own SQLite file, or the server that MLFLOW_TRACKING_URI names."""

import json
import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from uuid import uuid4

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from flows.errors import ServiceError, cause_of, stored
from flows.files import replace_text
from flows.workspace.layout import Workspace

FORMAT = 1
ABSOLUTE_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@contextmanager
def open_mlflow(workspace: Workspace) -> Iterator[MlflowClient]:
    """A client, whose failures become one message without the address's password."""
    # MLflow's defaults retry an unreachable server for four minutes, and draw progress bars.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    uri = workspace.tracking_uri
    try:
        with workspace.lock("mlflow"):
            client = _connect(uri)
            _follow_move(workspace)
        yield client
    except (MlflowException, RequestException, SQLAlchemyError, sqlite3.Error) as error:
        advice = (
            "Check that its disk has room; if the file is damaged, restore it from a backup."
            if uri.startswith("sqlite")
            else "Check that it is reachable, that its password is right and that its disk has room."
        )
        raise ServiceError(without_password(f"MLflow at {uri} failed: {cause_of(error)}\n{advice}")) from None


def _connect(uri: str) -> MlflowClient:
    try:
        return MlflowClient(uri, uri)
    except ModuleNotFoundError as error:
        raise ServiceError(
            f"MLFLOW_TRACKING_URI needs the driver {error.name}, which is not installed. "
            "Install it, or for PostgreSQL start the address with postgresql+psycopg://."
        ) from None


def without_password(text: str) -> str:
    return re.sub(r"://\S*@", "://", text)


def workspace_id(workspace: Workspace) -> str:
    """Tells this workspace's runs from those of others that share a server."""
    return json.loads(_marker(workspace).read_bytes())["id"]


def _marker(workspace: Workspace) -> Path:
    return workspace.root / "workspace.json"


def _follow_move(workspace: Workspace) -> None:
    """MLflow stores artifact locations as absolute paths, so they are rewritten when the workspace has moved."""
    marker, here = _marker(workspace), workspace.artifacts.as_uri()
    with stored(marker):
        known = json.loads(marker.read_bytes()) if marker.exists() else {"format": FORMAT, "id": uuid4().hex}
    if known.get("artifacts") == here:
        return
    if "artifacts" in known and workspace.mlflow_database.exists():
        with closing(sqlite3.connect(workspace.mlflow_database)) as database, database:
            for table, column in ABSOLUTE_PATHS:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{known['artifacts']}/", "new": f"{here}/"},
                )
    replace_text(marker, json.dumps(known | {"artifacts": here}))
