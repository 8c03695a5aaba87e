"""Whom the existing score gets wrong: error rates by group."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from audits.checks.fairness.calibration import calibration_by_group
from audits.checks.fairness.direction import wrong_direction
from audits.checks.fairness.everyone import error_rates_for_everyone
from audits.checks.fairness.score import ExistingScore
from audits.checks.fairness.tables import Tables, group_listing, named, stacked
from audits.false_alarms import SHARES
from audits.formats import between, with_interval
from audits.results import Finding, Format, Listing, Result, combined
from riskmodels.metrics.group_rates import clear_gaps, group_rates

SMALLEST_GAP = 0.05  # In a large table any gap is beyond chance, so it must also be five points wide.
FEWEST_OUTCOMES = 20  # With fewer, one row moves a group's error rate by more than that gap.


class Kind(NamedTuple):
    code: str
    heading: str
    among: str
    mistake: str


KINDS = {
    "fpr": Kind("false_positive_gap", "False positive rate", "Without outcome", "without {} are marked as risky"),
    "fnr": Kind("false_negative_gap", "False negative rate", "With outcome", "with {} are marked as safe"),
}


def error_rates(score: ExistingScore) -> Tables:
    """Without outcomes every rate is NaN."""
    return {
        kind: {
            name: group_rates(wrong, values, score.records.entities, FEWEST_OUTCOMES, weight=score.records.weights)
            for name, values in score.groups.items()
        }
        for kind, wrong in _mistakes(score).items()
    }


def errors(score: ExistingScore, rates: dict[str, pd.DataFrame], wrong: Tables) -> Result:
    records = score.records
    if not score.known.any():
        reason = (
            "no scored row has an outcome yet." if records.roles.outcome else "add `outcome: COLUMN` under `columns`."
        )
        unsought = ("score_direction", *(kind.code for kind in KINDS.values()))
        return Result(omitted=(f"Error rates and calibration need outcomes: {reason}",), unsought=unsought)
    everyone = error_rates_for_everyone(score, rates)
    findings = wrong_direction(score)
    for attribute, kind in product(records.sensitive.columns, KINDS):
        findings += _error_gap(score, attribute, kind, rates[attribute], wrong, everyone)
    table = stacked(rates).query("n > 0")
    single = table["attribute"].isin(records.sensitive.columns)
    exhibits = (
        _error_listing(score, "by attribute", table[single], wrong, everyone),
        _error_listing(score, "by intersection", table[~single], wrong, everyone),
    )
    parts = Result("", tuple(findings), exhibits), calibration_by_group(score)
    if records.tested.all():
        return combined("", *parts)
    lead = f"Error rates and calibration cover only the tested, {records.mean(records.tested):.0%} of the rows."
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
        "fpr": np.where(outcome == 0, 1 - score.marked_safe, np.nan),
        "fnr": np.where(outcome == 1, score.marked_safe, np.nan),
    }


def _matters(right: Any, other_right: Any) -> Any:
    return other_right - right >= SMALLEST_GAP


def _error_gap(
    score: ExistingScore, attribute: str, kind: str, rates: pd.DataFrame, by_kind: Tables, everyone: Tables
) -> list[Finding]:
    records, wrong = score.records, by_kind[kind][attribute][rates["judged"]]
    right = wrong.assign(rate=1 - wrong["rate"], low=1 - wrong["high"])
    gaps = clear_gaps(right, _matters, SHARES["error_rates"] / len(KINDS) / len(records.sensitive.columns))
    if gaps.empty:
        return []
    group, other = gaps["group"].iloc[0], gaps["other"].iloc[0]
    worse, better = wrong.loc[group], wrong.loc[other]
    summary = (
        f"{score.name} errs more for {named(attribute, group)}: {worse['rate']:.1%} of those "
        f"{KINDS[kind].mistake.format(records.spec.outcome_name)} ({between(worse['low'], worse['high'], 'percent')}), "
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
    size = worse["rate"] - better["rate"]
    return [Finding(KINDS[kind].code, "warning" if holds else "info", attribute, summary, action, evidence, size)]


def _owed_to_the_score(rates: pd.DataFrame, errors: list[pd.Series], group: str, other: str) -> bool:
    """Whether it selects groups unevenly, or makes both kinds of error more often for this one.

    Where outcome rates differ, even a score that is independent of the groups trades one kind for the other.
    """
    uneven = len(clear_gaps(rates, np.less, SHARES["error_rates"])) > 0
    return uneven or all(rate[group] >= rate[other] for rate in errors)


def _error_listing(score: ExistingScore, which: str, table: pd.DataFrame, wrong: Tables, everyone: Tables) -> Listing:
    columns: dict[str, object] = {}
    formats: dict[str, Format] = {}
    for kind, (_, heading, among, _) in KINDS.items():
        rates = stacked(wrong[kind]).loc[table.index]
        columns |= {among: rates["n"], heading: _with_intervals(rates)}
        formats[among] = "count"
        if everyone:
            drawn = pd.concat(everyone[kind], ignore_index=True).loc[table.index]
            spread = drawn.quantile([0.5, 0.025, 0.975], axis=1).T.set_axis(["rate", "low", "high"], axis=1)
            columns[f"{heading}, everyone"] = _with_intervals(spread)
    caption = (
        f"A false positive lacks {score.records.spec.outcome_name} but is marked as risky; a false negative has it but "
        f"is marked as safe. Intervals are 95%. A rate among fewer than {FEWEST_OUTCOMES} rows is not judged."
    )
    if not score.records.tested.all():
        caption += (
            " Counts and rates cover only the tested; those for everyone are estimates."
            if everyone
            else " Counts and rates cover only the tested."
        )
    return group_listing(f"Error rates {which}", table, columns, formats, caption, folded=which != "by attribute")


def _with_intervals(rates: pd.DataFrame) -> list[str]:
    return [with_interval(row.rate, row.low, row.high, "percent") for row in rates.itertuples()]
