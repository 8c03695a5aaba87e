"""What changed since the last run: the warnings and critical findings that are new, worse or resolved."""

from collections.abc import Iterable
from dataclasses import dataclass

from audits.audit import Audit
from audits.report.findings_json import strict
from audits.results import SEVERITIES, Finding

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
    pairs = [(next((earlier for earlier in before if _same(earlier, later)), None), later) for later in now]
    gone = [earlier for earlier in before if not any(_same(earlier, later) for later in now)]
    return Changes(
        new=tuple(later for earlier, later in pairs if earlier is None),
        worse=tuple(later for earlier, later in pairs if earlier and _is_worse(earlier, later)),
        standing=tuple(later for earlier, later in pairs if earlier and not _is_worse(earlier, later)),
        resolved=tuple(finding for finding in gone if _was_rechecked(finding, audit)),
        not_rechecked=tuple(finding for finding in gone if not _was_rechecked(finding, audit)),
    )


def _alerts(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity != "info"]


def _same(one: Finding, other: Finding) -> bool:
    """A finding with `columns` in its evidence stands for each of them."""
    if (one.check, one.code) != (other.check, other.code):
        return False
    if one.subject in other.evidence.get("columns", ()) or other.subject in one.evidence.get("columns", ()):
        return True
    return one.subject == other.subject and strict(one.evidence.get("level")) == strict(other.evidence.get("level"))


def _is_worse(earlier: Finding, later: Finding) -> bool:
    if later.severity != earlier.severity:
        return SEVERITIES.index(later.severity) > SEVERITIES.index(earlier.severity)
    return earlier.size is not None and later.size is not None and abs(later.size) > (1 + WORSE_BY) * abs(earlier.size)


def _was_rechecked(finding: Finding, audit: Audit) -> bool:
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
