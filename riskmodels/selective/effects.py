"""Draws of what each contrast does to the risk and to the decision."""

from dataclasses import dataclass

import numpy as np

MIN_RESPONSE_DEVIATIONS = 4.0


@dataclass(frozen=True)
class Effects:
    """On the marginal scale. The first two are draws by contrasts."""

    on_risk: np.ndarray
    on_decision: np.ndarray
    response: np.ndarray
    """How far decisions move for one unit of risk, as the anchors show it. Negative where they avoid the outcome."""

    @property
    def departures(self) -> np.ndarray:
        return self.on_decision - self.response[:, None] * self.on_risk

    @property
    def response_known(self) -> bool:
        """Anchors that hardly predict the outcome, or hardly move decisions, leave it open."""
        return bool(abs(self.response.mean()) > MIN_RESPONSE_DEVIATIONS * self.response.std())
