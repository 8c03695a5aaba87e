"""The one place that writes to MLflow's tables behind its back.

MLflow stores each artifact location as an absolute path, even one that it is given as relative, and has no call that
changes them all: `mlflow db move-resources` repoints experiments, but not the runs and models in them. Its own portable
scheme, `mlflow-artifacts:`, needs a running server. `tests/flows/tracking/test_relocation.py` fails when MLflow keeps
a path anywhere else, or starts to keep relative ones.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def relocate(database: Path, *, old: str, new: str) -> None:
    """Point every location below the URI `old` to the same place below `new`, in one transaction."""
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in LOCATIONS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": f"{old}/", "new": f"{new}/"},
            )
