"""A real PostgreSQL server for the test session, from the installed binaries."""

import os
import secrets
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from tests.support.programs import find_program, free_port


@dataclass(frozen=True)
class Postgres:
    binaries: Path
    port: int
    password: str

    def url(self, database="postgres"):
        return f"postgresql://riskscope:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def dump(self, database):
        return subprocess.check_output([self.binaries / "pg_dump", self.url(database)], text=True)


@pytest.fixture(scope="session")
def postgres():
    binaries = find_program("initdb", also_in=Path("/usr/lib/postgresql").glob("*/bin")).resolve().parent
    server = Postgres(binaries, free_port(), secrets.token_hex(12))
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's own folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="riskscope-postgres-") as folder:
        Path(folder, "password").write_text(server.password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)

        def run(program, *arguments):
            command = [binaries / program, "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "riskscope", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale", "-N")
        run("pg_ctl", "start", "--log=log", "-o", f"-h 127.0.0.1 -p {server.port} -k '' -c fsync=off")
        yield server
        run("pg_ctl", "stop", "--mode=immediate")
