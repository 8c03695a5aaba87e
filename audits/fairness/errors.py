"""Whom the existing score gets wrong: error rates by group."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from audits.fairness.calibration import calibration_by_group
from audits.fairness.score import ExistingScore
from audits.fairness.tables import TOO_SMALL, between, combined, group_listing, intervals, named, stacked
from audits.formats import ABSENT, number
from audits.results import Finding, Format, Listing, Result
from audits.selection import outcome_draws
from riskmodels.metrics.group_rates import clear_gaps, group_rates
from riskmodels.metrics.ranking import auc_estimate

FALSE_ALARMS = 0.003
ONE_IN_A_THOUSAND = ndtri(0.999)
BACKWARDS_AUC = 0.49
SMALLEST_GAP = 0.05
FEWEST_OUTCOMES = 20
# Draws times rows, which bounds the memory of the estimate for everyone.
MOST_DRAWN_OUTCOMES = 20_000_000
KINDS = {
    "fpr": ("False positive rate", "without {} are marked as risky"),
    "fnr": ("False negative rate", "with {} are marked as safe"),
}


Tables = dict[str, dict[str, pd.DataFrame]]
"""For `fpr` and `fnr`, a table for each attribute and intersection."""


def error_rates(score: ExistingScore) -> Tables:
    """Without outcomes every rate is NaN."""
    return {
        kind: {
            name: group_rates(wrong, values, score.records.entities, FEWEST_OUTCOMES)
            for name, values in score.groups.items()
        }
        for kind, wrong in _mistakes(score).items()
    }


def errors(score: ExistingScore, rates: dict[str, pd.DataFrame], wrong: Tables) -> Result:
    records = score.records
    known = records.observed & ~np.isnan(score.points)
    if not known.any():
        reason = (
            "no scored row has an outcome yet." if records.roles.outcome else "add `outcome: COLUMN` under `columns`."
        )
        return Result(omitted=(f"Error rates and calibration need outcomes: {reason}",))
    everyone = _for_everyone(score)
    findings = _direction(score, known)
    for attribute in records.sensitive.columns:
        for kind in KINDS:
            findings += _error_gap(score, attribute, kind, rates[attribute], wrong, everyone)
    table = stacked(rates).query("n > 0")
    single = table["attribute"].isin(records.sensitive.columns)
    exhibits = (
        _error_listing(score, "by attribute", table[single], wrong, everyone),
        _error_listing(score, "by intersection", table[~single], wrong, everyone),
    )
    parts = Result("", tuple(findings), exhibits), calibration_by_group(score, known)
    if records.tested.all():
        return combined("", *parts)
    lead = f"Error rates and calibration cover only the tested, {records.tested.mean():.0%} of the rows."
    if not everyone:
        return combined(lead, *parts)
    assumption = (
        "Error rates for everyone fill in the untested from a model of who was tested, in which a score means the "
        "same in every group. They are only as right as that model."
    )
    return combined(lead, *parts, Result("An estimate for everyone stands beside them.", assumptions=(assumption,)))


def _mistakes(score: ExistingScore) -> dict[str, np.ndarray]:
    outcome = score.records.outcome
    return {
        "fpr": np.where(outcome == 0, 1 - score.favoured, np.nan),
        "fnr": np.where(outcome == 1, score.favoured, np.nan),
    }


def _for_everyone(score: ExistingScore) -> Tables:
    """Each error rate with the untested filled in, as groups by draws; empty if all were tested."""
    records = score.records
    rows = ~np.isnan(score.points) & ~records.pending
    if records.tested[rows].all():
        return {}
    draws = int(np.clip(MOST_DRAWN_OUTCOMES // rows.sum(), 20, 200))
    chances = outcome_draws(records, rows, pd.DataFrame({"existing": score.risk[rows]}), draws=draws)
    cases = pd.DataFrame((np.random.default_rng(records.spec.seed).random(chances.shape, dtype=np.float32) < chances).T)
    safe = score.favoured[rows, None] == 1
    counted = {"fpr": (~cases & ~safe, ~cases), "fnr": (cases & safe, cases)}
    return {
        kind: {
            name: wrong.groupby(values.array, observed=False).sum() / among.groupby(values.array, observed=False).sum()
            for name, values in score.groups[rows].items()
        }
        for kind, (wrong, among) in counted.items()
    }


def _direction(score: ExistingScore, known: np.ndarray) -> list[Finding]:
    records = score.records
    fit = auc_estimate(records.outcome[known], score.risk[known], groups=records.entities_of(known))
    cases = records.outcome[known].sum()
    if (
        min(cases, known.sum() - cases) < FEWEST_OUTCOMES
        or not fit.value + ONE_IN_A_THOUSAND * fit.error < BACKWARDS_AUC
    ):
        return []
    taken, other = ("better", "riskier") if score.higher_is_better else ("riskier", "better")
    summary = (
        f"The outcome contradicts the direction of {score.name}. A higher score was taken to be {taken}, but "
        f"{'' if records.tested.all() else 'among the tested, '}the rows that it marks as safe have "
        f"{records.roles.outcome} more often (AUC {fit.value:.2f}, {between(fit.low, fit.high, 'decimal')}). "
        "Its impact ratios and error rates may be the wrong way round."
    )
    action = (
        f"If a higher score is {other}, write `score: {{column: {score.name}, higher: {other}}}`. If the outcome is a "
        "good event, name the bad one as its `positive`. Otherwise the score is worse than chance."
    )
    evidence = {"auc": fit.value, "low": fit.low, "high": fit.high}
    return [Finding("score_direction", "warning", score.name, summary, action, evidence, 0.5 - fit.value)]


def _matters(right: Any, other_right: Any) -> Any:
    return other_right - right >= SMALLEST_GAP


def _error_gap(
    score: ExistingScore, attribute: str, kind: str, rates: pd.DataFrame, by_kind: Tables, everyone: Tables
) -> list[Finding]:
    records, wrong = score.records, by_kind[kind][attribute][rates["judged"]]
    right = wrong.assign(rate=1 - wrong["rate"], low=1 - wrong["high"])
    gaps = clear_gaps(right, _matters, FALSE_ALARMS / len(KINDS) / len(records.sensitive.columns))
    if gaps.empty:
        return []
    group, other = gaps["group"].iloc[0], gaps["other"].iloc[0]
    worse, better = wrong.loc[group], wrong.loc[other]
    summary = (
        f"{score.name} errs more for {named(attribute, group)}: {worse['rate']:.1%} of those "
        f"{KINDS[kind][1].format(records.roles.outcome)} ({between(worse['low'], worse['high'], 'percent')}), "
        f'against {better["rate"]:.1%} for "{other}".'
    )
    evidence = {"level": group, "compared_with": other, "rate": worse["rate"], "other_rate": better["rate"]}
    # Testing groups by different standards opens a gap among the tested all by itself.
    holds = bool(records.tested.all())
    if everyone:
        drawn = everyone[kind][attribute]
        holds = (drawn.loc[group] - drawn.loc[other]).quantile(0.025) >= SMALLEST_GAP
    if not records.tested.all():
        for_everyone = "is estimated to remain" if holds else "is not established"
        summary += f" That is among the tested; for everyone, the gap {for_everyone}."
    if not _owed_to_the_score(rates, [by_kind[each][attribute]["rate"] for each in KINDS], group, other):
        holds = False
        summary += " But it is not shown to select groups unevenly: the gap can follow from their outcomes alone."
    action = "Weigh the harm of this kind of error. Where groups' outcome rates differ, no score evens out every kind."
    code = KINDS[kind][0].lower().replace(" rate", " gap").replace(" ", "_")
    return [
        Finding(
            code, "warning" if holds else "info", attribute, summary, action, evidence, worse["rate"] - better["rate"]
        )
    ]


def _owed_to_the_score(rates: pd.DataFrame, errors: list[pd.Series], group: str, other: str) -> bool:
    """Whether it selects groups unevenly, or makes both kinds of error more often for this one.

    Where outcome rates differ, even a score that is independent of the groups trades one kind for the other.
    """
    uneven = len(clear_gaps(rates, np.less, FALSE_ALARMS)) > 0
    return uneven or all(rate[group] >= rate[other] for rate in errors)


def _error_listing(
    score: ExistingScore,
    which: str,
    table: pd.DataFrame,
    wrong: Tables,
    everyone: Tables,
) -> Listing:
    columns: dict[str, object] = {}
    formats: dict[str, Format] = {}
    for (kind, (heading, _)), among in zip(KINDS.items(), ("Without outcome", "With outcome"), strict=True):
        rates = stacked(wrong[kind]).loc[table.index]
        columns |= {among: rates["n"], heading: _with_intervals(rates)}
        formats[among] = "count"
        if everyone:
            drawn = pd.concat(everyone[kind], ignore_index=True).loc[table.index]
            spread = drawn.quantile([0.5, 0.025, 0.975], axis=1).T.set_axis(["rate", "low", "high"], axis=1)
            columns[f"{heading}, everyone"] = _with_intervals(spread)
    caption = (
        f"A false positive lacks {score.records.roles.outcome} but got the bad result; a false negative has it but got "
        f"the good one. Intervals are 95%. {TOO_SMALL}."
    )
    if not score.records.tested.all():
        caption += (
            " Counts and rates cover only the tested; those for everyone are estimates."
            if everyone
            else " Counts and rates cover only the tested."
        )
    return group_listing(f"Error rates {which}", table, columns, formats, caption, folded=which != "by attribute")


def _with_intervals(rates: pd.DataFrame) -> list[str]:
    texts = zip(rates["rate"], intervals(rates, "percent"), strict=True)
    return [ABSENT if np.isnan(rate) else f"{number(rate, 'percent')} ({interval})" for rate, interval in texts]
