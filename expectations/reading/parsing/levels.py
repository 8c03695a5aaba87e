"""Text that stays text: the levels of a category, and ids."""

import re
from collections import defaultdict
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
    text = _with_gaps(without_point(cells.text), ())
    return Parsed(text.mask(text == "").array.take(cells.index), ColumnRule("text"))


def parse_levels(cells: Cells, known: tuple[str, ...] = (), *, exact: bool = False, firm: bool = False) -> Parsed:
    """A level takes the spelling that it has among the `known` ones, else its commonest here.

    With `exact`, spellings stay apart. With `firm`, no cell has a say in how another is read.
    """
    if known and not cells.missing and {*known, ""}.issuperset(text := cells.untidied.to_pylist()):
        return _as_category(cells, text, exact)  # The usual case in scoring, where this runs for every batch.
    if not known and not firm and len(cells.text) > MAX_LEVELS:
        return parse_text(cells)
    # Only where every code ends in .0 did a program add that.
    as_written = exact and (firm or not cells.text[cells.filled].str.endswith(".0").all())
    text = _with_gaps(
        cells.text.where(as_written | cells.text.isin(known), without_point(cells.text)), known, firm=firm
    )
    counts = pd.Series(cells.counts).groupby(text).sum().drop("", errors="ignore").to_dict()
    spelling = {level: level.lower() if level.lower() in ("true", "false") else level for level in counts}
    if not (exact or firm):
        spelling = _commonest_spellings(spelling, counts, answers=read_answers(cells, expected=False) is not None)
    merged = len(spelling) - len(set(spelling.values()))
    spelling |= _known_spellings(spelling, known, exact)
    parsed = _as_category(cells, [spelling.get(value, "") for value in text.tolist()], exact)
    note = f"spells some levels in several ways, as in another letter case: {counted(merged, 'spelling')} merged."
    action = "If they differ, list the column under `categorical`."
    return replace(
        parsed, remarks=[cells.remark("merged_levels", "info", note, action, count=merged)] if merged else []
    )


def _as_category(cells: Cells, text: list[str], exact: bool) -> Parsed:
    """From the level of each distinct text, which is empty for a gap."""
    codes = {level: code for code, level in enumerate(sorted(set(text) - {""}))}
    rows = np.array([codes.get(level, -1) for level in text], dtype=np.int32)[cells.index]
    values = pd.Categorical.from_codes(rows, pd.Index(list(codes), dtype="str"), validate=False)
    return Parsed(values, ColumnRule("categorical", exact=exact, levels=tuple(codes)))


def _with_gaps(text: pd.Series, known: tuple[str, ...], *, firm: bool = False) -> pd.Series:
    text = text.mask(text.isin(GAPS), "")
    if not (doubtful := set(text[text.isin(["NA", "-"])]) - set(known)):
        return text
    others = pd.concat([text[:0] if firm else text, pd.Series(known, dtype="str")])
    others = others[~others.isin(["", "NA", "-"])]
    # NA is Namibia among country codes and North America beside EMEA; "-" is a result beside "+".
    if others.str.fullmatch("[A-Z]{2}|EMEA|APAC|LATAM").any() and others.str.fullmatch("[A-Z]+").mean() > 0.5:
        doubtful.discard("NA")
    if (others == "+").any():
        doubtful.discard("-")
    return text.mask(text.isin(doubtful), "")


def _commonest_spellings(spelled: dict[str, str], counts: dict[str, int], *, answers: bool) -> dict[str, str]:
    def key(level: str) -> str:
        if answers:
            return meaning(level)
        # In a long list of short codes, a and A may well differ.
        return level if len(level) <= 2 and len(counts) > FEW_LEVELS else re.sub(r"(?<=\w\w)\.$", "", folded(level))

    commonest: dict[str, str] = {}
    by_count = sorted(counts, key=lambda level: (-counts[level], level))
    return {level: commonest.setdefault(key(level), spelled[level]) for level in by_count}


def _known_spellings(spelling: dict[str, str], known: tuple[str, ...], exact: bool) -> dict[str, str]:
    """Matches what a trip through a spreadsheet or pandas did to a level: 007 is 7 now, and yes is True."""
    # Only in a column of answers is N the same as NO.
    answers = len(known) <= MOST_ANSWERS and {"yes", "no"} <= set(map(meaning, known))

    def loosely(level: str) -> str:
        if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", level):
            level = np.format_float_positional(float(level), trim="-")
        return meaning(level) if answers else spelling.get(level, level) if exact else folded(level).removesuffix(".")

    alike, same = defaultdict(list), set(known)
    for level in () if same.issuperset(spelling) else known:
        alike[loosely(level)].append(level)
    matches = {level: [level] if level in same else alike[loosely(level)] for level in spelling if known}
    return {level: found[0] for level, found in matches.items() if len(found) == 1}
