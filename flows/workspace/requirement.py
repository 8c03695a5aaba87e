"""How many approvals a spec's promotions need. The workspace remembers it, so that no copy of the spec lifts it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from flows.errors import ServiceError
from flows.files import replace_text
from flows.workspace.layout import Workspace

FORMAT = 1


@dataclass(frozen=True)
class Requirement:
    approvals: int = 0
    line: list[list[str]] = field(default_factory=list)
    """The rightful champion, last, after those that rollbacks lead back to: each one's version and MLflow run."""
    changes: list[dict[str, str]] = field(default_factory=list)
    """Each time that the number was set: its `time`, `by`, `approvals` and `reason`."""

    @classmethod
    def load(cls, workspace: Workspace, slug: str) -> Self:
        path = _path(workspace, slug)
        try:
            kept = json.loads(path.read_bytes())
            return cls(int(kept["approvals"]), list(kept["line"]), list(kept["changes"]))
        except FileNotFoundError:
            return cls()
        except ValueError, KeyError, TypeError:
            raise ServiceError(f"{path} is damaged. Restore it from a backup.") from None

    def save(self, workspace: Workspace, slug: str) -> None:
        (path := _path(workspace, slug)).parent.mkdir(exist_ok=True)
        replace_text(path, json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n")


def _path(workspace: Workspace, slug: str) -> Path:
    return workspace.root / "approvals" / f"{slug}.json"
