"""What the command line prints."""

import textwrap
from typing import TYPE_CHECKING

from expectations.messages import printable

if TYPE_CHECKING:
    from audits.audit import Audit
    from expectations.reading.table import Table

WIDTH = 100


def summary(audit: Audit, *, notes: bool = False) -> str:
    """The report's conclusion and headlines (with `notes`, every finding), the promotion and what was skipped."""
    from audits.report.summary import headline, merge

    top = headline(audit)
    lines = [_wrapped(top.conclusion)]
    # The queue's note is left to its lead, below.
    headlines = [*top.findings, *(note for note in top.notes if note.check != "crossliers")]
    for merged in merge(audit.findings) if notes else headlines:
        lines += ["", _wrapped(f"{merged.summary} {merged.also}", f"{merged.severity.upper():>9}  ")]
        if merged.action:
            lines.append(_wrapped(f"Next: {merged.action}", " " * 11))
    if top.more and not notes:
        lines += ["", f"{top.more:,} more in the report."]
    for name in ("promotion", "crossliers"):
        if (section := audit.section(name)) and section.status == "ran":
            lines += ["", _wrapped(section.result.lead)]
    skipped: dict[str, list[str]] = {}
    for section in audit.sections:
        if section.status == "skipped":
            skipped.setdefault(section.reason, []).append(section.check)
    if skipped:
        lines += ["", "Skipped:", *(_wrapped(f"{', '.join(names)}: {why}", "  - ") for why, names in skipped.items())]
    return "\n".join(lines)


def how_it_was_read(table: Table) -> str:
    layout = "; ".join(f"{key}: {value}" for key, value in table.layout.items())
    width = min(max(len(name) for name in table.frame.columns), 40)
    lines = [
        _wrapped(
            f"{table.source}: {len(table.frame):,} rows, {table.frame.shape[1]} columns"
            + (f" ({layout})" if layout else "")
        )
    ]
    for name, gaps in table.frame.isna().sum().items():
        missing = f"; {gaps:,} missing" if gaps else ""
        lines.append(printable(f"  {name:<{width}}  {table.rules[name].description}{missing}".replace("\n", " ")))
    return "\n".join(lines)


def _wrapped(text: str, label: str = "") -> str:
    return printable(
        textwrap.fill(text, WIDTH, initial_indent=label, subsequent_indent=" " * len(label), break_on_hyphens=False)
    )
