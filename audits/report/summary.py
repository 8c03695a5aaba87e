"""The audit in brief: a conclusion, and its findings merged and ranked. The report and the terminal both show this."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from audits.audit import Audit
from audits.report.unanswered import unanswered
from audits.results import SEVERITIES, Finding, Question, Severity
from expectations.messages import counted, listed

MODEL_CARD = "model_card"
MOST_HEADLINES = 4
# Checks of how people are treated get three turns before any other check gets its first.
FIRST_TURN: dict[Question, float] = {"decisions": 0, "models": 0, "data": 2.5, "records": 2.5}
# A model that chooses unevenly, and outcomes that have not settled, which skew every held-out figure.
UNEVEN = "uneven_selection"
LEADING_NOTES = (UNEVEN, "outcome_rate")
PLAIN_RATES = "decision_rates"


@dataclass(frozen=True)
class Merged:
    """Findings of one check, code, severity and direction, largest first. The largest speaks for them all."""

    findings: tuple[Finding, ...]

    @property
    def check(self) -> str:
        return self.findings[0].check

    @property
    def severity(self) -> Severity:
        return self.findings[0].severity

    @property
    def summary(self) -> str:
        return self.findings[0].summary

    @property
    def action(self) -> str:
        return self.findings[0].action

    @property
    def also(self) -> str:
        """What the other findings are about, in a sentence; empty if there are none."""
        first, *others = self.findings
        if not others:
            return ""
        about = dict.fromkeys(name for finding in others for name in finding.evidence.get("columns", [_about(finding)]))
        names = [name for name in about if name and name != _about(first)]
        verb = "counted" if first.code in (PLAIN_RATES, "group_rates") else "found"
        return f"Also {verb} for {listed(names, most=4)}." if names else f"{len(others):,} more like this."


@dataclass(frozen=True)
class Headline:
    conclusion: str
    model: str
    """Which model or score is in use and how well it ranks; empty where there is none."""
    mark: str
    """Critical or warning, as the worst finding is; else open, if a question was not answered; else clear."""
    findings: tuple[Merged, ...]
    """The few that matter most."""
    notes: tuple[Merged, ...]
    """Answers that raise no alarm, where the findings leave room for them."""
    more: int
    """How many merged warnings and critical findings are not among them."""


def headline(audit: Audit) -> Headline:
    alerts = _ranked(audit, [merged for merged in merge(audit.findings) if merged.severity != "info"])
    shown = alerts[:MOST_HEADLINES]
    # A clear gap in who was chosen takes the last warning's place, unless a finding above already gives such rates.
    gap = merge(finding for finding in audit.findings if finding.code == PLAIN_RATES and finding.size)
    if any(group.check == PLAIN_RATES for group in shown):
        gap = []
    if gap and len(shown) == MOST_HEADLINES and shown[-1].severity != "critical":
        shown = shown[:-1]
    # Whoever signs for a new champion must see whom it chooses, however many warnings there are.
    uneven = audit.promoted is not None and any(finding.code == UNEVEN for finding in audit.findings)
    card = audit.section(MODEL_CARD)
    return Headline(
        conclusion=_conclusion(audit, alerts),
        model=card.result.lead if card else "",
        mark=shown[0].severity if shown else "open" if unanswered(audit) else "clear",
        findings=shown,
        notes=tuple([*gap, *_answers(audit)][: max(MOST_HEADLINES - len(shown), len(gap) + uneven)]),
        more=len(alerts) - len(shown),
    )


def merge(findings: Iterable[Finding]) -> list[Merged]:
    """Worst first, and otherwise in the order given."""
    groups: dict[tuple[str, str, Severity, str], list[Finding]] = {}
    for finding in findings:
        direction = str(finding.evidence.get("direction"))
        groups.setdefault((finding.check, finding.code, finding.severity, direction), []).append(finding)
    merged = [Merged(tuple(sorted(group, key=lambda finding: -abs(finding.size or 0)))) for group in groups.values()]
    return sorted(merged, key=lambda group: -SEVERITIES.index(group.severity))


def tally(groups: Iterable[Merged]) -> str:
    """Such as "1 critical finding and 2 warnings"; empty if there are neither."""
    counts = Counter(group.severity for group in groups)
    nouns: dict[Severity, str] = {"critical": "critical finding", "warning": "warning"}
    return listed([counted(counts[severity], noun) for severity, noun in nouns.items() if counts[severity]])


def _ranked(audit: Audit, groups: list[Merged]) -> tuple[Merged, ...]:
    """By severity; then the checks take turns, so that one check cannot fill the first screen."""
    first_turn = {section.check: FIRST_TURN[section.question] for section in audit.sections}
    turns: Counter[tuple[str, Severity]] = Counter()
    places = []
    for position, group in enumerate(groups):
        turn = first_turn[group.check] + turns[group.check, group.severity]
        turns[group.check, group.severity] += 1
        places.append((-SEVERITIES.index(group.severity), turn, -len(group.findings), position))
    return tuple(groups[position] for *_, position in sorted(places))


def _answers(audit: Audit) -> list[Merged]:
    """Notes that matter to whoever signs: the leading ones, then the first on decisions and on records."""
    leading = [merge(finding for finding in audit.findings if finding.code == code) for code in LEADING_NOTES]
    sections = [section for section in audit.sections if section.question in ("decisions", "records")]
    merged = [merge(finding for finding in s.result.findings if finding.code != PLAIN_RATES) for s in sections]
    return [groups[0] for groups in [*leading, *merged] if groups and groups[0].severity == "info"]


def _conclusion(audit: Audit, alerts: tuple[Merged, ...]) -> str:
    failed = [section for section in audit.sections if section.status == "failed"]
    if audit.stopped:
        cause = "The check of the data's contract failed to run" if failed else "The data broke its contract"
        return f"{cause}, so the audit stopped. Nothing else was checked."
    if failed:
        return f"The audit is incomplete: {counted(len(failed), 'step')} failed to run."
    if not alerts and (questions := [s.title.lower() for s in audit.sections if s.check in unanswered(audit)]):
        return f"No problem was found, but this is no all-clear. Not answered: {'; '.join(questions)}."
    if not alerts:
        return "None of the checks that ran found a problem."
    if alerts[0].severity == "critical":
        return f"Act before relying on the results: {tally(alerts)}."
    titles = {s.check: "the data" if s.question == "data" else s.title.lower() for s in audit.sections}
    topics = listed(list(dict.fromkeys(titles[group.check] for group in alerts)), most=3)
    return f"{tally(alerts)} {'needs' if len(alerts) == 1 else 'need'} attention, about {topics}."


def _about(finding: Finding) -> str:
    level = finding.evidence.get("worse_off", finding.evidence.get("level"))
    return f"{finding.subject} ({level})" if finding.subject and level is not None else finding.subject or ""
