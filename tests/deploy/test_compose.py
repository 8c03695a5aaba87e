"""The compose file's own commands and variables, run as plain processes against a real PostgreSQL."""

import json
import os
import re
import secrets
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml
from sqlalchemy import create_engine

from expectations.telemetry import SILENCE
from flows.serving.processes import Processes, Service
from tests.support.command import PROGRAMS, Project, loans, user_environment
from tests.support.prefect_api import PrefectApi, eventually
from tests.support.programs import find_program, free_port
from tests.support.review import signed_in

DEPLOY = Path(__file__).parents[2] / "deploy"
SECRETS = ("POSTGRES_PASSWORD", "PREFECT_PASSWORD", "MLFLOW_PASSWORD", "MLFLOW_SECRET_KEY")
SETTINGS = {name: secrets.token_hex(16) for name in SECRETS} | {"AUDITS_FOLDER": "/srv/audits"}


def compose_config(settings):
    with tempfile.NamedTemporaryFile("w", buffering=1) as dotenv:
        dotenv.writelines(f"{name}={value}\n" for name, value in settings.items())
        command = [find_program("docker-compose"), "--env-file", dotenv.name, "-f", DEPLOY / "compose.yaml", "config"]
        return subprocess.run(command, env={"PATH": os.defpath}, capture_output=True, text=True)


def services_of(settings):
    resolved = compose_config(settings)
    assert resolved.returncode == 0, resolved.stderr
    return yaml.safe_load(resolved.stdout)["services"]


def test_the_client_accepts_the_file_and_no_password_has_a_default():
    services = services_of(SETTINGS)
    assert all("127.0.0.1" in str(port) for service in services.values() for port in service.get("ports", []))
    for name in ("mlflow", "prefect", "deployments", "worker"):
        assert SILENCE.items() <= services[name]["environment"].items()
    for secret in SECRETS:
        refused = compose_config(SETTINGS | {secret: ""})
        assert refused.returncode != 0 and secret in refused.stderr


def test_the_image_copies_files_that_exist_and_does_not_run_as_root():
    lines = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line]
    copied = {source for line in lines if line[0] == "COPY" for source in line[1:-1]}
    assert all((DEPLOY.parent / source).exists() for source in copied)
    assert copied == set(re.findall(r"(?m)^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text()))
    assert [line[1] for line in lines if line[0] == "USER"] == ["10001"]


class Host:
    """Stands in for Docker: containers' names become loopback ports, and their folders temporary ones."""

    def __init__(self, folder, postgres, settings):
        self.folder, self.processes = folder, Processes(folder / "logs")
        self.ports = {"5432": postgres.port, "5000": free_port(), "4200": free_port(), "8000": free_port()}
        self.services = services_of(settings)
        (folder / "etc").mkdir()
        for name in ("prefect.yaml", "mlflow-auth.ini"):
            (folder / "etc" / name).write_text(self.translate((DEPLOY / name).read_text(), "worker"))

    def translate(self, text, service):
        places = {"/var/lib/riskscope": service, "/etc/riskscope": "etc", "/audits": "audits"}
        text = re.sub(rf"(?<![\w.])({'|'.join(places)})", lambda found: str(self.folder / places[found[0]]), text)
        text = re.sub(r"\b(postgres|mlflow|prefect)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        return re.sub(rf"\b({'|'.join(self.ports)})\b", lambda found: str(self.ports[found[0]]), text)

    def address(self, port):
        return f"http://127.0.0.1:{self.ports[str(port)]}"

    def service(self, name):
        described, home = self.services[name], self.folder / name
        home.mkdir(exist_ok=True)
        variables = {key: self.translate(value, name) for key, value in described["environment"].items()}
        path = os.pathsep.join([str(PROGRAMS), os.environ["PATH"]])
        environment = user_environment(
            **variables, PATH=path, PREFECT_HOME=str(home / ".prefect"), RISKSCOPE_WORKSPACE=str(home)
        )

        def command(words):
            return [self.translate(word, name) for word in (shlex.split(words) if isinstance(words, str) else words)]

        def is_healthy():
            time.sleep(2)
            probe = command(described.get("healthcheck", {"test": ["CMD", "true"]})["test"][1:])
            return subprocess.run(probe, env=environment, stderr=subprocess.DEVNULL).returncode == 0

        return Service(name, command(described["command"]), environment, is_healthy), home

    def up(self, *names):
        for name in names:
            self.processes.start(*self.service(name))
        self.processes.wait_until_ready()

    def run(self, name):
        service, home = self.service(name)
        done = subprocess.run(service.command, env=service.environment, cwd=home, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture
def data_url(postgres):
    """A table behind an account of its own."""
    password, url = secrets.token_hex(16), postgres.new_database()
    with (engine := create_engine(url.replace("postgresql:", "postgresql+psycopg:"))).begin() as connection:
        loans(600).to_sql("loans", connection, index=False)
        connection.exec_driver_sql(f"CREATE USER analyst PASSWORD '{password}'; GRANT SELECT ON loans TO analyst")
    engine.dispose()
    return url.replace(f"riskscope:{postgres.password}", f"analyst:{password}")


@pytest.mark.slow
def test_the_services_audit_a_query_and_no_password_is_written_anywhere(tmp_path, postgres, data_url):
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        for statement in (DEPLOY / "databases.sql").read_text().splitlines():
            connection.execute(statement)
    settings = SETTINGS | {"POSTGRES_PASSWORD": postgres.password, "DATA_URL": data_url}
    query = {"query": "SELECT * FROM loans", "url_env": "DATA_URL"}
    project = Project(tmp_path / "audits").write(loans(0), data=query, schedule="7 4 2 * *")
    host = Host(tmp_path, postgres, settings)
    with host.processes:
        host.up("mlflow", "prefect", "review")
        written = host.run("deployments")
        host.up("worker")
        prefect = PrefectApi(host.address(4200), ("admin", settings["PREFECT_PASSWORD"]))
        assert prefect.deployments()["audit"]["schedules"][0]["schedule"]["cron"] == "7 4 2 * *"
        state = prefect.final_state(prefect.start("audit"))
        assert state["name"] == "Completed", (tmp_path / "logs" / "worker.log").read_text()
        assert eventually(lambda: [run for run in prefect.runs("audit") if run["auto_scheduled"]])

        champion = f"{host.address(5000)}/api/2.0/mlflow/registered-models/alias?name=loans&alias=champion"
        assert httpx.get(champion, trust_env=False).status_code == 401
        assert httpx.get(champion, auth=("admin", settings["MLFLOW_PASSWORD"]), trust_env=False).is_success
        assert httpx.get(f"{host.address(4200)}/api/admin/version", trust_env=False).status_code == 401
        first_account = re.findall(r": (\S+)", (tmp_path / "logs" / "review.log").read_text())[:2]
        assert "L000" in signed_in(host.address(8000), *first_account).get("/queue?queue=loans").text

    (findings,) = (tmp_path / "worker" / "runs").rglob("findings.json")
    assert json.loads(findings.read_text())["data"]["rows"] == 600
    password = re.search(r"analyst:(\w+)@", data_url)[1]
    written += project.riskscope("check", "spec.yaml", status=2, DATA_URL=data_url.replace("analyst", "nobody")).stderr
    written += "".join(postgres.dump(database) for database in ("mlflow", "prefect", "review"))
    everything = written.encode() + b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"L000" in everything
    for secret in (password, *(settings[name] for name in SECRETS)):
        assert secret.encode() not in everything
