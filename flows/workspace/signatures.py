"""Reviewers' signatures, kept outside the run folder under the digest of its manifest."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from uuid import uuid4

from expectations.errors import InputError
from flows.files import replace_text

Ruling = Literal["approved", "rejected", "noted"]


@dataclass(frozen=True)
class Signature:
    run_id: str
    digest: str
    reviewer: str
    decision: Ruling
    comment: str
    time: str


@dataclass(frozen=True)
class Signatures:
    """Those against one manifest, whose folder the caller has verified."""

    folder: Path
    run_id: str
    digest: str

    def add(self, reviewer: str, decision: Ruling, comment: str = "") -> None:
        """Each signature is a new file, so that none is ever overwritten."""
        if not reviewer.strip():
            raise InputError("A signature needs the reviewer's name.")
        time = datetime.now(UTC).isoformat(timespec="microseconds")
        signature = Signature(self.run_id, self.digest, reviewer.strip(), decision, comment, time)
        (self.folder / self.digest).mkdir(parents=True, exist_ok=True)
        replace_text(self.folder / self.digest / f"{uuid4().hex}.json", json.dumps(asdict(signature), indent=2) + "\n")

    def oldest_first(self) -> list[Signature]:
        return sorted(map(_read, (self.folder / self.digest).glob("*.json")), key=lambda signature: signature.time)


def standing_rejection(folder: Path, run_id: str) -> Signature | None:
    """The latest ruling on a run, if it is a rejection. Taking note of the run lifts none, nor does losing it."""
    signatures = map(_read, folder.glob("*/*.json"))
    rulings = [signature for signature in signatures if signature.run_id == run_id and signature.decision != "noted"]
    latest = max(rulings, key=lambda signature: signature.time, default=None)
    return latest if latest and latest.decision == "rejected" else None


def _read(file: Path) -> Signature:
    try:
        return Signature(**json.loads(file.read_bytes()))
    except ValueError, TypeError:
        raise InputError(f"The signature {file} was changed and can no longer be read.") from None
