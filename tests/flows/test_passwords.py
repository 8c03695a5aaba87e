"""No message repeats the password in a server's address. Each server is a port of our own that takes no calls."""

import socket
import traceback

import pandas as pd
import pytest

from expectations.errors import InputError
from expectations.reading.sources.database import open_query
from flows.commands.options import SERVICE_FAILED
from flows.errors import ServiceError
from flows.execution.prefect_stages import prefect_stages
from flows.review.database import open_database
from tests.support.command import Project

SECRET = "hunter" + "two"
FORMS = [
    "{scheme}://me:{secret}@{host}/db",
    "{scheme}://me@{host}/db?password={secret}",
    "{scheme}://me@{host}/db?password=a@{secret}",
    "{scheme}://me:a@{host}/{secret}@{host}/db",
]


@pytest.fixture
def host():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed.getsockname()[1]}"


def said(work):
    with pytest.raises((InputError, ServiceError)) as raised:
        work()
    return "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("form", FORMS)
def test_the_review_database(form, host):
    address = form.format(scheme="postgresql", secret=SECRET, host=host)
    assert SECRET not in said(lambda: open_database(address))


@pytest.mark.parametrize("form", FORMS[:2])
def test_a_query(form, host, monkeypatch):
    monkeypatch.setenv("SOURCE", form.format(scheme="postgresql", secret=SECRET, host=host))
    assert SECRET not in said(lambda: open_query("SELECT 1", "SOURCE"))
    assert str(ServiceError(f'no role "{SECRET}"')) == 'no role "***"'


@pytest.mark.parametrize("form", FORMS[:2])
def test_dask(form, host):
    address = form.format(scheme="tcp", secret=SECRET, host=host)
    assert SECRET not in said(lambda: prefect_stages(address).__enter__())


def test_prefect(host, tmp_path):
    frame = pd.DataFrame({"x": range(50), "y": [0, 1] * 25})
    project = Project(tmp_path).write(frame, columns={"outcome": "y"})
    address = f"http://me:{SECRET}@{host}/api?password={SECRET}"
    done = project.riskscope(
        "run", "spec.yaml", status=SERVICE_FAILED, PREFECT_API_URL=address, PREFECT_CLIENT_MAX_RETRIES="0"
    )
    assert "Prefect's server did not answer" in done.stderr
    assert SECRET not in done.stdout + done.stderr
