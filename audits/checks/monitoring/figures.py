"""AUC, calibration and yield at capacity by period, with intervals."""

from dataclasses import replace

import numpy as np
import pandas as pd

from audits.checks.monitoring.watched import Watched
from audits.data.periods import BATCHES, period_number
from audits.formats import percent, with_interval
from audits.results import Figure, Format, Guide, Listing
from expectations.reading.parsing.times import PERIOD_NUMBERS
from riskmodels.metrics.allocation import top_share
from riskmodels.metrics.diagnostics import rate_estimate
from riskmodels.metrics.ranking import Estimate

FEWEST_ROWS = 20
"""The rate of fewer says nothing, and would tell on its members."""


def exhibits(watched: Watched) -> tuple[Figure | Listing, ...]:
    track = watched.track
    table = pd.DataFrame([_measures(watched, period, lines) for period, lines in track.lines.groupby("period")])
    listing, in_use = _listing(watched, table), table[table["period"] >= track.first]
    if len(in_use) < 2:
        return (listing,)
    numbered = track.counts in (BATCHES, PERIOD_NUMBERS)
    starts = [track.starts[period] for period in in_use["period"]]
    in_use = in_use.assign(x=[period_number(start) for start in starts] if numbered else starts)

    def figure(measure: str, title: str, caption: str, label: str, style: Format, *guides: Guide) -> Figure:
        points = [{"y": each.value, "low": each.low, "high": each.high} for each in in_use[measure]]
        frame = pd.DataFrame(points).assign(x=in_use["x"].to_numpy()).dropna(subset="y")
        if track.first and not np.isnan(accepted := table[measure].iloc[0].value) and measure != "found":
            guides = (*guides, Guide("y", accepted, label="When accepted"))
        axis = ("Batch" if track.counts == BATCHES else "Period") if numbered else ""
        caption = f"{caption} The band is the 95% interval."
        return Figure("lines", f"{title}: {watched.noun}", frame, caption, axis, label, "count", style, guides)

    floor = None if watched.selective else watched.records.spec.monitor.min_auc
    guides = [Guide("y", 0.5, label="Guessing"), *([Guide("y", floor, label="The spec's floor")] if floor else [])]
    figures = [
        figure(
            "auc", "Ranking by period", f"How well it ranks each period's rows{watched.among}.", "AUC", "auc", *guides
        ),
        figure("yield", "Yield by period", f"Cases{watched.among} in {_top(watched)}.", "Cases", "percent"),
    ]
    if watched.scorer.is_probability:
        caption = f"Its mean risk{watched.among}, beside the share that had the outcome."
        found = figure("found", "Calibration by period", caption, "Share of rows", "percent")
        predicted = in_use[["x"]].assign(y=in_use["predicted"], series="Predicted").dropna()
        figures.append(replace(found, frame=pd.concat([found.frame.assign(series="Found"), predicted])))
    return (*figures, replace(listing, folded=True))


def _top(watched: Watched) -> str:
    return f"the riskiest {percent(watched.records.capacity)} of rows"


def _measures(watched: Watched, period: int, lines: pd.DataFrame) -> dict[str, object]:
    risk, outcome, weight = (lines[name].to_numpy() for name in ("risk", "outcome", "weight"))
    known, top = ~np.isnan(outcome), top_share(risk, watched.records.capacity, weight) > 0

    def rate(rows: np.ndarray) -> Estimate:
        groups = lines["entity"][rows] if watched.track.clustered else None
        return (
            rate_estimate(outcome[rows], groups=groups, weight=weight[rows])
            if rows.sum() >= FEWEST_ROWS
            else Estimate()
        )

    return {
        "period": period,
        "outcomes": known.sum(),
        "auc": watched.track.tally[[period]].auc(),
        "predicted": np.average(risk[known], weights=weight[known]) if known.sum() >= FEWEST_ROWS else np.nan,
        "found": rate(known),
        "yield": rate(known & top),
    }


def _listing(watched: Watched, table: pd.DataFrame) -> Listing:
    def shown(measure: str, style: Format) -> list[str]:
        return [with_interval(each.value, each.low, each.high, style) for each in table[measure]]

    track = watched.track
    names = ["When accepted" if (start := track.starts[p]) is None else track.called(start) for p in table["period"]]
    columns = {
        "Period": [name[0].upper() + name[1:] for name in names],
        "Outcomes": table["outcomes"],
        "AUC": shown("auc", "auc"),
    }
    columns |= {"Predicted": table["predicted"]} if watched.scorer.is_probability else {}
    columns |= {"Found": shown("found", "percent"), "Yield": shown("yield", "percent")}
    caption = f"With 95% intervals. Yield is the share of cases{watched.among} in {_top(watched)}."
    formats: dict[str, Format] = {"Outcomes": "count", "Predicted": "percent"}
    return Listing(f"By period: {watched.noun}", pd.DataFrame(columns), caption, formats)
