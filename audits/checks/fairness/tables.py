"""What the fairness checks share in how they show their results."""

import pandas as pd

from audits.formats import between
from audits.results import Format, Listing
from expectations.messages import counted, shown
from riskmodels.metrics.group_rates import SMALLEST_SHARE
from riskmodels.metrics.groups import FEWEST_SHOWN, MIN_ROWS
from riskmodels.metrics.parity import Parity

MOST_LISTED, MOST_DRAWN = 300, 24  # Intersections can make thousands of groups, which no page shows legibly.
NO_SENSITIVE = "The spec names no sensitive column. Add `sensitive: [COLUMN]` under `columns`."
TOO_SMALL = f"Groups under {MIN_ROWS} rows are too small to judge"
NO_BENCHMARK = f"A group with under {SMALLEST_SHARE:.0%} of the rows, and under {MIN_ROWS}, is never the benchmark"

Tables = dict[str, dict[str, pd.DataFrame]]
"""For `fpr` and `fnr`, a table for each attribute and intersection."""


def stacked(tables: dict[str, pd.DataFrame], key: str = "attribute") -> pd.DataFrame:
    """Tables indexed by group, one under another."""
    return pd.concat(tables, names=[key]).reset_index()


def named(attribute: str, group: str) -> str:
    return f'"{shown(group)}" ({shown(attribute)})'


def intervals(table: pd.DataFrame, style: Format, prefix: str = "") -> list[str]:
    return [between(*ends, style) for ends in zip(table[f"{prefix}low"], table[f"{prefix}high"], strict=True)]


def ratio_intervals(table: pd.DataFrame) -> list[str]:
    """Not for the unknown, nor for a handful of entities, for whom the approximation is poor."""
    return intervals(table.assign(ratio_low=table["ratio_low"].where(table["testable"])), "decimal", "ratio_")


def largest(table: pd.DataFrame, most: int, by: str = "n") -> pd.DataFrame:
    """The rows of the largest groups, in their order."""
    return table.loc[table[by].nlargest(most).index.sort_values()]


def judged_only(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The judged groups, and a sentence on the others for a caption."""
    others = int((~table["judged"] & (table["n"] > 0)).sum())
    left_out = f" Left out as too small to judge, or unknown: {counted(others, 'group')}." if others else ""
    return table[table["judged"]], left_out


def group_listing(
    title: str,
    table: pd.DataFrame,
    columns: dict[str, object],
    formats: dict[str, Format],
    caption: str,
    *,
    folded: bool = False,
    of_selection: tuple[str, ...] = (),
) -> Listing:
    """A row for each group of `table`. A handful of rows shows only its size."""
    figures = pd.DataFrame(columns, index=table.index).mask(table["n"] < FEWEST_SHOWN, axis=0)
    frame = table[["attribute", "group", "n"]].set_axis(["Attribute", "Group", "Rows"], axis=1).join(figures)
    if (table["n"] < FEWEST_SHOWN).any():
        caption += f" Groups under {FEWEST_SHOWN} rows show only their size."
    if len(frame) > MOST_LISTED:
        caption += f" These are the {MOST_LISTED} largest of {len(frame):,}."
    frame = largest(frame, MOST_LISTED, "Rows").reset_index(drop=True)
    folded = folded or len(frame) > 2 * MOST_DRAWN
    return Listing(title, frame, caption, {"Rows": "count", **formats}, folded=folded, of_selection=of_selection)


def parity_listing(title: str, gaps: Parity) -> Listing:
    table, left_out = judged_only(gaps.table)
    columns = {
        "Ranked": table["higher"].map({True: "riskier", False: "safer"}),
        "Sensitive AUC": table["auc"],
        "AUC interval": intervals(table, "auc"),
        "KS": table["ks"],
        "KS interval": intervals(table, "auc", "ks_"),
    }
    caption = (
        "Each group against everyone else, with 95% intervals. Sensitive AUC is how well the score alone tells them "
        "apart: 0.5 is not at all. KS is the widest gap in selection rate that any threshold would give."
    )
    return group_listing(title, table, columns, {"Sensitive AUC": "auc", "KS": "auc"}, caption + left_out, folded=True)
