"""Opening the review database, SQLite or PostgreSQL, at the schema that this release needs."""

import glob
import re
import sqlite3
import threading
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from pydantic_core import to_json
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from expectations.errors import InputError
from expectations.passwords import without_password
from flows.files import keep_private

MIGRATIONS = Path(__file__).with_name("migrations")
MIGRATION_LOCK_NUMBER = 0x7269736B  # "risk" in ASCII. Any number serves that all processes share.
WAIT_FOR_WRITER_SECONDS = 120  # A run publishes its whole queue in one transaction.
WAIT_FOR_SERVER_SECONDS = 15  # An unreachable server should give a message, not a hang.

# Alembic keeps the running migration in module globals.
_one_migration_at_a_time = threading.Lock()


def open_database(address: str) -> Engine:
    url = _parse(address)
    try:
        return _open_sqlite(url) if url.get_backend_name() == "sqlite" else _open_postgresql(url)
    except (DBAPIError, OSError) as error:
        cause = without_password(str(getattr(error, "orig", error)).strip().splitlines()[0])
        raise InputError(f"The review database {url.set(query={})} cannot be opened: {cause}") from None
    except CommandError:
        raise InputError("The review database was written by a newer riskscope. Upgrade riskscope.") from None


def _parse(address: str) -> URL:
    advice = "RISKSCOPE_DATABASE_URL must look like postgresql://user:password@host/database or sqlite:///path."
    try:
        url = make_url(address)
    except ArgumentError, ValueError:
        raise InputError(advice) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        # Part of the password would pass for the host or the database, which a driver's errors name.
        if "@" in f"{url.host}{url.database}" or re.search(r"\?.*=", f"{url.username}{url.password}"):
            raise InputError("In RISKSCOPE_DATABASE_URL, write the password's @ as %40.")
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database:
        return url
    raise InputError(advice)


def _open_sqlite(url: URL) -> Engine:
    path = Path(str(url.database))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    keep_private(*path.parent.glob(f"{glob.escape(path.name)}*"))
    engine = _engine(url, timeout=WAIT_FOR_WRITER_SECONDS)
    event.listen(engine, "connect", _make_durable)
    with FileLock(f"{path}.lock"), engine.begin() as connection:
        # Release 0.1.0 chose WAL, which the file remembers. That needs shared memory, and so fails on a network drive.
        connection.exec_driver_sql("PRAGMA journal_mode = DELETE")
        # The driver opens no transaction for schema changes, and a killed migration must leave no half.
        connection.exec_driver_sql("BEGIN")
        _migrate(connection)
    return engine


def _open_postgresql(url: URL) -> Engine:
    engine = _engine(url, connect_timeout=WAIT_FOR_SERVER_SECONDS)
    with engine.begin() as connection:
        connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK_NUMBER)))
        _migrate(connection)
    return engine


def _engine(url: URL, **driver_options: int) -> Engine:
    # Hidden parameters keep rows out of exception text, which Prefect stores.
    return create_engine(
        url, connect_args=driver_options, json_serializer=_as_json, hide_parameters=True, pool_pre_ping=True
    )


def _as_json(value: Any) -> str:
    return to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()


def _make_durable(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous = EXTRA")  # A commit is the journal's removal, so that is synced too.
    connection.execute("PRAGMA cache_spill = OFF")  # Pages can then be read while a run publishes a long queue.
    connection.execute("PRAGMA foreign_keys = ON")


def _migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _one_migration_at_a_time:
        command.upgrade(config, "head")
