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

from expectations.derived import sources
from expectations.errors import InputError
from expectations.messages import counted, listed
from expectations.reading.options import ReadOptions
from expectations.reading.replay import Batch, Replay
from expectations.reading.table import ColumnRule
from riskmodels.base import TableClassifier
from riskmodels.bounds import Bounds
from riskmodels.encoding import POOLED, Column

if TYPE_CHECKING:
    from audits.spec import Spec

FORMAT = 2
OFTEN_POOLED = 0.2  # From this share of the training rows on, most of a small batch can be rare levels by chance.
SEPARATOR = "; "
MODEL_FILE = "model.json"
LOADER_FILE = "model_loader.py"
REQUIREMENTS = (
    "chardet",
    "clevercsv",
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
    """How each column that the model needs was read in training."""
    id: str | None
    entity: str | None
    bounds: dict[str, Bounds]
    coarse: bool = False
    """Whether the bounds rest on nothing but means and standard deviations, as in format 1."""

    @classmethod
    def of(
        cls, model: TableClassifier, rules: dict[str, ColumnRule], id: str | None = None, entity: str | None = None
    ) -> Self:
        """Of `rules`, only those of the features and of what they are made from are kept."""
        needed = {source: rules[source] for name in model.encoder_.names for source in sources(name)}
        bounds = {column.name: column.bounds for column in model.encoder_.columns if column.bounds}
        return cls(model, needed, id, entity, bounds)

    def score(self, raw: pd.DataFrame) -> pd.DataFrame:
        """Each row's `risk`, and under `outside` the columns in which it is unlike anything in training."""
        batch = self.replay().frame(raw)
        risk = self.model.predict_proba(batch.values)[:, 1] if len(raw) else np.empty(0)
        return pd.DataFrame({"risk": risk, "outside": named(self.outside(batch))}).set_axis(raw.index)

    def risk(self, raw: pd.DataFrame) -> np.ndarray:
        """The risks alone. What `score` would mark comes as a warning."""
        return self.model.predict_proba(self.features(raw))[:, 1] if len(raw) else np.empty(0)

    def features(self, raw: pd.DataFrame) -> pd.DataFrame:
        """The rows as the model reads them, with a warning if any would be marked."""
        batch = self.replay().frame(raw)
        if (marks := self.outside(batch)).any(axis=None):
            rows, columns = counted(int(marks.any(axis=1).sum()), "row"), listed(marks.columns[marks.any()])
            warnings.warn(f"Far outside the training rows: {rows}, in {columns}.", stacklevel=3)
        return batch.values.set_axis(raw.index)

    def replay(self) -> Replay:
        return Replay(self.rules, ReadOptions(), features=self.model.encoder_.names)

    def outside(self, batch: Batch) -> pd.DataFrame:
        """Which cells lie far outside the training rows, or break the rule that read them."""
        marks = {name: bounds.exclude(batch.values[name].to_numpy()) for name, bounds in self.bounds.items()}
        marks |= {name: broken.to_numpy() | marks.get(name, False) for name, broken in batch.broken.items()}
        for name in [name for name, rule in self.rules.items() if rule.yes_no]:  # A survey's 2 for no is not twice yes.
            marks[name] = ~batch.values[name].fillna(0).isin([0, 1]).to_numpy() | marks.get(name, False)
        order = [name for name in dict.fromkeys([*self.model.encoder_.names, *self.rules]) if name in marks]
        return pd.DataFrame({name: marks[name] for name in order}, batch.values.index, dtype=bool)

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


def save_model(folder: Path, model: TableClassifier, spec: Spec, rules: dict[str, ColumnRule]) -> None:
    rules = {name: _naming_only(model, name, rule) for name, rule in StoredModel.of(model, rules).rules.items()}
    content = {
        "format": FORMAT,
        "model": model.to_data(),
        "rules": {name: asdict(rule) for name, rule in rules.items()},
        "id": spec.columns.id,
        "entity": spec.columns.entity,
    }
    files = {MODEL_FILE: json.dumps(content), "MLmodel": yaml.safe_dump(_description(list(rules))), **_common_files()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def _naming_only(model: TableClassifier, name: str, rule: ColumnRule) -> ColumnRule:
    """The rule with no other levels than the model's. It has POOLED if rare levels are nothing to warn of."""
    column = next((column for column in model.encoder_.columns if column.name == name), Column(name, 0))
    rows = dict(zip(column.levels or (), column.counts or (), strict=True))
    usual = rows.get(POOLED, 0) > OFTEN_POOLED * sum(rows.values())
    return replace(rule, levels=(*(level for level in rule.levels if level in rows), *[POOLED] * usual))


def load_model(folder: Path) -> StoredModel:
    try:
        content = json.loads((folder / MODEL_FILE).read_bytes())
    except OSError, ValueError:
        raise InputError(f"{folder} holds no whole riskscope model: {MODEL_FILE} is absent or damaged.") from None
    if content["format"] > FORMAT:
        raise InputError(f"The model in {folder} was saved by a newer riskscope. Upgrade to load it.")
    rules = {name: ColumnRule(**rule) for name, rule in content["rules"].items()}
    stored = StoredModel.of(TableClassifier.from_data(content["model"]), rules, content["id"], content["entity"])
    if content["format"] > 1:
        return stored
    varied = [each for each in stored.model.encoder_.columns if rules[each.name].type == "numeric" and each.scale != 1]
    return replace(stored, bounds={each.name: Bounds.around(each.mean, each.scale) for each in varied}, coarse=True)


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
