"""Reviewers' signatures, kept outside the run folder under the digest of its manifest.

Each is a file, sealed by its own digest in MLflow's record of the run. So a changed one shows, and so does a lost one.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self
from uuid import uuid4

from expectations.errors import InputError
from flows.files import replace_text
from flows.workspace.provenance import is_clutter

FORMAT = 2
Ruling = Literal["approved", "rejected", "noted"]


@dataclass(frozen=True)
class Signature:
    run_id: str
    digest: str
    reviewer: str
    decision: Ruling
    comment: str
    time: str
    authenticated: bool = False
    """Whether `reviewer` is an account that was signed in to the site, and not a name that someone typed."""
    model: str | None = None
    """The MLflow run of the challenger that the reviewer was shown. An approval holds for that model alone."""
    format: int = 1

    @property
    def sealed(self) -> bool:
        return self.format > 1

    @property
    def assurance(self) -> str:
        """How far the signature can be trusted."""
        if self.authenticated:
            return "signed in, sealed"
        return "unauthenticated, sealed" if self.sealed else "unauthenticated, unsealed"


@dataclass(frozen=True)
class Signatures:
    """Those against one manifest, oldest first. Anyone could have dated an unsealed one, so those come first."""

    signed: tuple[Signature, ...] = ()
    problems: tuple[str, ...] = ()

    @classmethod
    def read(cls, folder: Path, seals: Mapping[str, str]) -> Self:
        """`seals` holds the digest of each sealed file, by its name without the ending."""
        signed, problems = [], []
        for name in sorted({*seals, *(file.stem for file in folder.glob("*.json") if not is_clutter(file))}):
            content, what = _content(folder / name), f"The signature {name}.json"
            if content is None:
                problems.append(f"{what} is missing.")
            elif (name in seals and _digest(content) != seals[name]) or not (signature := _parse(content)):
                problems.append(f"{what} was changed.")
            elif name not in seals and (signature.sealed or signature.authenticated):
                problems.append(f"{what} was added: MLflow holds no seal for it.")
            else:
                signed.append(signature)
        return cls(tuple(sorted(signed, key=lambda each: (each.sealed, each.time))), tuple(problems))

    @property
    def by_account(self) -> dict[str, Signature]:
        """Each account's latest ruling. Taking note of a run is none."""
        return {each.reviewer: each for each in self.signed if each.authenticated and each.decision != "noted"}

    def approvers(self, model: str | None) -> list[str]:
        return [name for name, each in self.by_account.items() if each.decision == "approved" and each.model == model]

    @property
    def rejections(self) -> list[Signature]:
        """Those that stand. Only the account itself lifts an account's; any later approval lifts a typed name's."""
        standing = [each for each in self.by_account.values() if each.decision == "rejected"]
        for each in reversed(self.signed):
            if each.decision == "approved":
                break
            if each.decision == "rejected" and not each.authenticated:
                standing.append(each)
        return standing


def accounts_that_ruled(folder: Path) -> set[str]:
    """By the files alone, which is quick. It is good for a reminder, and never for a decision."""
    signatures = filter(None, (_parse(file.read_bytes()) for file in folder.glob("*.json")))
    return set(Signatures(tuple(signatures)).by_account)


def signature_now(
    run_id: str,
    digest: str,
    reviewer: str,
    decision: Ruling,
    comment: str = "",
    *,
    authenticated: bool = False,
    model: str | None = None,
) -> Signature:
    if not reviewer.strip():
        raise InputError("A signature needs the reviewer's name.")
    time = datetime.now(UTC).isoformat(timespec="microseconds")
    return Signature(run_id, digest, reviewer.strip(), decision, comment, time, authenticated, model, FORMAT)


def write_signature(folder: Path, signature: Signature, seal: Callable[[str, str], object]) -> None:
    """A draft counts from the moment of its seal, so a crash leaves no seal without a file, nor the reverse."""
    content, draft = json.dumps(asdict(signature), indent=2) + "\n", folder / f"{uuid4().hex}.draft"
    folder.mkdir(parents=True, exist_ok=True)
    replace_text(draft, content)
    seal(draft.stem, _digest(content.encode()))
    draft.rename(draft.with_suffix(".json"))


def _content(stem: Path) -> bytes | None:
    for ending in (".json", ".draft"):
        with suppress(FileNotFoundError):
            return stem.with_name(stem.name + ending).read_bytes()
    return None


def _parse(content: bytes) -> Signature | None:
    try:
        signature = Signature(**json.loads(content))
    except ValueError, TypeError:
        return None
    return signature if isinstance(signature.time, str) and isinstance(signature.format, int) else None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
