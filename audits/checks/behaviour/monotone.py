"""Where a model breaks `constraints.monotone`."""

import numpy as np
import pandas as pd

from audits.probing import Probe
from audits.probing.monotone import Sweep, sweeps
from audits.results import Figure, Finding, Result
from expectations.messages import listed

MOST_RANGES = 3  # Named in the sentence; the evidence has them all.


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


def _rounded(sweep: Sweep, values: np.ndarray | list[float], towards: np.ufunc = np.rint) -> np.ndarray:
    """To about a hundredth of the column's spread, since a value of the grid is some row's own."""
    spread = np.ptp(np.quantile(sweep.values, [0.25, 0.75]))
    decimals = 1 - int(np.floor(np.log10(spread)))
    return np.round(towards(np.round(np.asarray(values) * 10.0**decimals, 6)) / 10.0**decimals, max(decimals, 0))


def _finding(probe: Probe, sweep: Sweep) -> Finding:
    lows, highs, moves = map(list, zip(*sweep.ranges(), strict=True))
    ranges = np.column_stack([_rounded(sweep, lows, np.floor), _rounded(sweep, highs, np.ceil)]).tolist()
    worst, *others = (f"from {low:,.12g} to {high:,.12g}" for low, high in ranges)
    must, does = ("rise", "falls") if sweep.direction == "rises" else ("fall", "rises")
    summary = (
        f"{probe.scorer.called} breaks the rule that the risk must {must} as {sweep.column} rises. As that goes "
        f"{worst}, the risk {does} instead, by {probe.scorer.amount(moves[0])} on average where it does. "
        f"{sweep.share:.0%} of {len(sweep.risks):,} sampled rows show a breach."
    )
    summary += f" It also fails {listed(others, MOST_RANGES)}." if others else ""
    evidence = {"model": probe.scorer.name, "direction": sweep.direction, "low": ranges[0][0], "high": ranges[0][1]}
    evidence |= {"ranges": ranges, "share": sweep.share, "change": moves[0]}
    action = "Refit it under that constraint, or change the rule if the exception can be justified."
    return Finding("not_monotone", "warning", sweep.column, summary, action, evidence, moves[0] * sweep.share)


def _figure(probe: Probe, swept: list[Sweep]) -> Figure:
    curves = [
        pd.DataFrame(
            {
                "panel": f"{sweep.column}: the risk must {sweep.direction.removesuffix('s')}",
                "x": _rounded(sweep, sweep.values),
                "y": np.average(sweep.risks, axis=0, weights=sweep.weight),
                "flagged": np.append(False, sweep.setbacks.any(axis=0)),
            }
        )
        for sweep in swept
    ]
    return Figure(
        "lines",
        f"{probe.scorer.called}: the risk as one column rises",
        pd.concat(curves, ignore_index=True),
        "The mean over a sample of rows, with all else as it is. A mean can keep a rule that single rows break.",
        "The column's value",
        "Mean risk",
        y_format="percent" if probe.scorer.is_probability else "decimal",
    )
