"""Finding when the link between the features and the outcome changed, so that models can learn from the rows since."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audits.data.periods import counted_in, periods_of
from audits.data.records import Records
from audits.data.track import critical_value
from audits.measures import has_both_outcomes
from audits.results import Skip
from audits.training.samples import fitting_weights
from riskmodels import BoostedClassifier
from riskmodels.folds import assign_folds
from riskmodels.metrics.monitoring import Tally

MOST_ROWS = 30_000
"""They show a fall of 0.03, and take well under a second."""
FEWEST_OF_EACH = 50
"""Rows with and without the outcome. With fewer, a model learns too little to be worth comparing."""


@dataclass(frozen=True)
class Change:
    since: pd.Timestamp
    sudden: bool

    def rows(self, records: Records) -> np.ndarray:
        assert records.time is not None
        return (records.time >= self.since).to_numpy()


def find_change(records: Records) -> Change:
    """A model of the oldest fitting rows is watched over the later ones, as a champion would be."""
    if records.time is None:
        raise Skip("Without a time, no rows are more recent than others.")
    rows = records.sample(MOST_ROWS, records.fitting & records.time.notna().to_numpy())
    period, starts = pd.factorize(periods_of(records.time.iloc[rows], counted_in(records)), sort=True)
    outcome, X = records.outcome[rows], records.frame[records.features].iloc[rows]
    oldest = (
        np.flatnonzero(~np.isnan(outcome) & (period <= np.quantile(period, 1 / 3))) if len(starts) > 1 else rows[:0]
    )
    if not has_both_outcomes(records, rows[oldest], FEWEST_OF_EACH):
        raise Skip("The fitting rows are of one period, or the oldest are too few to learn from.")

    # A third of the oldest rows are left over, to show what the model did before any change.
    y, units = outcome[oldest].astype(int), records.units[rows[oldest]]
    taught = assign_folds(y, 3, groups=units, random_state=records.spec.seed) > 0
    model = BoostedClassifier(n_estimators=100, random_state=records.spec.seed)
    model.fit(X.iloc[oldest[taught]], y[taught], fitting_weights(records, rows[oldest[taught]]), groups=units[taught])
    # It would recognise the entities that it learned from, which fade from later periods with no change at all.
    fresh = ~np.isin(records.units[rows], units[taught])
    if not fresh.any():
        raise Skip("The same entities fill every period.")
    risk = model.predict_proba(X[fresh])[:, 1]
    tally, critical = (
        Tally.of(
            period[fresh], risk, outcome[fresh], records.entities_of(rows[fresh]), records.weights_of(rows[fresh])
        ),
        critical_value("performance_fell"),
    )
    if (fall := tally.fall(critical)) is None:
        raise Skip("Nothing shows that the link between the features and the outcome has changed.")
    change = Change(starts[fall.start], sudden=not tally.declines_slowly(critical))
    since = change.rows(records)
    if not has_both_outcomes(records, since & records.fitting, FEWEST_OF_EACH) or not has_both_outcomes(
        records, since & records.validation
    ):
        raise Skip("Too few rows have come since the change to learn from.")
    return change
