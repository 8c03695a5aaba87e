"""The audit of an existing score, as it stands: whom it selects and whom it gets wrong, by group."""

import numpy as np
import pandas as pd

from audits.checks.fairness.direction import wrong_direction
from audits.checks.fairness.errors import error_rates, errors
from audits.checks.fairness.impact import comparable, impact, impact_gaps
from audits.checks.fairness.score import ExistingScore
from audits.checks.fairness.strata import within_strata
from audits.checks.fairness.tables import NO_BENCHMARK, NO_SENSITIVE, Tables, parity_listing
from audits.evidence import Evidence
from audits.measures import parity_on
from audits.results import Finding, Listing, Result, Skip, combined
from audits.scorers import existing_scorer, passed_over
from expectations.messages import counted
from riskmodels.metrics.groups import FEWEST_SHOWN, UNKNOWN

ASSUMPTIONS = (
    "A gap between groups shows a difference in results. It does not show its cause, or whether it is justified.",
    "The rate tables follow the layout that New York City's Local Law 144 asks for. They are not an independent bias "
    "audit under that law, and say nothing about compliance with it or any other.",
)


def check(evidence: Evidence) -> Result:
    records = evidence.records
    if (existing := existing_scorer(records)) is None:
        raise Skip("The spec names no existing score to audit. Add `score: COLUMN` under `columns`.")
    score = ExistingScore.of(records, existing)
    if not score.scored.any():
        raise Skip(f"No row has a value for {score.name}. Check `columns.score`.")
    if records.sensitive.columns.empty:
        if backwards := wrong_direction(score):
            return Result(score.direction, tuple(backwards), omitted=(NO_SENSITIVE,))
        raise Skip(NO_SENSITIVE)
    rates, wrong = score.rates(score.selected), error_rates(score)
    gaps = impact_gaps(score, rates)
    strata = within_strata(score, rates, gaps)
    explained = {finding.subject for finding in strata.findings if finding.code == "pooling_invents_gap"}
    overview = Result(
        _unscored(score),
        (
            *_threshold_selects_all_or_none(score),
            *(_group_rates(score, name, rates[name], wrong) for name in records.sensitive),
        ),
        _apart(score),
        ASSUMPTIONS,
        omitted=passed_over(records),
        unanswered=tuple(
            f"Groups of {name} were not compared: it has no two that are large enough."
            for name in records.sensitive
            if not comparable(rates[name])
        ),
    )
    return combined(
        score.direction, impact(score, rates, gaps, explained), errors(score, rates, wrong), strata, overview
    )


def _apart(score: ExistingScore) -> tuple[Listing, ...]:
    """Not for a yes or no, where it would repeat the rates, and give away the rate of everyone else."""
    if len(np.unique(score.points[score.scored])) <= 2:
        return ()
    gaps = parity_on(score.records, score.scored, score.risk, intersect=True)
    return (parity_listing(f"How far {score.name} tells groups apart", gaps),)


def _unscored(score: ExistingScore) -> str:
    count = int((~score.scored).sum())
    return f"Left out for want of a score: {counted(count, 'row')}." if count else ""


def _threshold_selects_all_or_none(score: ExistingScore) -> list[Finding]:
    share = np.nanmean(score.selected)
    if 0 < share < 1:
        return []
    summary = (
        f"{'Every' if share else 'No'} row counts as selected by {score.name}, so its rates say nothing about fairness."
    )
    action = "Set `fairness.threshold` to the score at which action is taken, and check that the score varies."
    return [Finding("threshold_out_of_range", "warning", score.name, summary, action)]


def _group_rates(score: ExistingScore, attribute: str, rates: pd.DataFrame, wrong: Tables) -> Finding:
    table = pd.DataFrame(
        {
            "n": rates["n"],
            "selection_rate": rates["high_rate"],
            "fpr": wrong["fpr"][attribute]["rate"],
            "fnr": wrong["fnr"][attribute]["rate"],
            "impact_ratio": rates["ratio"],
        }
    )
    # Findings go to MLflow, and the rate of a handful of rows would tell on its members.
    table.loc[table["n"] < FEWEST_SHOWN, table.columns[1:]] = np.nan
    table["judged"] = rates["judged"]
    judged = table[table["judged"]].sort_values("selection_rate", kind="stable")
    if len(judged) > 1:
        lowest, highest = judged["selection_rate"].iloc[[0, -1]]
        span = f'from {lowest:.0%} of "{judged.index[0]}" to {highest:.0%} of "{judged.index[-1]}"'
        summary = f"By {attribute}, {score.name} selects {span}."
    else:
        summary = f"{attribute} has no two groups large enough to compare."
    if small := len(table.query("n > 0").drop(index=[UNKNOWN, *judged.index], errors="ignore")):
        summary += f" {NO_BENCHMARK}: {small:,} here."
    evidence = {
        "groups": table.astype(object).where(table.notna(), None).to_dict("index"),
        "higher": "better" if score.higher_is_better else "riskier",
        "good_result": score.good_result,
    }
    return Finding("group_rates", "info", attribute, summary, "Read the tables by group and intersection.", evidence)
