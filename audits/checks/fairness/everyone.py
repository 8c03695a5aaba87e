"""The existing score's error rates over everyone, where only the tested have an outcome."""

import numpy as np
import pandas as pd

from audits.checks.fairness.score import ExistingScore
from audits.checks.fairness.tables import Tables
from audits.training.selection import outcome_draws

MOST_DRAWN_OUTCOMES = 20_000_000  # Draws times rows, which bounds the memory.


def error_rates_for_everyone(score: ExistingScore, rates: dict[str, pd.DataFrame]) -> Tables:
    """Each error rate with the untested filled in, as groups by draws; empty if all were tested."""
    records = score.records
    rows = score.scored & ~records.pending
    if records.tested[rows].all():
        return {}
    draws = int(np.clip(MOST_DRAWN_OUTCOMES // rows.sum(), 20, 200))
    outcomes = outcome_draws(records, rows, pd.DataFrame({"existing": score.risk[rows]}), draws=draws)
    cases = pd.DataFrame(outcomes.T)
    safe = score.marked_safe[rows, None] == 1
    counted = {"fpr": (~cases & ~safe, ~cases), "fnr": (cases & safe, cases)}
    weight = records.weights_of(rows)
    rng = np.random.default_rng([records.spec.seed, 1])
    return {
        kind: {
            name: _drawn_rates(wrong, among, values, weight, rates[name], rng)
            for name, values in score.groups[rows].items()
        }
        for kind, (wrong, among) in counted.items()
    }


def _drawn_rates(
    wrong: pd.DataFrame,
    among: pd.DataFrame,
    groups: pd.Series,
    weight: np.ndarray | None,
    rates: pd.DataFrame,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Each draw fills in the outcomes of one sample of rows, so its rate is drawn too, from Jeffreys' posterior."""

    def total(values: pd.DataFrame) -> pd.DataFrame:
        return values.groupby(groups.array, observed=False).sum()

    if weight is None:
        mistakes, rows = total(wrong), total(among)
    else:
        # As counts of the rows in the table, at the population's rate.
        rows = total(among)
        mistakes = rows * (total(wrong.mul(weight, axis=0)) / total(among.mul(weight, axis=0))).fillna(0)
    effective_share = (rates["effective_n"] / rates["n"].clip(lower=1)).to_numpy()[:, None]
    drawn = rng.beta(effective_share * mistakes + 0.5, effective_share * (rows - mistakes) + 0.5)
    return pd.DataFrame(drawn, index=rows.index).where(rows > 0)
