"""A model by its MLflow address."""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.artifacts
import mlflow.pyfunc
import pandas as pd
from mlflow import MlflowClient
from mlflow.types import DataType, Schema
from pandas.api.types import is_numeric_dtype

from audits.spec import Spec
from audits.user_model import ModelError
from expectations.passwords import without_password
from flows.tracking.store import quiet_mlflow, registry_uri
from flows.user_model.estimators import Loaded, in_python

REGISTERED = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[^/]+)|/(?P<version>[^/]+))/?")


def logged(spec: Spec, tracking_uri: str | None) -> Loaded:
    assert spec.model is not None
    assert spec.model.uri is not None
    quiet_mlflow()
    uri, folder = spec.model.uri, TemporaryDirectory(prefix="riskscope-model-")
    try:
        pinned, about = _pinned(uri, tracking_uri)
        location = _location(pinned, tracking_uri)
        path = mlflow.artifacts.download_artifacts(location, dst_path=folder.name, tracking_uri=tracking_uri)
        about |= {"files_digest": _digest(Path(path))}
        pyfunc = mlflow.pyfunc.load_model(path, suppress_warnings=True)
    except Exception as error:
        folder.cleanup()
        advice = (
            "Check the address, and that MLFLOW_TRACKING_URI names the MLflow that holds it. If it needs other "
            "libraries than riskscope has, start it with `mlflow models serve` and name that under `model.url_env`."
        )
        cause = f"{type(error).__name__}: {str(error).strip()[:600]}"
        raise ModelError(
            without_password(f"The model {uri} could not be loaded. {cause}\n{advice}"), quotes_no_cell=True
        ) from None
    loaded = of_pyfunc(pyfunc, spec, {"source": without_password(uri)} | about)
    # A model may read its files at any call, so they last as long as it does.
    return replace(loaded, call=lambda rows, _=folder: loaded.call(rows))  # type: ignore[misc]


def of_pyfunc(pyfunc: Any, spec: Spec, about: dict[str, str]) -> Loaded:
    """A classifier's pyfunc returns labels, so the classifier itself is asked wherever MLflow hands it out."""
    metadata = pyfunc.metadata
    ids = {key: str(value) for key in ("run_id", "model_uuid") if (value := getattr(metadata, key, None))}
    schema = metadata.get_input_schema()
    schema = schema if schema and schema.has_input_names() and not schema.is_tensor_spec() else None
    names = tuple(map(str, schema.input_names())) if schema else ()
    raw = None
    with suppress(NotImplementedError):
        raw = pyfunc.get_raw_model()
    if not any(hasattr(raw, mark) for mark in ("predict_proba", "decision_function", "pandas_categorical")):
        return Loaded(lambda rows: pyfunc.predict(_as_declared(rows, schema)), about | ids, names)
    inner = in_python(raw, spec)
    return replace(
        inner, call=lambda rows: inner.call(_as_declared(rows, schema)), about=about | ids, names=inner.names or names
    )


def _pinned(uri: str, tracking_uri: str | None) -> tuple[str, dict[str, str]]:
    """An alias may move at any moment, so it is looked up once, and that version is both loaded and recorded."""
    if not (match := REGISTERED.fullmatch(uri)):
        return uri, {}
    client, name, version = MlflowClient(tracking_uri, registry_uri(tracking_uri)), match["name"], match["version"]
    if match["alias"]:
        version = client.get_model_version_by_alias(name, match["alias"]).version
    elif not version.isdecimal():
        versions = client.search_model_versions(f'name = "{name}"')
        fitting = [int(v.version) for v in versions if version.lower() in ("latest", str(v.current_stage).lower())]
        if not fitting:
            raise LookupError(f"{name} has no version that is {version}.")
        version = max(fitting)
    return client.get_model_version_download_uri(name, str(version)), {"name": name, "version": str(version)}


def _location(uri: str, tracking_uri: str | None) -> str:
    """MLflow's download looks up a `models:` address in the process's own store, whichever one it is told of."""
    if match := re.fullmatch(r"models:/([^/@]+)/?", uri):
        return MlflowClient(tracking_uri, registry_uri(tracking_uri)).get_logged_model(match[1]).artifact_location
    return uri


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts):
        with path.open("rb") as file:
            digest.update(path.relative_to(folder).as_posix().encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _as_declared(rows: pd.DataFrame, schema: Schema | None) -> pd.DataFrame:
    """A file has no types, and MLflow refuses a whole number where the signature says double."""
    kinds = {column.name: column.type for column in schema.inputs} if schema else {}
    return pd.DataFrame({name: _cast(values, kinds.get(name)) for name, values in rows.items()})


def _cast(values: pd.Series, kind: Any) -> pd.Series:
    with suppress(ValueError, TypeError):
        if kind in (DataType.double, DataType.float):
            return values.astype(kind.to_numpy())
        if kind in (DataType.long, DataType.integer) and (pd.to_numeric(values) % 1 == 0).all():
            return pd.to_numeric(values).astype(kind.to_numpy())
        if kind == DataType.string and is_numeric_dtype(values):
            return values.map(lambda value: str(value).removesuffix(".0"), na_action="ignore").astype(object)
        if kind == DataType.datetime:
            return pd.to_datetime(values).astype("datetime64[ns]")
    return values
