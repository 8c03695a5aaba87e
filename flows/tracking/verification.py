"""A run held against MLflow's record of it: its folder, its stored models and its signatures."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from mlflow import MlflowClient
from mlflow.entities import Run

from flows.model_package import MODEL_FILE
from flows.tracking import seals
from flows.tracking.experiment import MANIFEST_DIGEST, find_run, has_ended
from flows.workspace import provenance
from flows.workspace.layout import Workspace
from flows.workspace.provenance import VerificationError
from flows.workspace.signatures import Ruling, Signatures, signature_now, write_signature


def signatures_on(workspace: Workspace, audit: Run) -> Signatures:
    digest = audit.data.params.get(MANIFEST_DIGEST)
    return Signatures.read(workspace.signatures / digest, seals.signature_seals(audit)) if digest else Signatures()


@dataclass(frozen=True)
class VerifiedRun:
    client: MlflowClient
    workspace: Workspace
    folder: Path
    manifest: dict[str, Any]
    audit: Run
    candidates: list[Run]
    signatures: Signatures

    @classmethod
    def of(cls, client: MlflowClient, workspace: Workspace, folder: Path) -> Self:
        """Raises VerificationError with everything that is not as it was left."""
        manifest = provenance.read_manifest(folder)
        audit = find_run(client, str(manifest["mlflow_run_id"]))
        problems = provenance.folder_problems(folder, audit.data.params.get(MANIFEST_DIGEST) if audit else None)
        if audit is None:
            raise VerificationError(problems)
        candidates, signatures = seals.children_of(client, audit, "candidate"), signatures_on(workspace, audit)
        problems += [problem for each in candidates for problem in seals.stored_model_problems(client, each)]
        if problems := [*problems, *signatures.problems]:
            raise VerificationError(problems)
        return cls(client, workspace, folder, manifest, audit, candidates, signatures)

    @property
    def digest(self) -> str:
        """That of its manifest."""
        return self.audit.data.params[MANIFEST_DIGEST]

    @property
    def model_digests(self) -> dict[str, str | None]:
        """That of each candidate's own file, by its name; None if it is unsealed."""
        return {each.data.tags["candidate"]: seals.model_digests(each).get(MODEL_FILE) for each in self.candidates}

    @property
    def has_unsealed_models(self) -> bool:
        return None in self.model_digests.values()

    def sign(
        self,
        reviewer: str,
        decision: Ruling,
        comment: str = "",
        *,
        authenticated: bool = False,
        model: str | None = None,
    ) -> None:
        if not has_ended(self.audit):
            raise VerificationError(["The run did not reach its end, so what it says of the champion may be untrue."])
        signature = signature_now(
            self.manifest["run_id"], self.digest, reviewer, decision, comment, authenticated=authenticated, model=model
        )
        seal = partial(seals.seal_signature, self.client, self.audit)
        write_signature(self.workspace.signatures / self.digest, signature, seal)
