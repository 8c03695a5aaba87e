"""How the models rank held-out rows: among the tested, over everyone, and where later outcomes are known."""

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.evidence import ModelEvidence
from audits.false_alarms import SHARES
from audits.formats import with_interval
from audits.measures import auc_on, critical_t, has_both_outcomes
from audits.results import Figure, Finding, Format, Listing, Result, Skip
from audits.scorers import Candidate, Existing
from audits.training.samples import require_training
from riskmodels.metrics.missing_outcomes import auc_bounds

METRICS = {"brier": "Brier score", "log_loss": "Log loss", "sensitive_auc": "Sensitive AUC", "group_ks": "Group KS"}


def check(evidence: ModelEvidence) -> Result:
    records = evidence.records
    if not records.model:
        require_training(records)
    if not (evidence.candidates or records.model) or not has_both_outcomes(records, records.held_out):
        raise Skip("No candidate was fitted, or too few held-out rows have the outcome to compare any.")
    models = [model for model in evidence.compared if not np.isnan(model.metrics["auc"])]
    aucs = pd.DataFrame([row for model in models for row in _aucs(records, model)])
    figure = Figure(
        "intervals",
        "How well each model ranks held-out records",
        aucs if aucs["series"].nunique() > 1 else aucs.drop(columns="series"),
        "AUC is the chance that a record with the outcome is ranked above one without. Lines are 95% intervals.",
        "AUC",
        x_format="auc",
    )
    return Result(
        _lead(evidence, models),
        tuple(_worse_than_chance(evidence)),
        (figure, _comparison(evidence, models), *_over_everyone(evidence, models, aucs)),
        _assumptions(evidence),
        technical=(_names(evidence),) if evidence.candidates else (),
    )


def _lead(evidence: ModelEvidence, models: list[Candidate | Existing]) -> str:
    """Every AUC in a sentence, here and in the promotion and the price of fairness, is on these rows."""
    records, challenger = evidence.records, evidence.challenger
    best = max(models, key=lambda model: (round(model.metrics["auc"], 3), model is challenger))
    lead = (
        f"On {np.sum(records.held_out & records.observed):,} held-out {records.spec.words.rows} with a known outcome, "
        f"the highest AUC of these models is {best.metrics['auc']:.3f} ({best.title.lower()})."
    )
    if challenger and (reason := evidence.promotion.passed_over.get(best.name)):
        lead += (
            f" That model was passed over for {reason}. The {evidence.role_of(challenger)} "
            f"({challenger.title.lower()}) has {challenger.metrics['auc']:.3f}."
        )
    return lead


def _aucs(records: Records, model: Candidate | Existing) -> list[dict[str, object]]:
    metrics = model.metrics
    among = f"Among the {records.spec.words.decision or 'tested'}" if records.roles.decision else "Held-out rows"
    estimates = {among: [metrics["auc"], metrics["auc_low"], metrics["auc_high"]]}
    if "auc_everyone" in metrics:
        estimates["Everyone (estimated)"] = [metrics[f"auc_everyone{end}"] for end in ("", "_low", "_high")]
    random = records.held_out & records.random & records.observed & ~np.isnan(model.risk)
    if has_both_outcomes(records, random):
        auc = auc_on(records, random, model.risk)
        estimates["Tested at random (unbiased)"] = [auc.value, auc.low, auc.high]
    return [
        {"y": model.title, "series": name, "x": x, "low": low, "high": high}
        for name, (x, low, high) in estimates.items()
    ]


def _comparison(evidence: ModelEvidence, models: list[Candidate | Existing]) -> Listing:
    headings = {"auc": "AUC"} | METRICS
    frame = pd.DataFrame([{"Model": m.title} | {headings[key]: m.metrics[key] for key in headings} for m in models])
    reasons = evidence.promotion.passed_over
    frame["Passed over for"] = [reasons.get(model.name, "").replace("`", "") for model in models]
    return Listing(
        "Held-out results",
        frame.dropna(axis=1, how="all"),
        "Higher is better for AUC; lower is better for the rest.",
        dict.fromkeys(headings.values(), "auc"),
    )


def _over_everyone(evidence: ModelEvidence, models: list[Candidate | Existing], aucs: pd.DataFrame) -> list[Listing]:
    records = evidence.records
    if evidence.drawn_outcomes is None:
        return []
    frame = aucs.pivot(index="y", columns="series", values="x").reindex(
        index=aucs["y"].unique(), columns=aucs["series"].unique()
    )
    scored = [records.held_out & ~np.isnan(model.risk) for model in models]
    frame[["Worst case", "Best case"]] = [
        auc_bounds(records.outcome[rows], model.risk[rows], records.weights_of(rows))
        for model, rows in zip(models, scored, strict=True)
    ]
    formats: dict[str, Format] = dict.fromkeys(frame.columns, "auc")
    caption = "The worst and best cases assume nothing about the untested: the AUC over everyone lies between them."
    return [
        Listing(
            "AUC among the tested and over everyone",
            frame.rename_axis(index="Model", columns=None).reset_index(),
            caption,
            formats,
        )
    ]


def _worse_than_chance(evidence: ModelEvidence) -> list[Finding]:
    """Over everyone too, since a sound champion looks poor among the rows that it chose to test."""
    records, model = evidence.records, evidence.in_use
    if model is None:
        return []
    rows = records.held_out & records.observed & ~np.isnan(model.risk)
    if not has_both_outcomes(records, rows) or model.metrics.get("auc_everyone_high", 0) >= 0.5:
        return []
    auc = auc_on(records, rows, model.risk)
    if not auc.value + critical_t(records, rows, SHARES["worse_than_chance"]) * auc.error < 0.5:
        return []
    summary = (
        "The champion ranks new records worse than chance, with an AUC of "
        f"{with_interval(auc.value, auc.low, auc.high, 'auc')}."
    )
    action = "Stop acting on its scores, and look for a change in how the data is recorded."
    details = {"auc": auc.value, "low": auc.low, "high": auc.high}
    return [Finding("worse_than_chance", "critical", None, summary, action, details)]


def _names(evidence: ModelEvidence) -> str:
    names = ", ".join(f"{each.title.lower()} as `{each.name}`" for each in evidence.candidates)
    return f"Programs know the candidates by short names: {names}."


def _assumptions(evidence: ModelEvidence) -> tuple[str, ...]:
    unseen = [
        f"{each.title} was not built on the held-out rows. If it was, it looks better here than it is."
        for each in evidence.existing
    ]
    if evidence.drawn_outcomes is None:
        return tuple(unseen)
    return (
        *unseen,
        "The AUC over everyone fills in the untested from a model of who was tested. Its interval holds only if that "
        "model is right.",
    )
