import json
import subprocess
import sys

import numpy as np
import pytest

from tests.support.command import Project, loans

DECIDED = {"id": "loan", "decision": "approved", "outcome": "default"}


def approved_half():
    frame = loans().assign(approved=lambda frame: frame.index % 2)
    return frame.assign(default=frame["default"].where(frame["approved"] == 1))


def test_help_imports_no_heavy_library():
    program = "import sys; from flows.cli import app; app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "typer" in loaded
    assert not loaded & {
        "numpy",
        "pandas",
        "mlflow",
        "prefect",
        "pymc",
        "evidently",
        "great_expectations",
        "sqlalchemy",
    }


@pytest.mark.parametrize(
    ("frame", "spec", "says"),
    [
        (loans(), {"colums": {}}, "columns"),
        (loans(), {"columns": {"outcome": "defualt"}}, '"default"'),
        (loans(), {"data": "absent.csv"}, "absent.csv"),
        (loans().head(0), {}, "data.csv"),
        (loans().assign(default=0), {}, "one value"),
        (approved_half(), {"columns": DECIDED, "constraints": {"prevalence": 0.01}}, "prevalence"),
    ],
)
def test_bad_input_gets_one_message_before_any_server_starts(tmp_path, frame, spec, says):
    project = Project(tmp_path).write(frame, **spec)
    result = project.riskscope("run", "spec.yaml", status=2)
    assert says in result.stderr
    assert not result.stdout
    assert not project.workspace.exists()


def test_check_shows_how_columns_were_read_and_stores_nothing(tmp_path):
    project = Project(tmp_path).write(loans())
    assert "arrears" in project.riskscope("check", "spec.yaml", "--fail-on", "warning").stdout
    assert not project.workspace.exists()


def test_fail_on_still_prints_the_findings(tmp_path):
    project = Project(tmp_path).write(loans().assign(written_off=lambda frame: frame["default"]))
    document = json.loads(project.riskscope("check", "spec.yaml", "--json", "--fail-on", "critical", status=3).stdout)
    assert [(f["check"], f["subject"]) for f in document["findings"] if f["severity"] == "critical"] == [
        ("leakage", "written_off")
    ]


@pytest.mark.parametrize(
    ("change", "subject"),
    [
        (lambda frame: frame.drop(columns="default"), "default"),
        (lambda frame: frame.assign(debt=np.nan), "debt"),
        (lambda frame: frame.assign(loan="same"), "loan"),
    ],
)
def test_a_broken_contract_gives_status_3_and_a_report(tmp_path, change, subject):
    project = Project(tmp_path).write(change(loans(start=5000, seed=1)), shift={"reference": "last_year.csv"})
    loans().to_csv(tmp_path / "last_year.csv", index=False)
    document = json.loads(project.riskscope("check", "spec.yaml", "--json", status=3).stdout)
    assert (document["findings"][0]["check"], document["findings"][0]["subject"]) == ("contract", subject)
    assert subject in (tmp_path / document["folder"] / "report.html").read_text()
