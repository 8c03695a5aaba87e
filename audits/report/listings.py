"""A `Listing` as rows of text."""

import re
from dataclasses import dataclass

from audits.formats import cell, clipped
from audits.results import Listing

MOST_ROWS = 600
LONGEST_CELL = 1000
LONGEST_HEADING = 100
# A number, an interval, or a number with its interval.
FIGURES = re.compile(r"([\d.,%()<>+−–∞ -]|to){1,40}")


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
    page: str


def tabulate(listing: Listing) -> TextTable:
    frame = listing.frame.head(MOST_ROWS)
    frame = frame.loc[:, (frame.astype(str) != "").any()]
    columns = [
        [clipped(cell(value, listing.formats.get(str(heading))), LONGEST_CELL) for value in values]
        for heading, values in frame.items()
    ]
    return TextTable(
        title=listing.title,
        caption=listing.caption,
        headings=[clipped(str(heading), LONGEST_HEADING) for heading in frame.columns],
        numeric=[sum(bool(FIGURES.fullmatch(text)) for text in column) > 0.8 * len(column) for column in columns],
        rows=[list(row) for row in zip(*columns, strict=True)],
        note=f"Shows the first {MOST_ROWS} of {len(listing.frame):,} rows." if len(listing.frame) > MOST_ROWS else "",
        folded=listing.folded,
        holds_rows=listing.holds_rows,
        page=listing.page,
    )
