"""Who hears about a spec, and sending to them through Prefect's notification blocks."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self, cast

from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.blocks.notifications import AppriseNotificationBlock, CustomWebhookNotificationBlock
from pydantic import SecretStr

from audits.results import Severity
from audits.spec.sections import slug_of
from flows.files import replace_text
from flows.progress import progress
from flows.workspace.layout import Workspace


@dataclass(frozen=True)
class Audience:
    """Who hears about one spec's runs. The workspace remembers them for the day when the spec cannot be read."""

    name: str
    targets: Sequence[str] = ()
    notify_on: Severity = "warning"

    @property
    def slug(self) -> str:
        return slug_of(self.name)

    @classmethod
    def last_known(cls, workspace: Workspace, spec_path: str) -> Self | None:
        try:
            return cls(**json.loads(_note(workspace, spec_path).read_bytes()))
        except OSError, ValueError:
            return None

    def remember(self, workspace: Workspace, spec_path: str) -> None:
        note = _note(workspace.create(), spec_path)
        note.parent.mkdir(exist_ok=True)
        replace_text(note, json.dumps(asdict(self)))


def _note(workspace: Workspace, spec_path: str) -> Path:
    return workspace.root / "audiences" / f"{hashlib.sha256(os.fsencode(spec_path)).hexdigest()[:16]}.json"


def send(audience: Audience, target: str, subject: str, body: str) -> str | None:
    """Returns the kind of error, if there was one. Its text would show the address, which is often a secret."""
    try:
        block = _block(target)
        with block.raise_on_failure():
            # Prefect declares it async, but runs it to its end when the caller is not.
            block.notify(body, f"riskscope, {audience.name}: {subject}")  # type: ignore[unused-coroutine]
    except Exception as error:
        progress(f'Could not notify "{target}" ({type(error).__name__}). Check that block or variable.')
        return type(error).__name__
    return None


def _block(target: str) -> NotificationBlock:
    """A saved block is named as type/name; any other target is an environment variable that holds an address."""
    if "/" in target:
        return cast(NotificationBlock, Block.load(target))
    address = os.environ[target]
    if address.startswith(("http://", "https://")):
        return CustomWebhookNotificationBlock(
            name="riskscope", url=address, json_data={"text": "{{subject}}\n{{body}}"}, headers=None, cookies=None
        )
    return AppriseNotificationBlock(url=SecretStr(address))
