"""What the command line prints."""

from __future__ import annotations

import re
import sys
import textwrap
from time import perf_counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from audits.audit import Audit
    from expectations.table import Table

WIDTH = 100
_BEGAN = perf_counter()


def plain(text: str) -> str:
    """Text without the control characters by which a cell could drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "\N{REPLACEMENT CHARACTER}", text)


def progress(message: str) -> None:
    sys.stderr.write(f"[{perf_counter() - _BEGAN:5.1f} s] {plain(message)}\n")


def stage_done(name: str, seconds: float) -> None:
    progress(f"{name} ({seconds:.1f} s)")


def summary(audit: Audit, *, notes: bool = False) -> str:
    """The verdict, the warnings (with `notes`, every finding), the promotion and what was skipped."""
    from audits.report.summary import headline, merge

    lines = [_wrapped(headline(audit).verdict)]
    for merged in merge(finding for finding in audit.findings if notes or finding.severity != "info"):
        lines += ["", _wrapped(f"{merged.summary} {merged.also}", f"{merged.severity.upper():>9}  ")]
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
        lines.append(plain(f"  {name:<{width}}  {table.rules[name].description}{missing}".replace("\n", " ")))
    return "\n".join(lines)


def _wrapped(text: str, label: str = "") -> str:
    return plain(
        textwrap.fill(text, WIDTH, initial_indent=label, subsequent_indent=" " * len(label), break_on_hyphens=False)
    )
