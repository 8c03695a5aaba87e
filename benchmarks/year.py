"""Five specs for a year, against the servers of `riskscope serve`: python -m benchmarks.year FOLDER

Each month adds rows to five files and runs each spec's flow as its schedule would, though in this process. It counts
the notices that a real webhook gets, and leaves the workspace and pictures of both interfaces in the folder.
"""

import json
import os
import resource
import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from playwright.sync_api import sync_playwright

from benchmarks.harness import report
from tests.flows.serving.test_serve import Served
from tests.support.command import Project, loans
from tests.support.programs import find_program

ROWS, HISTORY = 400, 6
FAULTS = {"sound": None, "wrong-unit": 5, "dead-input": 7, "scrambled-score": 6, "stopped": 9}
"""The month in which each spec's fault begins. All last to the end of the year."""
TRAINED = ("sound", "wrong-unit")
"""The others watch a score of their own."""
WEBHOOK_DOWN = 7


def month_of(name, month):
    number = HISTORY + month
    rows = loans(ROWS, start=1000 * number, seed=100 * list(FAULTS).index(name) + number)
    rows["opened"] = (pd.Period("2025-12") + month).strftime("%Y-%m-15")
    if name not in TRAINED:
        rows["points"] = rows["debt"] + 2 * rows["arrears"]
    if month >= (FAULTS[name] or np.inf):
        match name:
            case "wrong-unit":
                rows["arrears"] *= 100
            case "dead-input":
                rows["arrears"] = 0.0
            case "scrambled-score":
                rows["points"] = np.random.default_rng(month).permutation(rows["points"])
            case "stopped":
                return rows.iloc[:0]
    return rows


def write(folder, name, month):
    rows = pd.concat(month_of(name, each) for each in range(1 - HISTORY, month + 1))
    rows.to_csv(folder / f"{name}.csv", index=False)
    columns = {"id": "loan", "time": "opened", "outcome": "default"} | ({"score": "points"} if "points" in rows else {})
    spec = {"name": name, "data": f"{name}.csv", "columns": columns, "notify": ["HOOK"], "train": "points" not in rows}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(spec))
    return f"{name}.yaml"


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        self.server.messages += [] if self.server.is_down else [text]
        self.send_response(503 if self.server.is_down else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


def live_a_year(served, hook):
    user, password = served.login("mlflow")
    os.environ.update(
        PREFECT_HOME=str(served.project.folder / "prefect-client"),
        PREFECT_API_URL=f"{served.address('prefect')}/api",
        PREFECT_API_AUTH_STRING=":".join(served.login("prefect")),
        MLFLOW_TRACKING_URI=served.address("mlflow"),
        MLFLOW_TRACKING_USERNAME=user,
        MLFLOW_TRACKING_PASSWORD=password,
        HOOK=f"http://127.0.0.1:{hook.server_port}",
    )
    from flows.audit_flow import audit_flow

    project, heard = served.project, {name: [] for name in FAULTS}
    for month in range(1, 13):
        hook.is_down = month == WEBHOOK_DOWN
        for name in FAULTS:
            spec, hook.messages = project.folder / write(project.folder, name, month), []
            state = audit_flow(str(spec), str(project.workspace), scheduled=True, return_state=True)
            heard[name] += [month] * len(hook.messages)
            print(month, name, state.name, *hook.messages, flush=True)
        if month in (WEBHOOK_DOWN, 12):
            print(project.riskscope("status").stdout, flush=True)
        if month == WEBHOOK_DOWN:
            take_pictures(served)
    print("The months in which each spec sent a notice:", heard)
    early = sum(month < (FAULTS[name] or 13) for name, months in heard.items() for month in months)
    report("Notices before any fault", early, at_most=2)
    report(
        "Faults that sent a notice, of 4",
        sum(max(heard[n], default=0) >= (FAULTS[n] or 13) for n in FAULTS),
        at_least=4,
    )


def time_status(project):
    def cpu(*arguments):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        project.riskscope(*arguments)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

    project.write(loans(50))
    report(
        "CPU seconds of `status`, against those of `check` on 50 rows", cpu("status"), at_most=cpu("check", "spec.yaml")
    )


def take_pictures(served):
    (page, *_) = served.prefect.post(
        "/artifacts/filter", artifacts={"key": {"any_": ["audit-wrong-unit"]}}, sort="CREATED_DESC"
    )
    latest = served.project.runs("audit", "wrong-unit")[-1].info
    runs = f"{served.address('mlflow')}/#/experiments/{latest.experiment_id}/runs"
    addresses = {
        "prefect-runs": f"{served.address('prefect')}/runs",
        "prefect-run": f"{served.address('prefect')}/runs/flow-run/{page['flow_run_id']}",
        "prefect-artifact": f"{served.address('prefect')}/artifacts/artifact/{page['id']}",
        "mlflow-candidates": f"{runs}?viewStateShareKey=candidates",
        "mlflow-months": f"{runs}?viewStateShareKey=months",
        "mlflow-trend": f"{runs}/{latest.run_id}/model-metrics",
    }
    login = dict(zip(("username", "password"), served.login("mlflow"), strict=True))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium", "chromium-browser"))
        context = browser.new_context(http_credentials=login, viewport={"width": 1900, "height": 1000})
        context.set_default_timeout(112_000)
        context.route(lambda url: url.startswith("http") and "//127.0.0.1:" not in url, lambda route: route.abort())
        tab = context.new_page()
        tab.goto(served.address("prefect"))
        tab.locator("input[type=password]").fill(":".join(served.login("prefect")))
        tab.keyboard.press("Enter")
        tab.locator("input[type=password]").wait_for(state="detached")
        for name, address in addresses.items():
            tab.goto("about:blank")
            tab.goto(address)
            tab.wait_for_timeout(20_000)
            tab.screenshot(path=served.project.folder / f"{name}.png")


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).resolve()).mkdir()
    servers = Served.start(Project(folder), *(write(folder, name, 0) for name in FAULTS))
    try:
        with HTTPServer(("127.0.0.1", 0), Webhook) as webhook:
            threading.Thread(target=webhook.serve_forever, daemon=True).start()
            live_a_year(servers, webhook)
        time_status(servers.project)
    finally:
        servers.stop(signal.SIGTERM)
