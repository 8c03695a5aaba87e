"""A stored model as MLflow calls it. Stored loaders name this module and its class, so neither may be renamed."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE
from mlflow.pyfunc import PythonModel

from expectations.errors import InputError
from flows.model_package import load_model

SCORING_SERVER = "mlflow.pyfunc.scoring_server"


class RefusedRequest(MlflowException, InputError):
    """The scoring server passes on the message of its own errors only."""


class RiskModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.stored = load_model(Path(context.artifacts["model"]).parent)
        # Only under `mlflow models serve`, whose process serves this model alone.
        if f"{SCORING_SERVER}.app" in sys.modules:
            vars(sys.modules[SCORING_SERVER])["parse_csv_input"] = _csv_as_text

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        try:
            return self.stored.score(model_input)
        except InputError as error:
            raise RefusedRequest(str(error), INVALID_PARAMETER_VALUE) from None


def _csv_as_text(csv_input: Any, schema: Any = None) -> pd.DataFrame:
    """In place of MLflow's parser, which makes a gap of the level None, and 1.1 of the code 1.10.

    MLflow has no hook for a request's body, and no signature avoids both: a column of type string still loses None,
    and refuses JSON's numbers. A test fails once its own parser keeps such cells.
    """
    try:
        return pd.read_csv(csv_input, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise MlflowException.invalid_parameter_value(f"The request is not valid CSV: {error}") from None
