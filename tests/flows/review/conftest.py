import threading
from contextlib import closing

import pytest
import uvicorn
from fastapi.testclient import TestClient

from flows.review.accounts import Accounts
from flows.review.app import create_app
from flows.review.store import ReviewStore
from flows.serving.ports import address_of, listen
from flows.workspace.layout import Workspace
from tests.support.review import LEVELS, PASSWORD, queue_of


@pytest.fixture
def database_url(request, tmp_path):
    if getattr(request, "param", "sqlite") == "postgresql":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{tmp_path / 'review.db'}"


@pytest.fixture
def store(database_url):
    """With 60 records in the queue "waste"."""
    with closing(ReviewStore(database_url)) as store:
        store.publish("waste", "run-1", queue_of(range(60)), LEVELS)
        yield store


@pytest.fixture
def accounts(store):
    accounts = Accounts(store.engine)
    accounts.add("anna", PASSWORD)
    return accounts


@pytest.fixture
def site(store, accounts, tmp_path):
    return create_app(store, workspace=Workspace(tmp_path))


@pytest.fixture
def address(site):
    server = uvicorn.Server(uvicorn.Config(site, log_level="error", timeout_graceful_shutdown=1))
    with closing(listen("127.0.0.1", 0, "--port")) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        yield address_of(listener)
        server.should_exit = True
        thread.join()


@pytest.fixture
def watched(page, address):
    """No page may raise an error, break its own policy or ask another host for anything."""
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(address) or trouble.append(request.url))
    yield page
    assert trouble == []


@pytest.fixture
def phone(browser):
    context = browser.new_context(viewport={"width": 390, "height": 800}, is_mobile=True, has_touch=True)
    context.set_default_timeout(120_000)
    yield context.new_page()
    context.close()


@pytest.fixture
def stranger(site):
    with TestClient(site, base_url="http://127.0.0.1:8000") as client:
        yield client


@pytest.fixture
def anna(stranger):
    stranger.post("/sign-in", data={"name": "anna", "password": PASSWORD})
    return stranger
