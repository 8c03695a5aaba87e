"""What the two fair candidates share: the rows they need, and which of their models to put forward."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from audits.checks.fairness.tables import NO_SENSITIVE
from audits.results import Skip
from audits.training.samples import Fit, Sample, Training
from riskmodels.base import TableClassifier
from riskmodels.metrics.groups import MIN_ENTITIES, protected_groups
from riskmodels.metrics.parity import weakest_meeting

OTHER_POINTS = 5  # Enough to show the trade-off's bend. Each is judged and logged.
USELESS_AUC = 0.52  # Within the error of chance on a few thousand rows.


def sample_with_groups(training: Training) -> Sample:
    """Everyone, since parity is owed to the untested too."""
    if training.records.sensitive.columns.empty:
        raise Skip(NO_SENSITIVE)
    sample = training.everyone
    if not protected_groups(sample.sensitive, sample.X)[1].any():
        raise Skip("No column under `columns.sensitive` has two groups large enough to compare. Merge small groups.")
    if len(pd.unique(sample.groups)) < MIN_ENTITIES:
        raise Skip(
            f"The training rows come from fewer than {MIN_ENTITIES} entities: too few to tell whether a model "
            "treats groups alike. Add rows, or name a finer `entity` under `columns`."
        )
    return sample


def put_forward(
    training: Training, points: pd.DataFrame, setting: str, model_at: Callable[[float], TableClassifier]
) -> Fit:
    """The most accurate model that meets the limit, with others spread along the trade-off.

    `points` has a row for each value of `setting`, weakest first, as `trade_off_point` measured it. Without a limit,
    the model is the one that closes half of the gap between groups.
    """
    limit = training.records.spec.fairness.max_sensitive_auc or (0.5 + points["safe_limit"].iloc[0]) / 2
    # A model that ranks no better than chance meets any limit, and serves nobody.
    useful = points["auc"] > USELESS_AUC
    points = points[useful].reset_index(drop=True) if useful.any() else points
    meeting = points["auc"][points["safe_limit"] <= limit].dropna()
    chosen = int(meeting.idxmax()) if len(meeting) else weakest_meeting(points["safe_limit"], limit)
    gap = points["sensitive_auc"].fillna(0.5)
    spread = {int((gap - at).abs().idxmin()) for at in np.linspace(gap.iloc[0], gap.min(), OTHER_POINTS)}
    fits = {
        step: Fit(model_at(points[setting][step]), {setting: float(f"{points[setting][step]:.3g}")})
        for step in sorted({chosen, *spread})
    }
    best = fits.pop(chosen)
    return Fit(best.model, best.settings, frontier=tuple(fits.values()), met_limit=len(meeting) > 0)
