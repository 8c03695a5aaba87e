from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from flows.review.accounts import Accounts
from flows.review.app import create_app
from flows.review.store import ReviewStore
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
def stranger(store, accounts):
    with TestClient(create_app(store), base_url="http://127.0.0.1:8000") as client:
        yield client


@pytest.fixture
def anna(stranger):
    stranger.post("/sign-in", data={"name": "anna", "password": PASSWORD})
    return stranger
