"""How large a departure must be to matter, and to be told from the model's own misfit."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel

NUMBER_MARGIN = 0.1
"""Log-odds for each standard deviation. A smaller departure is too small to matter, or to tell from a mild misfit."""
LEVEL_MARGIN = float(np.log(1.25))  # The four-fifths rule, on the odds.
ANCHOR_MARGIN_SHARE = 0.25  # A slightly wrong anchor tilts every other verdict, so its margin is narrow.
TOLERANCE_PER_INTERACTION = 1.5
ANCHOR_SHARE_PER_INTERACTION = 4.0
"""For each unit of `Study.interactions`. Both are about the least that left fair decisions and honest anchors alone on
the trial's design tables."""
POWER_DEVIATIONS = 0.84  # An effect so far beyond a test's limit is found four times in five.


def margins(contrasts: pd.DataFrame) -> np.ndarray:
    return np.where(contrasts["level"].isna(), NUMBER_MARGIN, LEVEL_MARGIN)


def anchor_margins(model: SelectiveRiskModel, anchors: pd.DataFrame) -> np.ndarray:
    return (ANCHOR_MARGIN_SHARE + ANCHOR_SHARE_PER_INTERACTION * model.study_.interactions) * margins(anchors)


def tolerance(model: SelectiveRiskModel) -> float:
    """The factor by which fair decisions may seem to respond more, or less, to one feature than to another.

    Where features interact, what decision-makers saw matters more for some rows than for others, and bends each
    feature's average effect in its own way. It hardly bends an effect to nothing, so an ignored feature still shows.
    """
    return float(np.exp(TOLERANCE_PER_INTERACTION * model.study_.interactions))
