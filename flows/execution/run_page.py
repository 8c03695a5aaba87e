"""What a run's page in Prefect shows: its state, the verdict, the findings and links. None of it holds a row."""

import re
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.states import Completed, Failed, State

from audits.audit import Audit
from audits.report.summary import headline
from audits.report.unanswered import unanswered
from expectations.messages import printable
from flows.serving.links import Links

MARKUP = re.compile(r"([\\`*_\[\]<>|~&!#@]|(?<=\w)[.:](?=\S\D))")
"""What Markdown would act on, also by making a link of a bare address."""


def final_state(audit: Audit, data: Any) -> State:
    """Green only if the audit can be relied on."""
    message = headline(audit).conclusion
    if audit.stopped:
        return Failed(name="Stopped", message=message, data=data)
    if any(section.status == "failed" for section in audit.sections):
        return Failed(name="Incomplete", message=message, data=data)
    if any(finding.severity == "critical" for finding in audit.findings):
        return Failed(name="Critical", message=message, data=data)
    return Completed(message=message, data=data)


def show(audit: Audit, links: Links) -> None:
    """As an artifact, and in the log, which is what the page opens on."""
    top, spec, logger = headline(audit), audit.evidence.records.spec, get_run_logger()
    alarms = [finding for finding in audit.findings if finding.severity != "info"]
    promotion = audit.contest.promotion.reason if audit.contest else ""
    for finding in alarms:
        (logger.error if finding.severity == "critical" else logger.warning)(printable(finding.summary))
    for line in filter(None, [top.conclusion, promotion, f"Report: {links.report}", f"MLflow run: {links.run}"]):
        logger.info(printable(line))

    served = "" if links.ui else " These open while `riskscope serve` runs."
    parts = [
        f"## {_text(top.conclusion)}",
        f"[Report]({links.public_report}) · [MLflow run]({links.run}) · [Compare models]({links.comparison}){served}",
        f"Run {audit.run_id}. The full report, with rows: {_text(str(links.report))}",
        *_section("Findings", [f"**{f.severity.capitalize()}:** {_text(f'{f.summary} {f.action}')}" for f in alarms]),
        *_section("Not answered", [_text(why) for reasons in unanswered(audit).values() for why in reasons]),
        *_section("Model in use and promotion", [_text(each) for each in (top.model, promotion) if each]),
    ]
    key = "-".join(["audit", *re.findall("[a-z0-9]+", spec.slug.lower())])
    create_markdown_artifact("\n\n".join(parts), key=key, description=_text(f"{spec.name}: {top.conclusion}"))


def _section(title: str, items: list[str]) -> list[str]:
    return [f"### {title}", "\n".join(f"- {item}" for item in items)] if items else []


def _text(words: str) -> str:
    return MARKUP.sub(r"\\\1", " ".join(printable(words).split()))
