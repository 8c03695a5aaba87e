"""Verdicts on sensitive groups, by the yield test and its guard."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from audits.checks.testing_policy.margins import LEVEL_MARGIN, POWER_DEVIATIONS
from audits.false_alarms import SHARES

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel

AGREEING_SHARE = 0.95
"""Of a group's level, for the direction in which it is in fact chosen more, or less, than like rows. A bias usually
shows in both the decisions and their yield, as the robust outcome test has it."""
TOLERANCE_DEVIATIONS = 3.0  # The tolerance is a bound, which misfit passes about as rarely as chance passes this.
UNEQUAL_DEVIATIONS = 1.65  # Equal slopes pass it, in the direction that matters, once in twenty.
DEPARTURE_PER_SLOPE = 3.0
"""Knowledge that flattens a group's slope by a share t feigns a departure of 1.4 t to 3 t, at chances about a half."""
MEASURES = ["estimate", "low", "high", "detectable", "clearance", "departs"]
UNEQUAL_KNOWLEDGE = (
    "The yield differs, but so does how closely decisions follow the features. That happens "
    "where decision-makers know more about one group, and could explain the difference without any bias."
)


def measure(model: SelectiveRiskModel, judged: pd.DataFrame, response: float, leeway: float) -> pd.DataFrame:
    """The `MEASURES` of each group among the `judged` contrasts, and any `reason` to withhold its verdict."""
    from riskmodels.selective.robust.yields import yield_tests

    tests = yield_tests(model).dropna()
    tests = tests[tests.index.isin(judged.index)]
    table = judged.loc[tests.index]
    estimate = -response * tests["excess"]
    misfit = np.log(leeway) / TOLERANCE_DEVIATIONS * (table["on_decision"] - estimate)
    error = np.hypot(response * tests["error"], misfit)
    below, above = (error * _critical(table, direction) for direction in (1, -1))
    clearance = np.minimum(np.maximum(estimate - below, -estimate - above), estimate.abs() - LEVEL_MARGIN)

    unequal = tests["slope"].abs() > UNEQUAL_DEVIATIONS * tests["slope_error"]
    feigned = unequal * DEPARTURE_PER_SLOPE * (tests["slope"].abs() + tests["slope_error"])
    # A flatter slope feigns too few tests, and a steeper one too many.
    below, above = below + feigned * (tests["slope"] > 0), above + feigned * (tests["slope"] < 0)
    low, high = estimate - below, estimate + above
    return table.assign(
        estimate=estimate,
        low=low,
        high=high,
        detectable=np.maximum(np.maximum(below, above), LEVEL_MARGIN) + POWER_DEVIATIONS * error,
        clearance=clearance,
        departs=(np.sign(estimate) * (clearance > 0)).astype(int),
        reason=np.where((clearance > 0) & (low * high <= 0), UNEQUAL_KNOWLEDGE, ""),
    )


def _critical(table: pd.DataFrame, direction: int) -> np.ndarray:
    """Student's one-sided critical values. The two groups of a column make one comparison."""
    comparisons = sum(1 if count == 2 else count for count in table["feature"].value_counts())
    share = np.where(table["actual"] == direction, AGREEING_SHARE, 1 - AGREEING_SHARE)
    return -stdtrit(
        table["entities"].to_numpy(dtype=float) - 1, SHARES["group_departures"] * share / max(1, comparisons)
    )
