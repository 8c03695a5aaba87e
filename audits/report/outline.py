"""The report's content as plain data, in reading order."""

import logging
from dataclasses import dataclass

from audits.audit import Audit
from audits.data.records import Records
from audits.formats import day
from audits.report.answers import Life, answered
from audits.report.changes import WITHOUT_VERDICT, Changes, changes
from audits.report.figures import Drawing, draw
from audits.report.glossary import first_uses, glossary
from audits.report.identity import is_same
from audits.report.listings import TextTable, tabulate
from audits.report.summary import MODEL_CARD, Headline, Merged, headline, merge, tally
from audits.report.unanswered import unanswered
from audits.results import Figure, Finding, Listing, Question, Section
from expectations.messages import counted
from expectations.reading.parsing.times import PERIOD_NUMBERS

QUESTIONS: dict[Question, tuple[str, str]] = {
    "data": ("Data", "Can this data be trusted?"),
    "decisions": ("Decisions", "What did past decisions get wrong?"),
    "models": ("Models", "Which model should run now, and what does fairness cost?"),
    "records": ("Records", "Which records deserve a second look?"),
}


@dataclass(frozen=True)
class Standing:
    """How a check or a question came out: a mark (critical, warning, open, clear, info or skipped), and in words."""

    mark: str
    words: str


@dataclass(frozen=True)
class Part:
    """One check."""

    section: Section
    standing: Standing
    alerts: list[Merged]
    notes: list[Merged]
    exhibits: list[Drawing | TextTable]
    terms: dict[str, str]
    """Those that no earlier check used, with their meanings."""


@dataclass(frozen=True)
class Chapter:
    """One of the four questions."""

    key: Question
    name: str
    question: str
    standing: Standing
    parts: list[Part]


@dataclass(frozen=True)
class Outline:
    audit: Audit
    scope: list[str]
    headline: Headline
    chapters: list[Chapter]
    card: Part | None
    changes: dict[str, list[Merged]] | None
    """By kind of change; None on a first run."""
    earlier: dict[str, Finding]
    """The last run's version of each finding that it shares with this one, by this run's summary."""
    marks: dict[str, str]
    """What each headline is, if it is new or worse, by its summary."""
    answers: list[tuple[str, Life]]
    unchecked: dict[tuple[str, tuple[str, ...]], list[str]]
    """The titles of the checks that did not run in full, by their status and reasons."""
    glossary: dict[str, str]


def outline(audit: Audit) -> Outline:
    # A candidate that does not apply belongs only in the list of what was not checked.
    open_checks = set(unanswered(audit))
    terms = first_uses(sorted(audit.sections, key=lambda s: (s.check == MODEL_CARD, list(QUESTIONS).index(s.question))))
    parts = [
        _part(s, open_checks, terms[s.check])
        for s in audit.sections
        if not (s.status == "skipped" and s.check.startswith("candidate:"))
    ]
    chapters = []
    for key, (name, question) in QUESTIONS.items():
        own = [part for part in parts if part.section.question == key and part.section.check != MODEL_CARD]
        standing = _standing([section for section in audit.sections if section.question == key], open_checks)
        chapters.append(Chapter(key, name, question, standing, own))
    changed, top = changes(audit), headline(audit)
    return Outline(
        audit=audit,
        scope=_scope(audit.evidence.records, stopped=audit.stopped),
        headline=top,
        chapters=chapters,
        card=next((part for part in parts if part.section.check == MODEL_CARD), None),
        changes={kind: merge(findings) for kind, findings in vars(changed).items()} if changed else None,
        earlier=_earlier(audit),
        marks={group.summary: _mark(group, changed) for group in top.findings} if changed else {},
        answers=answered(audit),
        unchecked=_unchecked(audit),
        glossary=glossary(audit.sections),
    )


def _mark(group: Merged, changed: Changes) -> str:
    for word, findings in (("new", changed.new), ("worse", changed.worse)):
        changed_too = [any(finding is each for each in findings) for finding in group.findings]
        if any(changed_too):
            return word.capitalize() if changed_too[0] else f"Partly {word}"
    return ""


def _earlier(audit: Audit) -> dict[str, Finding]:
    before = [finding for finding in audit.evidence.history.findings or () if finding.severity != "info"]
    now = [finding for finding in audit.findings if finding.severity != "info"]
    return {later.summary: earlier for later in now for earlier in reversed(before) if is_same(earlier, later)}


def _part(section: Section, open_checks: set[str], terms: dict[str, str]) -> Part:
    merged = merge(section.result.findings)
    return Part(
        section,
        _standing([section], open_checks),
        alerts=[group for group in merged if group.severity != "info"],
        notes=[group for group in merged if group.severity == "info"],
        exhibits=[_exhibit(exhibit) for exhibit in section.result.exhibits if not exhibit.frame.empty],
        terms=terms,
    )


def _exhibit(exhibit: Listing | Figure) -> Drawing | TextTable:
    if isinstance(exhibit, Listing):
        return tabulate(exhibit)
    try:
        return draw(exhibit)
    except Exception:
        # The report is written last, and one picture is not worth a whole audit.
        logging.getLogger(__name__).exception("A figure could not be drawn.")
        caption = f"This figure could not be drawn, so here are its numbers. {exhibit.caption}"
        return tabulate(Listing(exhibit.title, exhibit.frame, caption))


def _standing(sections: list[Section], open_checks: set[str]) -> Standing:
    merged = merge(finding for section in sections for finding in section.result.findings)
    if any(section.status == "failed" for section in sections):
        return Standing("critical", "Failed to run" if len(sections) == 1 else "Failed in part")
    if merged and merged[0].severity != "info":
        return Standing(merged[0].severity, tally(merged))
    if not any(section.status == "ran" for section in sections):
        return Standing("skipped", "Not checked")
    if any(group.findings[0].code in WITHOUT_VERDICT for group in merged):
        return Standing("open", "No firm verdict")
    if any(section.check in open_checks for section in sections):
        return Standing("open", "Not fully answered")
    if not merged and all(section.result.omitted for section in sections):
        return Standing("clear", "No problem in the part that ran")
    return (
        Standing("info", f"No warning, {counted(len(merged), 'note')}")
        if merged
        else Standing("clear", "No problem found")
    )


def _unchecked(audit: Audit) -> dict[tuple[str, tuple[str, ...]], list[str]]:
    unchecked: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for section in audit.sections:
        if reasons := section.result.unchecked if section.status == "ran" else (section.reason,):
            unchecked.setdefault((section.status, reasons), []).append(section.title)
    return unchecked


def _scope(records: Records, *, stopped: bool) -> list[str]:
    (rows, columns), words = records.frame.shape, records.spec.words
    scope = [records.table.source, f"{rows:,} {words.row if rows == 1 else words.rows}, {counted(columns, 'column')}"]
    if stopped or records.time is None or records.table.rules[str(records.time.name)].counts == PERIOD_NUMBERS:
        return scope
    if len(dates := records.time.dropna()):
        ends = dict.fromkeys([dates.min(), dates.max()])
        pattern = "%Y" if dates.dt.is_year_start.all() else "%B %Y" if dates.dt.is_month_start.all() else None
        scope.append(" to ".join(f"{end:{pattern}}" if pattern else day(end) for end in ends))
    return scope
