"""Text that stays text: the levels of a category, and ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from expectations.messages import counted
from expectations.reading.limits import MAX_LEVELS
from expectations.reading.parsing.cells import GAPS, Cells, Parsed, without_point
from expectations.reading.parsing.flags import meaning, read_answers
from expectations.reading.table import ColumnRule
from expectations.spelling import folded

FEW_LEVELS = 10
MOST_ANSWERS = 4


def parse_text(cells: Cells) -> Parsed:
    text = _with_gaps(cells, ())
    return Parsed(text.mask(text == "").array.take(cells.index), ColumnRule("text"))


def parse_levels(cells: Cells, known: tuple[str, ...] = ()) -> Parsed:
    """A level takes the spelling that it has among the `known` ones, else its commonest here."""
    if known and not cells.missing and {*known, ""}.issuperset(text := cells.untidied.to_pylist()):
        return _as_category(cells, text)  # The usual case in scoring, where this runs for every batch.
    if not known and len(cells.text) > MAX_LEVELS:
        return parse_text(cells)
    text = _with_gaps(cells, known).tolist()
    counts: Counter[str] = Counter()
    for value, count in zip(text, cells.counts.tolist(), strict=True):
        counts[value] += count
    counts.pop("", None)
    spelling = _commonest_spellings(counts, answers=read_answers(cells, expected=False) is not None)
    merged = len(spelling) - len(set(spelling.values()))
    spelling |= _known_spellings(spelling, known)
    parsed = _as_category(cells, [spelling.get(value, "") for value in text])
    note = f"spells some levels in several ways, as in another letter case: {counted(merged, 'spelling')} merged."
    return replace(parsed, remarks=[cells.remark("merged_levels", "info", note, "", count=merged)] if merged else [])


def _as_category(cells: Cells, text: list[str]) -> Parsed:
    """From the level of each distinct text, which is empty for a gap."""
    codes = {level: code for code, level in enumerate(sorted(set(text) - {""}))}
    rows = np.array([codes.get(level, -1) for level in text], dtype=np.int32)[cells.index]
    values = pd.Categorical.from_codes(rows, pd.Index(list(codes), dtype="str"), validate=False)
    return Parsed(values, ColumnRule("categorical", levels=tuple(codes)))


def _with_gaps(cells: Cells, known: tuple[str, ...]) -> pd.Series:
    text = without_point(cells.text)
    text = text.mask(text.isin(GAPS), "")
    if not (doubtful := set(text[text.isin(["NA", "-"])]) - set(known)):
        return text
    others = pd.concat([text, pd.Series(known, dtype="str")])
    others = others[~others.isin(["", "NA", "-"])]
    # NA is Namibia among country codes and North America beside EMEA; "-" is a result beside "+".
    if others.str.fullmatch("[A-Z]{2}|EMEA|APAC|LATAM").any() and others.str.fullmatch("[A-Z]+").mean() > 0.5:
        doubtful.discard("NA")
    if (others == "+").any():
        doubtful.discard("-")
    return text.mask(text.isin(doubtful), "")


def _commonest_spellings(counts: Counter[str], *, answers: bool) -> dict[str, str]:
    def key(level: str) -> str:
        if answers:
            return meaning(level)
        # In a long list of short codes, a and A may well differ.
        return level if len(level) <= 2 and len(counts) > FEW_LEVELS else re.sub(r"(?<=\w\w)\.$", "", folded(level))

    # Formats spell their booleans differently.
    spelled = {level: level.lower() if level.lower() in ("true", "false") else level for level in counts}
    commonest: dict[str, str] = {}
    by_count = sorted(counts, key=lambda level: (-counts[level], level))
    return {level: commonest.setdefault(key(level), spelled[level]) for level in by_count}


def _known_spellings(spelling: dict[str, str], known: Iterable[str]) -> dict[str, str]:
    """Matches what a trip through a spreadsheet or pandas did to a level: 007 is 7 now, and yes is True."""
    exact = set(known)
    if not exact or exact.issuperset(spelling):
        return {level: level for level in spelling} if exact else {}
    # Only in a column of answers is N the same as NO.
    answers = len(exact) <= MOST_ANSWERS and {"yes", "no"} <= set(map(meaning, exact))
    alike = defaultdict(list)
    for level in exact:
        alike[_loosely(level, answers)].append(level)
    matches = {level: [level] if level in exact else alike.get(_loosely(level, answers), []) for level in spelling}
    return {level: found[0] for level, found in matches.items() if len(found) == 1}


def _loosely(level: str, answers: bool) -> str:
    if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", level):
        level = np.format_float_positional(float(level), trim="-")
    return meaning(level) if answers else folded(level).removesuffix(".")
