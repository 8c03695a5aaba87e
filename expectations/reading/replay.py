"""Reading new rows by the rules that read the training rows, a batch at a time."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from expectations.errors import InputError
from expectations.messages import listed, shown
from expectations.reading.gathering import Gathered, Piece, in_batches, pieces_of
from expectations.reading.options import ReadOptions
from expectations.reading.parsing.cells import Parsed
from expectations.reading.parsing.frame import parse_columns
from expectations.reading.sources.files import find_files, open_file
from expectations.reading.sources.header import column_names
from expectations.reading.sources.raw import RawTable
from expectations.reading.sources.typed import open_frame
from expectations.reading.table import ColumnRule, Remark
from expectations.roles import Roles
from expectations.spelling import nearest

BATCH_CELLS = 2_500_000
MOST_BATCH_ROWS = 100_000
MOSTLY_UNSEEN = 0.5
ROWS_TO_JUDGE_LEVELS = 20
HELD = {"numeric": "numbers", "time": "dates"}


class Replay:
    """Every column in `rules` must be there and keep its type. The `extras` are read as text where they are there."""

    def __init__(self, rules: Mapping[str, ColumnRule], options: ReadOptions, extras: Collection[str] = ()) -> None:
        self.rules, self.options = rules, options
        self.remarks: dict[tuple[str, str], Remark] = {}
        """The first remark of each kind on each column, and every remark on a file."""
        self._spellings: dict[tuple[str, str], str] = {}
        self._known = {**dict.fromkeys(extras, ColumnRule("text")), **rules}

    def frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        rows = Gathered("The frame")
        for piece in self._pieces([open_frame(frame, self._known)]):
            rows.add(piece)
        return self._parse(rows)

    def batches(self, path: Path) -> Iterator[pd.DataFrame]:
        """Indexed by each row's position in the data. Only a batch or two are in memory at a time."""
        raws = (open_file(file, self._known, self.options, whole=False) for file in find_files(path))
        size = min(MOST_BATCH_ROWS, BATCH_CELLS // len(self._known))
        return map(self._parse, in_batches(shown(path.name), self._pieces(raws), size))

    def _pieces(self, raws: Iterable[RawTable]) -> Iterator[Piece]:
        for raw in raws:
            names = column_names(raw.names, self._known, raw.source, may_repeat=lambda name: name not in self._known)
            if absent := [name for name in self.rules if name not in names]:
                raise InputError(_lacks(raw.source, absent, [name for name in names if name not in self._known]))
            yield from pieces_of(raw, names, self._known)
            self._note(raw.remarks)
            if empty := raw.layout.get("empty rows left out"):
                self._note([Remark("empty_rows", "info", None, f"Empty rows left out of {raw.source}: {empty}.")])

    def _parse(self, rows: Gathered) -> pd.DataFrame:
        codes = tuple(name for name, rule in self._known.items() if rule.type == "categorical")
        missing = {name: rule.missing + rule.strays for name, rule in self._known.items()}
        options = self.options.model_copy(update={"missing": missing, "numeric": ()})
        columns = parse_columns(rows, Roles(categorical=codes), options, self._known)
        for name, column in columns.items():
            self._hold_to_rule(rows, name, column)
        index = pd.RangeIndex(rows.start, rows.start + rows.rows)
        return pd.DataFrame({name: column.values for name, column in columns.items()}, index, copy=False)

    def _hold_to_rule(self, rows: Gathered, name: str, column: Parsed) -> None:
        rule = self._known[name]
        if column.rule.type != rule.type:
            raise InputError(
                f'{rows.source}: column "{shown(name)}" held {HELD[rule.type]} when the model was trained, but holds '
                f"{HELD.get(column.rule.type, 'text')} now. Export it as it was, or retrain."
            )
        for aspect in ("decimal", "dates"):
            if (spelling := getattr(column.rule, aspect)) is None:
                continue
            if self._spellings.setdefault((name, aspect), spelling) != spelling:
                raise InputError(
                    f'{rows.locate(0)}: from about here, column "{shown(name)}" spells its {HELD[rule.type]} '
                    "otherwise than above. Write them all one way, or say which under `read` in the spec."
                )
            self._known[name] = replace(self._known[name], **{aspect: spelling})
        # The model learned a code for missing as it stood, so that is no news here.
        self._note(remark for remark in column.remarks if remark.code != "missing_code")
        if rule.type == "categorical" and rows.rows >= ROWS_TO_JUDGE_LEVELS:
            unseen = column.values.isin(set(column.rule.levels) - set(rule.levels)).mean()
            if unseen > MOSTLY_UNSEEN:
                text = f'Column "{shown(name)}" mostly holds levels that the model never saw. They count as gaps.'
                self._note([Remark("unseen_levels", "warning", name, text, "Check that it is coded as it was.")])

    def _note(self, remarks: Iterable[Remark]) -> None:
        for remark in remarks:
            self.remarks.setdefault((remark.code, remark.column or remark.text), remark)


def _lacks(source: str, absent: list[str], spare: Collection[str]) -> str:
    similar = nearest(absent[0], spare)
    hint = (
        f'Is "{shown(similar)}" meant to be "{shown(absent[0])}"?' if similar else "Add them; their cells may be empty."
    )
    return f"{source} lacks columns that the model needs: {listed(absent, 20)}. {hint}"
