"""How a risk does on some of the records. Rows of one entity count as one cluster, and a NaN leaves its row out."""

import numpy as np
from scipy.special import stdtrit
from sklearn.metrics import brier_score_loss, log_loss

from audits.data.records import Records
from riskmodels.metrics.diagnostics import MIN_CASES
from riskmodels.metrics.parity import Parity, parity
from riskmodels.metrics.ranking import Estimate, auc_difference, auc_estimate


def has_both_outcomes(records: Records, rows: np.ndarray, fewest: int = MIN_CASES) -> bool:
    return min(np.sum(records.outcome[rows] == 1), np.sum(records.outcome[rows] == 0)) >= fewest


def auc_on(records: Records, rows: np.ndarray, risk: np.ndarray) -> Estimate:
    return auc_estimate(records.outcome[rows], risk[rows], groups=records.entities_of(rows))


def lead_on(records: Records, rows: np.ndarray, risk: np.ndarray, rival: np.ndarray) -> Estimate:
    """The AUC of `risk` less that of `rival`."""
    return auc_difference(records.outcome[rows], risk[rows], rival[rows], groups=records.entities_of(rows))


def parity_on(records: Records, rows: np.ndarray, risk: np.ndarray, *, intersect: bool = False) -> Parity:
    sensitive, entities = records.sensitive[rows], records.entities_of(rows)
    return parity(risk[rows], sensitive_features=sensitive, groups=entities, intersect=intersect)


def parity_of_large_groups(records: Records, risk: np.ndarray) -> Parity:
    """On all rows that have a risk. A group is judged by its size in the whole table, however few of those it has."""
    return parity(risk, sensitive_features=records.sensitive, groups=records.entities, count_unscored=True)


def errors_to_be_sure(records: Records, rows: np.ndarray, level: float) -> float:
    """The standard errors that chance exceeds, on one side, at this `level`. Few entities leave the error in doubt."""
    units = len(records.outcome[rows]) if records.entities is None else len(np.unique(records.entities[rows]))
    return float(stdtrit(units - 1, 1 - level))


def held_out_metrics(records: Records, risk: np.ndarray) -> dict[str, float]:
    """Accuracy on the held-out rows with an observed outcome, and parity on all of them, wherever `risk` is given."""
    rows = records.held_out & ~np.isnan(risk)
    known = rows & records.observed
    outcome = records.outcome[known]
    metrics = dict.fromkeys(("auc", "auc_low", "auc_high", "brier", "log_loss", "sensitive_auc", "group_ks"), np.nan)
    if known.any():
        auc = auc_on(records, known, risk)
        metrics |= {"auc": auc.value, "auc_low": auc.low, "auc_high": auc.high}
        metrics["brier"] = brier_score_loss(outcome, risk[known], pos_label=1)
        metrics["log_loss"] = log_loss(outcome, risk[known], labels=[0, 1])
    if rows.any() and records.roles.sensitive:
        gap = parity_on(records, rows, risk)
        metrics |= {"sensitive_auc": gap.sensitive_auc, "sensitive_auc_low": gap.low, "group_ks": gap.ks}
    return metrics
