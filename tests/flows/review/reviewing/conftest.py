from contextlib import closing
from functools import partial

import pytest
from argon2 import PasswordHasher

from flows.review.app import create_app
from flows.review.store import ReviewStore
from flows.review.tables import Account
from flows.workspace.layout import Workspace
from tests.support.approvals import run_folders
from tests.support.review import LEVELS, PASSWORD, client_of, queue_of

ACCOUNTS = {
    "ines": ("inspector", []),
    "rita": ("reviewer", []),
    "rob": ("reviewer", ["loans"]),
    "ada": ("administrator", []),
    "other-inspector": ("inspector", ["waste"]),
    "other-reviewer": ("reviewer", ["waste"]),
    "other-administrator": ("administrator", ["waste"]),
}


@pytest.fixture(scope="session")
def password_hash():
    return PasswordHasher().hash(PASSWORD)


@pytest.fixture
def site(waiting, database_url, password_hash, monkeypatch):
    """Of the workspace in which a challenger waits. Runs use its database too."""
    monkeypatch.setenv("RISKSCOPE_DATABASE_URL", database_url)
    with closing(ReviewStore(database_url)) as store:
        store.publish("loans", "run-1", queue_of([0]), LEVELS)
        with store.session.begin() as session:
            for name, (role, specs) in ACCOUNTS.items():
                session.add(Account(name=name, password_hash=password_hash, role=role, specs=specs))
        yield create_app(store, workspace=Workspace(waiting.workspace))


@pytest.fixture
def be(site):
    return partial(client_of, site)


@pytest.fixture
def run(waiting):
    """The address of the run whose challenger waits."""
    return f"/models/loans/runs/{run_folders(waiting)[-1].name}"
