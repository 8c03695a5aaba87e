"""Whether a group is chosen more often and yet with less success, which is a verdict that needs no anchors."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from audits.checks.decision_rates.rates import Rates
from audits.data.records import Records
from audits.false_alarms import SHARES
from audits.measures import auc_on, has_both_outcomes, rate_on
from audits.results import Finding, Result
from expectations.messages import shown
from riskmodels.design import Design
from riskmodels.encoding import Encoder
from riskmodels.metrics.outcome_test import lower_bars
from riskmodels.selective.prevalence import range_from_random

CODE = "unequal_bar"
MOST_ROWS = 20_000  # Ample for the sign of an association.
CLEAR_LEAN = 0.03
"""Of the AUC, from a half. Less may come from choosing on what is no risk, which lowers the yield of any decision."""
SAY_THE_AIM = "`constraints.prevalence`, or rows tested at random, would show which."


def outcome_test(records: Records, columns: list[Rates]) -> Result:
    if records.roles.outcome is None:
        why = "The outcome test needs an outcome. Add one under `columns`, as in `outcome: violation`."
        return Result(omitted=(why,), unsought=(CODE,))
    if not any(rates.comparable for rates in columns) or not has_both_outcomes(records, ~records.random):
        return Result(omitted=("The outcome test needs two large groups and more known outcomes.",), unsought=(CODE,))
    level = SHARES["outcome_test"] / len(columns)
    found = [
        (rates, seeks, pairs)
        for rates in columns
        for seeks, successes in ((True, rates.hits), (False, rates.hits.assign(rate=1 - rates.hits["rate"])))
        if len(pairs := lower_bars(rates.chosen, successes, level))
    ]
    aim = _seeks_outcome(records) if found else None
    findings = tuple(
        _finding(records, rates, pairs, seeks=seeks, sure=aim is not None)
        for rates, seeks, pairs in found
        if aim in (seeks, None)
    )
    if not findings:
        lead = (
            "No group is both chosen clearly more often and with clearly less success. That test misses most small "
            "biases, so this clears nobody."
        )
        return Result(lead)
    assumption = (
        "The outcome test takes decisions to be about the outcome alone, and one group's risks to lie above or below "
        "another's throughout. It can mislead where decision-makers know much more about one group."
    )
    if aim is None:
        outcome = records.spec.outcome_name
        why = f"The outcome test cannot tell whether decisions seek {outcome} or avoid it. {SAY_THE_AIM}"
        return Result(findings=findings, assumptions=(assumption,), unsought=(CODE,), unanswered=(why,))
    return Result(findings=findings, assumptions=(assumption,))


def _finding(records: Records, rates: Rates, pairs: pd.DataFrame, *, seeks: bool, sure: bool) -> Finding:
    """It is about the group that loses: the one searched on less evidence, or the one refused although safer."""
    loser, other = ("more", "less") if seeks else ("less", "more")
    group, rival = pairs.iloc[0][[loser, other]]
    how = "more often and yields less" if seeks else "less often and does better"
    aim = f"decisions {'seek' if seeks else 'avoid'} {records.spec.outcome_name}"
    summary = (
        f'{rates.in_words(records, group, rival)} So "{shown(group)}" is {records.spec.words.chosen} {how}. '
        f"{'As' if sure else 'If'} {aim}, that points to a {'lower' if seeks else 'higher'} bar for choosing it."
    )
    action = "Find out why the groups are held to different bars. A difference does not by itself show intent."
    evidence = {"level": group, "compared_with": rival, "levels": list(pairs[loser].unique()), "seeks_outcome": seeks}
    return Finding(
        CODE, "warning" if sure else "info", rates.attribute, summary, action, evidence, pairs["gap"].iloc[0]
    )


def _seeks_outcome(records: Records) -> bool | None:
    """Inspectors choose the risky and lenders the safe. None where the rows do not show which."""
    chosen = records.observed & ~records.random
    weights = np.ones(len(chosen)) if records.weights is None else records.weights
    overall = records.spec.constraints.prevalence or range_from_random(records.outcome, records.random, weights)
    hit_rate = rate_on(records, chosen, records.outcome)
    if overall is not None and (hit_rate.low > np.max(overall) or hit_rate.high < np.min(overall)):
        return bool(hit_rate.low > np.max(overall))
    features = [name for name in records.features if name not in records.roles.sensitive]
    if not features:
        return None
    # Otherwise: do the features that get a row chosen go with the outcome among the chosen, or against it?
    rows = records.sample(MOST_ROWS, ~np.isnan(records.decision) & ~records.random)
    encoder = Encoder.fit(X := records.frame[features].iloc[rows])
    terms = Design.fit(encoder).matrix(encoder.codes(X))
    if terms.shape[1] == 0:
        return None
    propensity = np.full(len(chosen), np.nan)
    propensity[rows] = Ridge().fit(terms, records.decision[rows]).predict(terms)
    auc = auc_on(records, chosen & ~np.isnan(propensity), propensity)
    return True if auc.low > 0.5 + CLEAR_LEAN else False if auc.high < 0.5 - CLEAR_LEAN else None
