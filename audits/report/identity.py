"""What makes a finding the same one from run to run. `riskscope status` reads this, so it imports nothing heavy."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, Protocol

STAND_IN = re.compile(r"unnamed \d+")  # What a private level is called outside the full report.


class Identifiable(Protocol):
    """A finding, as a check returns it or as the workspace's status keeps it."""

    @property
    def check(self) -> str: ...
    @property
    def code(self) -> str: ...
    @property
    def subject(self) -> str | None: ...
    @property
    def evidence(self) -> Mapping[str, Any]: ...


def identity(finding: Identifiable) -> str:
    """Sixteen hex digits for its check, code, subject and level, whatever becomes of its size, severity and words."""
    level = finding.evidence.get("level")
    parts = [finding.check, finding.code, finding.subject, None if level is None else str(level)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def is_same(one: Identifiable, other: Identifiable) -> bool:
    """As `identity` says, except that a finding with `columns` in its evidence stands for each of them."""
    shares_column = one.subject in other.evidence.get("columns", ()) or other.subject in one.evidence.get("columns", ())
    # A private level has a name in the full report, and in findings.json a number that holds for one run.
    unnamed = one.subject == other.subject and any(STAND_IN.search(str(f.evidence.get("level"))) for f in (one, other))
    same_kind = (one.check, one.code) == (other.check, other.code)
    return identity(one) == identity(other) or (same_kind and (shares_column or unnamed))
