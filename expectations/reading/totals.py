"""Rows that only their typed values give away as no records: units and other headers below the first, and sums."""

import numpy as np
import pandas as pd

from expectations.reading.gathering import Gathered
from expectations.reading.parsing.cells import Parsed
from expectations.reading.sources.rows import TOTAL, first_filled, not_a_record

FEWEST_TERMS = 10
FEWEST_LABELLED_TERMS = 3
SUSPECTS_TRIED = 20


def check_for_units_and_totals(rows: Gathered, columns: dict[str, Parsed]) -> None:
    numeric = [column for column in columns.values() if column.rule.type == "numeric"]
    labels = pd.concat([first_filled(list(piece.columns.values())) for piece in rows.pieces], ignore_index=True)

    def refuse(what: str, *found: int) -> Exception:
        words = [labels[row] for row in found if any(map(str.isalpha, labels[row]))]
        return not_a_record(rows.locate(found[0]), what, *words)

    if further_headers := _further_headers(list(columns.values()), numeric, labels):
        raise refuse("units or a second header", *range(further_headers))
    called_total = np.flatnonzero(labels.str.match(rf"(?:.* )?{TOTAL}", case=False))
    for column in numeric:
        if len(called_total) and (sums := _sums_among(called_total, column.values)):
            raise refuse("a row of totals", sums[0])
        if _adds_up(column.values[:-1], column.values[-1], FEWEST_TERMS):
            raise refuse("a row of totals", rows.rows - 1)


def _further_headers(columns: list[Parsed], numeric: list[Parsed], labels: pd.Series) -> int:
    """How many of the first rows describe the columns. One must have words, and no number, in the numeric columns.

    The others may hold numbers, such as a count. Their labels give them away, above a first column of dates or numbers.
    """
    labelled = int((columns[0].strays == np.arange(len(columns[0].strays))).sum())
    count = labelled if labelled and labels[:labelled].is_unique else 1
    for row in range(count):
        has_words = any(row in column.strays for column in numeric)
        if has_words and len(numeric) > 1 and all(np.isnan(column.values[row]) for column in numeric):
            return count
    return 0


def _sums_among(suspects: np.ndarray, values: np.ndarray) -> list[int]:
    """Those that add up the block above, the block below or all records. A company called Total does not."""
    terms = np.nan_to_num(values)
    terms[suspects] = 0
    if np.count_nonzero(terms) < FEWEST_TERMS:
        return []
    blocks = np.split(terms, suspects[: SUSPECTS_TRIED + 1])
    sums = [
        row
        for i, row in enumerate(suspects[:SUSPECTS_TRIED].tolist())
        if any(_adds_up(block, values[row], FEWEST_LABELLED_TERMS) for block in (blocks[i], blocks[i + 1], terms))
    ]
    return sums if 2 * len(sums) > min(len(suspects), SUSPECTS_TRIED) else []


def _adds_up(terms: np.ndarray, total: float, fewest: int) -> bool:
    """A few terms, or terms of both signs, add up to a small number, which a record may equal by chance."""
    if not np.isclose(np.nansum(terms), total, rtol=1e-6, atol=0) or np.count_nonzero(np.abs(terms) > 0) < fewest:
        return False
    return bool(not (terms < 0).any() or abs(total) > 2 * np.nanmax(np.abs(terms)))
