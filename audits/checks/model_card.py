"""The model card: what the model in use, or the existing score, is for, how well it does and where it does not."""

import numpy as np
import pandas as pd

from audits.card.drivers import drivers_figure, drivers_of
from audits.card.subject import Subject, facts, limits, subject_of
from audits.evidence import Evidence
from audits.fitting import has_both_outcomes
from audits.formats import number
from audits.results import Figure, Finding, Format, Guide, Listing, Result
from expectations.names import counted, listed
from riskmodels.metrics.diagnostics import MIN_CASES, auc_by_segment, calibration, rate_estimate
from riskmodels.metrics.groups import MIN_ROWS, as_groups
from riskmodels.metrics.ranking import Estimate, auc_estimate

ROWS_TO_SEARCH = 20_000
COLUMNS_TO_SEARCH = 30
RISKIEST_SHARE = 0.1
MOST_GROUPS = 8
MOST_SEGMENTS = 6
WORTH_SHOWING = 0.02
CLEARLY_WEAKER = 0.05


def check(evidence: Evidence) -> Result:
    subject = subject_of(evidence)
    records, rows = subject.records, subject.judged
    drivers = drivers_of(subject)
    opening = _statements(f"About the {subject.noun}", facts(subject))
    closing = (drivers_figure(subject, drivers), _statements("Limits", limits(subject)))
    if not has_both_outcomes(records, rows):
        why = f"fewer than {MIN_CASES} rows that could judge it have the outcome, or lack it."
        why = why if records.roles.outcome else "there is no outcome. Add `outcome: COLUMN` under `columns`."
        return Result(subject.introduction, exhibits=(opening, *closing), omitted=(f"Accuracy is unknown: {why}",))
    overall = auc_estimate(records.outcome[rows], subject.risk[rows], groups=records.entities_of(rows))
    segments = _weakest_segments(subject, list(drivers["y"][:COLUMNS_TO_SEARCH]), overall)
    interval = "" if np.isnan(overall.low) else f" ({overall.low:.0%} to {overall.high:.0%})"
    return Result(
        f'{subject.introduction} Shown one {_kind_of_row(subject)} with "{records.roles.outcome}" and one without, it '
        f"ranks them correctly {overall.value:.0%} of the time{interval}; guessing gets 50%.",
        tuple(_weak_segment(subject, segment, overall) for _, segment in segments[segments["flagged"]].iterrows()),
        (
            opening,
            _performance(subject, overall),
            *_by_group(subject, overall),
            _segments_exhibit(subject, segments, overall),
            _calibration(subject, evidence.drawn_outcomes),
            *closing,
        ),
        assumptions=("The recorded outcomes are right, and equally so in every group.",),
    )


def _kind_of_row(subject: Subject) -> str:
    return "row" if subject.records.tested.all() else "tested row"


def _statements(title: str, statements: dict[str, str]) -> Listing:
    return Listing(title, pd.DataFrame(statements.items(), columns=["", ""]))


def _performance(subject: Subject, overall: Estimate) -> Listing:
    records, rows = subject.records, subject.judged
    case, risk = records.outcome == 1, subject.risk
    thresholds, counts = np.unique(risk[rows], return_counts=True)
    share_from = counts[::-1].cumsum()[::-1] / counts.sum()
    top = rows & (risk >= thresholds[np.abs(share_from - RISKIEST_SHARE).argmin()])
    kind = _kind_of_row(subject)
    riskiest = f"the riskiest {top.sum() / rows.sum():.0%} of {kind}s"

    def share(of: np.ndarray, among: np.ndarray) -> tuple[Estimate, Format]:
        return rate_estimate(of[among], groups=records.entities_of(among)), "percent"

    measures: dict[str, tuple[Estimate, Format]] = {"AUC": (overall, "auc")}
    if subject.candidate and "auc_everyone" in (metrics := subject.candidate.metrics):
        everyone = Estimate(metrics["auc_everyone"], np.nan, metrics["auc_everyone_low"], metrics["auc_everyone_high"])
        measures["AUC over everyone, with the untested estimated"] = (everyone, "auc")
    measures |= {
        f"Cases among all {kind}s": share(case, rows),
        f"Cases among {riskiest}": share(case, top),
        f"Share of the known cases that are in {riskiest}": share(top, rows & case),
    }
    table = [
        (name, number(estimate.value, style), f"{number(estimate.low, style)} to {number(estimate.high, style)}")
        for name, (estimate, style) in measures.items()
    ]
    return Listing(
        "Overall performance",
        pd.DataFrame(table, columns=["Measure", "Estimate", "95% interval"]),
        f"On {rows.sum():,} {'held-out ' if subject.candidate else ''}rows with a known outcome.",
    )


