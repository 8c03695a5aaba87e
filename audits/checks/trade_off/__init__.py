"""Accuracy against parity: the frontier, its price at capacity, and the proxies that make it necessary."""

from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd

from audits.checks.fairness.score import ExistingScore
from audits.checks.fairness.tables import NO_SENSITIVE, TOO_SMALL, parity_listing
from audits.checks.trade_off.alternative import fairer_alternative
from audits.checks.trade_off.capacity import Capacity
from audits.checks.trade_off.price import (
    choices_listing,
    groups_listing,
    lowest_ratios_listing,
    price_finding,
    uneven_selection,
)
from audits.checks.trade_off.proxies import proxies
from audits.data.records import Records
from audits.evidence import ModelEvidence
from audits.measures import has_both_outcomes, parity_on, plain_auc_on
from audits.results import Figure, Finding, Guide, Listing, Result, Skip, combined
from audits.scorers import Candidate, Existing
from audits.training.limit import breach

FAIR_FAMILIES = ("fair_boost", "fair_boost_recent", "scaff")
FAIRER_BY = 0.01  # Of sensitive AUC. A model that is hardly fairer has no price worth stating.


def check(evidence: ModelEvidence) -> Result:
    if evidence.records.sensitive.columns.empty:
        raise Skip(NO_SENSITIVE)
    try:
        trade_off = _trade_off(evidence)
    except Skip as skip:
        if not evidence.records.features:
            raise
        why, spec = (f"The trade-off between accuracy and fairness: {skip}",), evidence.records.spec
        trade_off = Result(unsought=("limit_not_met",))
        trade_off = (
            replace(trade_off, unanswered=why)
            if spec.asks_for_model or spec.fairness.max_sensitive_auc
            else replace(trade_off, omitted=why)
        )
    return combined("", trade_off, _alternative(evidence), proxies(evidence.records))


def _alternative(evidence: ModelEvidence) -> Result:
    if not evidence.existing:
        return Result()
    if not evidence.records.spec.asks_for_model:
        return Result(unsought=("fairer_alternative",))
    return fairer_alternative(evidence, ExistingScore.of(evidence.records, evidence.existing[0]))


def _trade_off(evidence: ModelEvidence) -> Result:
    records = evidence.records
    if not evidence.candidates:
        raise Skip("No model was fitted. That takes `train: true` and an `outcome` under `columns`.")
    if not has_both_outcomes(records, records.held_out):
        raise Skip("Too few held-out rows have the outcome to compare models.")
    points = [point for model in evidence.candidates for point in (model, *model.frontier) if _is_measured(point)]
    if not points:
        raise Skip(f"{TOO_SMALL}, and the held-out rows have no two larger ones. Merge groups, or add rows.")
    # Picked on the validation rows, or the luck of the held-out rows would count towards the price.
    known = records.validation & records.observed
    best = max(points, key=lambda point: plain_auc_on(records, known, point.risk))
    capacity = Capacity(evidence, next(filter(_is_measured, evidence.existing), best))
    chosen = next((model for model in (evidence.in_use, evidence.challenger) if model and _is_measured(model)), None)
    fair = [point for point in points if point.name in FAIR_FAMILIES]
    compared = _distinct(chosen, capacity.reference)
    every = _distinct(*compared, best, *filter(_is_measured, evidence.compared), *fair)
    priced = _priced(evidence, capacity, chosen)
    findings = [price_finding(capacity, priced)] if priced else []
    if chosen and chosen is evidence.in_use:
        findings += uneven_selection(capacity, chosen)
    exhibits: tuple[Figure | Listing, ...] = (
        _frontier(records, _distinct(*points, chosen, *evidence.existing), chosen, evidence.role_of(chosen)),
        choices_listing(capacity, every, chosen),
        lowest_ratios_listing(capacity, every),
        *(groups_listing(capacity, model, folded=model is not compared[0]) for model in compared),
        parity_listing(
            f"How far groups are told apart: {compared[0].title.lower()}",
            parity_on(records, records.held_out, compared[0].risk, intersect=True),
        ),
    )
    return Result(
        _lead(capacity, chosen), (*_limit_out_of_reach(evidence), *findings), exhibits, _assumptions(evidence)
    )


