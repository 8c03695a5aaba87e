"""Running `riskscope` as a user would, in a folder with a small table and its spec."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from mlflow import MlflowClient

from expectations.telemetry import SILENCE

PROGRAMS = Path(sys.executable).parent


def loans(rows=1500, *, start=0, signal=1.0, seed=0):
    """A plain table: `signal` scales how much the second feature says about the outcome."""
    rng = np.random.default_rng(seed)
    debt, arrears = rng.normal(size=(2, rows))
    return pd.DataFrame(
        {
            "loan": [f"L{number:06d}" for number in range(start, start + rows)],
            "debt": debt.round(3),
            "arrears": arrears.round(3),
            "branch": rng.choice(["north", "south"], rows),
            "default": (debt + 2 * signal * arrears + rng.logistic(size=rows) > 0.5).astype(int),
        }
    )


def user_environment(**variables):
    """Libraries go quiet under CI and pytest, and importing riskscope has silenced this process; undo both."""
    ours = ("PYTEST", "PREFECT", "MLFLOW", "RISKSCOPE")
    kept = {
        k: v for k, v in os.environ.items() if k not in {*SILENCE, "CI", "GITHUB_ACTIONS"} and not k.startswith(ours)
    }
    return kept | variables


@dataclass
class Project:
    folder: Path
    variables: dict = field(default_factory=dict)

    @property
    def workspace(self):
        return self.folder / "riskscope-workspace"

    @property
    def mlflow(self):
        uri = f"sqlite:///{self.workspace / 'mlflow.db'}"
        return MlflowClient(uri, uri)

    def write(self, frame, **spec):
        self.folder.mkdir(exist_ok=True)
        frame.to_csv(self.folder / "data.csv", index=False)
        spec = {"name": "loans", "data": "data.csv", "columns": {"id": "loan", "outcome": "default"}} | spec
        (self.folder / "spec.yaml").write_text(yaml.safe_dump(spec))
        return self

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            [PROGRAMS / "riskscope", *map(str, arguments)],
            cwd=self.folder,
            env=user_environment(**self.variables | variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def riskscope(self, *arguments, status=0, **variables):
        return finished(self.start(*arguments, **variables), status)

    def run(self, *arguments, status=0, **variables):
        return json.loads(self.riskscope("run", "spec.yaml", "--json", *arguments, status=status, **variables).stdout)

    def champion(self, name="loans"):
        return int(self.mlflow.get_model_version_by_alias(name, "champion").version)

    def runs(self, kind, name="loans"):
        """Oldest first."""
        experiment = self.mlflow.get_experiment_by_name(name).experiment_id
        return self.mlflow.search_runs([experiment], f"tags.kind = '{kind}'", order_by=["attributes.start_time"])


def finished(process, status=0):
    stdout, stderr = process.communicate(timeout=900)
    assert process.returncode == status, stderr
    assert "Traceback" not in stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)
