"""The model card: what the model in use, or the existing score, is for, how well it does and where it does not."""

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from audits.card_subject import Subject, facts, limits, subject_of
from audits.evidence import Evidence
from audits.fitting import has_both_outcomes
from audits.report.formats import counted, number
from audits.results import Figure, Finding, Format, Guide, Listing, Result
from riskmodels.diagnostics import MIN_CASES, auc_by_segment, calibration, explained_shares, rate_estimate
from riskmodels.parity import MIN_ROWS, as_groups
from riskmodels.ranking import Estimate, auc_estimate

ROWS_TO_EXPLAIN = 500
ROWS_TO_SEARCH = 20_000
COLUMNS_TO_SEARCH = 30
MOST_SHOWN = 8
CLEARLY_WEAKER = 0.05
CLEAR_TREND = 0.5


def check(evidence: Evidence) -> Result:
    subject = subject_of(evidence)
    records, rows = subject.records, subject.judged
    drivers = _drivers(subject)
    opening = _statements(f"About the {subject.noun}", facts(subject))
    closing = (_drivers_figure(subject, drivers), _statements("Limits", limits(subject)))
    if not has_both_outcomes(records, rows):
        why = f"fewer than {MIN_CASES} rows that could judge it have the outcome, or lack it."
        why = why if records.roles.outcome else "there is no outcome. Add `outcome: COLUMN` under `columns`."
        return Result(subject.introduction, exhibits=(opening, *closing), omitted=(f"Accuracy is unknown: {why}",))
    overall = auc_estimate(records.outcome[rows], subject.risk[rows], groups=records.entities_of(rows))
    segments = _weakest_segments(subject, list(drivers["y"][:COLUMNS_TO_SEARCH]), overall)
    return Result(
        f"{subject.introduction} It ranks a case above another row {overall.value:.0%} of the time "
        f"(between {overall.low:.0%} and {overall.high:.0%}); guessing would reach 50%.",
        tuple(_weak_segment(subject, segment, overall) for _, segment in segments[segments["flagged"]].iterrows()),
        (
            opening,
            _performance(subject, overall),
            *_by_group(subject, overall),
            _segments_figure(subject, segments, overall),
            _calibration(subject),
            *closing,
        ),
        assumptions=("The recorded outcomes are right, and equally so in every group.",),
    )


def _statements(title: str, statements: dict[str, str]) -> Listing:
    return Listing(title, pd.DataFrame(statements.items(), columns=["", ""]))


def _sample(subject: Subject, among: np.ndarray, most: int) -> np.ndarray:
    """Chosen by key, so that the order of the rows does not matter."""
    rows = np.flatnonzero(among)
    return rows[np.argsort(subject.records.keys[rows], kind="stable")[:most]]


def _performance(subject: Subject, overall: Estimate) -> Listing:
    records, rows = subject.records, subject.judged
    case, risk = records.outcome == 1, subject.risk
    top = rows & (risk >= np.quantile(risk[rows], 1 - records.capacity))
    riskiest = f"the riskiest {top.sum() / rows.sum():.0%} of rows"

    def share(of: np.ndarray, among: np.ndarray) -> tuple[Estimate, Format]:
        return rate_estimate(of[among], groups=records.entities_of(among)), "percent"

    measures: dict[str, tuple[Estimate, Format]] = {"AUC": (overall, "auc")}
    if subject.candidate and "auc_everyone" in (metrics := subject.candidate.metrics):
        everyone = Estimate(metrics["auc_everyone"], np.nan, metrics["auc_everyone_low"], metrics["auc_everyone_high"])
        measures["AUC over everyone, with the untested estimated"] = (everyone, "auc")
    measures |= {
        "Cases among all rows": share(case, rows),
        f"Cases among {riskiest}": share(case, top),
        f"Share of all cases that are in {riskiest}": share(top, rows & case),
    }
    table = [
        (name, number(estimate.value, style), f"{number(estimate.low, style)} to {number(estimate.high, style)}")
        for name, (estimate, style) in measures.items()
    ]
    return Listing(
        "Overall performance",
        pd.DataFrame(table, columns=["Measure", "Estimate", "95% interval"]),
        f"On {rows.sum():,} {'held-out ' if subject.candidate else ''}rows with a known outcome. "
        f"The riskiest share follows the capacity to act, {records.capacity:.0%}; tied rows stay together.",
        {"Estimate": "decimal", "95% interval": "decimal"},
    )


def _by_group(subject: Subject, overall: Estimate) -> tuple[Figure | Listing, ...]:
    records, rows = subject.records, subject.judged
    if not records.roles.sensitive:
        return ()
    table = auc_by_segment(
        records.outcome[rows], subject.risk[rows], records.sensitive[rows], groups=records.entities_of(rows)
    )
    judged = table.dropna(subset="auc")
    largest = judged[judged.groupby("column")["rows"].rank(ascending=False, method="first") <= MOST_SHOWN]
    figure = _auc_figure(
        "Performance by group",
        largest.assign(panel=largest["column"], y=largest["level"]),
        f"How well the {subject.noun} ranks rows within each group, with 95% intervals."
        + (" Smaller groups are in the table below." if len(largest) < len(table) else ""),
        overall,
    )
    listing = table.assign(found=judged["cases"] / judged["rows"], score=judged["score"])
    headings = {"column": "Column", "level": "Group", "rows": "Rows", "auc": "AUC", "low": "From", "high": "To"}
    headings |= {"found": "Cases"} | ({"score": "Predicted"} if subject.candidate else {})
    formats: dict[str, Format] = {"Rows": "count", "Cases": "percent", "Predicted": "percent"}
    return figure, Listing(
        "Performance of every group",
        listing[list(headings)].rename(columns=headings),
        f"Judging a group takes {MIN_ROWS} rows, of which {MIN_CASES} have the outcome and {MIN_CASES} lack it.",
        formats | dict.fromkeys(("AUC", "From", "To"), "auc"),
        folded=True,
    )


