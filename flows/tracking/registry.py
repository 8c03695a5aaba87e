"""The champion alias in MLflow's registry, with a record of who moved it and why."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from audits.evidence import Doubt, Promotion
from audits.spec import Spec
from expectations.errors import InputError
from flows.errors import Refusal
from flows.progress import progress
from flows.tracking.experiment import LONGEST_VALUE, find_run
from flows.tracking.moves import show_move
from flows.tracking.seals import downloaded, model_problems
from flows.tracking.store import open_mlflow, registry_uri
from flows.workspace.baseline import Baselines
from flows.workspace.layout import Workspace

CHAMPION = "champion"
CHALLENGER = "challenger"
HELD = "held"
REPLACED = "replaced"
"""The tag of every version that has been the champion. It names the one before."""


def doubts_of(version: ModelVersion) -> list[Doubt]:
    """Why its run held it."""
    return [Doubt(**json.loads(value)) for key, value in sorted(version.tags.items()) if key.startswith(f"{HELD} ")]


@dataclass(frozen=True)
class Registry:
    """One spec's registered model."""

    client: MlflowClient
    spec: Spec
    workspace: Workspace

    @property
    def baselines(self) -> Baselines:
        return Baselines.of(self.workspace, self.spec.slug)

    @property
    def _own_server(self) -> MlflowClient | None:
        """The registry's server, if the runs are kept elsewhere. It takes only models whose files it holds itself."""
        uri = registry_uri(self.client.tracking_uri) or ""
        return MlflowClient(uri, uri) if uri.startswith("http") and uri != self.client.tracking_uri else None

    def _copied_to(self, server: MlflowClient, model: LoggedModel) -> LoggedModel:
        experiment = server.get_experiment_by_name(self.spec.name)
        experiment_id = experiment.experiment_id if experiment else server.create_experiment(self.spec.name)
        copy = server.create_logged_model(experiment_id, model.name, model.source_run_id, tags=model.tags)
        with downloaded(self.client, model.artifact_location) as folder:
            server.log_model_artifacts(copy.model_id, str(folder))
        return server.finalize_logged_model(copy.model_id, "READY")

    def champion(self) -> ModelVersion | None:
        champion = self._aliased(CHAMPION)
        self.baselines.note_champion(champion.tags.get("audit") if champion else None)
        return champion

    def challenger(self) -> ModelVersion | None:
        """The version that waits for a person."""
        return self._aliased(CHALLENGER)

    @contextmanager
    def files(self, version: ModelVersion) -> Iterator[Path]:
        """A local copy of the version's model folder, if that is as its run stored it."""
        location = self.client.get_model_version_download_uri(self.spec.name, version.version)
        with downloaded(self._own_server or self.client, location) as folder:
            if problems := model_problems(find_run(self.client, version.run_id) if version.run_id else None, folder):
                raise Refusal(
                    f'Version {version.version} of "{self.spec.name}" is not as its run stored it: '
                    f"{' '.join(problems)}\nRestore its files from a backup, or use another version."
                )
            yield folder

    def tags(self) -> dict[str, str]:
        """Those of the registered model."""
        return {} if self._aliases() is None else self.client.get_registered_model(self.spec.name).tags

    def set_tag(self, key: str, value: str) -> None:
        if self._aliases() is not None:
            self.client.set_registered_model_tag(self.spec.name, key, value)

    def register(self, model: LoggedModel, *, audit_id: str, candidate: str, promotion: Promotion) -> ModelVersion:
        if self._aliases() is None:
            self.client.create_registered_model(self.spec.name, description=self.spec.purpose)
        if server := self._own_server:
            model = self._copied_to(server, model)
        # One tag for each, since MLflow limits a tag's length.
        doubts = {
            f"{HELD} {number}": json.dumps(asdict(doubt), ensure_ascii=False)
            for number, doubt in enumerate(promotion.doubts, 1)
        }
        return self.client.create_model_version(
            self.spec.name,
            model.artifact_location,
            run_id=model.source_run_id,
            tags={"audit": audit_id, "candidate": candidate, **doubts},
            description=" ".join([promotion.test, *(doubt.text for doubt in promotion.doubts)])[:LONGEST_VALUE],
            model_id=model.model_id,
        )

    def withdraw(self, version: ModelVersion) -> None:
        """Take back what a run registered before it died."""
        self.client.delete_model_version(self.spec.name, version.version)

    def versions(self) -> list[ModelVersion]:
        return list(self.client.search_model_versions(f'name = "{self.spec.name}"'))

    def has_alias(self, version: ModelVersion) -> bool:
        return str(version.version) in map(str, (self._aliases() or {}).values())

    def nominate(self, version: ModelVersion) -> None:
        """Leave the version waiting for a person to promote it."""
        self.client.set_registered_model_alias(self.spec.name, CHALLENGER, version.version)

    def to_promote(self, number: str | None) -> ModelVersion:
        """That version; by default, the challenger that waits."""
        version = self.challenger() if number is None else self._numbered(number)
        if version is None:
            raise InputError(
                f'No challenger of "{self.spec.name}" is waiting. A run leaves one that wins its test and is held, or '
                "that `promotion: manual` keeps back; `--version N` promotes an earlier version."
            )
        if (champion := self.champion()) and champion.version == version.version:
            raise InputError(f'Version {version.version} of "{self.spec.name}" is already the champion.')
        return version

    def promote(self, version: ModelVersion, *, by: str, reason: str, authenticated: bool = False) -> ModelVersion:
        """Make it the champion, which overrules the doubts for which it was held."""
        champion = self.champion()
        self._tag(version, REPLACED, str(champion.version) if champion else "")
        overruled = " ".join(doubt.text for doubt in doubts_of(version))[: LONGEST_VALUE // 2]
        record = {"by": by, "reason": reason, "overruled": overruled, "authenticated": "yes" * authenticated}
        return self._crown(version, "promoted", {key: value for key, value in record.items() if value})

    def rollback(self, *, by: str, reason: str, to: str | None = None) -> ModelVersion:
        """Restore that version; by default, the one that the champion replaced."""
        champion = self.champion()
        if not (number := to or (champion and champion.tags.get(REPLACED))):
            raise InputError(f'"{self.spec.name}" has no earlier champion to roll back to.')
        return self._crown(self._numbered(number), "restored", {"by": by, "reason": reason})

    def _crown(self, version: ModelVersion, action: str, record: dict[str, str]) -> ModelVersion:
        former = self.champion()
        # The record comes first, so that the alias never moves without one. Each has its own key and none is replaced.
        self._tag(version, f"{action} {datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}", json.dumps(record, ensure_ascii=False))
        self.client.set_registered_model_alias(self.spec.name, CHAMPION, version.version)
        # A waiting challenger was tested against the champion that has just left.
        if CHALLENGER in (self._aliases() or {}):
            self.client.delete_registered_model_alias(self.spec.name, CHALLENGER)
        self.announce()
        why = f"{action.capitalize()} by {record['by']} on {datetime.now(UTC):%Y-%m-%d}: {record['reason']}"
        try:
            show_move(self, version, former, action, why)
        except MlflowException as error:
            progress(f"The champion has moved, but MLflow's runs could not be told ({error.error_code}).")
        return version

    def announce(self) -> None:
        """Tell everything that shows the champion what the aliases now say."""
        from flows.tracking.standing import note_registry  # It reads this module.

        note_registry(self)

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
        yield Registry(client, spec, workspace)
