"""Whether the stated risks come true."""

import numpy as np
import pandas as pd

from audits.checks.model_card.subject import Subject
from audits.formats import number
from audits.measures import calibration_on
from audits.results import Figure, Guide
from audits.scorers import Existing
from riskmodels.metrics.diagnostics import calibration


def calibration_figure(subject: Subject, drawn_outcomes: np.ndarray | None) -> Figure:
    records, rows = subject.records, subject.judged
    scorer = subject.scorer
    points = scorer if isinstance(scorer, Existing) and not scorer.is_probability else None
    score = points.points if points else subject.risk
    frame = calibration_on(records, rows, score)
    frame = frame.rename(columns={"score": "x", "rate": "y"})
    caption = "Each point pools rows with a similar score, and the band is its 95% interval."
    y_label = f"Share with {records.spec.outcome_name}"
    if points:
        return Figure("lines", "Calibration", frame, caption, points.column or "Output", y_label, y_format="percent")
    caption += " Above the diagonal the model understates the risk; below it, it overstates the risk."
    if records.tested.all():
        caption += f" {_largest_miss(frame)}"
    else:
        caption += " The tested can differ from everyone even for a sound model, if decisions saw what the table lacks."
    if drawn_outcomes is not None:
        scored = records.held_out & ~np.isnan(score)
        chances = drawn_outcomes.mean(axis=0)[scored[records.held_out]]
        everyone = calibration(chances, score[scored], weight=records.weights_of(scored))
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
