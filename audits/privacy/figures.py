"""Withholding the figures of hidden groups from any table, figure or finding that names one."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.privacy.groups import Cell, Hidden
from audits.results import Figure, Finding, Listing, Result
from riskmodels.metrics.groups import FEWEST_SHOWN, crossings, in_stratum

WITHHELD = "…"
WHY = "Some figures are only in the full report, since a very small group's would follow from them."
SIZES = ("Rows", "n", "rows")  # How large a group is tells on no one, and New York's rule asks for it.
OF_SELECTION = ("selection_", "impact_", "decision_")  # The keys of `evidence.groups` that need no outcome.
MODELLED = ("testing_policy",)
"""Checks whose estimates are no sums over a group's rows. Of these, only what is given in percent is withheld."""
LABELS = ("y", "x", "series", "panel", "label")
NUMBER = re.compile(r'"[^"]*"|`[^`]*`|(?<![\w.])[<>+−-]?\d+(?:[.,]\d+)*(%?)(?!\w)')
RATIO = re.compile(r"impact.ratio|ratio interval", re.IGNORECASE)


def benchmarks(result: Result) -> Iterator[Cell]:
    """The groups with an impact ratio of 1. Every other ratio would give their rate away."""
    for exhibit in result.exhibits:
        if {"Attribute", "Group", "Impact ratio"} <= set((frame := exhibit.frame).columns):
            yield from frame.loc[frame["Impact ratio"] == 1, ["Attribute", "Group"]].itertuples(index=False, name=None)


