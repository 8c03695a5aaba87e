"""Where a model breaks `constraints.monotone`."""

import numpy as np
import pandas as pd

from audits.probing import Probe
from audits.probing.monotone import Sweep, sweeps
from audits.results import Figure, Finding, Result
from expectations.messages import listed


def monotone(probe: Probe) -> Result:
    scorer, rules = probe.scorer, probe.records.spec.constraints.monotone
    if not rules:
        return Result()
    swept = sweeps(probe)
    kept = [sweep.column for sweep in swept if not sweep.is_broken]
    unread = [name for name in rules if name not in scorer.reads]
    lead = f"{scorer.called} keeps the monotone rule for {listed(kept)}." if kept else ""
    lead += f" {scorer.called} does not read {listed(unread)}, so it cannot break that rule." if unread else ""
    untested = [name for name in rules if name not in (*unread, *(sweep.column for sweep in swept))]
    why = f"The monotone rule for {listed(untested)} was not tested: the table has no two values to compare."
    return Result(
        lead.strip(),
        tuple(_finding(probe, sweep) for sweep in swept if sweep.is_broken),
        (_figure(probe, swept),) if swept else (),
        unanswered=(why,) if untested else (),
    )


def _rounded(sweep: Sweep, values: np.ndarray, towards: np.ufunc = np.rint) -> np.ndarray:
    """To about a hundredth of the column's spread, since a value of the grid is some row's own."""
    spread = np.ptp(np.quantile(sweep.values, [0.25, 0.75]))
    decimals = 1 - int(np.floor(np.log10(spread)))
    return np.round(towards(np.round(np.asarray(values) * 10.0**decimals, 6)) / 10.0**decimals, max(decimals, 0))


def _outwards(sweep: Sweep, ranges: np.ndarray) -> list[list[float]]:
    return np.column_stack([_rounded(sweep, ranges[:, 0], np.floor), _rounded(sweep, ranges[:, 1], np.ceil)]).tolist()


def _finding(probe: Probe, sweep: Sweep) -> Finding:
    start, stop, move = sweep.worst
    (low, high), *ranges = _outwards(sweep, np.vstack([sweep.values[[start, stop]], sweep.ranges]))
    must, does = ("rise", "falls") if sweep.direction == "rises" else ("fall", "rises")
    summary = (
        f"{probe.scorer.called} breaks the rule that the risk must {must} as {sweep.column} rises, for "
        f"{sweep.share:.0%} of {len(sweep.risks):,} sampled rows. It does so most from {low:,.12g} to {high:,.12g}: "
        f"where the risk {does} there, it does by {probe.scorer.amount(move)} on average."
    )
    if ranges != [[low, high]]:
        summary += f" Breaches occur between {ranges[0][0]:,.12g} and {ranges[-1][1]:,.12g}."
    evidence = {"model": probe.scorer.name, "direction": sweep.direction, "low": low, "high": high}
    evidence |= {"ranges": ranges, "share": sweep.share, "change": move}
    action = "Refit it under that constraint, or change the rule if the exception can be justified."
    return Finding("not_monotone", "warning", sweep.column, summary, action, evidence, move * sweep.share)


def _figure(probe: Probe, swept: list[Sweep]) -> Figure:
    curves = [
        pd.DataFrame(
            {
                "panel": f"{sweep.column}: the risk must {sweep.direction.removesuffix('s')}",
                "x": _rounded(sweep, sweep.values),
                "y": np.average(sweep.risks, axis=0, weights=sweep.weight),
                "flagged": np.isin(range(len(sweep.values)), sweep.worst[:2] if sweep.is_broken else ()),
            }
        )
        .groupby(["panel", "x"], as_index=False)
        .agg({"y": "mean", "flagged": "any"})
        for sweep in swept
    ]
    return Figure(
        "lines",
        f"{probe.scorer.called}: the risk as one column rises",
        pd.concat(curves, ignore_index=True),
        "The mean over a sample of rows, with all else as it is. Rings mark the ends of the worst breach."
        " A mean can keep a rule that single rows break.",
        "The column's value",
        "Mean risk",
        y_format="percent" if probe.scorer.is_probability else "decimal",
    )
