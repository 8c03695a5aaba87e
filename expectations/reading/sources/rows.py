"""Rows that are not records: empty ones, footnotes and repeated headers. None goes unmentioned."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expectations.errors import InputError
from expectations.messages import counted, listed
from expectations.reading.options import ReadOptions
from expectations.reading.parsing.cells import as_strings
from expectations.reading.sources.header import SEPARATORS, is_blank
from expectations.reading.sources.raw import Part, RawTable, Skippable, text_of
from expectations.reading.table import Remark
from expectations.spelling import folded

FOOTNOTE = r".*: .*|\(.* .*\)|(\S+ +){3}.*"
LAST_ROWS = 3
LONGEST_LABELS_SHOWN = 500


def only_records(raw: RawTable, options: ReadOptions) -> RawTable:
    """For the formats that people edit by hand."""
    width = max((i + 1 for i, name in enumerate(raw.names) if not is_blank(name)), default=0)
    return replace(raw, names=raw.names[:width], parts=_records(raw, width, options))


def not_a_record(place: str, what: str, *labels: str) -> Skippable:
    """`labels` are the first filled cells by which the spec can name such rows."""
    start, setting = f"{place}: this looks like {what}, not a record.", {"skip_rows": list(labels)} if labels else None
    quoted = json.dumps(labels, ensure_ascii=not "".join(labels).isprintable())
    if not labels or len(quoted) > LONGEST_LABELS_SHOWN:
        return Skippable(f"{start} Remove it from the file.", setting)
    return Skippable(
        f"{start}\nRemove it, or leave such rows out with `read: {{skip_rows: {quoted}}}` in the spec.", setting, start
    )


def skipped_remark(source: str, places: list[str]) -> Remark:
    where = f": {listed(places, 3)}"
    text = f"{counted(len(places), 'row')} of {source} left out, as `read.skip_rows` asks{where}."
    return Remark("skipped_rows", "info", None, text, evidence={"count": len(places)}, private=(where,))


def first_filled(columns: list[pa.Array]) -> pd.Series:
    """Each row's first cell that holds anything."""
    labels = pa.nulls(len(columns[0]), pa.large_string())
    for column in columns:
        text = pc.utf8_trim(as_strings(column), SEPARATORS)
        labels = pc.coalesce(labels, pc.if_else(pc.equal(text, ""), None, text))
        if not labels.null_count:
            break
    return pd.Series(labels.fill_null(""), dtype="str")


def _records(raw: RawTable, width: int, options: ReadOptions) -> Iterator[Part]:
    empty, skipped, last = 0, [], None
    for part in raw.parts:
        labels = first_filled(part.columns)
        blank = (labels == "").to_numpy()
        unwanted = np.zeros_like(blank)
        if options.skip_rows:
            unwanted = labels.str.lower().isin([label.strip(SEPARATORS).lower() for label in options.skip_rows])
        empty += int(blank.sum())
        skipped += part.positions[unwanted].tolist()
        if not (keep := ~blank & ~np.asarray(unwanted)).all():
            part, labels = Part([cells.filter(keep) for cells in part.columns], part.positions[keep]), labels[keep]
        if len(labels):
            _check_part(raw, part, labels, width)
            last = part, labels
            yield Part(part.columns[:width], part.positions)
    if last:
        _check_for_footnotes(raw, *last)
    if empty:
        raw.layout["empty rows left out"] = f"{empty:,}"
    if skipped:
        raw.remarks.append(skipped_remark(raw.source, [*map(raw.place, skipped)]))


def _check_part(raw: RawTable, part: Part, labels: pd.Series, width: int) -> None:
    if part.columns[width:] and len(beyond := np.flatnonzero(first_filled(part.columns[width:]) != "")):
        raise InputError(
            f"{raw.locate(part.positions[beyond[0]])}: there is a value past the last named column, so the row may "
            "have shifted. Correct the row, or give that column a name in the header."
        )
    header = [folded(name) for name in raw.names[:width] if not is_blank(name)]
    first_name = next((name.strip(SEPARATORS) for name in raw.names if not is_blank(name)), "")
    for row in np.flatnonzero(labels == first_name)[:100]:
        if len(header) > 1 and list(map(folded, _filled_cells(part, row))) == header:
            raise not_a_record(raw.locate(part.positions[row]), "the header again", labels.iloc[row])


def _check_for_footnotes(raw: RawTable, part: Part, labels: pd.Series) -> None:
    first = _filled_cells(part, 0)
    for row in range(max(1, len(labels) - LAST_ROWS), len(labels)):
        label, alone = labels.iloc[row], len(_filled_cells(part, row)) == 1
        if alone and len(first) > 2 and re.fullmatch(FOOTNOTE, label[:200]) and " " not in first[0]:
            raise not_a_record(raw.locate(part.positions[row]), "a footnote", label)


def _filled_cells(part: Part, row: int) -> list[str]:
    cells = [text_of(column[row].as_py()) for column in part.columns]
    return [cell for cell in cells if cell and not is_blank(cell)]
