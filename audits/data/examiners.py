"""Who recorded each outcome, and their effects on like rows. Nothing but `Examiners.names` holds a name."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from riskmodels.examiners import ExaminerEffects
from riskmodels.metrics.diagnostics import MIN_CASES, rarer_outcome

if TYPE_CHECKING:
    from audits.data.records import Records

FEWEST_ROWS = 10  # An examiner with fewer would be shrunk to the average anyway.
MOST_EXAMINERS, MOST_ROWS = 200, 30_000  # Together they keep a fit to some seconds.
LEVEL = 0.05  # At which candidates allow for examiners. Doing so needlessly costs little, and accuses nobody.


@dataclass(frozen=True)
class Examiners:
    """Those with enough rows to be compared, in the order of the model's effects."""

    names: pd.Index
    code: np.ndarray
    """Each record's examiner, by position in `names`; -1 for the others."""
    rows: np.ndarray
    """The positions of the records that the model was fitted on."""
    model: ExaminerEffects


def compare_examiners(records: Records, happened: np.ndarray, among: np.ndarray) -> Examiners | None:
    """Their effects on what `happened`; None without two examiners, or without enough rows of either kind."""
    examiner = records.frame[records.roles.examiner].astype("str")
    rows = records.sample(MOST_ROWS, among & ~np.isnan(happened))
    counts = examiner.iloc[rows].value_counts().sort_index()
    names = counts[counts >= FEWEST_ROWS].nlargest(MOST_EXAMINERS).index
    if len(names) < 2 or rarer_outcome(happened[rows], records.weights_of(rows)) < MIN_CASES:
        return None
    code = names.get_indexer(examiner)
    model = ExaminerEffects(random_state=records.spec.seed).fit(
        _circumstances(records).iloc[rows],
        happened[rows],
        records.weights_of(rows),
        examiner=code[rows],
        groups=records.units[rows],
    )
    return Examiners(names, code, rows, model)


def averaging_weights(records: Records, rows: np.ndarray, *, efficient: bool = True) -> np.ndarray:
    """Weights for these records under which outcomes are as the average examiner would have recorded them.

    Each outcome keeps its total weight, so the risks keep their size. A row without an outcome weighs 1.
    """
    outcome, examiners = records.outcome[rows], (records.uncorrected or records).fitted_examiners
    weight = np.ones(len(outcome))
    if examiners is None or examiners.model.p_value_ > LEVEL:
        return weight
    raw = examiners.model.offset_weights(
        _circumstances(records).iloc[rows], outcome, examiners.code[rows], efficient=efficient
    )
    sampling = records.weights_of(rows)
    for side in (outcome == 0, outcome == 1):
        if side.any():
            weight[side] = raw[side] / np.average(raw[side], weights=None if sampling is None else sampling[side])
    return weight


def _circumstances(records: Records) -> pd.DataFrame:
    """All that makes rows unlike, also what no candidate may read. An examiner may have worked only in one season."""
    roles = records.roles
    others = [roles.time, roles.score, *roles.sensitive, *roles.decision_only]
    names = dict.fromkeys([*records.features, *(name for name in others if name and name not in records.leaks)])
    return records.frame[list(names)] if names else pd.DataFrame({"none": np.zeros(len(records.frame))})
