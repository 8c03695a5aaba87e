"""The champion alias in MLflow's registry, with a record of who moved it and why."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from audits.spec import Spec
from expectations.errors import InputError
from flows.tracking.store import open_mlflow
from flows.workspace.baseline import Baselines
from flows.workspace.layout import Workspace

CHAMPION = "champion"
CHALLENGER = "challenger"


@dataclass(frozen=True)
class Registry:
    """One spec's registered model."""

    client: MlflowClient
    spec: Spec
    baselines: Baselines

    def champion(self) -> ModelVersion | None:
        champion = self._aliased(CHAMPION)
        self.baselines.note_champion(champion.tags.get("audit") if champion else None)
        return champion

    @contextmanager
    def files(self, version: ModelVersion) -> Iterator[Path]:
        """A local copy of the version's model folder."""
        location = self.client.get_model_version_download_uri(self.spec.name, version.version)
        with tempfile.TemporaryDirectory() as folder:
            yield Path(get_artifact_repository(location, self.client.tracking_uri).download_artifacts("", folder))

    def register(self, model: LoggedModel, *, audit_id: str, candidate: str, reason: str) -> ModelVersion:
        if self._aliases() is None:
            self.client.create_registered_model(self.spec.name, description=self.spec.purpose)
        return self.client.create_model_version(
            self.spec.name,
            model.artifact_location,
            run_id=model.source_run_id,
            tags={"audit": audit_id, "candidate": candidate},
            description=reason,
            model_id=model.model_id,
        )

    def nominate(self, version: ModelVersion) -> None:
        """Leave the version waiting for a person to promote it."""
        self.client.set_registered_model_alias(self.spec.name, CHALLENGER, version.version)

    def promote(self, number: str | None = None, *, by: str, reason: str) -> ModelVersion:
        """Make that version the champion; by default, the challenger that waits."""
        version = self._aliased(CHALLENGER) if number is None else self._numbered(number)
        if version is None:
            raise InputError(
                f'No challenger of "{self.spec.name}" is waiting. A run with `promotion: manual` leaves one when it '
                "passes its test; `--version N` promotes an earlier version."
            )
        champion = self.champion()
        if champion and champion.version == version.version:
            raise InputError(f'Version {version.version} of "{self.spec.name}" is already the champion.')
        self._tag(version, "replaced", str(champion.version) if champion else "")
        return self._crown(version, "promoted", by, reason)

    def rollback(self, *, by: str, reason: str) -> ModelVersion:
        """Restore the version that the champion replaced."""
        champion = self.champion()
        if champion is None or not champion.tags.get("replaced"):
            raise InputError(f'"{self.spec.name}" has no earlier champion to roll back to.')
        return self._crown(self._numbered(champion.tags["replaced"]), "restored", by, reason)

    def _crown(self, version: ModelVersion, action: str, by: str, reason: str) -> ModelVersion:
        # The record comes first, so that the alias never moves without one. Each has its own key and none is replaced.
        record = json.dumps({"by": by, "reason": reason}, ensure_ascii=False)
        self._tag(version, f"{action} {datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}", record)
        self.client.set_registered_model_alias(self.spec.name, CHAMPION, version.version)
        # A waiting challenger was tested against the champion that has just left.
        if CHALLENGER in (self._aliases() or {}):
            self.client.delete_registered_model_alias(self.spec.name, CHALLENGER)
        self.baselines.note_champion(version.tags.get("audit"))
        return version

    def _tag(self, version: ModelVersion, key: str, value: str) -> None:
        self.client.set_model_version_tag(self.spec.name, version.version, key, value)

    def _aliases(self) -> dict[str, str] | None:
        """None if nothing is registered yet."""
        try:
            return dict(self.client.get_registered_model(self.spec.name).aliases)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def _aliased(self, alias: str) -> ModelVersion | None:
        number = (self._aliases() or {}).get(alias)
        return None if number is None else self._numbered(number)

    def _numbered(self, number: str) -> ModelVersion:
        try:
            return self.client.get_model_version(self.spec.name, number)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                raise InputError(f'"{self.spec.name}" has no version {number}.') from None
            raise


@contextmanager
def open_registry(workspace: Workspace, spec: Spec) -> Iterator[Registry]:
    with open_mlflow(workspace) as client:
        yield Registry(client, spec, Baselines.of(workspace, spec.slug))
