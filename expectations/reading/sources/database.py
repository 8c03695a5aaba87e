"""A SQL query as the data. The database's URL holds a password, so no message repeats any part of it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from expectations.errors import InputError
from expectations.reading.sources.raw import RawTable, parts_of_rows
from expectations.reading.sources.typed import data_row

SOURCE = "The query"
READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "oracle": "SET TRANSACTION READ ONLY",
    **dict.fromkeys(("mysql", "mariadb"), "SET SESSION TRANSACTION READ ONLY"),
}


def open_query(query: str, url_env: str) -> RawTable:
    rows = _rows(query, url_env)
    names = [str(name) for name in next(rows)]
    return RawTable(SOURCE, names, parts_of_rows(enumerate(rows), len(names)), data_row, {"format": "SQL query"})


def _rows(query: str, url_env: str) -> Iterator[Any]:
    """The names, then each row. Nothing is committed, and a database that can is told to refuse writes."""
    with _connect(url_env) as connection:
        try:
            if connection.dialect.name in READ_ONLY:
                connection.exec_driver_sql(READ_ONLY[connection.dialect.name])
            options = {"stream_results": True, "no_parameters": True, "postgresql_readonly": True}
            result = connection.execution_options(**options).exec_driver_sql(query)
            yield result.keys()
            yield from result
            return
        except SQLAlchemyError as error:
            cause = str(error.orig).partition("\n")[0] if isinstance(error, DBAPIError) else "it returns no rows"
        url = connection.engine.url
        password = url.password or str(url.query.get("password", ""))
    raise InputError(
        f"{SOURCE} failed: {cause.replace(password, '***') if password else cause}. Correct `data.query`.",
        without_rows=f"{SOURCE} failed.",
    )


def _connect(url_env: str) -> sqlalchemy.Connection:
    if not os.environ.get(url_env):
        raise InputError(f"The environment variable {url_env} is not set. Set it to the database's URL.")
    try:
        url = sqlalchemy.make_url(os.environ[url_env])
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite":
            file = url.database if "uri" in url.query else Path(url.database or "").absolute().as_uri()
            url = url.set(database=file).update_query_dict({"mode": "ro", "uri": "true"})
        settings = {"read_only": True} if url.get_backend_name() == "duckdb" else {}
        return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=settings).connect()
    except ImportError as error:
        problem = f"needs the Python package {error.name}. Install it"
    except DBAPIError:
        # A driver names the host, and with an @ in the password part of the password passes for the host.
        problem = (
            "refused the connection or cannot be reached. Check the host, port, database, user and password, "
            "and write an @ in the password as %40"
        )
    except SQLAlchemyError, ValueError, TypeError:
        problem = "has no valid URL. Write it as postgresql://user:password@host/database"
    # Raised out here, so that the driver's error is not attached to it.
    raise InputError(f"The database in {url_env} {problem}.")
