"""A stored model as MLflow calls it. Stored loaders name this module and its class, so neither may be renamed."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import PythonModel

from flows.model_package import load_model

SCORING_SERVER = "mlflow.pyfunc.scoring_server"


class RiskModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.stored = load_model(Path(context.artifacts["model"]).parent)
        # Only under `mlflow models serve`, whose process serves this model alone.
        if f"{SCORING_SERVER}.app" in sys.modules:
            vars(sys.modules[SCORING_SERVER])["parse_csv_input"] = _csv_as_text
            vars(sys.modules["mlflow.models.utils"])["_enforce_named_col_schema"] = _declared_columns

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return self.stored.score(model_input)


def _csv_as_text(csv_input: Any, schema: Any = None) -> pd.DataFrame:
    """MLflow's own parser always guesses types: it makes a gap of the level None, and 1.1 of the code 1.10."""
    try:
        return pd.read_csv(csv_input, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise MlflowException.invalid_parameter_value(f"The request is not valid CSV: {error}") from None


def _declared_columns(frame: pd.DataFrame, schema: Any) -> pd.DataFrame:
    """MLflow asks of every cell whether it is of the type "any", which takes most of a large request's time."""
    return frame[schema.input_names()]
