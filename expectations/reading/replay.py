"""Reading new rows by the rules that read the training rows. A cell's value never depends on the cells beside it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from expectations.derived import derive
from expectations.errors import InputError
from expectations.messages import listed, shown
from expectations.reading.gathering import Gathered, Piece, pieces_of
from expectations.reading.options import ReadOptions
from expectations.reading.parsing import times
from expectations.reading.parsing.cells import Cells, Parsed
from expectations.reading.parsing.columns import Hints, reads_labels
from expectations.reading.parsing.flags import meaning
from expectations.reading.parsing.levels import parse_levels, parse_text
from expectations.reading.parsing.missing_codes import kinds_of_gap
from expectations.reading.parsing.numbers import read_numbers
from expectations.reading.sources.files import find_files, open_file
from expectations.reading.sources.header import column_names
from expectations.reading.sources.raw import RawTable
from expectations.reading.sources.typed import open_frame
from expectations.reading.table import EDITION, ColumnRule, Remark
from expectations.reading.totals import check_for_units_and_totals
from expectations.roles import Roles
from expectations.spelling import nearest
from riskmodels.encoding import POOLED

BATCH_CELLS = 2_500_000
ROWS_TO_JUDGE = 20
"""A few cells may all be odd. Most of twenty show that the column has changed."""
HELD = {"numeric": "numbers", "time": "dates"}


class Batch(NamedTuple):
    values: pd.DataFrame
    broken: pd.DataFrame
    """Which cells break their column's rule, as a word or another unit does among numbers."""


class Replay:
    """Every column in `rules` must be there, and the `extras` may. Of the `features`, the derived ones are added."""

    def __init__(
        self,
        rules: Mapping[str, ColumnRule],
        options: ReadOptions,
        extras: Collection[str] = (),
        features: Collection[str] = (),
    ) -> None:
        self.rules, self.options, self.features = rules, options, features
        self.remarks: dict[tuple[str, str], Remark] = {}
        """The first remark of each kind on each column, and every remark on a file."""
        self._spellings: dict[str, str] = {}
        self._known = {**dict.fromkeys(extras, ColumnRule("text", edition=EDITION)), **rules}

    def frame(self, frame: pd.DataFrame) -> Batch:
        raw = open_frame(frame, self._known)
        rows = Gathered(raw.source, list(self._pieces([raw])), rows=len(frame), names=dict.fromkeys(self.rules))
        return self._parse(rows, records=True)

    def batches(self, path: Path) -> Iterator[Batch]:
        """Indexed by each row's position in the data. Only a batch or two are in memory at a time."""
        rows = Gathered(shown(path.name))
        for piece in self._pieces(open_file(file, self._known, self.options, whole=False) for file in find_files(path)):
            if rows.rows * len(rows.names) >= BATCH_CELLS:
                yield self._parse(rows)
                rows = Gathered(rows.source, start=rows.start + rows.rows)
            rows.add(piece)
        rows.require_rows()
        yield self._parse(rows)

    def _pieces(self, raws: Iterable[RawTable]) -> Iterator[Piece]:
        for raw in raws:
            names = column_names(raw.names, self._known, raw.source, may_repeat=lambda name: name not in self._known)
            if absent := [name for name in self.rules if name not in names]:
                like = nearest(absent[0], set(names) - set(self._known))
                hint = f'Is "{shown(like)}" meant to be "{shown(absent[0])}"?' if like else "Their cells may be empty."
                raise InputError(f"{raw.source} lacks columns that the model needs: {listed(absent, 20)}. {hint}")
            yield from pieces_of(raw, names, self.rules)
            self._note(*raw.remarks)
            if empty := raw.layout.get("empty rows left out"):
                self._note(Remark("empty_rows", "info", None, f"Empty rows left out of {raw.source}: {empty}."))

    def _parse(self, rows: Gathered, *, records: bool = False) -> Batch:
        columns = {name: self._column(rows, name) for name in rows.names if name in self._known}
        if not records:
            check_for_units_and_totals(rows, list(columns.values()))
        index = pd.RangeIndex(rows.start, rows.start + rows.rows)
        values = pd.DataFrame({name: column.values for name, column in columns.items()}, index, copy=False)
        broken = {name: np.isin(index - rows.start, each.strays) for name, each in columns.items() if len(each.strays)}
        derived = derive(values, {name: column.gaps for name, column in columns.items()}, self.features)
        return Batch(values.assign(**derived), pd.DataFrame(broken, index, dtype=bool))

    def _column(self, rows: Gathered, name: str) -> Parsed:
        rule = self._known[name]
        cells = rows.cells(name, rule.missing)
        cells = cells.labelled() if reads_labels(cells, Hints(Roles(), ReadOptions(), rule)) else cells
        column = _by_rule(replace(cells, missing=cells.missing + rule.strays), rule, self.options, rows.decimal)
        spelling, judged = column.rule.decimal or column.rule.dates, rows.rows >= ROWS_TO_JUDGE
        if spelling and self._spellings.setdefault(name, spelling) != spelling:
            raise InputError(
                f'{rows.locate(0)}: from about here, column "{shown(name)}" spells its {HELD[rule.type]} '
                "otherwise than above. Write them all one way, or say which under `read` in the spec."
            )
        if len(lost := column.strays[pd.isna(column.values[column.strays])]):
            stray = cells.texts(lost)
            held = HELD[rule.type] + (f" in {shown(rule.unit)}" if rule.unit else "")
            if judged and 2 * len(lost) > rows.rows:
                raise InputError(
                    f'{cells.example(stray)}, but "{shown(name)}" held {held} when the model was trained. '
                    "Export it as it was, or retrain."
                )
            self._note(cells.stray_remark(stray, held, "Correct them in the file."))
        unseen = set(column.rule.levels) - set(rule.levels)
        if unseen and judged and POOLED not in rule.levels and column.values.isin(unseen).mean() > 0.5:
            text = "mostly holds levels that the model never saw. They count as gaps, or as rare levels."
            self._note(cells.remark("unseen_levels", "warning", text, "Check that it is coded as it was."))
        return replace(column, gaps=kinds_of_gap(cells, column.values))

    def _note(self, *remarks: Remark) -> None:
        for remark in remarks:
            self.remarks.setdefault((remark.code, remark.column or remark.text), remark)


