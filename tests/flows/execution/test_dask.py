import json
import subprocess
import time
from contextlib import ExitStack

import pytest
from distributed import Client

from riskmodels.simulate.waste import simulate_waste
from tests.support.command import PROGRAMS, Project, finished, loans, user_environment

SPEC = {
    "columns": {
        "id": "transport_id",
        "decision": "inspected",
        "outcome": "violation",
        "category": "waste_type",
        "sensitive": ["flag_state"],
    },
    "constraints": {"prevalence": 0.15, "anchors": ["prior_violations", "distance_km"]},
}


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two worker processes, each in a folder of its own."""
    with ExitStack() as stack:

        def start(name, *arguments):
            (tmp_path / name).mkdir()
            options = [
                "--scheduler-file",
                tmp_path / "scheduler.json",
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            process = subprocess.Popen(
                [PROGRAMS / "dask", *arguments, *options], cwd=tmp_path / name, env=user_environment()
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        processes = {"scheduler": start("scheduler", "scheduler", "--port", "0")}
        processes |= {name: start(name, "worker", "--name", name, "--nthreads", "1", "--no-nanny") for name in "ab"}
        client = stack.enter_context(Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=120))
        client.wait_for_workers(2, timeout=120)
        yield client, processes


def test_findings_equal_the_local_runs_even_when_a_worker_dies(tmp_path, cluster):
    client, processes = cluster
    frame = simulate_waste(3000, random_state=1).drop(
        columns=["company", "month", "check_violation", "check_waste_type"]
    )
    local = Project(tmp_path / "local").write(frame, **SPEC).run()

    run = (
        Project(tmp_path / "remote")
        .write(frame, **SPEC)
        .start("run", "spec.yaml", "--json", "--dask", client.scheduler.address)
    )
    busy = []
    while not busy and run.poll() is None:
        time.sleep(0.05)
        # Folds and chains arrive as joblib's batches.
        busy = [address for address, keys in client.processing().items() if any("batch" in str(key) for key in keys)]
    assert busy, "no fold or chain reached the cluster"
    processes[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
    printed = finished(run)
    remote = json.loads(printed.stdout)

    assert {"underused"} <= {finding["code"] for finding in local["findings"]}
    assert "Challenger's test" in printed.stderr
    assert remote["models"] == local["models"]
    assert remote["findings"] == local["findings"]


@pytest.mark.slow
def test_a_scheduler_that_dies_gives_one_message(tmp_path, cluster):
    client, processes = cluster
    run = Project(tmp_path).write(loans()).start("run", "spec.yaml", "--dask", client.scheduler.address)
    while not any(client.processing().values()) and run.poll() is None:
        time.sleep(0.05)
    processes["scheduler"].kill()
    said = finished(run, status=1).stderr
    assert "went away" in said and "Traceback" not in said
