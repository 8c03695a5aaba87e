"""The audit as a Prefect flow. Prefect stores parameters and error messages in clear, so neither holds a row."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast
from uuid import UUID

from httpx import HTTPError
from prefect import flow, get_client
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Completed, Crashed, Failed, State

from audits.evidence import Evidence
from audits.results import Severity
from audits.spec import Spec, load_spec
from audits.user_model import ModelError
from expectations.errors import InputError
from expectations.messages import printable
from expectations.passwords import without_password
from flows.commands.terminal import summary
from flows.errors import ServiceError, cause_without_rows
from flows.execution import run_page
from flows.execution.catching_up import MADE_UP_FOR, is_superfluous, patiently
from flows.execution.prefect_stages import prefect_stages
from flows.intake import read_evidence
from flows.pipeline import begin
from flows.progress import progress
from flows.retraining import Stores, conduct, import_everything, is_unchanged, recall, review_database
from flows.review.store import ReviewStore
from flows.serving.alerts import alert, note_arrival, note_death
from flows.serving.links import Links, mlflow_ui
from flows.serving.notifications import Audience
from flows.tracking.experiment import Experiment
from flows.tracking.registry import open_registry
from flows.tracking.store import open_mlflow
from flows.workspace.layout import Workspace
from flows.workspace.run_folder import REPORT
from flows.workspace.status import DIED, LastRun


@dataclass(frozen=True)
class Order:
    """What a run is asked to do."""

    spec_path: Path
    workspace: Workspace
    data: Path | None = None
    scheduled: bool = False
    dask: str | None = None
    fail_on: Severity | None = None
    read: tuple[str | None, Evidence] | None = None
    """The command line reads the data before any server starts, against the baseline with this id."""


@dataclass(frozen=True)
class Delivery:
    """What a run hands back."""

    findings: dict[str, Any]
    summary: str
    links: Links


def _run_name() -> str:
    """Until the audit has its id."""
    path = Path(flow_run.parameters["spec_path"])
    try:
        name = load_spec(path).name
    except InputError:
        name = path.stem
    return f"{name} {flow_run.scheduled_start_time:%Y-%m-%d %H:%M}"


as_flow = flow(name="riskscope audit", flow_run_name=_run_name, persist_result=False)


@as_flow
def audit_flow(
    spec_path: str, workspace: str, data: str | None = None, scheduled: bool = False, dask: str | None = None
) -> State:
    """Audit the data, retrain, and promote the challenger if it passes. A scheduled run skips unchanged input."""
    if (context := FlowRunContext.get()) and context.flow_run and is_superfluous(context.flow_run):
        return Completed(name="Skipped", message=MADE_UP_FOR)
    return _run(Order(Path(spec_path), Workspace.locate(workspace), Path(data) if data else None, scheduled, dask))


def run_now(order: Order) -> Delivery:
    """Run the flow in this process, and raise whatever made it fail."""
    deliveries: list[Delivery] = []

    # Prefect would store the rows of a parameter, so the order reaches the flow by closure.
    @as_flow
    def audit_now(spec_path: str, workspace: str, data: str | None, dask: str | None) -> State:
        return _run(order, deliveries.append)

    # Prefect's server is still starting, so the slow imports and MLflow's first migration cost nothing now.
    if order.read:
        import_everything(order.read[1])
    with suppress(ServiceError), open_mlflow(order.workspace):
        pass
    paths = str(order.spec_path), str(order.workspace.root), str(order.data) if order.data else None
    try:
        state = audit_now(*paths, order.dask and without_password(order.dask), return_state=True)
    except Exception as error:
        if deliveries:
            progress(f"The run is complete, but Prefect could not record that ({type(error).__name__}).")
            return deliveries[0]
        if not isinstance(error, RuntimeError | HTTPError):
            raise
        raise ServiceError(
            f"Prefect's server did not answer ({type(error).__name__}). Check PREFECT_API_URL and "
            "PREFECT_API_AUTH_STRING if you set them; otherwise check that the disk has room, "
            f"and read {order.workspace.prefect_home / 'embedded.log'}."
        ) from None
    if not deliveries:
        raise cast(BaseException, state.result(raise_on_failure=False))
    return deliveries[0]


def _run(order: Order, deliver: Callable[[Delivery], None] = lambda _: None) -> State:
    audience, failure = Audience.last_known(order.workspace, str(order.spec_path)), None
    try:
        spec = load_spec(order.spec_path)
        audience = Audience(spec.name, spec.notify, spec.notify_on)
        audience.remember(order.workspace, str(order.spec_path))
        work = partial(_audit_in_stores, order, spec, audience, deliver)
        # Someone waits at the command line, and would rather hear at once.
        return work() if order.read else patiently(work)
    except Exception as error:
        failure = LastRun(state="failed", message=_without_rows(error))
        return Failed(message=failure.message, data=error)
    finally:
        if audience:
            alert(order.workspace, audience, failure)


def _audit_in_stores(order: Order, spec: Spec, audience: Audience, deliver: Callable[[Delivery], None]) -> State:
    with _open_stores(order.workspace, spec, audience) as stores:
        return _audit(stores, order, deliver)


def _audit(stores: Stores, order: Order, deliver: Callable[[Delivery], None]) -> State:
    if order.dask and stores.registry.spec.model:
        raise ModelError(
            "--dask cannot be used with a `model`, whose code is not sent to other machines. Drop --dask.",
            quotes_no_cell=True,
        )
    champion, last = stores.registry.champion(), stores.experiment.last_audit()
    baseline_id = stores.registry.baselines.last_known()
    evidence = (
        order.read[1]
        if order.read and order.read[0] == baseline_id
        else read_evidence(stores.registry.spec, order.data, stores.registry.baselines.load(baseline_id))
    )
    audit = begin(recall(stores, evidence, champion, last))
    unchanged = order.scheduled and is_unchanged(stores, audit.evidence, last)
    with stores.status() as status:
        note_arrival(status.arrivals, evidence.records, scheduled=order.scheduled)
        status.last_run = LastRun(state="unchanged") if unchanged else LastRun(state="running", run_id=audit.run_id)
    if unchanged:
        stores.registry.announce()
        return Completed(name="Unchanged", message="The data, spec and verdicts are as in the last run.")

    with get_client(sync_client=True) as client:
        client.update_flow_run(UUID(flow_run.id), name=f"{stores.registry.spec.name} {audit.run_id}")
    with prefect_stages(order.dask) as stages:
        run_id = stores.experiment.start(audit, {"flow_run": flow_run.id})
        audit, folder = conduct(stores, stages, audit, run_id, order.fail_on)
    report = Path(folder.findings["folder"], REPORT)
    links = Links(report, mlflow_ui(stores.workspace), stores.experiment.id, run_id)
    deliver(delivery := Delivery(folder.findings, summary(audit), links))
    # The run has succeeded, whatever fails from here on.
    with suppress(OSError), stores.status() as status:
        if status.last_audit and links.ui:
            status.last_audit.url = links.public_report
    try:
        run_page.show(audit.public, links)
    except HTTPError as error:
        progress(f"Prefect could not be given the findings ({type(error).__name__}).")
    return run_page.final_state(audit.public, delivery)


@contextmanager
def _open_stores(workspace: Workspace, spec: Spec, audience: Audience) -> Iterator[Stores]:
    with workspace.alone(spec.slug), open_registry(workspace, spec) as registry:
        experiment = Experiment.of(registry.client, workspace, spec)
        with review_database():
            stores = Stores(workspace, experiment, registry, ReviewStore(workspace.database_url))
        for dead in stores.clear_unfinished(DIED):
            if "flow_run" in dead.data.tags:
                _mark_crashed(UUID(dead.data.tags["flow_run"]))
                note_death(workspace, audience, dead.data.tags["audit"])
        try:
            yield stores
        except BaseException as error:
            # If MLflow itself is what failed, the next run does this.
            with suppress(Exception):
                stores.clear_unfinished(type(error).__name__)
            raise


def _mark_crashed(flow_run_id: UUID) -> None:
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        if (state := client.read_flow_run(flow_run_id).state) and not state.is_final():
            client.set_flow_run_state(flow_run_id, Crashed(message=DIED), force=True)


def _without_rows(error: Exception) -> str:
    if isinstance(error, InputError):
        return cause_without_rows(error)
    if isinstance(error, ServiceError | OSError):
        return without_password(str(error))
    sys.stderr.write(printable(without_password("".join(traceback.format_exception(error)))))
    return f"The run crashed ({type(error).__name__}); the traceback is on its standard error."
