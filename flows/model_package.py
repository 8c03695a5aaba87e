"""A model as a folder: plain JSON that any later release can load, in the wrapping that MLflow expects.

The few files of MLflow's format are written directly. Its own writer takes seconds and is not safe in threads.
"""

import json
import platform
import warnings
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import yaml

from expectations.errors import InputError
from expectations.messages import counted, listed
from expectations.reading.options import ReadOptions
from expectations.reading.replay import Replay
from expectations.reading.table import ColumnRule
from riskmodels.base import TableClassifier
from riskmodels.bounds import Bounds
from riskmodels.encoding import Column

if TYPE_CHECKING:
    from audits.spec import Spec

FORMAT = 2
SEPARATOR = "; "
MODEL_FILE = "model.json"
LOADER_FILE = "model_loader.py"
REQUIREMENTS = (
    "charset-normalizer",
    "lazy-loader",
    "lightgbm",
    "mlflow",
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "pyyaml",
    "scikit-learn",
    "scipy",
)
"""Never riskscope itself: it is not on PyPI, so that name could fetch a stranger's package."""


@dataclass(frozen=True)
class StoredModel:
    model: TableClassifier
    rules: dict[str, ColumnRule]
    """How each feature was read in training."""
    id: str | None
    entity: str | None
    bounds: dict[str, Bounds]
    coarse: bool = False
    """Whether the bounds rest on nothing but means and standard deviations, as in format 1."""

    def score(self, raw: pd.DataFrame) -> pd.DataFrame:
        """Each row's `risk`, and under `outside` the columns in which it lies far outside the training rows."""
        features = Replay(self.rules, ReadOptions()).frame(raw)
        risk = self.model.predict_proba(features)[:, 1] if len(features) else np.empty(0)
        return pd.DataFrame({"risk": risk, "outside": named(self.outside(features))}).set_axis(raw.index)

    def risk(self, raw: pd.DataFrame) -> np.ndarray:
        """The risks alone. What `score` would mark comes as a warning."""
        scores = self.score(raw)
        if len(marks := scores.loc[scores["outside"] != "", "outside"]):
            columns = listed(marks.str.split(SEPARATOR).explode().unique())
            warnings.warn(f"Far outside the training rows: {counted(len(marks), 'row')}, in {columns}.", stacklevel=2)
        return scores["risk"].to_numpy(copy=True)

    def outside(self, features: pd.DataFrame) -> pd.DataFrame:
        """Which cells lie far outside the training rows."""
        marks = {name: bounds.exclude(features[name].to_numpy()) for name, bounds in self.bounds.items()}
        return pd.DataFrame(marks, index=features.index, dtype=bool)

    def bounded_by(self, training: pd.DataFrame) -> Self:
        """With the bounds that these rows would have given it."""
        fitted = {name: Column.fit(training[name]).bounds for name in self.bounds}
        return replace(self, bounds={name: bounds for name, bounds in fitted.items() if bounds}, coarse=False)


def named(marks: pd.DataFrame) -> pd.api.extensions.ExtensionArray:
    """For each row, the names of its marked columns; empty if there is none."""
    names = np.full(len(marks), "", dtype=object)
    for name, marked in marks.items():
        names[marked.to_numpy()] += f"{SEPARATOR}{name}"
    return pd.Series(names, dtype="str").str.removeprefix(SEPARATOR).array


def save_model(folder: Path, model: TableClassifier, spec: "Spec", rules: dict[str, ColumnRule]) -> None:
    """Of `rules`, only the features' are kept."""
    features = model.encoder_.names
    content = {
        "format": FORMAT,
        "model": model.to_data(),
        "rules": {name: asdict(rules[name]) for name in features},
        "id": spec.columns.id,
        "entity": spec.columns.entity,
    }
    files = {MODEL_FILE: json.dumps(content), "MLmodel": yaml.safe_dump(_description(features)), **_common_files()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def load_model(folder: Path) -> StoredModel:
    try:
        content = json.loads((folder / MODEL_FILE).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{folder} holds no whole riskscope model: {MODEL_FILE} is absent or damaged.") from None
    if content["format"] > FORMAT:
        raise InputError(f"The model in {folder} was saved by a newer riskscope. Upgrade to load it.")
    rules = {name: ColumnRule(**rule) for name, rule in content["rules"].items()}
    model, coarse = TableClassifier.from_data(content["model"]), content["format"] == 1
    columns = model.encoder_.columns
    bounds = {column.name: column.bounds for column in columns if column.bounds}
    if coarse:
        varied = [column for column in columns if rules[column.name].type == "numeric" and column.scale != 1]
        bounds = {column.name: Bounds.around(column.mean, column.scale) for column in varied}
    return StoredModel(model, rules, content["id"], content["entity"], bounds, coarse)


def _description(features: list[str]) -> dict[str, Any]:
    # With any stricter type, MLflow refuses integers for doubles, codes for strings, and a column of gaps.
    inputs = [{"type": "any", "name": name, "required": True} for name in features]
    outputs = [
        {"type": "double", "name": "risk", "required": True},
        {"type": "string", "name": "outside", "required": True},
    ]
    flavor = {
        "loader_module": "mlflow.pyfunc.model",
        "model_code_path": LOADER_FILE,
        "artifacts": {"model": {"path": MODEL_FILE, "uri": MODEL_FILE}},
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "python_version": platform.python_version(),
        "streamable": False,
    }
    return {
        "flavors": {"python_function": flavor},
        "mlflow_version": _version("mlflow"),
        "signature": {"inputs": json.dumps(inputs), "outputs": json.dumps(outputs), "params": None},
    }


@cache
def _version(package: str) -> str:
    return metadata.version(package)


@cache
def _common_files() -> dict[str, str]:
    pins, python = [f"{name}=={_version(name)}" for name in REQUIREMENTS], platform.python_version()
    conda = {"name": "model", "channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": pins}]}
    return {
        LOADER_FILE: resources.files("flows").joinpath(LOADER_FILE).read_text(encoding="utf-8"),
        "requirements.txt": "\n".join(pins) + "\n",
        "conda.yaml": yaml.safe_dump(conda),
        "python_env.yaml": yaml.safe_dump(
            {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
        ),
    }
