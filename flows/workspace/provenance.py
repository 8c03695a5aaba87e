"""A run folder's manifest of digests, and its verification."""

import hashlib
import json
import os
import platform
from collections.abc import Mapping
from datetime import datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING, Any

from expectations.errors import InputError

if TYPE_CHECKING:
    from audits.spec import Spec

MANIFEST = "manifest.json"
SPEC = "spec.json"


class VerificationError(Exception):
    """A run is not as it was left."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(" ".join(problems))
        self.problems = problems


def write_manifest(
    folder: Path,
    *,
    run_id: str,
    mlflow_run_id: str | None,
    started: datetime,
    spec: Spec,
    data_digest: str,
    model: dict[str, str] | None = None,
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
        **({"model": model} if model else {}),
        "spec": _digest(folder / SPEC),
        "files": file_digests(folder),
        "versions": _versions(),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    return manifest_digest(folder)


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest as it stands, which nothing has vouched for yet."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a run folder, such as riskscope-workspace/runs/NAME/RUN_ID.")
    if not (folder / MANIFEST).is_file():
        raise VerificationError([f"{MANIFEST} is missing."])
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return {**manifest, "files": dict(manifest["files"]), **{k: manifest[k] for k in ("run_id", "mlflow_run_id")}}
    except ValueError, KeyError, TypeError:
        raise VerificationError([f"{MANIFEST} was changed and can no longer be read."]) from None


def folder_problems(folder: Path, recorded_digest: str | None) -> list[str]:
    """Every way in which the folder differs from what its run wrote. MLflow keeps `recorded_digest`."""
    problems = differences(read_manifest(folder)["files"], file_digests(folder))
    if recorded_digest is None:
        return [f"MLflow holds no record of this {MANIFEST}.", *problems]
    if manifest_digest(folder) != recorded_digest:
        return [f"{MANIFEST} differs from MLflow's record.", *problems]
    return problems


def differences(written: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    """Between two sets of digests, by file name."""
    problems = []
    for name in sorted({*written, *found}):
        if name not in found:
            problems.append(f"{name} is missing.")
        elif name not in written:
            problems.append(f"{name} was added.")
        elif found[name] != written[name]:
            problems.append(f"{name} was changed.")
    return problems


def is_clutter(path: Path) -> bool:
    """What a file manager leaves in a folder that someone looked at or copied. riskscope reads no such file."""
    return path.name in (".DS_Store", "Thumbs.db", "desktop.ini") or path.name.startswith("._")


def manifest_digest(folder: Path) -> str:
    return _digest(folder / MANIFEST)


def file_digests(folder: Path) -> dict[str, str]:
    """Everything but the manifest, clutter and plain folders, at any depth."""
    paths = [
        Path(parent, name) for parent, folders, files in os.walk(folder, onerror=_fail) for name in folders + files
    ]
    return {
        path.relative_to(folder).as_posix(): _digest(path)
        for path in sorted(paths)
        if path != folder / MANIFEST and not is_clutter(path) and (path.is_symlink() or not path.is_dir())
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
