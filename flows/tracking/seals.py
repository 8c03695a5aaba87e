"""Digests of stored models and of signatures, kept as parameters of MLflow's runs. A parameter cannot be changed."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from flows.workspace.provenance import differences, file_digests

MODEL_DIGESTS = "model_digests"
SIGNATURE = "signature "


def model_seal(folder: Path) -> dict[str, str]:
    """The parameter for the run of the candidate whose model is saved in this folder."""
    return {MODEL_DIGESTS: json.dumps(file_digests(folder))}


def model_digests(candidate: Run) -> dict[str, str]:
    """By file name; empty for a model from before seals."""
    return json.loads(candidate.data.params.get(MODEL_DIGESTS, "{}"))


def model_problems(run: Run | None, folder: Path) -> list[str]:
    """How a model's folder differs from what that run sealed. MLflow adds files of its own, which nothing reads."""
    sealed = model_digests(run) if run else {}
    return differences(sealed, {name: digest for name, digest in file_digests(folder).items() if name in sealed})


@contextmanager
def downloaded(client: MlflowClient, location: str) -> Iterator[Path]:
    """A local copy of a stored folder."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(get_artifact_repository(location, client.tracking_uri).download_artifacts("", folder))


def children_of(client: MlflowClient, audit: Run, kind: str) -> list[Run]:
    condition = f"tags.mlflow.parentRunId = '{audit.info.run_id}' and tags.kind = '{kind}'"
    return list(client.search_runs([audit.info.experiment_id], condition, ViewType.ALL))


def stored_model_problems(client: MlflowClient, candidate: Run) -> list[str]:
    if not model_digests(candidate):
        return []
    what = f"The stored model {candidate.data.tags.get('candidate', '')}"
    try:
        outputs = client.get_run(candidate.info.run_id).outputs
        model_id = (outputs.model_outputs if outputs else [])[0].model_id
        with downloaded(client, client.get_logged_model(model_id).artifact_location) as folder:
            return [f"{what}: {problem}" for problem in model_problems(candidate, folder)]
    except MlflowException, OSError, IndexError:
        return [f"{what} is missing or out of reach."]


def signature_seals(audit: Run) -> dict[str, str]:
    return {key.removeprefix(SIGNATURE): value for key, value in audit.data.params.items() if key.startswith(SIGNATURE)}


def seal_signature(client: MlflowClient, audit: Run, name: str, digest: str) -> None:
    client.log_param(audit.info.run_id, SIGNATURE + name, digest)