def _by_rule(cells: Cells, rule: ColumnRule, options: ReadOptions, custom: str | None) -> Parsed:
    """The spec comes first, then the rule, then the `custom` of the format."""
    if rule.type == "text":
        return parse_text(cells)
    if rule.type == "categorical":
        return parse_levels(cells, rule.levels, exact=rule.exact, firm=True)
    if rule.type == "time":
        last_year = rule.last_year or options.last_year or times.POSIX_LAST_YEAR
        dates = times.parse_times(cells, options.dates or rule.dates, last_year, insist=False, firm=True)
        values, strays = dates.values.copy(), dates.strays
        numbers = read_numbers(cells, ".").values[strays] if len(strays) else np.empty(0)
        for kind in filter(None, [rule.counts, *(kind for kind in times.NUMBERED if kind != times.PERIOD_NUMBERS)]):
            values[strays] = np.where(np.isnat(values[strays]), times.counted_as(kind, numbers), values[strays])
        return Parsed(values, dates.rule, strays=strays[np.isnat(values[strays])])
    read = read_numbers(cells, options.decimal or rule.decimal or custom, rule)
    if read.stray is None:
        return Parsed(read.values, ColumnRule("numeric", read.decimal))
    other = np.full(len(cells.text), np.nan)
    if rule.yes_no:
        other[read.stray] = cells.text[read.stray].map(meaning).map({"yes": 1.0, "no": 0.0})
    elif rule.unit in ("days", "hours"):
        other = times.read_durations(cells, rule.unit)
    values = np.where(np.isnan(read.values), other[cells.index], read.values)
    return Parsed(values, ColumnRule("numeric", read.decimal), strays=cells.rows(read.stray & np.isnan(other)))
