"""Matching names and levels that are spelled alike."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable

# Matching takes time in the square of the length, and a cell can be a whole document.
LONGEST_MATCHED = 60


def folded(name: str) -> str:
    """A name without what people do not notice: case, stray spaces and the way an accent is stored."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def spelled_as(name: str, among: Collection[str]) -> str | None:
    """The name itself, else the only one that differs from it in nothing that people notice."""
    if name in among:
        return name
    alike = [choice for choice in among if folded(choice) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def nearest(name: str, among: Iterable[str], cutoff: float = 0.6) -> str | None:
    choices = {folded(choice)[:LONGEST_MATCHED]: choice for choice in among}
    matches = difflib.get_close_matches(folded(name)[:LONGEST_MATCHED], choices, n=1, cutoff=cutoff)
    return choices[matches[0]] if matches else None
