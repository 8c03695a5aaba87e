"""What changed since the last run: the warnings and critical findings that are new, worse or resolved."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from audits.audit import Audit
from audits.report.identity import Identifiable, is_same
from audits.results import SEVERITIES, Finding, Severity

# Sizes are estimates, so a little growth is expected by chance.
WORSE_BY = 0.25
WITHOUT_VERDICT = ("withheld", "exploratory")


@dataclass(frozen=True)
class Changes:
    """`resolved` and `not_rechecked` hold the last run's findings; the others hold this run's."""

    new: tuple[Finding, ...]
    worse: tuple[Finding, ...]
    standing: tuple[Finding, ...]
    resolved: tuple[Finding, ...]
    not_rechecked: tuple[Finding, ...]


def changes(audit: Audit) -> Changes | None:
    """None on a first run."""
    if audit.evidence.history.findings is None:
        return None
    before, now = _alerts(audit.evidence.history.findings), _alerts(audit.findings)
    pairs = [(next((earlier for earlier in before if is_same(earlier, later)), None), later) for later in now]
    gone = [earlier for earlier in before if not any(is_same(earlier, later) for later in now)]
    return Changes(
        new=tuple(later for earlier, later in pairs if earlier is None),
        worse=tuple(later for earlier, later in pairs if earlier and is_worse(earlier, later)),
        standing=tuple(later for earlier, later in pairs if earlier and not is_worse(earlier, later)),
        resolved=tuple(finding for finding in gone if was_rechecked(finding, audit)),
        not_rechecked=tuple(finding for finding in gone if not was_rechecked(finding, audit)),
    )


def _alerts(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity != "info"]


class Sized(Protocol):
    @property
    def severity(self) -> Severity: ...
    @property
    def size(self) -> float | None: ...


def is_worse(earlier: Sized, later: Sized) -> bool:
    if later.severity != earlier.severity:
        return SEVERITIES.index(later.severity) > SEVERITIES.index(earlier.severity)
    return earlier.size is not None and later.size is not None and abs(later.size) > (1 + WORSE_BY) * abs(earlier.size)


def was_rechecked(finding: Identifiable, audit: Audit) -> bool:
    """Whether this run could have found it again. Silence from a check that did not look resolves nothing."""
    if finding.check in {f"candidate:{candidate.name}" for candidate in audit.candidates}:
        return True
    section = audit.section(finding.check)
    if section is None or section.status != "ran" or audit.stopped:
        return False
    if finding.code == "failed":
        return True
    if finding.code in section.result.unsought or any(
        later.code in WITHOUT_VERDICT for later in section.result.findings
    ):
        return False
    # Taking a leak out of use is its cure; for any other finding it only means that nobody looked.
    return finding.check in ("contract", "leakage") or finding.subject in (None, *audit.evidence.records.in_use)
