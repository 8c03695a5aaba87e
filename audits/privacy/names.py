"""Putting numbers in place of the names that must stay in the full report."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

import pandas as pd

from audits.evidence import Evidence
from audits.privacy.levels import MANY_ENTITIES, private_levels
from expectations.messages import shown
from riskmodels.metrics.groups import UNKNOWN

MOST_CATEGORIES = 20
"""A sensitive column with no more is a form's list. New York's rule asks for the name and size of each category."""
WORD = re.compile(r"\w+")
# A rare level may be one of these, but in a sentence they are our own words.
ORDINARY = frozenset(
    [
        "all",
        "any",
        "are",
        "few",
        "for",
        "high",
        "low",
        "missing",
        "more",
        "new",
        "none",
        "not",
        "one",
        "other",
        "others",
        "rare",
        "rows",
        "the",
        "two",
        "yes",
    ]
)


class Names:
    """Finds private levels in any text. A name such as "3" or "other" counts only where it is plainly a level."""

    def __init__(self, evidence: Evidence) -> None:
        self.columns = list(evidence.records.frame.columns)
        self.owners: dict[str, set[str]] = defaultdict(set)
        """For each name, as it is and as a message shortens it, the columns in which it is private."""
        self.harmless = {*self.columns, UNKNOWN}
        """What is also something public, and so is a name only beside its column."""
        for column, private, public in _levels(evidence):
            self.harmless.update(public)
            for name in {*private, *map(shown, private)} - {UNKNOWN}:
                self.owners[name].add(column)
        self.shapes: dict[str, set[tuple[int, int]]] = defaultdict(set)
        """By a name's first word, where in the name that starts and how long the name is."""
        for name in self.owners:
            if word := WORD.search(name):
                self.shapes[word[0]].add((word.start(), len(name)))
        self.numbers: dict[str, int] = {}

    def columns_in(self, *texts: str) -> set[str]:
        text = "\n".join(texts)
        return {name for name in self.columns if name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)}

    def replaced(self, text: str, about: Collection[str] = ()) -> str:
        """`about` holds the columns that the text is known to speak of, beside those that it mentions."""
        if not self.owners:
            return text
        spans = list(self._spans(text))
        about = {*about, *self.columns_in(text)} if spans else about
        pieces, done = list[str](), 0
        for start, end in spans:
            if start >= done and self._is_name(text, start, end, about):
                number = self.numbers.setdefault(shown(text[start:end]), len(self.numbers) + 1)
                pieces, done = [*pieces, text[done:start], f"unnamed {number}"], end
        return "".join([*pieces, text[done:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for word in WORD.finditer(text):
            for offset, length in sorted(self.shapes.get(word[0], ()), key=lambda shape: -shape[1]):
                start, end = word.start() - offset, word.start() - offset + length
                if start >= 0 and end <= len(text) and text[start:end] in self.owners and not WORD.match(text, end):
                    yield start, end

    def _is_name(self, text: str, start: int, end: int, about: Collection[str]) -> bool:
        name, before, after = text[start:end], text[:start], text[end:]
        owners = self.owners[name]
        if name in self.columns:
            return False
        is_whole = re.search(r'(^|")$', before) and re.match(r'$|"', after)
        is_in_crossing = re.search(r'(^|"|, )$', before) and re.match(r'$|"|, ', after) and not name[0].isdigit()
        is_labelled = any(re.search(rf"{re.escape(column)}(: | ?= ?| is | \(|\[)$", before) for column in owners)
        is_distinctive = len(name) > 2 and re.search(r"[^\W\d]", name) and name.lower() not in ORDINARY
        if name in self.harmless or not is_distinctive:
            return bool(is_labelled or ((is_whole or is_in_crossing) and not owners.isdisjoint(about)))
        return bool(is_whole or not owners.isdisjoint(about) or not (name.isalpha() and name.islower()))


def _levels(evidence: Evidence) -> Iterator[tuple[str, list[str], list[str]]]:
    """For each column in use, its private levels and its others. Those that only the reference rows have count too."""
    records, reference = evidence.records, evidence.history.reference
    roles = records.roles
    entities = records.entities if roles.entity in records.frame else None  # A broken table may lack the column.
    for column in records.in_use:
        if column == roles.id or column not in records.frame or records.frame[column].dtype.kind != "O":
            continue
        values = records.frame[column]
        levels = pd.Index(values.dropna().unique(), dtype="str")
        is_people = column == roles.examiner or (column == roles.entity and len(levels) >= MANY_ENTITIES)
        private = levels if is_people else private_levels(values, entities)
        if column in roles.sensitive and len(levels) <= MOST_CATEGORIES and not is_people:
            private = private_levels(values, entities, fewest=0)
        elif reference and column in reference.frame:
            owner = reference.frame.get(roles.entity)
            earlier = private_levels(reference.frame[column], None if owner is None else pd.factorize(owner)[0])
            private = private.union(earlier.difference(levels), sort=False)
        yield column, list(private), list(levels.difference(private))
