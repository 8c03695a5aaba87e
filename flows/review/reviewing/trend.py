"""Where to draw a model's AUC in each period."""

from dataclasses import dataclass

from flows.workspace.status import ModelInUse, Point

LEAST_SPAN = 0.2  # Of AUC. On a narrower axis, the noise between periods would look like a trend.


@dataclass(frozen=True)
class Trend:
    """Places are percentages of the picture, from its top left."""

    model: ModelInUse
    points: list[Point]
    low: float
    high: float

    def x(self, number: int) -> float:
        return round(100 * (number + 0.5) / len(self.points), 2)

    def y(self, auc: float) -> float:
        return round(100 * (self.high - min(max(auc, self.low), self.high)) / (self.high - self.low), 2)


def trend(model: ModelInUse, periods: int) -> Trend:
    """Of the latest periods."""
    points = model.trend[-periods:]
    aucs = [*(point.auc for point in points), *filter(None, [model.accepted_auc])] or [0.5]
    middle, reach = (min(aucs) + max(aucs)) / 2, max(max(aucs) - min(aucs), LEAST_SPAN) * 0.6
    return Trend(model, points, max(middle - reach, 0), min(middle + reach, 1))
