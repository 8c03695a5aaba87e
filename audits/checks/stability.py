"""Counterfactual features beside all features and the stable ones alone, on the latest period."""

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.data.split import HELD_OUT_SHARE, latest
from audits.evidence import ModelEvidence
from audits.formats import with_interval
from audits.measures import auc_on, has_both_outcomes, lead_on
from audits.results import Figure, Finding, Guide, Result, Skip
from audits.scorers import Candidate
from audits.training.samples import require_training
from audits.training.shift_roles import shift_roles
from expectations.messages import listed
from riskmodels.metrics.ranking import Estimate

TITLES = {"boosted": "All features", "stable_only": "Stable features only", "counterfactual": "Counterfactual features"}
RIVALS = {"boosted": "all features", "stable_only": "the stable features alone"}


def check(evidence: ModelEvidence) -> Result:
    records = evidence.records
    stable, proxies = shift_roles(records)
    require_training(records)
    models = {model.name: model for model in evidence.candidates if model.name in TITLES}
    if absent := [title.lower() for name, title in TITLES.items() if name not in models]:
        raise Skip(f"The comparison needs candidates that were not fitted: {listed(absent)}.")
    if not has_both_outcomes(records, records.held_out):
        raise Skip("Too few held-out rows have the outcome to compare the candidates.")
    by_time = records.time is not None and latest(records.time, ~records.pending, HELD_OUT_SHARE).any()
    rows = records.held_out & records.observed
    periods = {"Training period": records.validation & records.observed, "Latest period": rows}
    leads = {name: lead_on(records, rows, models["counterfactual"].risk, models[name].risk) for name in RIVALS}
    summary = (
        f"On {'the latest period' if by_time else 'held-out records'}, counterfactual features do "
        f"{'; and '.join(_compared(lead, RIVALS[name]) for name, lead in leads.items())}."
    )
    details = {
        "auc": {name: model.metrics["auc"] for name, model in models.items()},
        "lead_over": {
            name: {"estimate": lead.value, "low": lead.low, "high": lead.high} for name, lead in leads.items()
        },
    }
    no_shift = "A test under shift: the held-out rows are not from a later period. Add `time: COLUMN` under `columns`."
    return Result(
        f"Three models were compared on {rows.sum():,} held-out records, taking {listed(stable)} as stable and "
        f"{listed(proxies)} as proxies.",
        (Finding("counterfactual_features", "info", None, summary, _action(leads), details),),
        (_aucs(records, models, periods if by_time else {"Held-out rows": rows}), _leads(leads)),
        _assumptions(records),
        () if by_time else (no_shift,),
    )


def _compared(lead: Estimate, rival: str) -> str:
    word = "better than" if lead.low > 0 else "worse than" if lead.high < 0 else "neither clearly better nor worse than"
    return f"{word} {rival}, a difference in AUC of {with_interval(lead.value, lead.low, lead.high, 'auc')}"


def _action(leads: dict[str, Estimate]) -> str:
    if all(lead.low > 0 for lead in leads.values()):
        return (
            "Find out what changed in the features that are not stable, and prefer counterfactual features till then."
        )
    if leads["stable_only"].high < 0:
        return "Review the proxies under `shift`: what they say about the stable features does not carry over."
    return "No change is called for: this period gives no clear reason to prefer counterfactual features."


def _aucs(records: Records, models: dict[str, Candidate], periods: dict[str, np.ndarray]) -> Figure:
    points = []
    for name, title in TITLES.items():
        for period, rows in periods.items():
            if has_both_outcomes(records, rows):
                auc = auc_on(records, rows, models[name].risk)
                points.append({"y": title, "series": period, "x": auc.value, "low": auc.low, "high": auc.high})
    caption = "No model was fitted on these records. Lines are 95% intervals."
    return Figure("intervals", "AUC by choice of features", pd.DataFrame(points), caption, "AUC", x_format="auc")


def _leads(leads: dict[str, Estimate]) -> Figure:
    points = [
        {"y": f"Over {RIVALS[name]}", "x": lead.value, "low": lead.low, "high": lead.high}
        for name, lead in leads.items()
    ]
    return Figure(
        "intervals",
        "The lead of counterfactual features",
        pd.DataFrame(points),
        "Each difference is taken on the same held-out records. Lines are 95% intervals.",
        "Difference in AUC",
        x_format="auc",
        guides=(Guide("x", 0.0, label="No difference"),),
    )


def _assumptions(records: Records) -> tuple[str, ...]:
    roles = (
        "The spec's word is taken for which features are stable. One period says little about another kind of shift."
    )
    tested = (
        "The AUCs cover the tested only. The model with all features also learned from them alone, the other two from "
        "everyone where the model of past decisions could be fitted."
    )
    return (roles, tested) if records.roles.decision else (roles,)
