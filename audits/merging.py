"""Keeps a wide table from giving a finding for every column."""

from collections.abc import Iterable
from dataclasses import replace

from audits.results import Finding
from expectations.messages import listed

MOST_OF_A_KIND = {"info": 20, "warning": 8, "critical": 12}


def at_most(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """For each code, severity and direction: the largest findings, and the rest as one that names their columns."""
    kinds: dict[tuple[str, str, str | None], list[Finding]] = {}
    for finding in findings:
        kinds.setdefault((finding.code, finding.severity, finding.evidence.get("direction")), []).append(finding)
    kept = []
    for (_, severity, _), kind in kinds.items():
        most = MOST_OF_A_KIND[severity]
        kind.sort(key=lambda finding: -(finding.size or 0))
        kept += kind if len(kind) <= most else [*kind[: most - 1], _merged(kind[most - 1 :])]
    return tuple(kept)


def _merged(findings: list[Finding]) -> Finding:
    first, *others = findings
    columns = list(dict.fromkeys(finding.subject for finding in findings if finding.subject is not None))
    named = [column for column in columns if column != first.subject]
    also = f"The same kind of finding holds for {listed(named)}." if named else f"There are {len(others)} more like it."
    return replace(first, summary=f"{first.summary} {also}", evidence={**first.evidence, "columns": columns})
