"""The status that runs and promotions leave, and the command that shows it."""

import json
import subprocess
import sys

import pandas as pd
import pytest

from audits.report.identity import identity
from audits.spec import load_spec
from flows.tracking.registry import open_registry
from flows.workspace.layout import Workspace
from flows.workspace.status import read_status, read_statuses
from tests.support.command import Project, loans
from tests.support.release import unpacked
from tests.support.runs import run_here

COLUMNS = {"id": "loan", "time": "opened", "outcome": "default", "score": "points"}


def month(number):
    rows = loans(500, start=1000 * number, seed=number)
    return rows.assign(opened=f"2025-{number:02d}-15", points=rows["arrears"] - rows["debt"] / 4)


def test_status_follows_runs_and_the_alias(tmp_path):
    project = Project(tmp_path).write(pd.concat(map(month, (1, 2, 3))), columns=COLUMNS, promotion="manual")
    home = Workspace(project.workspace)
    first = run_here(project)
    status = read_status(home, "loans")
    assert (status.last_run.state, status.last_audit.run_id) == ("finished", first.run_id)
    assert status.last_audit.period == "2025-01 to 2025-03"
    assert status.champion is None and "waits for promotion" in status.waiting[0]
    assert [point.period for point in status.existing[0].trend] == ["January 2025", "February 2025", "March 2025"]

    with open_registry(home, load_spec(tmp_path / "spec.yaml")) as registry:
        registry.promote(registry.to_promote(None), by="Ada", reason="Read the model card")
    status = read_status(home, "loans")
    assert (status.champion.version, status.waiting) == ("1", [])
    assert status.champion.accepted_auc == pytest.approx(first.contest.challenger.metrics["auc"], abs=0.005)

    scrambled = month(4).assign(**month(5)[["arrears", "points"]])
    bad = run_here(project.write(scrambled, columns=COLUMNS, train=False))
    status = read_status(home, "loans")
    assert {each.id for each in status.findings} == {identity(f) for f in bad.findings if f.severity != "info"} != set()
    assert status.existing[0].fell and status.champion.fell and status.champion.trend[-1].period == "April 2025"

    audit, existing = project.runs("audit")[-1], project.runs("existing")[0]
    assert (audit.data.tags["month"], existing.data.tags["period"]) == ("2025-04", "2025-01 to 2025-03")
    assert {"auc", "auc_low"} <= set(existing.data.metrics)
    series = project.mlflow.get_metric_history(audit.info.run_id, "existing_auc_by_period")
    assert [point.value for point in series] == pytest.approx([p.auc for p in status.existing[0].trend], abs=1e-6)

    # A run that stops at the contract has looked for none of them.
    run_here(project.write(month(5).drop(columns="debt"), columns=COLUMNS, train=False))
    later = read_status(home, "loans")
    assert later.last_run.state == "stopped"
    assert {each.id for each in status.findings} < {each.id for each in later.findings}
    _, line = project.riskscope("status").stdout.splitlines()
    assert "loans" in line and "stopped" in line and "critical" in line and "(fell)" in line


def test_a_workspace_of_the_last_release_shows_without_heavy_imports(tmp_path):
    project = unpacked(tmp_path)
    script = "import sys; from flows.cli import app; app(['status', '--json'], standalone_mode=False)"
    script += "; assert not {'pandas', 'numpy', 'mlflow', 'prefect'} & set(sys.modules)"
    shown = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True)
    (status,) = json.loads(shown.stdout)
    assert (status["name"], status["champion"]["version"], status["waiting"]) == ("loans", "2", [])
    assert status["last_run"]["run_id"] == "20270104-201110-4dab09"

    (project.workspace / "champions" / "loans" / "champion").unlink()
    assert read_statuses(Workspace(project.workspace))[0].challenger.version == "2"
