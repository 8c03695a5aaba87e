"""Starting the services in order, watching them and stopping them all."""

import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from audits.spec import Query, Spec, load_spec
from expectations.errors import InputError
from expectations.messages import listed, printable
from expectations.reading.sources.files import find_files
from flows.progress import progress
from flows.serving import services
from flows.serving.links import serving_mlflow
from flows.serving.logins import Logins
from flows.serving.ports import listen
from flows.serving.processes import Processes
from flows.workspace.layout import Workspace
from flows.workspace.status import updating


def serve(
    spec_paths: Sequence[Path],
    workspace: Workspace,
    *,
    prefect_port: int = 4200,
    mlflow_port: int = 5000,
    review_port: int = 8000,
) -> None:
    """Run until Ctrl-C or SIGTERM. A server that PREFECT_API_URL or MLFLOW_TRACKING_URI names is used, not started."""
    specs = _load(spec_paths)
    wanted = {"prefect": prefect_port, "mlflow": mlflow_port, "review": review_port}
    if os.environ.get("PREFECT_API_URL"):
        del wanted["prefect"]
    if workspace.tracking_uri.startswith(("http://", "https://")):
        del wanted["mlflow"]
    with _only_server(workspace), suppress(KeyboardInterrupt):
        ports, logins = _free_ports(wanted), Logins.of(workspace)
        address = f"http://{services.HOST}:{ports['mlflow']}" if "mlflow" in ports else ""
        with serving_mlflow(workspace, address), Processes(workspace.root / "logs") as processes, _stopped_by_signals():
            for spec in specs.values():
                # So that `status` lists it before its first run.
                with updating(workspace, spec.slug, spec.name):
                    pass
            _start(processes, workspace, list(specs), ports, logins)
            print(printable(_welcome(list(specs.values()), ports, logins, processes.logs)), flush=True)
            while True:
                processes.check()
                time.sleep(0.5)


def _start(
    processes: Processes, workspace: Workspace, spec_paths: list[Path], ports: dict[str, int], logins: Logins
) -> None:
    progress("Starting the servers; the first time can take a minute")
    # A run that starts now waits for this lock, and so does not migrate Prefect's database at the same time.
    with workspace.lock("prefect"):
        if "prefect" in ports:
            processes.start(services.prefect(workspace, ports["prefect"], logins))
        _prepare_stores(workspace, logins)
        if "mlflow" in ports:
            processes.start(services.mlflow(workspace, ports["mlflow"], logins))
        processes.start(services.review(workspace, ports["review"]))
        processes.wait_until_ready()
    processes.start(services.schedules(workspace, spec_paths, ports.get("prefect"), logins))
    processes.wait_until_ready()


def _prepare_stores(workspace: Workspace, logins: Logins) -> None:
    from flows.review.accounts import FIRST_ACCOUNT, Accounts
    from flows.review.database import open_database
    from flows.tracking.store import open_mlflow

    database = open_database(workspace.database_url)
    if password := (accounts := Accounts(database)).add_first():
        logins.keep("review", FIRST_ACCOUNT, password)
    elif (login := logins.get("review")) and not accounts.accepts(*login):
        logins.forget("review")
    database.dispose()
    with open_mlflow(workspace) as client:
        client.search_experiments(max_results=1)


def _load(spec_paths: Sequence[Path]) -> dict[Path, Spec]:
    specs = {path.resolve(): load_spec(path) for path in spec_paths}
    first_with_name: dict[str, Path] = {}
    for path, spec in specs.items():
        if (first := first_with_name.setdefault(spec.name, path)) != path:
            raise InputError(f'{first} and {path} are both named "{spec.name}". Give each spec a name of its own.')
    return specs


def _free_ports(wanted: dict[str, int]) -> dict[str, int]:
    with ExitStack() as held:
        return {
            name: held.enter_context(listen(services.HOST, port, f"--{name}-port")).getsockname()[1]
            for name, port in wanted.items()
        }


@contextmanager
def _only_server(workspace: Workspace) -> Iterator[None]:
    try:
        held = workspace.lock("serve").acquire(blocking=False)
    except Timeout:
        raise InputError(f"{workspace.root} is being served already. Give one `serve` all its specs.") from None
    with held:
        yield


@contextmanager
def _stopped_by_signals() -> Iterator[None]:
    before = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        progress("Stopping")
        for number, handler in before.items():
            signal.signal(number, handler)


def _welcome(specs: list[Spec], ports: dict[str, int], logins: Logins, logs: Path) -> str:
    titles = {"prefect": "Prefect", "mlflow": "MLflow", "review": "Review app"}
    lines = []
    for name, title in titles.items():
        address = f"http://{services.HOST}:{ports[name]}" if name in ports else "your own server"
        # Anything but a terminal may be a log.
        login = logins.get(name) if name in ports and sys.stdout.isatty() else None
        lines.append(f"{title:<12}{address}" + (f"   sign in as {login}" if login else ""))
    lines += ["", f"Passwords: {logins.path}", f"Logs: {logs}", ""]
    obstacles = {spec.name: obstacle for spec in specs if (obstacle := _obstacle(spec))}
    for spec in specs:
        when = f'runs at "{spec.schedule}" (UTC)' if spec.schedule else "has no `schedule`; start it in Prefect"
        lines.append(
            f"{spec.name} cannot run: {obstacles[spec.name]}" if spec.name in obstacles else f"{spec.name} {when}"
        )
    state = (
        f"Ready, except for {listed(obstacles)}, whose runs will fail until the data is there" if obstacles else "Ready"
    )
    return "\n".join([*lines, "", f"{state}. Ctrl-C stops everything."])


def _obstacle(spec: Spec) -> str | None:
    """It is no reason to stop: the data may come before the run does, and other specs must not wait for it."""
    if isinstance(spec.data, Query) and not os.environ.get(spec.data.url_env):
        return f"The environment variable {spec.data.url_env} is not set."
    try:
        for path in (spec.data, spec.shift.reference):
            if isinstance(path, Path):
                find_files(path)
    except InputError as error:
        return str(error)
    return None