class Withholder:
    """A row or a sentence is about a group if it gives the names of both the attribute and the group."""

    def __init__(self, records: Records, hidden: Hidden, check: str, result: Result) -> None:
        self.hidden, self.is_modelled = hidden, check in MODELLED
        self.attributes, self.within = list(records.sensitive.columns), records.spec.fairness.within
        self.families = {*self.attributes, *crossings(self.attributes), *(name for name, _ in hidden.everything_else)}
        self.without_ratios = {name for name, _ in hidden.selection.intersection(benchmarks(result))}
        self.mentions = {
            name: re.compile(
                rf"(?<!\w){re.escape(name)}(?:: | ?= ?| is | \()\"?({_any_of(groups.cat.categories)})(?!\w)"
            )
            for name, groups in records.sensitive.items()
        }

    def exhibit(self, exhibit: Listing | Figure) -> Listing | Figure:
        if isinstance(exhibit, Listing):
            return self._listing(exhibit)
        if self.is_modelled and "percent" not in (exhibit.x_format, exhibit.y_format):
            return exhibit
        cells = self._cells_by_row(exhibit.frame.filter(LABELS), exhibit.title)
        bare = self.without_ratios if RATIO.search(exhibit.x_label) else set()
        gone = np.array([self._is_hidden(each) or any(name in bare for name, _ in each) for each in cells], dtype=bool)
        return (
            replace(exhibit, frame=exhibit.frame[~gone], caption=f"{exhibit.caption} {WHY}") if gone.any() else exhibit
        )

    def finding(self, finding: Finding) -> Finding:
        evidence, name = finding.evidence, str(finding.evidence.get("attribute") or finding.subject)
        if evidence.get("stratum") is not None:
            name = in_stratum(name, self.within, evidence["stratum"])
        quoted = re.findall(r'"([^"]*)"', finding.summary)
        named = [*quoted, *(str(evidence[key]) for key in ("level", "compared_with") if key in evidence)]
        cells = {(each, group) for each in {name, str(finding.subject)} for group in named} | self._mentioned(
            finding.summary
        )
        if isinstance(groups := evidence.get("groups"), dict):
            evidence = evidence | {"groups": {g: self._group((name, g), figures) for g, figures in groups.items()}}
            # A range over all groups is some group's rate, though it names none.
            cells |= set() if quoted else {(name, g) for g in groups if _size(groups[g]) >= FEWEST_SHOWN}
        if not self._is_hidden(cells):
            return replace(finding, evidence=evidence)
        summary = self.sentences(finding.summary)
        evidence = {
            key: value if self._is_harmless(key) else _without_numbers(value) for key, value in evidence.items()
        }
        summary += f" {WHY}" if summary != finding.summary else ""
        return replace(finding, summary=summary, evidence=evidence, size=finding.size if self.is_modelled else None)

    def lead(self, text: str) -> str:
        """Sentence by sentence, as a lead speaks of many things."""
        sentences = re.split(r"(?<=\. )", text)
        groups = {group for _, group in self.hidden.everything_else}
        return "".join(
            self.sentences(each)
            if self._is_hidden(self._mentioned(each)) or not groups.isdisjoint(re.findall(r'"([^"]*)"', each))
            else each
            for each in sentences
        )

    def sentences(self, text: str) -> str:
        def withheld(match: re.Match[str]) -> str:
            return match[0] if match[1] is None or (self.is_modelled and not match[1]) else WITHHELD

        return NUMBER.sub(withheld, text)

    def _is_harmless(self, key: str) -> bool:
        is_estimate = self.is_modelled and not re.search("rate|share", key)
        return is_estimate or key in (*SIZES, "groups", "level", "compared_with")

    def _group(self, cell: Cell, figures: Any) -> Any:
        def is_hidden(key: str) -> bool:
            cells = self.hidden.selection if key.startswith(OF_SELECTION) else self.hidden.everything_else
            return key not in SIZES and (cell in cells or (cell[0] in self.without_ratios and bool(RATIO.search(key))))

        if not isinstance(figures, dict):
            return _without_numbers(figures) if self._is_hidden([cell]) else figures
        return {key: _without_numbers(value) if is_hidden(key) else value for key, value in figures.items()}

    def _listing(self, listing: Listing) -> Listing:
        frame = listing.frame.copy()
        cells = self._cells_by_row(frame, " ".join([listing.title, *map(str, frame.columns)]))
        labels = {text for cell in self.hidden.everything_else for text in cell} | self.families
        for place, (heading, values) in enumerate(listing.frame.items()):
            if heading in (*SIZES, "Attribute", "Group") or (
                self.is_modelled and listing.formats.get(str(heading), "percent") != "percent"
            ):
                continue
            hidden = self.hidden.selection if heading in listing.of_selection else self.hidden.everything_else
            bare = self.without_ratios if RATIO.search(str(heading)) else set()
            gone = [not hidden.isdisjoint(each) or any(name in bare for name, _ in each) for each in cells]
            if any(gone):
                kept = [
                    self._blank(value, labels) if is_gone else value
                    for value, is_gone in zip(values, gone, strict=True)
                ]
                frame.isetitem(place, pd.Series(kept, frame.index))
        changed = not frame.astype(str).equals(listing.frame.astype(str))
        return replace(listing, frame=frame, caption=f"{listing.caption} {WHY}".strip()) if changed else listing

    def _blank(self, value: Any, labels: Collection[str]) -> Any:
        if not isinstance(value, str):
            return value if pd.api.types.is_bool(value) else np.nan
        if value in labels or self._mentioned(value):
            return value
        withheld = self.sentences(value)
        return withheld if withheld == value or re.search(r"[^\W\d]{3}", withheld) else np.nan

    def _cells_by_row(self, frame: pd.DataFrame, title: str) -> list[set[Cell]]:
        in_title = [name for name in self.attributes if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", title)]
        in_title_too, found = self._mentioned(title), []
        for row in frame.itertuples(index=False, name=None):
            texts = [value for value in row if isinstance(value, str)]
            families = self.families.intersection(texts) or (() if "Attribute" in frame else in_title)
            cells = {(name, text) for name in families for text in texts if text != name}
            found.append(
                cells | in_title_too | (set() if "Attribute" in frame else self._mentioned(" and ".join(texts)))
            )
        return found

    def _mentioned(self, text: str) -> set[Cell]:
        """The groups that a text names with their attribute, as in "sex: F", and their intersections."""
        single = [(name, group) for name, mention in self.mentions.items() for group in mention.findall(text)]
        crossed = [parts for size in {2, len(self.attributes)} for parts in combinations(single, size) if size > 1]
        return {*single, *((" × ".join(n for n, _ in parts), ", ".join(g for _, g in parts)) for parts in crossed)}

    def _is_hidden(self, cells: Iterable[Cell]) -> bool:
        return not self.hidden.everything_else.isdisjoint(cells)


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


def _size(figures: Any) -> float:
    return figures.get("n", np.inf) if isinstance(figures, dict) else np.inf


def _without_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_numbers(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_numbers(each) for each in value]
    return None if pd.api.types.is_number(value) and not pd.api.types.is_bool(value) else value
