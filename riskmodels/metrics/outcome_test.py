"""The robust outcome test of Gaebler and Goel (2025).

Being chosen more often shows no lower bar, since a group may be riskier. Nor does a lower yield, since the yield is
that of the average choice and not of the marginal one. Both at once do, if the groups' risks have a monotone
likelihood ratio.
"""

import numpy as np
import pandas as pd

from riskmodels.metrics.group_rates import MOST_RIVALS, fisher_p_value

SMALLEST_ODDS_RATIO = 1.25  # Of being chosen. It is the margin within which the modelled verdicts flag no group either.


def chosen_more(rates: pd.DataFrame, level: float) -> pd.DataFrame:
    """The pairs of judged groups in which `more` is clearly chosen more often than `less`, the clearest first.

    `rates` comes from `group_rates`. Each pair has the `level` that it must reach, so that where all groups are alike
    the chance of any pair is at most the given one.
    """
    names = rates.loc[rates["judged"], "n"].nlargest(MOST_RIVALS).index
    pairs = pd.MultiIndex.from_product([names, names], names=["more", "less"]).to_frame(index=False)
    pairs = pairs[pairs["more"] != pairs["less"]]
    more, less = (rates.loc[pairs[side]] for side in ("more", "less"))
    high, low = more["rate"].to_numpy(), less["rate"].to_numpy()
    matters = high * (1 - low) >= SMALLEST_ODDS_RATIO * low * (1 - high)
    pairs = pairs.assign(p_value=_p_value(less, more), level=level / max(len(pairs), 1), gap=high - low)
    return pairs[matters & (pairs["p_value"] <= pairs["level"])].sort_values(
        ["p_value", "gap"], ascending=[True, False]
    )


def lower_bars(chosen: pd.DataFrame, successes: pd.DataFrame, level: float) -> pd.DataFrame:
    """The pairs in which `more` is chosen more often than `less`, and yet its choices succeed less often.

    A success is what decision-makers are after: a find for an inspector, a repaid loan for a lender. Both tests must
    reject, so the level needs no splitting between them (Berger's intersection-union test).
    """
    pairs = chosen_more(chosen, level)
    more, less = (successes.loc[pairs[side]] for side in ("more", "less"))
    pairs = pairs.assign(p_value=_p_value(more, less))
    return pairs[pairs["p_value"] <= pairs["level"]].sort_values("p_value")


def _p_value(lower: pd.DataFrame, higher: pd.DataFrame) -> np.ndarray:
    """NaN where either has no rows."""
    return fisher_p_value(*(side[name].to_numpy() for side in (lower, higher) for name in ("rate", "effective_n")))
