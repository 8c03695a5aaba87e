"""Which type a column gets: the one its role needs, else the one it had before, else the one its content shows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from expectations.errors import InputError
from expectations.messages import shown
from expectations.reading.options import ReadOptions
from expectations.reading.parsing.cells import GAPS, Cells, Parsed
from expectations.reading.parsing.flags import meaning, parse_flag, place_in, read_answers
from expectations.reading.parsing.levels import parse_levels, parse_text
from expectations.reading.parsing.missing_codes import kinds_of_gap, likely_missing_codes
from expectations.reading.parsing.numbers import Numbers, look_like_codes, read_numbers
from expectations.reading.parsing.times import (
    PERIOD_NUMBERS,
    POSIX_LAST_YEAR,
    look_like_dates,
    parse_numbered_times,
    parse_times,
    read_durations,
)
from expectations.reading.parsing.unknown import says_unknown
from expectations.reading.table import EDITION, ColumnRule
from expectations.roles import Roles

FEW_STRAYS = 0.1
"""Typing errors and remarks are rarer than this. More words than that are the column's own values."""
MANY_NUMBERS = 20
"""With this many different numbers, a column is a measurement even if many cells say "below limit"."""
ROWS_TO_SHOW_CHANGE = 10


@dataclass(frozen=True)
class Hints:
    """What is known about a column from outside it."""

    roles: Roles
    options: ReadOptions
    known: ColumnRule | None = None
    decimal: str | None = None
    dates: str | None = None

    def had(self, kind: str) -> bool:
        return self.known is not None and self.known.type == kind


def parse_column(cells: Cells, hints: Hints) -> Parsed:
    cells = cells.labelled() if (labelled := reads_labels(cells, hints)) else cells
    parsed = _by_role(cells, hints) or _by_content(cells, hints)
    edition = hints.known.edition if hints.known else EDITION
    rule = replace(parsed.rule, missing=cells.missing, labelled=labelled, edition=edition)
    # What the spec settles goes with the model, which is served without it.
    rule = replace(rule, decimal=rule.decimal or hints.options.decimal) if rule.type == "numeric" else rule
    rule = replace(rule, dates=rule.dates or hints.options.dates) if rule.type == "time" else rule
    return replace(parsed, rule=rule, gaps=kinds_of_gap(cells, parsed.values))


def reads_labels(cells: Cells, hints: Hints) -> bool:
    """Where every value has a label, unless the spec or the reference rows speak of the codes."""
    roles, known, name = hints.roles, hints.known, cells.name
    if name == roles.score and roles.order:
        return not set(map(meaning, roles.order)).isdisjoint(map(meaning, cells.labels.values()))
    if not cells.labels or name in (roles.id, roles.entity, roles.time, roles.score, *hints.options.numeric):
        return False
    if name in roles.positive:
        return roles.positive[name] not in cells.labels
    if name in roles.flags:
        return meaning(cells.labels.get("0", "yes")) == "yes"
    if known:
        before = ("yes", "no") if known.yes_no else known.levels
        said = set(map(meaning, cells.labels.values()))
        return known.labelled or not said.isdisjoint(map(meaning, before))
    return bool(cells.text[cells.filled].isin(cells.labels).all())


def _by_role(cells: Cells, hints: Hints) -> Parsed | None:
    roles, name = hints.roles, cells.name
    if name in (roles.id, roles.entity):
        return parse_text(cells)
    if name == roles.examiner:
        return replace(_levels(cells, hints), remarks=[])  # A remark would quote their names.
    for role in ("decision", "outcome", "random", "follow_up"):
        if name == getattr(roles, role):
            # A later outcome is usually spelled like the outcome itself.
            like = (roles.outcome or "") if role == "follow_up" and read_answers(cells, expected=True) is None else name
            return parse_flag(cells, role, roles.positive.get(like), roles.negative.get(like, ()))
    if name == roles.time:
        return _time(cells, hints)
    if name == roles.score:
        return _score(cells, hints)
    if name in (*roles.categorical, roles.category):
        return _levels(cells, hints)
    return None


