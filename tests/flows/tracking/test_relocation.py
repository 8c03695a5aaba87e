"""What riskscope assumes about MLflow's tables, held against the installed MLflow."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from flows.errors import ServiceError
from flows.tracking.relocation import LOCATIONS
from flows.tracking.store import open_mlflow
from flows.workspace.layout import Workspace
from tests.support.release import unpacked


@pytest.fixture
def workspace(tmp_path):
    return Workspace(unpacked(tmp_path / "first place").workspace)


def columns_holding(text, workspace):
    with closing(sqlite3.connect(workspace.mlflow_database)) as database:
        columns = database.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        ).fetchall()
        return {
            (table, column)
            for table, column in columns
            if database.execute(f'SELECT 1 FROM "{table}" WHERE instr("{column}", ?)', [text]).fetchone()
        }


def test_mlflow_keeps_paths_only_where_they_are_rewritten(workspace, tmp_path):
    with open_mlflow(workspace) as client:
        experiment = client.create_experiment("today", (workspace.artifacts / "today").as_uri())
        run = client.create_run(experiment).info.run_id
        client.log_text(run, "kept", "note.txt")
        model = client.create_logged_model(experiment, "model", run)
        client.create_model_version("loans", model.artifact_location, run_id=run, model_id=model.model_id)
    assert columns_holding("/srv/riskscope/riskscope-workspace", workspace) == set()
    assert columns_holding(workspace.artifacts.as_uri(), workspace) == set(LOCATIONS)

    moved = Workspace(workspace.root.rename(tmp_path / "second place"))
    with open_mlflow(moved) as client:
        assert Path(client.download_artifacts(run, "note.txt", str(tmp_path))).read_text() == "kept"
    assert columns_holding(workspace.artifacts.as_uri(), moved) == set()


def test_mlflow_still_makes_a_relative_location_absolute(workspace):
    """Once it does not, new experiments can do without the rewriting."""
    with open_mlflow(workspace) as client:
        location = client.get_experiment(client.create_experiment("relative", "artifacts/relative")).artifact_location
    assert location == str(Path.cwd() / "artifacts" / "relative")


def test_a_store_of_another_mlflow_release_is_left_alone_with_the_command_that_mends_it(workspace):
    with closing(sqlite3.connect(workspace.mlflow_database)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")  # MLflow's first migration
    with pytest.raises(ServiceError, match="mlflow db upgrade"), open_mlflow(workspace):
        pass
    assert columns_holding("/srv/riskscope/riskscope-workspace", workspace) == set(LOCATIONS)
