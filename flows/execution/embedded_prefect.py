"""A Prefect API on the workspace's own SQLite store, for the length of one run.

Prefect's own temporary server blocks while it starts, takes any web page's requests and outlives a killed run.
This one starts while the run imports its libraries, wants a password, and ends when its parent does.
"""

import gc
import os
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flows.workspace.layout import Workspace, unproxied


@contextmanager
def prefect_api(workspace: Workspace) -> Iterator[None]:
    """Point Prefect at a server. Enter it before Prefect is imported, since that reads its settings."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_HOME", str(workspace.create().prefect_home))
    if os.environ.get("PREFECT_API_URL"):
        yield
        return
    workspace.prefect_home.mkdir(exist_ok=True)
    password = f"riskscope:{secrets.token_urlsafe()}"
    # The port listens from now on, so the first request simply waits until the server is ready.
    with socket.create_server(("127.0.0.1", 0)) as port, (workspace.prefect_home / "embedded.log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", __name__, str(port.fileno())],
            env=workspace.environment() | {"PREFECT_SERVER_API_AUTH_STRING": password},
            pass_fds=[port.fileno()],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        os.environ.update(
            PREFECT_HOME=str(workspace.prefect_home),
            PREFECT_API_URL=f"http://127.0.0.1:{port.getsockname()[1]}/api",
            PREFECT_API_AUTH_STRING=password,
            PREFECT_API_REQUEST_TIMEOUT="600",
            no_proxy=unproxied(),
        )
    with server:
        try:
            yield
        finally:
            _flush_events()


def _flush_events() -> None:
    """Prefect sends task states and logs from background threads."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)


def _serve(port: socket.socket) -> None:
    gc.disable()
    os.environ.update(PREFECT_API_BLOCKS_REGISTER_ON_START="false", PREFECT_SERVER_CORS_ALLOWED_ORIGINS="")
    import uvicorn
    from prefect.server.api.server import create_app

    migrating = Workspace.locate().lock("prefect")

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with migrating:
                await super().startup(sockets)
            gc.freeze()
            gc.enable()

    server = Server(
        uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error", timeout_graceful_shutdown=2)
    )

    def end_with_parent() -> None:
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=end_with_parent, daemon=True).start()
    server.run([port])


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
