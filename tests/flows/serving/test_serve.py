"""Real servers are slow to start, so these tests share one `serve`, in order, and the last one restarts it."""

import json
import re
import signal
import socket
import stat
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from subprocess import Popen

import httpx
import psutil
import pytest
import yaml
from playwright.sync_api import expect

from flows.review.accounts import Accounts
from flows.review.database import open_database
from flows.workspace.layout import Workspace
from tests.support.command import Project, finished, loans
from tests.support.prefect_api import FINAL, PrefectApi, eventually
from tests.support.review import signed_in
from tests.support.runs import run_here

ANY_PORTS = ("--prefect-port", 0, "--mlflow-port", 0, "--review-port", 0)
NOT_SOON = f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
ELSEWHERE = "https://other.invalid"

expect.set_options(timeout=120_000)


@dataclass
class Served:
    project: Project
    process: Popen
    printed: str

    @classmethod
    def start(cls, project, *specs):
        served = cls(project, project.start("serve", *specs, *ANY_PORTS), "")
        while "Ready" not in served.printed:
            served.printed += (said := served.process.stdout.readline())
            assert said, served.process.stderr.read()
        return served

    def address(self, server):
        return re.search(rf"(?im)^{server}.*(http://\S+)", self.printed)[1]

    def login(self, server):
        return tuple(json.loads((self.project.workspace / "passwords.json").read_text())[server].values())

    def client(self, server, **options):
        return httpx.Client(base_url=self.address(server), trust_env=False, timeout=120, **options)

    @property
    def prefect(self):
        return PrefectApi(self.address("prefect"), self.login("prefect"))

    def stop(self, signal_number):
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(signal_number)
        finished(self.process)
        assert len(children) >= 4
        eventually(lambda: not any(map(is_alive, children)), seconds=10)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def write_spec(project, name, **more):
    spec = {"name": name, "data": "data.csv", "columns": {"id": "loan", "outcome": "default"}} | more
    (project.folder / f"{name}.yaml").write_text(yaml.safe_dump(spec))
    return f"{name}.yaml"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("my audits")).write(loans(600), schedule=NOT_SOON)
    for own in ("flows", "expectations", "audits", "mlflow"):
        (project.folder / own).mkdir()
        (project.folder / own / "__init__.py").write_text("raise SystemExit('imported the folder of the user')")
    others = [write_spec(project, name, schedule=NOT_SOON) for name in ("dropped", "unscheduled", "off")]
    served = Served.start(project, "spec.yaml", *others)
    yield served
    served.process.terminate()
    served.process.wait()


def test_servers_listen_on_loopback_and_passwords_stay_in_a_private_file(served):
    processes = psutil.Process(served.process.pid).children(recursive=True)
    listening = [port for process in processes for port in process.net_connections() if port.status == "LISTEN"]
    assert len(listening) >= 3 and {port.laddr.ip for port in listening} == {"127.0.0.1"}
    assert stat.S_IMODE((served.project.workspace / "passwords.json").stat().st_mode) == 0o600
    public = served.printed + str([process.cmdline() for process in processes])
    public += "".join(log.read_text() for log in (served.project.workspace / "logs").iterdir())
    assert not any(served.login(server)[1] in public for server in ("prefect", "mlflow", "review"))


def test_prefect_wants_its_password_and_a_token_and_answers_no_other_origin(served):
    stranger, admin = served.client("prefect"), served.client("prefect", auth=served.login("prefect"))
    assert stranger.get("/api/admin/settings").status_code == 401
    assert stranger.get("/api/csrf-token?client=x").status_code == 401
    assert stranger.post("/api/deployments/filter").status_code in (401, 403)
    assert admin.post("/api/deployments/filter").status_code == 403
    answer = admin.get("/api/admin/version", headers={"origin": ELSEWHERE})
    assert answer.is_success and "access-control-allow-origin" not in answer.headers


