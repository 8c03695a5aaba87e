"""A `Listing` as rows of text."""

from dataclasses import dataclass

from pandas.api.types import is_bool_dtype, is_numeric_dtype

from audits.report.formats import cell, clipped
from audits.results import Listing

MOST_ROWS = 600
LONGEST_CELL = 1000
LONGEST_HEADING = 100


@dataclass(frozen=True)
class TextTable:
    title: str
    caption: str
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    note: str
    folded: bool
    holds_rows: bool


def tabulate(listing: Listing) -> TextTable:
    frame = listing.frame.head(MOST_ROWS)
    columns = [
        [clipped(cell(value, listing.formats.get(str(heading))), LONGEST_CELL) for value in values]
        for heading, values in frame.items()
    ]
    return TextTable(
        title=listing.title,
        caption=listing.caption,
        headings=[clipped(str(heading), LONGEST_HEADING) for heading in frame.columns],
        numeric=[
            heading in listing.formats or (is_numeric_dtype(values) and not is_bool_dtype(values))
            for heading, values in frame.items()
        ],
        rows=[list(row) for row in zip(*columns, strict=True)],
        note=f"Shows the first {MOST_ROWS} of {len(listing.frame):,} rows." if len(listing.frame) > MOST_ROWS else "",
        folded=listing.folded,
        holds_rows=listing.holds_rows,
    )
