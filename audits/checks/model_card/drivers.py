"""Which features drive a model, or go with an existing score, and in which direction."""

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.dummy import DummyRegressor
from sklearn.inspection import permutation_importance

from audits.checks.model_card.subject import Subject
from audits.results import Figure
from audits.scorers import Candidate, rows_for
from riskmodels.metrics.diagnostics import explained_shares
from riskmodels.metrics.groups import as_groups

ROWS_TO_EXPLAIN = 500  # Contributions are slow, and these are enough to order the features.
ROWS_TO_COMPARE = 20_000  # Enough for shares to two digits.
MOST_SHOWN = 8  # What a reader takes in at a glance.
SMALLEST_SHOWN = 0.005  # A smaller share would be labelled 0%.
CLEAR_TREND = 0.5  # A weaker rank correlation may be a curve that turns.
NO_DRIVERS = pd.DataFrame(columns=["y", "x", "series"])


def drivers_of(subject: Subject) -> pd.DataFrame:
    """Each feature's weight `x` and its direction `series`, heaviest first."""
    records, scorer = subject.records, subject.scorer
    rows = records.sample(ROWS_TO_EXPLAIN if scorer.model else ROWS_TO_COMPARE, ~np.isnan(subject.risk))
    X = records.frame[subject.features].iloc[rows]
    if X.empty:
        return NO_DRIVERS
    if scorer.model:
        effects = scorer.model.contributions(X) if isinstance(scorer, Candidate) else _shuffled(subject, rows)
        X = X.loc[effects.index]
        moves = (effects - effects.mean()).abs().mean()
        weights = moves / (moves.sum() or 1)
        trends = [_trend(X[name], effects[name], CLEAR_TREND) for name in X]
    else:
        weights = explained_shares(subject.risk[rows], as_groups(X))
        risk = pd.Series(subject.risk[rows], index=X.index)
        trends = [_trend(X[name], risk, CLEAR_TREND * np.sqrt(weights[name])) for name in X]
    drivers = pd.DataFrame({"y": X.columns, "x": weights[X.columns].to_numpy(), "series": trends})
    return drivers.sort_values("x", ascending=False, kind="stable")


def _shuffled(subject: Subject, rows: np.ndarray) -> pd.DataFrame:
    """What each row's risk loses when one column is shuffled, from scikit-learn's permutation importance."""
    scorer, records = subject.scorer, subject.records
    rows = rows[: rows_for(records, "drivers", calls=len(scorer.reads) + 1)]
    X, risks = scorer.inputs(records).iloc[rows], []

    def movement(_: object, shuffled: pd.DataFrame, risk: np.ndarray) -> float:
        risks.append(scorer.predict(shuffled))
        return -np.abs(risks[-1] - risk).mean()

    # It scores the rows as they are, and then with each column shuffled in turn.
    permutation_importance(
        DummyRegressor(), X, scorer.risk[rows], scoring=movement, n_repeats=1, n_jobs=1, random_state=records.spec.seed
    )
    return pd.DataFrame(risks[0][:, None] - np.column_stack(risks[1:]), X.index, X.columns)


def _trend(values: pd.Series, effect: pd.Series, clear: float) -> str:
    varies = is_numeric_dtype(values) and values.nunique() > 1 and effect[values.notna()].nunique() > 1
    correlation = values.corr(effect, method="spearman") if varies else 0
    if abs(correlation) <= clear:
        return "No one direction, or a category"
    return f"Higher values go with {'higher' if correlation > 0 else 'lower'} risk"


def drivers_figure(subject: Subject, drivers: pd.DataFrame) -> Figure:
    if subject.scorer.model:
        rows = "held-out rows" if subject.is_ours else "rows, when it is shuffled"
        caption = f"How far each column moves the model's risk, on up to {ROWS_TO_EXPLAIN} {rows}."
        x_label = "Share of all movement"
    else:
        caption = f"What the score goes with, on up to {ROWS_TO_COMPARE:,} rows. It need not read these columns."
        x_label = "Share of the score's ranking explained alone"
    shown = drivers[drivers["x"] >= SMALLEST_SHOWN].head(MOST_SHOWN)
    return Figure("bars", "Main drivers", shown, f"{caption} A driver is not a cause.", x_label, x_format="percent")
