"""The search for a less discriminatory alternative: a model about as accurate as the one in use, and more even.

Both give the good result to the same share of rows. One model is picked on the validation rows, and only that one is
tested, on the held-out rows, so the search itself needs no correction.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audits.checks.fairness.impact import matters
from audits.checks.fairness.score import ExistingScore
from audits.checks.fairness.tables import named
from audits.checks.trade_off.capacity import label
from audits.evidence import ModelEvidence
from audits.false_alarms import SHARES
from audits.formats import between, number, percent
from audits.measures import critical_t, has_both_outcomes, lead_on
from audits.results import Finding, Result
from audits.scorers import Candidate
from expectations.messages import counted, shown
from riskmodels.metrics.allocation import top_share
from riskmodels.metrics.group_rates import clear_gaps, group_rates
from riskmodels.metrics.missing_outcomes import auc_draws
from riskmodels.metrics.ranking import Z_95, Estimate, auc_difference, cluster_codes, standard_error
from riskmodels.metrics.weights import as_weights

CODE = "fairer_alternative"
AS_ACCURATE = 0.01  # Of AUC: about what another sample of training rows would change.
SURELY_WITHIN = 0.02  # Twice that must be ruled out, so that a few rows cannot pass for equal accuracy.
LEAST_CLOSED = 0.25  # Of the gap. In a large table any sliver of it is beyond chance.
FEWEST_ROWS = 30  # Of each group, in both sets of rows. With fewer, the normal approximation is poor.
LEVEL = 0.05  # Of the steps that cannot raise a warning alone: choosing the gap, and bounding the loss of accuracy.


@dataclass(frozen=True)
class Gap:
    attribute: str
    behind: str
    ahead: str


@dataclass(frozen=True)
class Trial:
    """A candidate against the score in use, on some rows."""

    model: Candidate
    share: float
    """That gets the good result from either."""
    before: tuple[float, float]
    """How often the group behind and the group ahead get it from the score in use."""
    after: tuple[float, float]
    closed: Estimate
    """How much narrower the gap is. One that has turned round counts by its size."""
    accuracy: Estimate
    """Its AUC less that of the score in use."""
    harms_others: bool

    @property
    def is_promising(self) -> bool:
        """By the estimates alone."""
        enough = self.closed.value >= LEAST_CLOSED * (self.before[1] - self.before[0])
        return enough and self.accuracy.value >= -AS_ACCURATE and not self.harms_others

    def margin(self, closed_by: float, accurate_by: float) -> float:
        """In standard errors, how far it clears the nearer of its two tests, given their critical values."""
        errors = np.fmax([self.closed.error, self.accuracy.error], 1e-9)
        scores = np.array([self.closed.value, self.accuracy.value + SURELY_WITHIN]) / errors
        return float(np.nan_to_num((scores - [closed_by, accurate_by]).min(), nan=-np.inf))


def fairer_alternative(evidence: ModelEvidence, score: ExistingScore) -> Result:
    records = evidence.records
    picking, testing = records.validation & score.scored, records.held_out & score.scored
    models = [point for model in evidence.candidates if not model.barred for point in (model, *model.frontier)]
    if not (models and has_both_outcomes(records, picking) and has_both_outcomes(records, testing)):
        why = "A fairer alternative was not sought: there is no candidate, or too few scored rows to compare one on."
        return Result(unsought=(CODE,), unanswered=(why,))
    if not (gaps := _gaps(score)):
        return Result(f"{score.name} has no clear gap that matters at its cut-off, so no fairer model was sought.")
    if not (gaps := [gap for gap in gaps if all(_has_both(score, gap, rows) for rows in (picking, testing))]):
        why = (
            f"A fairer alternative was not sought: that takes {FEWEST_ROWS} validation and held-out rows of each group."
        )
        return Result(unsought=(CODE,), unanswered=(why,))

    critical = critical_t(records, testing, SHARES[CODE]), critical_t(records, testing, LEVEL)
    tried = [(gap, _trial(score, gap, model, picking, None)) for gap in gaps for model in models]
    gap, picked = max(tried, key=lambda each: (each[1].is_promising, each[1].margin(*critical)))
    drawn = None if evidence.drawn_outcomes is None else evidence.drawn_outcomes[:, testing[records.held_out]]
    trial = _trial(score, gap, picked.model, testing, drawn)
    confirmed = trial.is_promising and trial.margin(*critical) > 0
    return Result(findings=(_finding(score, gap, trial, len(models), confirmed=confirmed),))


def _gaps(score: ExistingScore) -> list[Gap]:
    """For each attribute, its surest gap that matters. The held-out rows have no say."""
    records, gaps = score.records, []
    favoured = np.where(records.held_out, np.nan, score.favoured)
    for name, groups in records.sensitive.items():
        rates = group_rates(favoured, groups, records.entities, weight=records.weights)
        found = clear_gaps(rates, matters, LEVEL)
        if len(found):
            sizes = (rates["effective_n"][found[side]].to_numpy() for side in ("group", "other"))
            surest = np.argmax((found["other_rate"] - found["rate"]) / np.sqrt(sum(1 / size for size in sizes)))
            gaps.append(Gap(str(name), *found.iloc[surest][["group", "other"]]))
    return gaps


def _has_both(score: ExistingScore, gap: Gap, rows: np.ndarray) -> bool:
    records = score.records
    rates = group_rates(
        score.favoured[rows], records.sensitive[gap.attribute][rows], records.entities_of(rows), FEWEST_ROWS
    )
    return bool(rates["judged"][[gap.behind, gap.ahead]].all())


def _trial(score: ExistingScore, gap: Gap, model: Candidate, rows: np.ndarray, drawn: np.ndarray | None) -> Trial:
    records = score.records
    weight, share = as_weights(records.weights_of(rows), rows.sum()), records.mean(score.favoured, rows)
    priority = -model.risk[rows] if records.spec.fairness.is_good(safe=True) else model.risk[rows]
    old, new = score.favoured[rows], top_share(priority, share, weight)
    groups = records.sensitive[rows]
    # A group's rate is the product of these with the results.
    behind, ahead = (weight * (groups[gap.attribute] == name).to_numpy() for name in (gap.behind, gap.ahead))
    behind, ahead = behind / behind.sum(), ahead / ahead.sum()
    change = old - new if (ahead - behind) @ new >= 0 else old + new
    influence = ahead * (change - ahead @ change) - behind * (change - behind @ change)
    closed = _estimate((ahead - behind) @ change, standard_error(influence, cluster_codes(records.entities_of(rows))))
    accuracy = lead_on(records, rows, model.risk, score.risk)
    if drawn is not None:
        # Among the tested, a score that chose them ranks worse than it is. So the less favourable figure counts.
        entities, risks = records.entities_of(rows), (model.risk[rows], score.risk[rows])
        leads = auc_draws(drawn, risks[0], weight) - auc_draws(drawn, risks[1], weight)
        error = np.hypot(leads.std(), auc_difference(drawn[0], *risks, groups=entities, weight=weight).error)
        accuracy = min(accuracy, _estimate(leads.mean(), error), key=lambda each: each.low)
    before, after = ((float(behind @ good), float(ahead @ good)) for good in (old, new))
    return Trial(model, share, before, after, closed, accuracy, _harms_others(old, new, groups, weight))


def _harms_others(old: np.ndarray, new: np.ndarray, groups: pd.DataFrame, weight: np.ndarray) -> bool:
    """Whether any attribute is left with a gap that matters, and that is wider than the widest before."""
    before, after = (
        [
            rate
            for _, values in groups.items()
            if len(rate := group_rates(good, values, weight=weight).query("judged")["rate"])
        ]
        for good in (old, new)
    )
    widest = max((np.ptp(rate) for rate in before), default=0)
    return any(matters(rate.min(), rate.max()) and np.ptp(rate) > widest for rate in after)


def _estimate(value: float, error: float) -> Estimate:
    return Estimate(float(value), float(error), value - Z_95 * error, value + Z_95 * error)


def _finding(score: ExistingScore, gap: Gap, trial: Trial, searched: int, *, confirmed: bool) -> Finding:
    closed, accuracy, width = trial.closed, trial.accuracy, trial.before[1] - trial.before[0]
    ratios = [behind / ahead if ahead else np.nan for behind, ahead in (trial.before, trial.after)]
    figures = (
        f"With {percent(trial.share)} {score.good_result} either way, it takes the impact ratio of "
        f'{named(gap.attribute, gap.behind)} to "{shown(gap.ahead)}" from {number(ratios[0], "decimal")} to '
        f"{number(ratios[1], 'decimal')}, narrowing a gap of {100 * width:.0f} points by "
        f"{between(100 * closed.low, 100 * closed.high, 'count')}. Its AUC differs by {number(accuracy.value, 'auc')} "
        f"({between(accuracy.low, accuracy.high, 'auc')}). These are 95% intervals, on rows that did not pick it."
    )
    evidence = {"level": gap.behind, "compared_with": gap.ahead, "model": trial.model.name, "searched": searched}
    evidence |= {"share": trial.share, "ratio": ratios[0], "alternative_ratio": ratios[1]}
    evidence |= {"gap_closed": closed.value, "gap_closed_low": closed.low, "gap_closed_high": closed.high}
    evidence |= {"auc_difference": accuracy.value, "auc_low": accuracy.low, "auc_high": accuracy.high}
    if confirmed:
        summary = f"Another model ({label(trial.model).lower()}) is about as accurate as {score.name}, and more even."
        action = f"Adopt such a model, or record what {score.name} is needed for that this one would not serve."
        return Finding(CODE, "warning", gap.attribute, f"{summary} {figures}", action, evidence, closed.value)
    if ruled_out := accuracy.high < -AS_ACCURATE or closed.high < LEAST_CLOSED * width:
        verdict = "With 95% confidence it is no such model, though one that was not tried may be."
    else:
        verdict = "It widens another gap." if trial.harms_others else "More rows might yet show it to be one."
    summary = (
        f"Of {counted(searched, 'model')}, none was shown to be as accurate as {score.name} and clearly more even. "
        f"The most promising: {label(trial.model).lower()}. {figures} {verdict}"
    )
    return Finding("alternative_sought", "info", gap.attribute, summary, "", evidence | {"ruled_out": bool(ruled_out)})
