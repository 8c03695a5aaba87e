"""The model card: what the model in use, or the existing score, is for, how well it does and where it does not."""

from dataclasses import replace

import numpy as np
import pandas as pd

from audits.checks.model_card.calibration import calibration_figure
from audits.checks.model_card.drivers import NO_DRIVERS, drivers_figure, drivers_of
from audits.checks.model_card.segments import by_group, weak_segments
from audits.checks.model_card.subject import Subject, facts, limits, statements, subjects_of
from audits.evidence import ModelEvidence
from audits.formats import between, number
from audits.measures import auc_on, has_both_outcomes, rate_on
from audits.results import Format, Listing, Result, combined
from audits.user_model import ModelError
from riskmodels.metrics.diagnostics import MIN_CASES
from riskmodels.metrics.gains import gains, ks_statistic
from riskmodels.metrics.ranking import Estimate

RISKIEST_SHARE = 0.1  # The top decile, as gains tables have it.


def check(evidence: ModelEvidence) -> Result:
    first, *others = (_card(subject, evidence) for subject in subjects_of(evidence))
    return combined("", first, *map(_of_champion, others)) if others else first


def _of_champion(card: Result) -> Result:
    """It follows the card of the user's model, whose exhibits have the same titles."""
    exhibits = tuple(replace(each, title=f"The champion: {each.title.lower()}") for each in card.exhibits)
    findings = tuple(replace(f, summary=f.summary.replace("The model", "The champion", 1)) for f in card.findings)
    return Result(card.lead, findings, exhibits)


def _card(subject: Subject, evidence: ModelEvidence) -> Result:
    try:
        drivers = drivers_of(subject)
    except ModelError:  # Its message may quote a cell.
        why = f"{subject.scorer.called} gave no score for rows with a shuffled column, so its drivers are unknown."
        return replace(_described(subject, evidence, NO_DRIVERS), unanswered=(why,))
    return _described(subject, evidence, drivers)


def _described(subject: Subject, evidence: ModelEvidence, drivers: pd.DataFrame) -> Result:
    records, rows = subject.records, subject.judged
    opening = statements(f"About the {subject.noun}", facts(subject))
    closing = (drivers_figure(subject, drivers), statements("Limits", limits(subject)))
    if not has_both_outcomes(records, rows):
        why = f"fewer than {MIN_CASES} rows that could judge it have the outcome, or lack it."
        why = why if records.roles.outcome else "there is no outcome. Add `outcome: COLUMN` under `columns`."
        return Result(subject.introduction, exhibits=(opening, *closing), omitted=(f"Accuracy is unknown: {why}",))
    overall = auc_on(records, rows, subject.risk)
    findings, segments = weak_segments(subject, list(drivers["y"]), overall)
    interval = "" if np.isnan(overall.low) else f" ({overall.low:.0%} to {overall.high:.0%})"
    return Result(
        f'{subject.introduction} Shown one {_kind_of_row(subject)} with "{records.spec.outcome_name}" and one '
        f"without, it ranks them correctly {overall.value:.0%} of the time{interval}; guessing gets 50%.",
        findings,
        (
            opening,
            _performance(subject, overall),
            _gains(subject),
            *by_group(subject, overall),
            segments,
            calibration_figure(subject, evidence.drawn_outcomes),
            *closing,
        ),
        assumptions=("The recorded outcomes are right, and equally so in every group.",),
    )


def _kind_of_row(subject: Subject) -> str:
    words = subject.records.spec.words
    return words.row if subject.records.tested.all() else f"{words.decision or 'tested'} {words.row}"


def _gains(subject: Subject) -> Listing:
    records, rows = subject.records, subject.judged
    table = gains(records.outcome[rows], subject.risk[rows], records.weights_of(rows))
    headings = {"depth": "Riskiest", "rate": "Cases in this tenth", "captured": "Share of all cases", "lift": "Lift"}
    caption = f"Tenths of the {_kind_of_row(subject)}s. The last two columns count all tenths down to that one."
    formats: dict[str, Format] = dict.fromkeys(headings.values(), "percent")
    return Listing("Gains by decile", table.rename(columns=headings), caption, formats | {"Lift": "decimal"})


def _performance(subject: Subject, overall: Estimate) -> Listing:
    records, rows = subject.records, subject.judged
    case, risk = records.outcome == 1, subject.risk
    thresholds, ranks = np.unique(risk[rows], return_inverse=True)
    counts = np.bincount(ranks, records.weights_of(rows))
    share_from = counts[::-1].cumsum()[::-1] / counts.sum()
    top = rows & (risk >= thresholds[np.abs(share_from - RISKIEST_SHARE).argmin()])
    kind = _kind_of_row(subject)
    riskiest = f"the riskiest {records.mean(top, rows):.0%} of {kind}s"

    def share(of: np.ndarray, among: np.ndarray) -> tuple[Estimate, Format]:
        return rate_on(records, among, of), "percent"

    measures: dict[str, tuple[Estimate, Format]] = {"AUC": (overall, "auc")}
    if "auc_everyone" in (metrics := subject.scorer.metrics):
        everyone = Estimate(metrics["auc_everyone"], np.nan, metrics["auc_everyone_low"], metrics["auc_everyone_high"])
        measures["AUC over everyone, with the untested estimated"] = (everyone, "auc")
    gini = Estimate(2 * overall.value - 1, np.nan, 2 * overall.low - 1, 2 * overall.high - 1)
    ks = Estimate(ks_statistic(records.outcome[rows], risk[rows], records.weights_of(rows)))
    measures |= {
        "Gini": (gini, "auc"),
        "KS, between cases and other rows": (ks, "auc"),
        f"Cases among all {kind}s": share(case, rows),
        f"Cases among {riskiest}": share(case, top),
        f"Share of the known cases that are in {riskiest}": share(top, rows & case),
    }
    if subject.scorer.is_probability:
        measures[f"Mean predicted risk of all {kind}s"] = (Estimate(records.mean(risk, rows)), "percent")
    table = [
        (
            name,
            number(estimate.value, style),
            "" if np.isnan(estimate.low) else between(estimate.low, estimate.high, style),
        )
        for name, (estimate, style) in measures.items()
    ]
    return Listing(
        "Overall performance",
        pd.DataFrame(table, columns=["Measure", "Estimate", "95% interval"]),
        f"On {rows.sum():,} {'held-out ' if subject.is_ours else ''}rows with a known outcome.",
    )
