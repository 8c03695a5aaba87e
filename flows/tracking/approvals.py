"""What binds a person who moves the champion: rejections, seals, and the approvals that the spec requires."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion

from audits.spec import Spec
from expectations.errors import InputError
from expectations.messages import counted
from flows.errors import Refusal
from flows.tracking.completion import complete_interrupted
from flows.tracking.experiment import Experiment, find_run, has_ended
from flows.tracking.registry import REPLACED, Registry, open_registry
from flows.tracking.verification import signatures_on
from flows.workspace.layout import Workspace
from flows.workspace.requirement import Requirement
from flows.workspace.signatures import Signatures

REQUIRED = "approvals"
"""The registered model's tag. It tells other workspaces that use the same registry."""


@dataclass(frozen=True)
class Approvals:
    """Whoever calls a method that changes something holds the spec's lock."""

    registry: Registry

    @property
    def required(self) -> int:
        """The most that anything asks for."""
        return max(self.registry.spec.approvals, self._kept().approvals, int(self.registry.tags().get(REQUIRED, 0)))

    def remember(self) -> int:
        """Keep what is required from now on, and return it."""
        if (required := self.required) > self._kept().approvals:
            self.require(required, by="the spec", reason="")
        elif required:
            self.registry.set_tag(REQUIRED, str(required))
        return required

    def require(self, approvals: int, *, by: str, reason: str) -> None:
        """The only way to need fewer. A spec that asks for more raises the number again."""
        change = {"time": datetime.now(UTC).isoformat(), "by": by, "approvals": str(approvals), "reason": reason}
        self._keep(Requirement(approvals, self._line(), [*self._kept().changes, change]))
        self.registry.set_tag(REQUIRED, str(approvals))

    def objection(self, version: ModelVersion) -> str | None:
        """Why it may not become the champion, whatever reason is given."""
        audit_id, audit = version.tags.get("audit"), self._audit_of(version)
        if audit_id and audit is None:
            return f"MLflow no longer has its run, {audit_id}, so nothing shows that nobody rejected it."
        if audit and not has_ended(audit):
            return f"Its run, {audit_id}, did not reach its end. Run the audit again."
        signatures = signatures_on(self.registry.workspace, audit) if audit else Signatures()
        if signatures.problems:
            return " ".join([*signatures.problems, "Restore the signatures from a backup, or run the audit again."])
        for rejection in signatures.rejections:
            lifted = "they approve it in the site" if rejection.authenticated else "someone signs the run as approved"
            when = rejection.time[:10]
            return f"{rejection.reviewer} rejected its run, {audit_id}, on {when}. That stands until {lifted}."
        if (given := len(signatures.approvers(version.run_id))) < (required := self.required):
            return (
                f"It needs the approval of {counted(required, 'reviewer')} in the site, and has {given}. "
                "A name given to `riskscope sign` does not count."
            )
        return None

    def promote(self, version: ModelVersion, *, by: str, reason: str, authenticated: bool = False) -> ModelVersion:
        required = self.remember()
        if objection := self.objection(version):
            raise Refusal(f"Version {version.version} was not promoted. {objection}")
        with self.registry.files(version):  # Fetching them checks their seal.
            pass
        if required:
            self._keep(replace(self._kept(), line=[*self._line_so_far(), _entry(version)]))
        return self.registry.promote(version, by=by, reason=reason, authenticated=authenticated)

    def rollback(self, *, by: str, reason: str) -> ModelVersion:
        """It needs no approval, so it leads only to a version that was the champion by right."""
        if not self.remember():
            return self.registry.rollback(by=by, reason=reason)
        line, champion = self._line_so_far(), self.registry.champion()
        if champion and line[-1:] == [_entry(champion)]:
            line.pop()
        if not line:
            raise InputError(f'"{self.registry.spec.name}" has no earlier champion to roll back to.')
        restored = self.registry.rollback(by=by, reason=reason, to=line[-1][0])
        self._keep(replace(self._kept(), line=line))
        return restored

    def bypassed_objection(self, champion: ModelVersion) -> str | None:
        """Why it is not the champion by right. Anyone with access to MLflow can move its alias."""
        return self.objection(champion) if self.required and _entry(champion) not in self._line() else None

    def refuse_if_bypassed(self, champion: ModelVersion) -> None:
        if objection := self.bypassed_objection(champion):
            raise Refusal(
                f"The champion alias was moved to version {champion.version} around the approvals that "
                f'"{self.registry.spec.name}" requires. {objection}\n`riskscope rollback` restores the last champion.'
            )

    def _line(self) -> list[list[str]]:
        """Until approvals are first required, those whom riskscope promoted were the champion by right."""
        if (kept := self._kept()).approvals:
            return kept.line
        versions = {str(version.version): version for version in self.registry.versions()}
        line: list[list[str]] = []
        version = self.registry.champion()
        while version and REPLACED in version.tags and _entry(version) not in line:
            line.insert(0, _entry(version))
            version = versions.get(version.tags[REPLACED])
        return line

    def _line_so_far(self) -> list[list[str]]:
        """Without deleted versions, whose numbers others may have now, nor what lies beyond the champion."""
        registered, champion = list(map(_entry, self.registry.versions())), self.registry.champion()
        line = [entry for entry in self._line() if entry in registered]
        while champion and _entry(champion) in line and line[-1] != _entry(champion):
            line.pop()
        return line

    def _audit_of(self, version: ModelVersion) -> Run | None:
        candidate = find_run(self.registry.client, version.run_id) if version.run_id else None
        parent = candidate.data.tags.get("mlflow.parentRunId") if candidate else None
        return find_run(self.registry.client, parent) if parent else None

    def _kept(self) -> Requirement:
        return Requirement.load(self.registry.workspace, self.registry.spec.slug)

    def _keep(self, requirement: Requirement) -> None:
        requirement.save(self.registry.workspace, self.registry.spec.slug)


@contextmanager
def changing_champion(workspace: Workspace, spec: Spec) -> Iterator[Approvals]:
    """Alone, and with no run left half done."""
    with workspace.alone(spec.slug), open_registry(workspace, spec) as registry:
        complete_interrupted(workspace, Experiment.of(registry.client, workspace, spec), registry)
        yield Approvals(registry)


def _entry(version: ModelVersion) -> list[str]:
    """With its run, since numbers start again when a registered model is deleted."""
    return [str(version.version), version.run_id or ""]
