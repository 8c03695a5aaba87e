"""The price of fairness in the reader's terms: cases per 1,000 actions, and who is chosen."""

import numpy as np
import pandas as pd

from audits.checks.fairness.impact import FOUR_FIFTHS
from audits.checks.fairness.tables import group_listing, intervals, judged_only, named, ratio_intervals, stacked
from audits.checks.trade_off.capacity import Capacity, label
from audits.formats import between, with_interval
from audits.results import Finding, Format, Listing
from audits.scorers import Candidate, Existing, Scorer
from audits.training.limit import breach
from riskmodels.metrics.group_rates import clear_gaps

UNEVEN_LEVEL = 0.002  # Only a note, so it takes no share of the false alarms. But it stands on the first screen.


def price_finding(capacity: Capacity, model: Candidate) -> Finding:
    reference, cases, price = capacity.reference, capacity.cases(model), capacity.price(model)
    gaps = [point.metrics["sensitive_auc"] for point in (reference, model)]
    ratios = [_lowest_ratio(capacity, point) for point in (reference, model)]
    summary = (
        f"A fairer model ({label(model).lower()}) {'would let through' if capacity.approves else 'would find'} "
        f"{1000 * cases.value:.0f} cases per 1,000 {capacity.actions}, against "
        f"{1000 * (cases.value - price.value):.0f} for {capacity.reference_name} "
        f"(between {_more_or_fewer(price.low)} and {_more_or_fewer(price.high)}). "
        f"It takes the sensitive AUC from {gaps[0]:.3f} to {gaps[1]:.3f}"
    )
    summary += (
        "." if np.isnan(ratios).any() else f", and the lowest impact ratio from {ratios[0]:.2f} to {ratios[1]:.2f}."
    )
    action = "Choose the point on the trade-off that you can defend, and set `fairness.max_sensitive_auc` to match."
    evidence = {
        "model": model.name,
        "against": reference.name,
        "cases_per_1000": 1000 * cases.value,
        "difference_per_1000": 1000 * price.value,
    }
    evidence |= {"low": 1000 * price.low, "high": 1000 * price.high, "capacity": capacity.records.capacity}
    return Finding("price_of_fairness", "info", None, summary, action, evidence)


def _more_or_fewer(per_action: float) -> str:
    return f"{abs(1000 * per_action):.0f} {'more' if per_action > 0 else 'fewer'}"


def uneven_selection(capacity: Capacity, model: Candidate) -> list[Finding]:
    """A limit on the whole ranking does not bind its top. A model that keeps the limit has no fault: this is info."""
    tables, findings = capacity.shares(model), []
    for attribute, rates in tables.items():
        gaps = clear_gaps(rates, lambda rate, other: rate < FOUR_FIFTHS * other, UNEVEN_LEVEL / len(tables))
        for group, rate, other, other_rate in gaps.head(1).itertuples(index=False):
            worse_off = group if capacity.is_benefit else other
            summary = (
                f"Choosing {capacity.rule}, the champion takes {other_rate:.1%} of {named(attribute, other)} but "
                f'{rate:.1%} of "{group}" ({between(rates["low"][group], rates["high"][group], "percent")}). '
                f'Being {capacity.actions} is a {"benefit" if capacity.is_benefit else "burden"}, so "{worse_off}" '
                "fares worse."
            )
            action = "Check that the gap is justified, or set a lower `fairness.max_sensitive_auc`."
            evidence = {"level": group, "compared_with": other, "ratio": rate / other_rate, "worse_off": worse_off}
            size = 1 - rate / other_rate
            findings.append(Finding("uneven_selection", "info", attribute, summary, action, evidence, size))
    return findings


