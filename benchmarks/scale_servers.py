"""The served champion and the review app of a workspace in which the permits were audited, for `scale_speed`."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx
import psutil

from benchmarks.commands import Measure
from benchmarks.harness import peak_gigabytes, timed
from flows.review.accounts import FIRST_ACCOUNT
from tests.support.review import review_server, signed_in

REQUEST_ROWS = 20_000
TURNS = 15


@contextmanager
def served_champion(workspace):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = subprocess.Popen(
        ["mlflow", "models", "serve", "-m", "models:/permits@champion", "--env-manager", "local", "-p", str(port)],
        env=os.environ
        | {
            "MLFLOW_TRACKING_URI": f"sqlite:///{workspace}/mlflow.db",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        },
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as client:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    client.get("/ping")
                    break
                time.sleep(0.2)
            yield psutil.Process(server.pid), client
    finally:
        os.killpg(server.pid, signal.SIGTERM)


def measure_served(workspace, data):
    """Scoring the whole file in CSV requests, and scoring one row."""
    header, *lines = data.read_bytes().splitlines(keepends=True)
    with served_champion(workspace) as (server, client):

        def seconds_to_post(rows):
            request = {"content": header + b"".join(rows), "headers": {"Content-Type": "text/csv"}}
            return timed(lambda: client.post("/invocations", **request).raise_for_status()).wall

        def gigabytes():
            return max(peak_gigabytes(process.pid) for process in server.children(recursive=True))

        one = Measure(median(seconds_to_post([line]) for line in lines[:TURNS]), gigabytes())
        whole = sum(seconds_to_post(lines[at : at + REQUEST_ROWS]) for at in range(0, len(lines), REQUEST_ROWS))
        return Measure(whole, gigabytes()), one


def measure_review(workspace):
    """An inspector's round: the queue, its first record, and a verdict, which leads to the next record."""
    with review_server(workspace) as (server, address, printed):
        client = signed_in(address, FIRST_ACCOUNT, printed.split()[-1])

        def judge_one():
            record = re.search(r"/records/\w+", client.get("/queue?queue=permits").text)[0]
            client.get(record).raise_for_status()
            client.post(record, data={"verdict": "unsure"}, follow_redirects=True).raise_for_status()

        return Measure(median(timed(judge_one).wall for _ in range(TURNS)), peak_gigabytes(server.pid))
