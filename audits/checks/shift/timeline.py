"""The view over time: the rates, the champion's mean risk and the columns that moved most, period by period."""

import numpy as np
import pandas as pd

from audits.checks.shift.words import telling_rows
from audits.data.periods import period_starts
from audits.evidence import Evidence
from audits.measures import rate_on
from audits.results import Figure
from expectations.shift.columns import Movement
from expectations.shift.detection import Shift
from riskmodels.metrics.ranking import Estimate

MOST_PERIODS = 36  # Three years of months, which a small panel can still show.
MOST_COLUMNS = 4  # Each takes a panel.
FEWEST_ROWS = 20  # The share of fewer says nothing.


def timeline(evidence: Evidence, shift: Shift) -> list[Figure]:
    records, champion = evidence.records, evidence.history.champion
    if records.time is None or records.time.nunique() < 2:
        return []
    series = {}
    if records.roles.decision:
        series["Testing rate"] = records.decision
    if records.roles.outcome:
        series["Outcome rate" + (" among the tested" if records.roles.decision else "")] = records.outcome
    if champion and champion.risk is not None:
        series["Champion's mean risk"] = champion.risk
    traceable = [m for m in shift.movements if m.kind in ("values", "gaps") or m.level is not None]
    for movement in traceable[:MOST_COLUMNS]:
        rows = f'"{movement.level}"' if movement.kind == "new_levels" else telling_rows(movement)
        series[f"{movement.column}: {rows}"] = _telling(movement, records.frame[movement.column], records.time)
    periods = pd.Series(np.arange(len(records.frame))).groupby(_periods(records.time)).indices
    points = [
        {"panel": name, "x": start, **_point(rate_on(records, rows, values))}
        for name, values in series.items()
        for start, all_rows in periods.items()
        if len(rows := all_rows[~np.isnan(values[all_rows])]) >= FEWEST_ROWS
    ]
    caption = f"Share of rows in each period, with 95% intervals. Periods with under {FEWEST_ROWS} rows are left out."
    return [Figure("lines", "Over time", pd.DataFrame(points), caption, y_format="percent")] if points else []


def _periods(time: pd.Series) -> pd.Series:
    return time if time.nunique() <= MOST_PERIODS else period_starts(time, "hDWMQ", MOST_PERIODS)


def _telling(movement: Movement, values: pd.Series, time: pd.Series) -> np.ndarray:
    if movement.centred:
        values = values - values.groupby(time.dt.month).transform("median")
    if movement.kind == "gaps":
        return values.isna().to_numpy(dtype=float)
    return np.where(
        values.isna(), np.nan, values > movement.cut if movement.kind == "values" else values == movement.level
    )


def _point(share: Estimate) -> dict[str, float]:
    return {"y": share.value, "low": share.low, "high": share.high}
