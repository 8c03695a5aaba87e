"""How a risk does in the population that some records stand for.

Rows of one entity count as one cluster, and a NaN leaves its row out.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.metrics import brier_score_loss, log_loss

from audits.data.records import Records
from riskmodels.metrics.diagnostics import MIN_CASES, calibration, rarer_outcome, rate_estimate
from riskmodels.metrics.monitoring import Tally
from riskmodels.metrics.parity import Parity, parity
from riskmodels.metrics.ranking import Estimate, auc, auc_difference, auc_estimate
from riskmodels.metrics.weights import effective_size


def has_both_outcomes(records: Records, rows: np.ndarray, fewest: int = MIN_CASES) -> bool:
    return rarer_outcome(records.outcome[rows], records.weights_of(rows)) >= fewest


def rate_on(records: Records, rows: np.ndarray, happened: np.ndarray) -> Estimate:
    return rate_estimate(happened[rows], groups=records.entities_of(rows), weight=records.weights_of(rows))


def plain_auc_on(records: Records, rows: np.ndarray, risk: np.ndarray) -> float:
    """Without its interval, which takes as long again."""
    return auc(records.outcome[rows], risk[rows], records.weights_of(rows))


def auc_on(records: Records, rows: np.ndarray, risk: np.ndarray) -> Estimate:
    return auc_estimate(
        records.outcome[rows], risk[rows], groups=records.entities_of(rows), weight=records.weights_of(rows)
    )


def lead_on(records: Records, rows: np.ndarray, risk: np.ndarray, rival: np.ndarray) -> Estimate:
    """The AUC of `risk` less that of `rival`."""
    return auc_difference(
        records.outcome[rows],
        risk[rows],
        rival[rows],
        groups=records.entities_of(rows),
        weight=records.weights_of(rows),
    )


def calibration_on(records: Records, rows: np.ndarray, score: np.ndarray) -> pd.DataFrame:
    weight = records.weights_of(rows)
    return calibration(records.outcome[rows], score[rows], groups=records.entities_of(rows), weight=weight)


def tally_on(records: Records, rows: np.ndarray, risk: np.ndarray) -> Tally:
    """The rows as one period. All need a risk."""
    outcome, weight = records.outcome[rows], records.weights_of(rows)
    return Tally.of(np.zeros(len(outcome), dtype=int), risk[rows], outcome, records.entities_of(rows), weight)


def parity_on(records: Records, rows: np.ndarray, risk: np.ndarray, *, intersect: bool = False) -> Parity:
    sensitive, entities, weight = records.sensitive[rows], records.entities_of(rows), records.weights_of(rows)
    return parity(risk[rows], sensitive_features=sensitive, groups=entities, sample_weight=weight, intersect=intersect)


def parity_of_large_groups(records: Records, risk: np.ndarray) -> Parity:
    """On all rows that have a risk. A group is judged by its size in the whole table, however few of those it has."""
    return parity(
        risk,
        sensitive_features=records.sensitive,
        groups=records.entities,
        sample_weight=records.weights,
        count_unscored=True,
    )


def critical_t(records: Records, rows: np.ndarray, level: float) -> float:
    """The standard errors that chance exceeds, on one side, at this `level`. Few entities leave the error in doubt."""
    units: float = len(records.outcome[rows]) if records.entities is None else len(np.unique(records.entities[rows]))
    if records.weights is not None:
        units = min(units, effective_size(records.weights[rows]))
    return float(stdtrit(units - 1, 1 - level))


def held_out_metrics(records: Records, risk: np.ndarray, *, is_probability: bool = True) -> dict[str, float]:
    """Accuracy on the held-out rows with an observed outcome, and parity on all of them, wherever `risk` is given."""
    rows = records.held_out & ~np.isnan(risk)
    known = rows & records.observed
    outcome, weight = records.outcome[known], records.weights_of(known)
    metrics = dict.fromkeys(("auc", "auc_low", "auc_high", "brier", "log_loss", "sensitive_auc", "group_ks"), np.nan)
    if known.any():
        ranking = auc_on(records, known, risk)
        metrics |= {"auc": ranking.value, "auc_low": ranking.low, "auc_high": ranking.high}
    if known.any() and is_probability:
        metrics["brier"] = brier_score_loss(outcome, risk[known], pos_label=1, sample_weight=weight)
        metrics["log_loss"] = log_loss(outcome, risk[known], labels=[0, 1], sample_weight=weight)
    if rows.any() and records.roles.sensitive:
        gap = parity_on(records, rows, risk)
        metrics |= {"sensitive_auc": gap.sensitive_auc, "sensitive_auc_low": gap.low, "group_ks": gap.ks}
    return metrics