def _by_content(cells: Cells, hints: Hints) -> Parsed:
    if hints.had("categorical") and not _levels_became_numbers(cells, hints):
        return _levels(cells, hints)
    numbers = read_numbers(cells, hints.decimal)
    if numbers.stray is None and np.isnan(numbers.values).all():
        return _empty(cells, hints)
    if hints.known and hints.had("time") and (times := _numbered(cells, numbers, hints)):
        were_dates = times.rule.counts == PERIOD_NUMBERS != hints.known.counts
        return _quantities(cells, numbers, hints) if were_dates else times
    if numbers.stray is not None and (parsed := _answers(cells, hints) or _durations(cells, hints)):
        return parsed
    if cells.name in hints.options.numeric or _are_quantities(cells, numbers, hints):
        return _quantities(cells, numbers, hints)
    if look_like_dates(cells):
        times = _dates(cells, hints)
        if len(times.strays) <= FEW_STRAYS * len(cells.array):
            return times
    return _levels_with_doubts(cells, numbers, hints)


def _levels(cells: Cells, hints: Hints) -> Parsed:
    known = hints.known or ColumnRule("text", edition=EDITION)
    return parse_levels(cells, known.levels, exact=cells.name in hints.roles.categorical and known.edition > 1)


def _dates(cells: Cells, hints: Hints) -> Parsed:
    before = (hints.known.last_year if hints.known.edition > 1 else POSIX_LAST_YEAR) if hints.known else None
    return parse_times(cells, hints.dates, hints.options.last_year or before, insist=hints.options.dates is not None)


def _durations(cells: Cells, hints: Hints) -> Parsed | None:
    """In days, or in hours where no cell speaks of days."""
    unit = hints.known.unit if hints.known else "days" if cells.text.str.contains("day|^P").any() else "hours"
    if unit not in ("days", "hours"):
        return None
    values = read_durations(cells, unit)
    stray = cells.filled & np.isnan(values)
    if cells.counts[stray].sum() > FEW_STRAYS * cells.counts[cells.filled].sum():
        return None
    return _quantities(cells, Numbers(values[cells.index], stray if stray.any() else None, unit=unit), hints)


def _numbered(cells: Cells, numbers: Numbers, hints: Hints) -> Parsed | None:
    if numbers.stray is not None:
        return None
    return parse_numbered_times(cells, numbers.values, hints.known.counts if hints.known else None)


def _empty(cells: Cells, hints: Hints) -> Parsed:
    """Nothing shows a type, so the column keeps the one it had."""
    if hints.had("time"):
        return _dates(cells, hints)
    if hints.known is None and cells.array.null_count < len(cells.array):
        words = cells.text[~cells.text.isin([*GAPS, "NA", "-"])]
        if len(words):
            return _levels(cells, hints)
    return Parsed(np.full(len(cells.array), np.nan), ColumnRule("numeric"))


def _levels_became_numbers(cells: Cells, hints: Hints) -> bool:
    """Words then and only numbers now. A column of codes, which held numbers before, has not changed."""
    assert hints.known
    if cells.name in hints.options.numeric:
        return True
    glance = cells.text[cells.filled]
    if cells.counts[cells.filled].sum() < ROWS_TO_SHOW_CHANGE or not glance.str.fullmatch(r"[-+\d.,eE ]*\d").all():
        return False
    had_numbers = pd.Series(hints.known.levels, dtype="str").str.fullmatch(r"[-+\d., ]+").any()
    return not had_numbers and set(_levels(cells, hints).rule.levels).isdisjoint(hints.known.levels)


def _answers(cells: Cells, hints: Hints) -> Parsed | None:
    """Yes and no become 1 and 0, except where the words name groups or the column held other numbers before."""
    expected = hints.known is not None and hints.known.yes_no
    if not expected and (cells.name in hints.roles.sensitive or hints.had("numeric")):
        return None
    values = read_answers(cells, expected=expected)
    return None if values is None else Parsed(values, ColumnRule("numeric", yes_no=True))


def _are_quantities(cells: Cells, numbers: Numbers, hints: Hints) -> bool:
    if not hints.had("numeric") and look_like_codes(cells, numbers.values):
        return False
    if numbers.stray is None:
        return True
    strays, filled = cells.counts[numbers.stray].sum(), cells.counts[cells.filled].sum()
    if strays <= FEW_STRAYS * filled or (strays <= 2 and filled > 3 * strays):
        return True
    return strays <= filled / 2 and (hints.had("numeric") or (cells.filled & ~numbers.stray).sum() >= MANY_NUMBERS)


