"""Copied into each model's folder, where MLflow runs it. It needs riskscope to be installed."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from flows.model_package import load_model


class RiskModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.stored = load_model(Path(context.artifacts["model"]).parent)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return pd.DataFrame({"risk": self.stored.risk(model_input)}, index=model_input.index)


set_model(RiskModel())