def test_mlflow_wants_its_password_and_refuses_other_origins_and_hosts(served):
    search, body = "/api/2.0/mlflow/experiments/search", {"max_results": 1}
    assert served.client("mlflow").post(search, json=body).status_code == 401
    admin = served.client("mlflow", auth=served.login("mlflow"))
    assert admin.post(search, json=body).status_code == 200
    assert admin.post(search, json=body, headers={"origin": ELSEWHERE}).status_code == 403
    assert admin.post(search, json=body, headers={"host": "other.invalid"}).status_code == 403


def test_a_second_serve_is_refused(served):
    assert "being served already" in served.project.riskscope("serve", "spec.yaml", *ANY_PORTS, status=2).stderr


def test_mistakes_are_named_before_anything_starts(tmp_path):
    project = Project(tmp_path).write(loans(50))
    assert "both named" in project.riskscope("serve", "spec.yaml", write_spec(project, "loans"), status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = [*ANY_PORTS[:-1], taken.getsockname()[1]]
        assert "--review-port" in project.riskscope("serve", "spec.yaml", *ports, status=2).stderr


def test_one_run_makes_up_for_those_missed_and_reaches_the_registry_and_the_review_app(served):
    assert eventually(lambda: [run for run in served.prefect.runs("loans") if run["auto_scheduled"]])
    # As after three days of downtime.
    now, loans_id = datetime.now(UTC), served.prefect.deployments()["loans"]["id"]
    days = {"start_time": (now - timedelta(days=3)).isoformat(), "end_time": now.isoformat()}
    served.prefect.post(f"/deployments/{loans_id}/schedule", **days)
    missed = [run for run in served.prefect.runs("loans") if datetime.fromisoformat(run["expected_start_time"]) < now]
    states = [served.prefect.final_state(run["id"]) for run in missed]
    assert sorted(state["name"] for state in states) == ["Completed", "Skipped", "Skipped"], states
    assert served.project.champion() == 1
    assert "L000" in signed_in(served.address("review"), *served.login("review")).get("/queue?queue=loans").text


def test_a_run_by_hand_works_meanwhile(served):
    by_hand = served.project.run()
    mlflow = served.client("mlflow", auth=served.login("mlflow"))
    assert mlflow.get(f"/api/2.0/mlflow/runs/get?run_id={by_hand['mlflow_run_id']}").is_success
    assert len(served.prefect.post("/flow_runs/filter", flow_runs={"state": {"type": {"any_": ["COMPLETED"]}}})) == 2


@pytest.mark.slow
def test_named_servers_are_used_and_a_spec_that_breaks_still_notifies(served, tmp_path, webhook):
    variables = {
        "PREFECT_API_URL": f"{served.address('prefect')}/api",
        "PREFECT_API_AUTH_STRING": ":".join(served.login("prefect")),
        "MLFLOW_TRACKING_URI": served.address("mlflow").replace("//", f"//{':'.join(served.login('mlflow'))}@"),
        "HOOK": webhook.url,
    }
    project = Project(tmp_path, variables).write(loans(600), name="guest", notify=["HOOK"])
    guest = Served.start(project, "spec.yaml")
    try:
        assert guest.printed.count("your own server") == 2
        assert served.prefect.final_state(served.prefect.start("guest"))["name"] == "Completed"
        project.riskscope("score", "spec.yaml", "data.csv", "-o", "risks.csv")
        project.write(loans(600), name="guest", notify=["HOOK"], colums={})
        assert served.prefect.final_state(served.prefect.start("guest"))["name"] == "Failed"
    finally:
        guest.stop(signal.SIGTERM)
    assert served.project.champion("guest") == 1
    assert served.project.mlflow.get_model_version("guest", "1").source.startswith("mlflow-artifacts:")
    assert [message.splitlines()[0] for message in webhook.messages] == ["riskscope, guest: the run failed"]
    files = {path: path.read_bytes() for path in project.workspace.rglob("*") if path.is_file()}
    assert project.workspace / "mlflow.db" not in files
    assert not [path for path, content in files.items() if served.login("mlflow")[1].encode() in content]


def test_a_registry_on_a_server_gets_the_model_and_no_local_path(served, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", served.address("mlflow"))
    for name, value in zip(("USERNAME", "PASSWORD"), served.login("mlflow"), strict=True):
        monkeypatch.setenv(f"MLFLOW_TRACKING_{name}", value)
    project = Project(tmp_path).write(loans(400), name="apart")
    assert run_here(project).promoted
    assert served.project.mlflow.get_model_version("apart", "1").source.startswith("mlflow-artifacts:")
    assert run_here(project.write(loans(400, start=1000, seed=1), name="apart", train=False)).contest.incumbent


def test_the_mlflow_ui_shows_the_runs_and_their_report(served, browser):
    login = dict(zip(("username", "password"), served.login("mlflow"), strict=True))
    run = served.project.runs("audit")[0].info
    with browser.new_context(http_credentials=login, viewport={"width": 1900, "height": 900}) as context:
        context.set_default_timeout(120_000)
        context.route(lambda url: url.startswith("http") and "//127.0.0.1:" not in url, lambda route: route.abort())
        page = context.new_page()
        experiment = f"{served.address('mlflow')}/#/experiments/{run.experiment_id}"
        (artifact, *_) = served.prefect.post("/artifacts/filter")
        page.goto(re.search(r"\[Compare models\]\((\S+)\)", artifact["data"])[1])
        expect(page.get_by_role("link", name="Boosted trees", exact=True).first).to_be_visible()
        expect(page.get_by_role("columnheader").filter(has_text="auc").first).to_be_attached()
        page.goto(f"{experiment}/runs/{run.run_id}/artifacts/report.html")
        expect(page.frame_locator("iframe").locator("h1")).to_contain_text("loans")


@pytest.mark.slow
def test_stopping_ends_a_run_and_schedules_go_on_after_a_restart(served):
    passwords = served.login("prefect"), served.login("mlflow")
    served.project.write(loans(700), schedule="* * * * *")
    cut_off = served.prefect.start("loans")
    eventually(lambda: served.prefect.ask("GET", f"/flow_runs/{cut_off}")["state_type"] == "RUNNING")
    loans_id = served.prefect.deployments()["loans"]["id"]
    served.prefect.post(f"/deployments/{loans_id}/pause_deployment")
    off = served.prefect.deployments()["off"]
    switch = f"/deployments/{off['id']}/schedules/{off['schedules'][0]['id']}"
    eventually(lambda: served.prefect.http.patch(switch, json={"active": False}).is_success)
    served.stop(signal.SIGTERM)
    Accounts(open_database(Workspace(served.project.workspace).database_url)).set_password(
        "inspector", "a new password"
    )
    unscheduled = write_spec(served.project, "unscheduled", data="later.csv")
    restarted = datetime.now(UTC)
    again = Served.start(served.project, "spec.yaml", "off.yaml", unscheduled)
    assert "unscheduled cannot run: There is no file" in again.printed and "except for unscheduled" in again.printed
    try:
        prefect = again.prefect

        def ended_since():
            """One that another made up for is skipped."""
            due = [r for r in prefect.runs("loans") if datetime.fromisoformat(r["expected_start_time"]) > restarted]
            return [r for r in due if r["auto_scheduled"] and r["state_type"] in FINAL and r["state_name"] != "Skipped"]

        assert {run["state_type"] for run in eventually(ended_since)} == {"COMPLETED"}
        assert prefect.final_state(cut_off)["type"] in ("CANCELLED", "CRASHED")
        deployments = prefect.deployments()
        assert deployments["dropped"]["paused"] and deployments["unscheduled"]["schedules"] == []
        assert [schedule["active"] for schedule in deployments["off"]["schedules"]] == [True]
        assert (again.login("prefect"), again.login("mlflow")) == passwords
        assert "review" not in json.loads((served.project.workspace / "passwords.json").read_text())
    finally:
        again.stop(signal.SIGINT)