def _quantities(cells: Cells, numbers: Numbers, hints: Hints) -> Parsed:
    values, name = numbers.values, shown(cells.name)
    yes_no = bool(((values == 0) | (values == 1) | np.isnan(values)).all())
    rule = ColumnRule("numeric", decimal=numbers.decimal, unit=numbers.unit, yes_no=yes_no)
    remarks = likely_missing_codes(cells, values)
    if hints.known and hints.known.unit and numbers.unit not in (None, hints.known.unit):
        text = f"was in {shown(hints.known.unit)} before, and is in {shown(numbers.unit)} now. Nothing was converted."
        remarks.append(cells.remark("changed_unit", "warning", text, "Export it in the earlier unit."))
    if numbers.stray is None:
        return Parsed(values, rule, remarks)
    action = f'Correct them, list them under `read.missing`, or put "{name}" under `categorical` if it holds codes.'
    rule = replace(rule, strays=cells.recurring(numbers.stray))
    # "Prefer not to say" is an answer that a form offers, and no fault in the data.
    if not (cells.name in hints.roles.sensitive and all(map(says_unknown, cells.text[numbers.stray]))):
        remarks.insert(0, cells.stray_remark(numbers.stray, "numbers", action))
    return Parsed(values, rule, remarks, cells.rows(numbers.stray))


def _levels_with_doubts(cells: Cells, numbers: Numbers, hints: Hints) -> Parsed:
    parsed = _levels(cells, hints)
    if (~np.isnan(numbers.values)).sum() <= cells.counts[cells.filled].sum() / 2:
        return parsed
    reason = "holds many words among its numbers" if numbers.stray is not None else "has leading zeros or long numbers"
    action = (
        f'If it holds quantities, add `read: {{numeric: ["{shown(cells.name)}"]}}`; if not, list it as `categorical`.'
    )
    remark = cells.remark("numbers_as_levels", "info", f"{reason}, so it was read as codes.", action)
    return replace(parsed, remarks=[*parsed.remarks, remark])


def _score(cells: Cells, hints: Hints) -> Parsed:
    if hints.roles.order:
        return _grades(cells, hints.roles.order)
    hints = replace(hints, roles=Roles(), known=hints.known or ColumnRule("numeric", yes_no=True))
    parsed = _by_content(cells, hints)
    if parsed.rule.type != "numeric":
        words = cells.filled & np.isnan(pd.to_numeric(cells.text, errors="coerce").to_numpy(float, na_value=np.nan))
        raise InputError(
            f"{cells.example(words)}, but a `score` must be a number, or yes or no. If it holds grades or words, list "
            f"them from the lowest score to the highest, as in `score: {{column: {shown(cells.name)}, order: "
            "[Rejected, Hired], higher: better}`."
        )
    return parsed


def _grades(cells: Cells, order: tuple[str, ...]) -> Parsed:
    """Each grade's place in the order, from 0."""
    places = np.array([place_in(order, text) for text in cells.text], dtype=float)
    if (unlisted := cells.filled & np.isnan(places)).any():
        raise InputError(
            f"{cells.example(unlisted)}, which is not under `score.order`. Add it in its place, or list it under "
            "`read.missing` if it means that there is no score."
        )
    return Parsed(places[cells.index], ColumnRule("numeric", yes_no=len(order) == 2))


def _time(cells: Cells, hints: Hints) -> Parsed:
    numbers = read_numbers(cells, ".")
    if numbered := _numbered(cells, numbers, hints):
        return numbered
    times = _dates(cells, hints)
    if not len(times.strays):
        return times
    if hints.had("time") and np.isnat(times.values).all() and np.isnan(numbers.values).all():
        return parse_levels(cells)  # It has changed type, which the contract reports.
    unread = cells.texts(times.strays)
    if numbers.stray is not None and numbers.stray.sum() < unread.sum():
        unread = numbers.stray
    elif numbers.stray is None and len(seen := numbers.values[~np.isnan(numbers.values)]):
        unread = cells.texts(np.nanargmax(np.abs(numbers.values - np.median(seen))))
    raise InputError(
        f"{cells.example(unread)}, but `time` needs a date with its year, as in 2024-01-31, 2024-01 or 2024.\n"
        "Correct it, list it under `read.missing`, or name another column."
    )
