"""How each service is started: its own command, with its own authentication and origin checks turned on."""

import os
import secrets
import shlex
import sys
from collections.abc import Callable
from configparser import ConfigParser
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from flows.serving.logins import Logins
from flows.serving.processes import Service
from flows.workspace.layout import Workspace

HOST = "127.0.0.1"


def prefect(workspace: Workspace, port: int, logins: Logins) -> Service:
    workspace.prefect_home.mkdir(exist_ok=True)
    settings = {
        "PREFECT_SERVER_API_AUTH_STRING": str(logins.get("prefect") or logins.generate("prefect")),
        "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": "true",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://{HOST}:{port}",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # By default the UI is copied within the installation, which may be read-only.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(workspace.prefect_home / "ui"),
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", HOST, "--port", str(port)]
    return Service("prefect", command, workspace.environment() | settings, _answers(port, "/api/health"))


def mlflow(workspace: Workspace, port: int, logins: Logins) -> Service:
    folder = workspace.root / "mlflow-server"
    folder.mkdir(mode=0o700, exist_ok=True)
    if (login := logins.get("mlflow")) is None:
        # MLflow takes the admin's password only into an empty database of users.
        (folder / "users.db").unlink(missing_ok=True)
        login = logins.generate("mlflow")
    registry = os.environ.get("MLFLOW_REGISTRY_URI") or workspace.tracking_uri
    settings = {
        "MLFLOW_BACKEND_STORE_URI": workspace.tracking_uri,
        **({} if registry.startswith("http") else {"MLFLOW_REGISTRY_STORE_URI": registry}),
        "MLFLOW_AUTH_CONFIG_PATH": str(_write_auth_config(folder)),
        "MLFLOW_AUTH_ADMIN_USERNAME": login.user,
        "MLFLOW_AUTH_ADMIN_PASSWORD": login.password,
        "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(32),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--app-name", "basic-auth", "--workers", "1"),
        *("--host", HOST, "--port", str(port), "--artifacts-destination", workspace.artifacts.as_uri()),
        *("--allowed-hosts", f"{HOST}:{port},localhost:{port}", "--cors-allowed-origins", f"http://{HOST}:{port}"),
        # Without a folder of its own, uvicorn imports from the user's.
        *("--uvicorn-opts", shlex.join(["--no-access-log", "--app-dir", str(folder)])),
    ]
    return Service("mlflow", command, workspace.environment() | settings, _answers(port, "/health"))


def review(workspace: Workspace, port: int) -> Service:
    command = [sys.executable, "-c", "from flows.cli import main; main()", "review", "--port", str(port)]
    return Service("review", command, workspace.environment(), _answers(port, "/health"))


def schedules(workspace: Workspace, spec_paths: list[Path], prefect_port: int | None, logins: Logins) -> Service:
    environment = workspace.environment()
    if prefect_port is not None:
        environment |= {
            "PREFECT_API_URL": f"http://{HOST}:{prefect_port}/api",
            "PREFECT_API_AUTH_STRING": str(logins.get("prefect")),
        }
    ready = workspace.root / "locks" / "schedules.ready"
    ready.unlink(missing_ok=True)
    command = [sys.executable, "-m", "flows.serving.schedules", str(ready), *map(str, spec_paths)]
    return Service("schedules", command, environment, ready.exists)


def _write_auth_config(folder: Path) -> Path:
    config = ConfigParser()
    config["mlflow"] = {
        "default_permission": "READ",
        "database_uri": f"sqlite:///{folder / 'users.db'}".replace("%", "%%"),
        # Hashing the password anew for each of a page's requests would make the UI crawl.
        "auth_cache_ttl_seconds": "60",
    }
    with (path := folder / "auth.ini").open("w") as file:
        config.write(file)
    return path


def _answers(port: int, path: str) -> Callable[[], bool]:
    def answers() -> bool:
        with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        return False

    return answers
