"""Models that release 0.1 stored, in format 1. Every later release must give their risks; never regenerate them."""

from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from flows.model_package import load_model

STORED = Path(__file__).with_name("stored") / "format-1"
ROWS = pd.read_csv(STORED / "rows.csv", dtype=str, keep_default_na=False)
RISKS = pd.read_csv(STORED / "risks.csv")


@pytest.mark.parametrize("kind", RISKS.columns)
def test_an_earlier_releases_model_gives_the_same_risks(kind):
    np.testing.assert_allclose(load_model(STORED / kind).risk(ROWS), RISKS[kind], rtol=1e-6)


def test_its_loader_still_runs_under_mlflow():
    risk = mlflow.pyfunc.load_model(str(STORED / "boosted")).predict(ROWS)["risk"]
    np.testing.assert_allclose(risk, RISKS["boosted"], rtol=1e-6)
