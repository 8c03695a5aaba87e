"""How well the subject ranks within each sensitive group, and the segments in which it ranks worst."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from audits.checks.model_card.pairs import weakest_cells
from audits.checks.model_card.subject import Subject, statements
from audits.checks.monitoring.ranking import USEFUL_AUC
from audits.false_alarms import SHARES
from audits.measures import critical_t, lead_on
from audits.results import Figure, Finding, Format, Guide, Listing
from expectations.messages import counted, listed
from riskmodels.boosted import BoostedClassifier
from riskmodels.folds import assign_folds
from riskmodels.metrics.diagnostics import MIN_CASES, auc_by_segment
from riskmodels.metrics.groups import MIN_ROWS, as_groups
from riskmodels.metrics.ranking import Estimate

ROWS_TO_SEARCH = 20_000  # With the next, bounds the time of the search.
COLUMNS_TO_SEARCH = 30  # The main drivers. Each further one also widens every interval.
MOST_GROUPS = 8  # Of one column in the figure; the table has the rest.
MOST_SEGMENTS = 6  # What a reader takes in at a glance.
WORTH_SHOWING = 0.02  # Nearly every table has a segment that is this little behind.
CLEARLY_WEAKER = 0.05  # In a large table any gap is beyond chance, so it must also be this wide.
FAR_BETTER = 0.1  # Of AUC. It parts a useless model from a useful one.
BENCHMARK_TREES = 60  # They learn the main effects, in a fraction of a second.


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
    records = subject.records
    # The user's model may be blind along a column that it does not read, and may be given the id.
    columns = (
        drivers if subject.is_ours else [name for name in (*drivers, *records.features) if _can_search(subject, name)]
    )
    columns, rows = list(dict.fromkeys(columns))[:COLUMNS_TO_SEARCH], records.sample(ROWS_TO_SEARCH, subject.judged)
    weakest = _weakest(subject, rows, columns, overall)
    flagged = weakest[weakest["flagged"]]
    benchmark = None if subject.is_ours or flagged.empty or not records.features else _benchmark(subject, rows)
    findings = tuple(_finding(subject, segment, overall, benchmark) for _, segment in flagged.iterrows())
    return findings, _exhibit(subject, weakest, overall, len(columns))


def _can_search(subject: Subject, name: str) -> bool:
    records = subject.records
    return name in records.features or (name in records.describing and name != records.roles.score)


def _weakest(subject: Subject, rows: np.ndarray, columns: list[str], overall: Estimate) -> pd.DataFrame:
    """For each column and some pairs, the level or band whose AUC is most surely low; the lowest of those."""
    records = subject.records
    y, risk, weight = records.outcome[rows], subject.risk[rows], records.weights_of(rows)
    segments = as_groups(records.frame[columns].iloc[rows], weight)
    measure = partial(auc_by_segment, y, risk, groups=records.entities_of(rows), weight=weight, jointly=True)
    table = measure(segments)
    # Every band of a strong driver is hard to rank, so a weak one must also fall behind the column's others.
    aucs = table.groupby("column")["auc"]
    of_the_others = (aucs.transform("sum") - table["auc"]) / (aucs.transform("count") - 1).replace(0, np.nan)
    table["flagged"] = table["high"] < np.fmin(overall.value, of_the_others) - CLEARLY_WEAKER
    table["where"] = [{column: level} for column, level in zip(table["column"], table["level"], strict=True)]
    table["searched"], alone = table["auc"].count(), table.set_index(["column", "level"])["auc"]

    def members(where: dict[str, str]) -> np.ndarray:
        return (segments[list(where)] == pd.Series(where)).all(axis=1).to_numpy()

    cells, searched = weakest_cells(y, risk, segments, weight)
    for cell in cells:
        inside = pd.Categorical.from_codes(members(cell) - 1, [" and ".join(cell.values())])
        pair = measure(pd.DataFrame({" and ".join(cell): inside}), others=searched)
        # A pair is weak only beyond what each of its levels explains alone.
        bar = min(overall.value, *(alone[each] for each in cell.items())) - CLEARLY_WEAKER
        table = pd.concat([table, pair.assign(flagged=pair["high"] < bar, where=[cell], searched=searched)])
    # Some of many cells are low by chance, so only those that are surely so are shown.
    low = table[(table["auc"] < overall.value - WORTH_SHOWING) & (table["flagged"] | (table["where"].map(len) == 1))]
    low = low.sort_values(["flagged", "high"], ascending=[False, True])
    weakest = low.drop_duplicates("column").head(MOST_SEGMENTS)
    names = [", ".join(f"{column}: {level}" for column, level in where.items()) for where in weakest["where"]]
    return weakest.assign(y=names, members=[rows[members(where)] for where in weakest["where"]])


def _benchmark(subject: Subject, rows: np.ndarray) -> np.ndarray:
    """The risks of a quick model, each from a fit on other rows. They show whether a segment can be ranked at all."""
    records = subject.records
    X, y = records.frame[records.features], records.outcome
    folds = assign_folds(y[rows].astype(int), 3, groups=records.units[rows], random_state=records.spec.seed)
    risk = np.full(len(y), np.nan)
    for fold in np.unique(folds):
        fitting, held = rows[folds != fold], rows[folds == fold]
        if len(np.unique(y[fitting])) == 2:
            model = BoostedClassifier(n_estimators=BENCHMARK_TREES, random_state=records.spec.seed)
            model.fit(X.iloc[fitting], y[fitting], records.weights_of(fitting), groups=records.units[fitting])
            risk[held] = model.predict_proba(X.iloc[held])[:, 1]
    return risk


def _finding(subject: Subject, segment: pd.Series, overall: Estimate, benchmark: np.ndarray | None) -> Finding:
    """A note, unless the subject is next to useless there and a quick model shows that it need not be."""
    records, rows = subject.records, segment["members"]
    where = " and ".join(f"{column} is {level}" for column, level in segment["where"].items())
    summary = (
        f"The {subject.noun} ranks less well among the {segment['rows']:,} rows where {where}: an AUC of "
        f"{segment['auc']:.2f} (between {segment['low']:.2f} and {segment['high']:.2f}), against {overall.value:.2f} "
        "overall."
    )
    action = f"Give the {subject.noun} less weight when choosing among such rows."
    evidence = segment[["level", "rows", "auc", "low", "high", "where"]].to_dict()
    note = Finding("weak_segment", "info", next(iter(segment["where"])), summary, action, evidence)
    note = replace(note, size=overall.value - segment["high"])
    if benchmark is None:
        return note
    lead = lead_on(records, rows, benchmark, subject.risk)
    critical = critical_t(records, rows, SHARES["weak_segment"] / segment["searched"])
    if not (segment["auc"] < USEFUL_AUC and lead.value >= FAR_BETTER and lead.value > critical * lead.error):
        return note
    return replace(
        note,
        severity="warning",
        summary=f"{summary} A quick model, fitted here, reaches {segment['auc'] + lead.value:.2f} on those rows.",
        action="Find out how it treats such rows, and whether its development data had them.",
        evidence=evidence | {"benchmark_auc": segment["auc"] + lead.value},
    )


def _exhibit(subject: Subject, segments: pd.DataFrame, overall: Estimate, columns: int) -> Figure | Listing:
    searched = f"The levels and bands of {counted(columns, 'column')}, alone and in pairs"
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
