"""An audit as it may leave the run folder. Every check passes through here, so a new one is covered as it is."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from audits.audit import Audit
from audits.evidence import Promotion
from audits.privacy.figures import Withholder, benchmarks
from audits.privacy.groups import Hidden, hidden_groups
from audits.privacy.names import Names
from audits.results import Figure, Finding, Listing, Result, Section

ROW_NUMBERS = ("rows", "first_rows", "lines")  # Keys of evidence, where they hold a list.


def public_version(audit: Audit) -> Audit:
    """Without hidden groups' figures, private levels' names, and what findings mark as private.

    Tables that hold rows are emptied, and keep their place.
    """
    records, history = audit.evidence.records, audit.evidence.history
    preferred = {cell for section in audit.sections for cell in benchmarks(section.result)}
    hidden = Hidden() if audit.stopped else hidden_groups(records, preferred)
    words = Words(Names(audit.evidence), [part for finding in audit.findings for part in finding.private])
    sections = tuple(words.section(_withheld(section, audit, hidden)) for section in audit.sections)
    # An earlier release, or a run on other rows, may have named what is private now.
    earlier = history.findings and tuple(map(words.finding, history.findings))
    return replace(
        audit,
        sections=sections,
        evidence=replace(audit.evidence, history=replace(history, findings=earlier)),
        contest=audit.contest and replace(audit.contest, promotion=words.promotion(audit.contest.promotion)),
        queue=None,
    )


def _withheld(section: Section, audit: Audit, hidden: Hidden) -> Section:
    if not hidden.everything_else:
        return section
    result = section.result
    withholder = Withholder(audit.evidence.records, hidden, section.check, result)
    findings = tuple(map(withholder.finding, result.findings))
    repeated = {old.summary: new.summary for old, new in zip(result.findings, findings, strict=True)}
    lead = repeated.get(result.lead) or withholder.lead(result.lead)
    exhibits = tuple(map(withholder.exhibit, result.exhibits))
    return replace(section, result=replace(result, lead=lead, findings=findings, exhibits=exhibits))


class Words:
    """Takes the `private` parts and the private levels' names out of every text, wherever it has been copied to."""

    def __init__(self, names: Names, private: list[str]) -> None:
        self.names, self.private = names, sorted(set(private), key=len, reverse=True)

    def section(self, section: Section) -> Section:
        result = section.result
        lists = {key: self.value(getattr(result, key)) for key in ("assumptions", "omitted", "unanswered", "technical")}
        findings, exhibits = tuple(map(self.finding, result.findings)), tuple(map(self.exhibit, result.exhibits))
        public = Result(self.text(result.lead), findings, exhibits, unsought=result.unsought, **lists)
        return replace(section, result=public, reason=self.text(section.reason))

    def finding(self, finding: Finding) -> Finding:
        about = {*finding.columns, *self.names.columns_in(finding.summary)}
        evidence = {
            key: self.value(value, about)
            for key, value in finding.evidence.items()
            if not (key in ROW_NUMBERS and pd.api.types.is_list_like(value))
        }
        summary, action = self.text(finding.summary, about), self.text(finding.action, about)
        return replace(finding, summary=summary, action=action, evidence=evidence, private=())

    def exhibit(self, exhibit: Listing | Figure) -> Listing | Figure:
        if isinstance(exhibit, Listing) and exhibit.holds_rows:
            return Listing("", pd.DataFrame({"": [""] * min(len(exhibit.frame), 1)}), holds_rows=True)
        frame = exhibit.frame
        about = self.names.columns_in(exhibit.title, *map(str, frame.columns))
        places = [place for place, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
        if places and (self.names.owners or self.private):
            frame = frame.copy()
            rows = [self._row(row, about) for row in frame.iloc[:, places].to_numpy(dtype=object)]
            for place, values in zip(places, zip(*rows, strict=True), strict=False):
                frame.isetitem(place, pd.Series(values, frame.index))
        return replace(exhibit, title=self.text(exhibit.title), caption=self.text(exhibit.caption), frame=frame)

    def promotion(self, promotion: Promotion) -> Promotion:
        doubts = tuple(replace(doubt, text=self.text(doubt.text)) for doubt in promotion.doubts)
        return replace(promotion, reason=self.text(promotion.reason), test=self.text(promotion.test), doubts=doubts)

    def text(self, text: str, about: Collection[str] = ()) -> str:
        for part in self.private:
            text = text.replace(part, "")
        return self.names.replaced(text, about)

    def value(self, value: Any, about: Collection[str] = ()) -> Any:
        match value:
            case str():
                return self.text(value, about)
            case Mapping() | pd.Series():
                return {self.value(key, about): self.value(each, about) for key, each in value.items()}
            case tuple():
                return tuple(self.value(each, about) for each in value)
            case list() | pd.Index() | np.ndarray():
                return [self.value(each, about) for each in (value if isinstance(value, list) else value.tolist())]
            case set() | frozenset():
                return self.value(sorted(value), about)
        return value

    def _row(self, row: np.ndarray, about: set[str]) -> list[Any]:
        about = about | self.names.columns_in(*(value for value in row if isinstance(value, str)))
        return [self.value(value, about) for value in row]