def _weakest_segments(subject: Subject, columns: list[str], overall: Estimate) -> pd.DataFrame:
    """For each column, the level or band whose AUC is most surely low; the lowest of those."""
    records, rows = subject.records, _sample(subject, subject.judged, ROWS_TO_SEARCH)
    segments = as_groups(records.frame[columns].iloc[rows])
    table = auc_by_segment(
        records.outcome[rows], subject.risk[rows], segments, groups=records.entities_of(rows), jointly=True
    )
    weakest = table[table["auc"] < overall.value].sort_values("high", kind="stable").drop_duplicates("column")
    weakest = weakest.head(MOST_SHOWN - 2)
    names = [f"{column}: {level}" for column, level in zip(weakest["column"], weakest["level"], strict=True)]
    return weakest.assign(y=names, flagged=weakest["high"] < overall.value - CLEARLY_WEAKER)


def _weak_segment(subject: Subject, segment: pd.Series, overall: Estimate) -> Finding:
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


def _segments_figure(subject: Subject, segments: pd.DataFrame, overall: Estimate) -> Figure:
    sampled = f", in a sample of {ROWS_TO_SEARCH:,} rows" if subject.judged.sum() > ROWS_TO_SEARCH else ""
    caption = (
        f"The lowest among the levels and bands of {counted(min(len(subject.features), COLUMNS_TO_SEARCH), 'column')}"
        f"{sampled}. The intervals allow for that search. Rows that agree on a strong driver are always harder to rank."
    )
    return _auc_figure("Weakest segments", segments, caption, overall)


def _auc_figure(title: str, table: pd.DataFrame, caption: str, overall: Estimate) -> Figure:
    guide = Guide("x", overall.value, label=f"Overall, {overall.value:.3f}")
    frame = table.rename(columns={"auc": "x"}).filter(["y", "x", "low", "high", "panel", "flagged"])
    return Figure("intervals", title, frame, caption, "AUC (0.5 is guessing)", x_format="auc", guides=(guide,))


def _calibration(subject: Subject) -> Figure:
    records, rows = subject.records, subject.judged
    score = subject.risk if subject.candidate else records.frame[records.roles.score].to_numpy()
    frame = calibration(records.outcome[rows], score[rows], groups=records.entities_of(rows))
    frame = frame.rename(columns={"score": "x", "rate": "y"})
    caption = "Each point pools rows with a similar score, and the band is its 95% interval."
    y_label = f"Share with {records.roles.outcome}"
    if subject.candidate is None:
        return Figure("lines", "Calibration", frame, caption, str(records.roles.score), y_label, y_format="percent")
    caption += " Above the diagonal the model understates the risk; below it, it overstates the risk."
    if not records.tested.all():
        caption += " The tested can differ from everyone even for a sound model, if decisions saw what the table lacks."
    guide = Guide("diagonal", label="Predicted risk comes true")
    return Figure("lines", "Calibration", frame, caption, "Predicted risk", y_label, "percent", "percent", (guide,))


def _drivers(subject: Subject) -> pd.DataFrame:
    """Each feature's weight `x` and its direction `series`, heaviest first."""
    rows = _sample(subject, ~np.isnan(subject.risk), ROWS_TO_EXPLAIN if subject.candidate else ROWS_TO_SEARCH)
    X = subject.records.frame[subject.features].iloc[rows]
    if X.empty:
        return pd.DataFrame(columns=["y", "x", "series"])
    if subject.candidate:
        effects = subject.candidate.model.contributions(X)
        moves = (effects - effects.mean()).abs().mean()
        weights = moves / moves.sum()
        trends = [_trend(X[name], effects[name], CLEAR_TREND) for name in X]
    else:
        weights = explained_shares(subject.risk[rows], as_groups(X))
        risk = pd.Series(subject.risk[rows], index=X.index)
        trends = [_trend(X[name], risk, CLEAR_TREND * np.sqrt(weights[name])) for name in X]
    drivers = pd.DataFrame({"y": X.columns, "x": weights[X.columns].to_numpy(), "series": trends})
    return drivers.sort_values("x", ascending=False, kind="stable")


def _trend(values: pd.Series, effect: pd.Series, clear: float) -> str:
    varies = is_numeric_dtype(values) and values.nunique() > 1 and effect[values.notna()].nunique() > 1
    correlation = values.corr(effect, method="spearman") if varies else 0
    if abs(correlation) <= clear:
        return "No one direction, or a category"
    return f"Higher values go with {'higher' if correlation > 0 else 'lower'} risk"


def _drivers_figure(subject: Subject, drivers: pd.DataFrame) -> Figure:
    if subject.candidate:
        caption = f"How far each column moves the model's risk, on up to {ROWS_TO_EXPLAIN} held-out rows."
        x_label = "Share of all movement"
    else:
        caption = f"What the score goes with, on up to {ROWS_TO_SEARCH:,} rows. It need not read these columns."
        x_label = "Share of the score's ranking explained alone"
    shown = drivers[drivers["x"] > 0].head(MOST_SHOWN)
    return Figure("bars", "Main drivers", shown, f"{caption} A driver is not a cause.", x_label, x_format="percent")
