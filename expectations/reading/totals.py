"""Rows that only their typed values give away as no records: units and other headers below the first, and totals."""

import numpy as np
import pandas as pd

from expectations.reading.gathering import Gathered
from expectations.reading.parsing.cells import Parsed
from expectations.reading.sources.rows import first_filled, not_a_record

TOTAL = r"(grand |sub-? ?)?(totals?|totaal|totale|gesamt|summe|sum|average|mean)\b"
FEWEST_TERMS = 10
"""Fewer add up to a small number, which a record may equal by chance. Under a label, three are enough."""
SUSPECTS_TRIED = 20


def check_for_units_and_totals(rows: Gathered, columns: list[Parsed]) -> None:
    """A total is known by its numbers: a firm may well be called Total, or Mean Green."""
    labels = pd.concat([first_filled(list(piece.columns.values())) for piece in rows.pieces], ignore_index=True)

    def refuse(what: str, *found: int) -> Exception:
        words = [labels[row] for row in found if any(map(str.isalpha, labels[row]))]
        return not_a_record(rows.locate(found[0]), what, *words)

    if not rows.start and (further_headers := _further_headers(columns, labels)):
        raise refuse("units or a second header", *range(further_headers))
    numbers = [column.values for column in columns if column.rule.type == "numeric"]
    suspects = np.flatnonzero(labels.str.match(rf"(?:.* )?{TOTAL}", case=False))
    bare = labels[suspects].str.fullmatch(rf"{TOTAL}\s*:?", case=False).to_numpy()
    totals = [row for i, row in enumerate(suspects[:SUSPECTS_TRIED]) if _is_total(columns, suspects, i, bare[i])]
    if 2 * len(totals) > min(len(suspects), SUSPECTS_TRIED):
        raise refuse("a row of totals", totals[0])
    if any(_adds_up(values[:-1], values[-1], FEWEST_TERMS, 1e-6) for values in numbers):
        raise refuse("a row of totals", rows.rows - 1)


def _further_headers(columns: list[Parsed], labels: pd.Series) -> int:
    """How many of the first rows describe the columns. One must have words, and no value, among numbers and dates.

    The others may hold numbers, such as a count. Their labels give them away, above a first column of dates or numbers.
    """
    labelled = int((columns[0].strays == np.arange(len(columns[0].strays))).sum())
    count = labelled if labelled and labels[:labelled].is_unique else 1
    measured = [column for column in columns if column.rule.type in ("numeric", "time")]
    for row in range(count):
        # A lone column of numbers may start with a word, but then the row has a name or some other text too.
        without = columns if len(measured) == 1 else measured
        worded = any(row in column.strays for column in measured)
        if worded and len(without) > 1 and all(pd.isna(column.values[row]) for column in without):
            return count
    return 0


def _is_total(columns: list[Parsed], suspects: np.ndarray, i: int, bare: bool) -> bool:
    """Whether it sums up the block above, the block below or all records.

    Under a `bare` word for total, it is enough to exceed their sum, to be their mean or to lack what all of them have.
    """
    row = suspects[i]
    for column in columns:
        gaps = np.flatnonzero(pd.isna(column.values))
        if bare and row in gaps and row not in column.strays and len(gaps) <= len(suspects) < len(column.values):
            return True
        if column.rule.type == "numeric":
            terms, value = column.values.copy(), column.values[row]
            terms[suspects] = np.nan
            for block in (*np.split(terms, suspects[: i + 2])[i : i + 2], terms):
                judged = bare and len(np.unique(block := block[~np.isnan(block)])) > 2
                outsized = judged and (value > np.abs(block).sum() or np.isclose(value, block.mean(), 5e-3))
                if outsized or _adds_up(block, value, 3, 1e-3):
                    return True
    return False


def _adds_up(terms: np.ndarray, total: float, fewest: int, tolerance: float) -> bool:
    """Terms of both signs add up to a small number, which a record may equal by chance."""
    if not np.isclose(np.nansum(terms), total, tolerance, atol=0) or np.count_nonzero(np.abs(terms) > 0) < fewest:
        return False
    return bool(not (terms < 0).any() or abs(total) > 2 * np.nanmax(np.abs(terms)))