def _is_measured(model: Candidate | Existing) -> bool:
    return not np.isnan([model.metrics["auc"], model.metrics["sensitive_auc"]]).any()


def _distinct(*models: Candidate | Existing | None) -> list[Candidate | Existing]:
    return list({id(model): model for model in models if model}.values())


def _priced(evidence: ModelEvidence, capacity: Capacity, chosen: Candidate | None) -> Candidate | None:
    """The chosen model if it is a fair one; else the best fair candidate, as the alternative."""
    fair = [model for model in evidence.candidates if model.name in FAIR_FAMILIES and _is_measured(model)]
    model = (
        chosen
        if chosen and chosen.name in (*FAIR_FAMILIES, "champion")
        else max(fair, key=lambda model: model.metrics["auc"], default=None)
    )
    fairer = model and model.metrics["sensitive_auc"] <= capacity.reference.metrics["sensitive_auc"] - FAIRER_BY
    return model if fairer else None


def _lead(capacity: Capacity, chosen: Candidate | None) -> str:
    reference, limit = capacity.reference.metrics, capacity.records.spec.fairness.max_sensitive_auc
    lead = (
        f"Costs are reckoned against {capacity.reference_name}, with a held-out AUC of "
        f"{reference['auc']:.3f} at a sensitive AUC of {reference['sensitive_auc']:.3f}."
    )
    if isinstance(capacity.reference, Candidate):
        lead += " It was fixed beforehand on the validation rows, so another may be a little ahead of it here."
    if chosen and chosen is not capacity.reference:
        lead += (
            f" The {capacity.evidence.role_of(chosen)} ({chosen.title.lower()}) has {chosen.metrics['auc']:.3f} at "
            f"{chosen.metrics['sensitive_auc']:.3f}."
        )
    if limit is None:
        return f"{lead} No `fairness.max_sensitive_auc` is set, so this is only reported."
    return f"{lead} The limit is {limit:g}."


def _limit_out_of_reach(evidence: ModelEvidence) -> list[Finding]:
    records = evidence.records
    breaches = list(takewhile(bool, (breach(records, model) for model in evidence.models)))
    if len(breaches) < len(evidence.models):
        return []
    fairest = min(gaps.sensitive_auc for gaps in breaches if gaps)
    summary = (
        f"No model meets the fairness limit of {records.spec.fairness.max_sensitive_auc:g} on rows that are new to it. "
        f"The fairest has a sensitive AUC of {fairest:.3f}, which is above it by more than chance."
    )
    action = "Drop the strongest proxies from the features, look for a shift, or choose a limit from the trade-off."
    return [Finding("limit_not_met", "warning", None, summary, action, {"sensitive_auc": fairest}, fairest - 0.5)]


def _frontier(records: Records, points: list[Candidate | Existing], chosen: Candidate | None, role: str) -> Figure:
    rows = [
        {
            "series": point.title,
            "x": point.metrics["sensitive_auc"],
            "y": point.metrics["auc"],
            "label": role if point is chosen else "",
            "flagged": point is chosen,
        }
        for point in points
    ]
    limit = records.spec.fairness.max_sensitive_auc
    return Figure(
        "lines",
        "Accuracy against fairness",
        pd.DataFrame(rows).dropna().sort_values("x", kind="stable"),
        "On held-out rows. Up is more accurate and left is fairer.",
        "Sensitive AUC",
        "AUC",
        "auc",
        "auc",
        (Guide("x", limit, label=f"Limit, {limit:g}"),) if limit else (),
    )


def _assumptions(evidence: ModelEvidence) -> tuple[str, ...]:
    meaning = (
        "Fairness here means that groups get alike scores. Where their outcomes truly differ, that costs accuracy."
    )
    untested = "Cases and outcome rates at capacity fill in the untested from a model of who was tested."
    sampled = [
        f"Each tree of the {model.title.lower()} learned from its own sample of about {rows:,} of the fitting rows."
        for model in evidence.candidates
        if (rows := model.settings.get("rows_per_tree"))
    ]
    return (meaning, *sampled) if evidence.drawn_outcomes is None else (meaning, untested, *sampled)