def _by_group(subject: Subject, overall: Estimate) -> tuple[Figure | Listing, ...]:
    records, rows = subject.records, subject.judged
    if not records.roles.sensitive:
        return ()
    table = auc_by_segment(
        records.outcome[rows], subject.risk[rows], records.sensitive[rows], groups=records.entities_of(rows)
    )
    judged, small = table[table["auc"].notna()], table[table["auc"].isna()]
    largest = judged[judged.groupby("column")["rows"].rank(ascending=False, method="first") <= MOST_GROUPS]
    caption = f"How well the {subject.noun} ranks rows within each group, with 95% intervals."
    if len(largest) < len(judged):
        caption += " These are the largest groups; the table below has the rest."
    if not small.empty:
        caption += f" Too small to judge: {listed(_names(small), most=4)}."
    if judged.empty:
        return (_statements("Performance by group", {"Too small to judge": listed(_names(small))}),)
    figure = _auc_figure("Performance by group", largest.assign(y=_names(largest)), caption, overall)
    headings = {"column": "Column", "level": "Group", "rows": "Rows", "auc": "AUC", "low": "From", "high": "To"}
    headings |= {"found": "Cases"} | ({"score": "Predicted"} if subject.candidate else {})
    formats: dict[str, Format] = {"Rows": "count", "Cases": "percent", "Predicted": "percent"}
    return figure, Listing(
        "Performance by group, in numbers",
        judged.assign(found=judged["cases"] / judged["rows"])[list(headings)].rename(columns=headings),
        f"Judging a group takes {MIN_ROWS} rows, of which {MIN_CASES} have the outcome and {MIN_CASES} lack it.",
        formats | dict.fromkeys(("AUC", "From", "To"), "auc"),
        folded=True,
    )


def _names(segments: pd.DataFrame) -> list[str]:
    return [f"{column}: {level}" for column, level in zip(segments["column"], segments["level"], strict=True)]


def _weakest_segments(subject: Subject, columns: list[str], overall: Estimate) -> pd.DataFrame:
    """For each column, the level or band whose AUC is most surely low; the lowest of those."""
    records, rows = subject.records, subject.sample(subject.judged, ROWS_TO_SEARCH)
    segments = as_groups(records.frame[columns].iloc[rows])
    table = auc_by_segment(
        records.outcome[rows], subject.risk[rows], segments, groups=records.entities_of(rows), jointly=True
    )
    weakest = (
        table[table["auc"] < overall.value - WORTH_SHOWING].sort_values("high", kind="stable").drop_duplicates("column")
    )
    weakest = weakest.head(MOST_SEGMENTS)
    return weakest.assign(y=_names(weakest), flagged=weakest["high"] < overall.value - CLEARLY_WEAKER)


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


def _segments_exhibit(subject: Subject, segments: pd.DataFrame, overall: Estimate) -> Figure | Listing:
    searched = f"The levels and bands of {counted(min(len(subject.features), COLUMNS_TO_SEARCH), 'column')}"
    searched += f", in a sample of {ROWS_TO_SEARCH:,} rows." if subject.judged.sum() > ROWS_TO_SEARCH else "."
    if segments.empty:
        found = f"None that is large enough to judge has an AUC more than {WORTH_SHOWING} below the overall one."
        return _statements("Weakest segments", {"Searched": searched, "Found": found})
    caption = (
        f"Searched: {searched.lower()} The intervals allow for that search. "
        "Rows that agree on a strong driver are always harder to rank."
    )
    return _auc_figure("Weakest segments", segments, caption, overall)


def _auc_figure(title: str, table: pd.DataFrame, caption: str, overall: Estimate) -> Figure:
    guide = Guide("x", overall.value, label=f"Overall, {overall.value:.3f}")
    frame = table.rename(columns={"auc": "x"}).filter(["y", "x", "low", "high", "flagged"])
    return Figure("intervals", title, frame, caption, "AUC (0.5 is guessing)", x_format="auc", guides=(guide,))


def _calibration(subject: Subject, drawn_outcomes: np.ndarray | None) -> Figure:
    records, rows = subject.records, subject.judged
    score = subject.risk if subject.candidate else records.frame[records.roles.score].to_numpy()
    frame = calibration(records.outcome[rows], score[rows], groups=records.entities_of(rows))
    frame = frame.rename(columns={"score": "x", "rate": "y"})
    caption = "Each point pools rows with a similar score, and the band is its 95% interval."
    y_label = f"Share with {records.roles.outcome}"
    if subject.candidate is None:
        return Figure("lines", "Calibration", frame, caption, str(records.roles.score), y_label, y_format="percent")
    caption += " Above the diagonal the model understates the risk; below it, it overstates the risk."
    if records.tested.all():
        caption += f" {_largest_miss(frame)}"
    else:
        caption += " The tested can differ from everyone even for a sound model, if decisions saw what the table lacks."
    if drawn_outcomes is not None:
        scored = ~np.isnan(score[records.held_out])
        everyone = calibration(drawn_outcomes.mean(axis=0)[scored], score[records.held_out][scored])
        estimated = pd.DataFrame({"x": everyone["score"], "y": everyone["rate"], "series": "Everyone (estimated)"})
        frame = pd.concat([frame.assign(series="Among the tested"), estimated])
    guide = Guide("diagonal", label="Predicted risk comes true")
    return Figure("lines", "Calibration", frame, caption, "Predicted risk", y_label, "percent", "percent", (guide,))


def _largest_miss(points: pd.DataFrame) -> str:
    """Some of ten intervals miss by chance, so a miss counts only beyond one and a half times its interval's reach."""
    reach = np.where(points["x"] > points["y"], points["high"] - points["y"], points["y"] - points["low"])
    beyond_chance = (points["x"] - points["y"]).abs() - 1.5 * reach
    if not beyond_chance.max() > 0:
        return "No point is clearly off the diagonal."
    x, y, low, high = (
        number(value, "percent") for value in points.loc[beyond_chance.idxmax(), ["x", "y", "low", "high"]]
    )
    return f"It is most clearly off where it predicts {x}: there {y} ({low} to {high}) have the outcome."
