"""A run folder's manifest of digests, its verification, and reviewers' signatures against it."""

import hashlib
import json
import os
import platform
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Literal, get_args
from uuid import uuid4

from audits.spec import Spec
from expectations.errors import InputError

MANIFEST = "manifest.json"
SPEC = "spec.json"
Decision = Literal["approved", "rejected", "noted"]


class VerificationError(Exception):
    """A run folder is not as its run left it."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(" ".join(problems))
        self.problems = problems


@dataclass(frozen=True)
class Signature:
    """A reviewer's decision on the run whose manifest has this digest."""

    run_id: str
    digest: str
    reviewer: str
    decision: Decision
    comment: str
    time: str


def write_manifest(
    folder: Path, *, run_id: str, mlflow_run_id: str | None, started: datetime, spec: Spec, data_digest: str
) -> str:
    """Add the spec and the manifest to the finished folder, and return the manifest's digest for MLflow to keep."""
    (folder / SPEC).write_text(spec.model_dump_json(indent=2) + "\n", encoding="utf-8")
    manifest = {
        "format": 1,
        "name": spec.name,
        "run_id": run_id,
        "mlflow_run_id": mlflow_run_id,
        "started": started.isoformat(),
        "seed": spec.seed,
        "data": data_digest,
        "spec": _digest(folder / SPEC),
        "files": _file_digests(folder),
        "versions": _versions(),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    return _digest(folder / MANIFEST)


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest as it stands, which `verify` has yet to vouch for."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a run folder, such as riskscope-workspace/runs/NAME/RUN_ID.")
    if not (folder / MANIFEST).is_file():
        raise VerificationError([f"{MANIFEST} is missing."])
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return {**manifest, "files": dict(manifest["files"]), **{k: manifest[k] for k in ("run_id", "mlflow_run_id")}}
    except (ValueError, KeyError, TypeError):
        raise VerificationError([f"{MANIFEST} was changed and can no longer be read."]) from None


def verify(folder: Path, recorded_digest: str | None) -> list[str]:
    """Every way in which the folder differs from what its run wrote. `recorded_digest` is the one that MLflow keeps."""
    try:
        written = read_manifest(folder)["files"]
    except VerificationError as error:
        return error.problems
    problems = []
    if recorded_digest is None:
        problems.append(f"MLflow holds no record of this {MANIFEST}.")
    elif _digest(folder / MANIFEST) != recorded_digest:
        problems.append(f"{MANIFEST} differs from MLflow's record.")
    found = _file_digests(folder)
    for name in sorted({*written, *found}):
        if name not in found:
            problems.append(f"{name} is missing.")
        elif name not in written:
            problems.append(f"{name} was added.")
        elif found[name] != written[name]:
            problems.append(f"{name} was changed.")
    return problems


def sign(
    folder: Path,
    signatures_folder: Path,
    *,
    recorded_digest: str | None,
    reviewer: str,
    decision: Decision,
    comment: str = "",
) -> Signature:
    """Record a decision on a folder that verifies. Each signature is a new file, so that none is ever overwritten."""
    if not reviewer.strip():
        raise InputError("A signature needs the reviewer's name.")
    if decision not in get_args(Decision):
        raise InputError(f'The decision "{decision}" is none of: {", ".join(get_args(Decision))}.')
    if signatures_folder.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"Signatures cannot be kept inside {folder}, since that would change what was signed.")
    if problems := verify(folder, recorded_digest):
        raise VerificationError(problems)
    digest, time = _digest(folder / MANIFEST), datetime.now(UTC).isoformat(timespec="microseconds")
    signature = Signature(read_manifest(folder)["run_id"], digest, reviewer.strip(), decision, comment, time)
    draft = signatures_folder / digest / f"{uuid4().hex}.draft"
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text(json.dumps(asdict(signature), indent=2) + "\n")
    draft.rename(draft.with_suffix(".json"))
    return signature


def signatures(folder: Path, signatures_folder: Path) -> list[Signature]:
    """The signatures against the folder's manifest, oldest first. They count only while the folder verifies."""
    files = (signatures_folder / _digest(folder / MANIFEST)).glob("*.json")
    return sorted(map(_read_signature, files), key=lambda signature: signature.time)


def _read_signature(file: Path) -> Signature:
    try:
        return Signature(**json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"The signature {file} was changed and can no longer be read.") from None


def _file_digests(folder: Path) -> dict[str, str]:
    """Everything but the manifest and plain folders, at any depth."""
    paths = [
        Path(parent, name) for parent, folders, files in os.walk(folder, onerror=_fail) for name in folders + files
    ]
    return {
        path.relative_to(folder).as_posix(): _digest(path)
        for path in sorted(paths)
        if path != folder / MANIFEST and (path.is_symlink() or not path.is_dir())
    }


def _fail(error: OSError) -> None:
    """A folder that cannot be listed could hide any file."""
    raise error


def _digest(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return "not a plain file"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _versions() -> dict[str, str]:
    installed = {distribution.name.lower(): distribution.version for distribution in distributions()}
    return {"python": platform.python_version(), **dict(sorted(installed.items()))}
