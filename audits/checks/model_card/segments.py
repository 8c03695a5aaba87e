"""How well the subject ranks within each sensitive group, and the segments in which it ranks worst."""

import numpy as np
import pandas as pd

from audits.checks.model_card.subject import Subject, statements
from audits.results import Figure, Finding, Format, Guide, Listing
from expectations.messages import counted, listed
from riskmodels.metrics.diagnostics import MIN_CASES, auc_by_segment
from riskmodels.metrics.groups import MIN_ROWS, as_groups
from riskmodels.metrics.ranking import Estimate

ROWS_TO_SEARCH = 20_000  # With the next, bounds the time of the search.
COLUMNS_TO_SEARCH = 30  # The main drivers. Each further one also widens every interval.
MOST_GROUPS = 8  # Of one column in the figure; the table has the rest.
MOST_SEGMENTS = 6  # What a reader takes in at a glance.
WORTH_SHOWING = 0.02  # Nearly every table has a segment that is this little behind.
CLEARLY_WEAKER = 0.05  # In a large table any gap is beyond chance, so it must also be this wide.


def by_group(subject: Subject, overall: Estimate) -> tuple[Figure | Listing, ...]:
    records, rows = subject.records, subject.judged
    if not records.roles.sensitive:
        return ()
    table = auc_by_segment(
        records.outcome[rows],
        subject.risk[rows],
        records.sensitive[rows],
        groups=records.entities_of(rows),
        weight=records.weights_of(rows),
    )
    judged, small = table[table["auc"].notna()], table[table["auc"].isna()]
    largest = judged[judged.groupby("column")["rows"].rank(ascending=False, method="first") <= MOST_GROUPS]
    caption = f"How well the {subject.noun} ranks rows within each group, with 95% intervals."
    if len(largest) < len(judged):
        caption += " These are the largest groups; the table below has the rest."
    if not small.empty:
        caption += f" Too small to judge: {listed(_names(small), most=4)}."
    if judged.empty:
        return (statements("Performance by group", {"Too small to judge": listed(_names(small))}),)
    figure = _auc_figure("Performance by group", largest.assign(y=_names(largest)), caption, overall)
    headings = {"column": "Column", "level": "Group", "rows": "Rows", "auc": "AUC", "low": "From", "high": "To"}
    headings |= {"rate": "Cases"} | ({"score": "Predicted"} if subject.scorer.is_probability else {})
    formats: dict[str, Format] = {"Rows": "count", "Cases": "percent", "Predicted": "percent"}
    return figure, Listing(
        "Performance by group, in numbers",
        judged[list(headings)].rename(columns=headings),
        f"Judging a group takes {MIN_ROWS} rows, of which {MIN_CASES} have the outcome and {MIN_CASES} lack it.",
        formats | dict.fromkeys(("AUC", "From", "To"), "auc"),
        folded=True,
    )


def _names(segments: pd.DataFrame) -> list[str]:
    return [f"{column}: {level}" for column, level in zip(segments["column"], segments["level"], strict=True)]


def weak_segments(
    subject: Subject, drivers: list[str], overall: Estimate
) -> tuple[tuple[Finding, ...], Figure | Listing]:
    weakest = _weakest(subject, drivers[:COLUMNS_TO_SEARCH], overall)
    findings = tuple(_finding(subject, segment, overall) for _, segment in weakest[weakest["flagged"]].iterrows())
    return findings, _exhibit(subject, weakest, overall)


def _weakest(subject: Subject, columns: list[str], overall: Estimate) -> pd.DataFrame:
    """For each column, the level or band whose AUC is most surely low; the lowest of those."""
    records, rows = subject.records, subject.records.sample(ROWS_TO_SEARCH, subject.judged)
    segments = as_groups(records.frame[columns].iloc[rows], records.weights_of(rows))
    table = auc_by_segment(
        records.outcome[rows],
        subject.risk[rows],
        segments,
        groups=records.entities_of(rows),
        weight=records.weights_of(rows),
        jointly=True,
    )
    # Every band of a strong driver is hard to rank, so a weak one must also fall behind the column's others.
    aucs = table.groupby("column")["auc"]
    of_the_others = (aucs.transform("sum") - table["auc"]) / (aucs.transform("count") - 1).replace(0, np.nan)
    table["flagged"] = table["high"] < np.fmin(overall.value, of_the_others) - CLEARLY_WEAKER
    low = table[table["auc"] < overall.value - WORTH_SHOWING]
    low = low.sort_values(["flagged", "high"], ascending=[False, True])
    weakest = low.drop_duplicates("column").head(MOST_SEGMENTS)
    return weakest.assign(y=_names(weakest))


def _finding(subject: Subject, segment: pd.Series, overall: Estimate) -> Finding:
    return Finding(
        "weak_segment",
        "info",
        segment["column"],
        f"The {subject.noun} ranks less well among the {segment['rows']:,} rows where {segment['column']} is "
        f"{segment['level']}: an AUC of {segment['auc']:.2f} (between {segment['low']:.2f} and {segment['high']:.2f}), "
        f"against {overall.value:.2f} overall.",
        f"Give the {subject.noun} less weight when choosing among such rows.",
        segment[["level", "rows", "auc", "low", "high"]].to_dict(),
        size=overall.value - segment["high"],
    )


def _exhibit(subject: Subject, segments: pd.DataFrame, overall: Estimate) -> Figure | Listing:
    searched = f"The levels and bands of {counted(min(len(subject.features), COLUMNS_TO_SEARCH), 'column')}"
    searched += f", in a sample of {ROWS_TO_SEARCH:,} rows." if subject.judged.sum() > ROWS_TO_SEARCH else "."
    if segments.empty:
        found = f"None that is large enough to judge has an AUC more than {WORTH_SHOWING} below the overall one."
        return statements("Weakest segments", {"Searched": searched, "Found": found})
    caption = (
        f"Searched: {searched.lower()} The intervals allow for that search. "
        "Rows that agree on a strong driver are always harder to rank."
    )
    return _auc_figure("Weakest segments", segments, caption, overall)


def _auc_figure(title: str, table: pd.DataFrame, caption: str, overall: Estimate) -> Figure:
    guide = Guide("x", overall.value, label=f"Overall, {overall.value:.3f}")
    frame = table.rename(columns={"auc": "x"}).filter(["y", "x", "low", "high", "flagged"])
    return Figure("intervals", title, frame, caption, "AUC (0.5 is guessing)", x_format="auc", guides=(guide,))