def choices_listing(capacity: Capacity, models: list[Candidate | Existing], chosen: Candidate | None) -> Listing:
    cases_heading = f"Cases per 1,000 {capacity.actions}"
    frame = pd.DataFrame(
        {
            "Model": label(model) + (f" ({capacity.evidence.role_of(model)})" if model is chosen else ""),
            "AUC": model.metrics["auc"],
            "Sensitive AUC": model.metrics["sensitive_auc"],
            "Group KS": model.metrics["group_ks"],
            cases_heading: 1000 * capacity.cases(model).value,
            f"Against {capacity.reference_name}": _price_text(capacity, model),
            "Lowest impact ratio": _lowest_ratio(capacity, model),
            "Limit": _standing(capacity, model),
        }
        for model in _fairest_last(models)
    )
    formats: dict[str, Format] = {"AUC": "auc", "Sensitive AUC": "auc", cases_heading: "count"}
    formats |= {"Group KS": "auc", "Lowest impact ratio": "decimal"}
    caption = (
        f"Each model chooses {capacity.rule}. {capacity.meaning} "
        f"{'Fewer' if capacity.approves else 'More'} cases are better. Brackets hold 95% intervals. The fairest models "
        "come last."
    )
    if capacity.evidence.existing:
        caption += " The existing model or score chooses that share too, so its ratio is not that at its own cut-off."
    return Listing("What each choice costs", frame.dropna(axis=1, how="all"), caption, formats)


def lowest_ratios_listing(capacity: Capacity, models: list[Candidate | Existing]) -> Listing:
    pairs = {label(model): _widest_pair(capacity, model) for model in _fairest_last(models)}
    table = pd.concat(pairs, names=["model"]).reset_index(level="model")
    share = f"Share {capacity.good_result}"
    headings = {"model": "Model", "attribute": "Attribute", "group": "Group", "rate": share, "ratio": "Impact ratio"}
    return Listing(
        "The rates behind each lowest impact ratio",
        table[list(headings)].rename(columns=headings).reset_index(drop=True),
        "For each model, the group that fares worst and the one that it is compared with.",
        {share: "percent", "Impact ratio": "decimal"},
        folded=True,
    )


def _fairest_last(models: list[Candidate | Existing]) -> list[Candidate | Existing]:
    return sorted(models, key=lambda model: -model.metrics["sensitive_auc"])


def groups_listing(capacity: Capacity, model: Scorer, *, folded: bool) -> Listing:
    table = stacked(capacity.rates(model))
    table[["risk", "outcome"]] = pd.concat(capacity.calibration(model), ignore_index=True)
    table, left_out = judged_only(table)
    chosen, good = stacked(capacity.shares(model)).loc[table.index], capacity.good_result.capitalize()
    columns = {
        "Selection rate": chosen["rate"],
        "Rate interval": intervals(chosen, "percent"),
        **({} if capacity.is_benefit else {good: table["rate"]}),
        "Impact ratio": table["ratio"],
        "Ratio interval": ratio_intervals(table),
        "Mean risk": table["risk"],
        "Outcome rate": table["outcome"],
    }
    formats: dict[str, Format] = dict.fromkeys(["Selection rate", good, "Mean risk", "Outcome rate"], "percent")
    formats["Impact ratio"] = "decimal"
    if not model.is_probability:
        del columns["Mean risk"]
    caption = (
        f"The model chooses {capacity.rule}. {capacity.meaning} Where groups' outcome rates differ, a fair "
        f"model's mean risk is too high for one and too low for another.{left_out}"
    )
    title = f"Who is chosen: {label(model).lower()}"
    return group_listing(title, table, columns, formats, caption, folded=folded)


def _lowest_ratio(capacity: Capacity, model: Scorer) -> float:
    return float(_widest_pair(capacity, model)["ratio"].min())


def _widest_pair(capacity: Capacity, model: Scorer) -> pd.DataFrame:
    """The group with the lowest impact ratio and its benchmark; empty where no two can be compared."""
    table = stacked(capacity.rates(model)).query("judged").dropna(subset="ratio").sort_values("ratio", kind="stable")
    table = table[table["attribute"].duplicated(keep=False)]
    return table[table["attribute"] == table["attribute"].iloc[0]].iloc[[0, -1]] if len(table) else table


def _price_text(capacity: Capacity, model: Scorer) -> str:
    if model is capacity.reference:
        return "0"
    price = capacity.price(model)
    return with_interval(1000 * price.value, 1000 * price.low, 1000 * price.high, "count")


def _standing(capacity: Capacity, model: Candidate | Existing) -> str | None:
    limit = capacity.records.spec.fairness.max_sensitive_auc
    if limit is None:
        return None
    if breach(capacity.records, model):
        return "broken"
    return "met" if model.metrics["sensitive_auc"] <= limit else "within chance"
