"""Which candidate is the challenger. Only validation rows decide, so the held-out rows stay a fair test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audits.data.examiners import averaging_weights
from audits.data.records import Records
from audits.measures import has_both_outcomes, parity_of_large_groups, plain_auc_on
from audits.scorers import Candidate
from audits.training.samples import fitting_weights
from audits.training.selection import offset_over_everyone, outcome_draws
from riskmodels.metrics.missing_outcomes import auc_draws
from riskmodels.metrics.monitoring import Offset
from riskmodels.metrics.ranking import Z_95, auc_difference

DRAWS = 100  # All candidates meet the same draws, so these give a difference of AUCs to about 0.0005.
USUALLY_BEST = "boosted_everyone"
"""Drawn outcomes make the ranking noisy, so another candidate must lead this one by a standard error."""
OFF_SIZE = float(np.log(1.25))
"""Odds that are off by a quarter. It is stricter than the gate, so that what is picked seldom fails there."""
LEADS_BY_LUCK = "leading the model that is usually best by no more than luck could explain"
RANKS_WORSE = "ranking the validation rows no better"


@dataclass(frozen=True)
class Pick:
    challenger: Candidate | None
    passed_over: dict[str, str]
    """Why not each of the others, by name, in words that can follow "for"."""


def pick_challenger(records: Records, candidates: tuple[Candidate, ...]) -> Pick:
    """Of those that exceed the fairness limit least, if at all: one of the right size, with the best AUC over everyone.

    Among the tested alone, a model that learned only from them would win, although it is to score all rows.
    """
    eligible = [candidate for candidate in candidates if not candidate.barred]
    reasons = {
        each.name: "breaking `constraints.monotone`" if each.breaks else "resting on a selection model that is unsound"
        for each in candidates
        if each.barred
    }
    if len(eligible) < 2:
        return Pick(next(iter(eligible), None), reasons)
    rows = records.validation
    # Once the relation has changed, older rows would pick the model that suits the past.
    for change in (candidate.change for candidate in eligible if candidate.change):
        rows = rows & change.rows(records)
    outcomes = None
    if has_both_outcomes(records, rows):
        scores = pd.DataFrame({candidate.name: candidate.risk[rows] for candidate in eligible})
        draws = 1 if records.tested[rows].all() else DRAWS
        outcomes = outcome_draws(records, rows, scores, draws, known=records.fitting | records.validation)

    # Or the pick would go to whichever candidate still foresees who will come.
    weight = averaging_weights(records, np.flatnonzero(rows), efficient=False) * fitting_weights(
        records, np.flatnonzero(rows)
    )

    def faults(candidate: Candidate) -> tuple[float, bool]:
        offset = Offset() if outcomes is None else offset_over_everyone(records, rows, candidate.risk, outcomes)
        return _excess(records, candidate), offset.is_clear(OFF_SIZE, Z_95)

    found = [faults(candidate) for candidate in eligible]
    soundest = [candidate for candidate, own in zip(eligible, found, strict=True) if own == min(found)]
    for candidate, (excess, is_off) in zip(eligible, found, strict=True):
        if excess > min(found)[0]:
            reasons[candidate.name] = "not keeping safely within the fairness limit"
        elif is_off > min(found)[1]:
            reasons[candidate.name] = "stating risks that are clearly too high or too low"
    if outcomes is None:
        best = max(soundest, key=lambda candidate: np.nan_to_num(plain_auc_on(records, rows, candidate.risk)))
        return Pick(best, reasons | {each.name: RANKS_WORSE for each in soundest if each is not best})
    aucs = {candidate.name: auc_draws(outcomes, candidate.risk[rows], weight) for candidate in soundest}
    usual = next((candidate for candidate in soundest if candidate.name == USUALLY_BEST), None)

    def merit(candidate: Candidate) -> float:
        if usual is None or candidate is usual:
            return float(aucs[candidate.name].mean())
        luck = auc_difference(
            outcomes[0], candidate.risk[rows], usual.risk[rows], groups=records.entities_of(rows), weight=weight
        )
        lead = aucs[candidate.name] - aucs[usual.name]
        return float(aucs[candidate.name].mean() - np.hypot(lead.std(), np.nan_to_num(luck.error)))

    best = max(soundest, key=merit)
    for each in soundest:
        if each is not best:
            leads = aucs[each.name].mean() > aucs[best.name].mean()
            reasons[each.name] = LEADS_BY_LUCK if leads else RANKS_WORSE
    return Pick(best, reasons)


def _excess(records: Records, candidate: Candidate) -> float:
    limit = records.spec.fairness.max_sensitive_auc
    if limit is None or not records.roles.sensitive:
        return 0.0
    gap = parity_of_large_groups(records, np.where(records.validation, candidate.risk, np.nan))
    # A model tuned to the limit has shown its margin already; asking twice would fail it by chance.
    return float(np.fmax((gap.low if candidate.met_limit else gap.safe_limit) - limit, 0))
