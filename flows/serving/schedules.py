"""The process that gives Prefect each spec's schedule, and starts the runs that fall due."""

import asyncio
import sys
from pathlib import Path
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from audits.spec import load_spec
from flows.audit_flow import audit_flow
from flows.execution.catching_up import patiently
from flows.tracking.store import workspace_id
from flows.workspace.layout import Workspace


def read_schedule(spec_path: str) -> dict[str, str | bool]:
    """A step of deploy/prefect.yaml. Prefect wants a cron line even where the spec has none, so that one is paused."""
    schedule = load_spec(Path(spec_path)).schedule
    return {"cron": schedule or "0 0 * * 1", "active": schedule is not None}


async def run_schedules(spec_paths: list[Path], workspace: Workspace, ready: Path) -> None:
    # One audit at a time, since each uses every core.
    runner = Runner("riskscope", limit=1, pause_on_shutdown=False)
    tag = f"workspace {workspace_id(workspace)[:8]}"
    served = [await _deploy(runner, path, workspace, tag) for path in spec_paths]
    await _run_only(served, tag)
    ready.touch()
    await runner.start()


async def _deploy(runner: Runner, spec_path: Path, workspace: Workspace, tag: str) -> UUID:
    spec = load_spec(spec_path)
    # Adding the flow itself, not a deployment, spares each run an import by name from the user's working folder.
    return await runner.aadd_flow(
        audit_flow,
        name=spec.slug,
        cron=spec.schedule,
        parameters={"spec_path": str(spec_path), "workspace": str(workspace.root), "scheduled": True},
        description=spec.purpose,
        tags=[tag],
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


async def _run_only(served: list[UUID], tag: str) -> None:
    """A spec that is no longer served would pile up late runs. One that is served again must not stay paused."""
    ours = DeploymentFilter(tags=DeploymentFilterTags(all_=[tag]))
    async with get_client() as client:
        for deployment in await client.read_deployments(deployment_filter=ours):
            if deployment.id not in served:
                await client.pause_deployment(deployment.id)
                continue
            if deployment.paused:
                await client.resume_deployment(deployment.id)
            # A schedule has a switch of its own, which outlasts both deploying and resuming.
            for schedule in deployment.schedules:
                if not schedule.active:
                    await client.update_deployment_schedule(deployment.id, schedule.id, active=True)


def _reach_prefect() -> None:
    with get_client(sync_client=True) as client:
        client.hello()


if __name__ == "__main__":
    marker, *specs = map(Path, sys.argv[1:])
    patiently(_reach_prefect)
    asyncio.run(run_schedules(specs, Workspace.locate(), marker))
