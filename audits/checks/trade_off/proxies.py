"""The features that stand in for a sensitive column."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from audits.data.records import Records
from audits.formats import between
from audits.results import Finding, Listing, Result
from expectations.messages import listed
from riskmodels.metrics.proxies import proxy_strengths
from riskmodels.metrics.ranking import Z_95

MOST_ROWS = 50_000  # Bounds the time. An AUC of 0.6 is far beyond chance on this many rows.
WEAKEST_PROXY = 0.6  # In a large table nearly every feature tells groups apart a little.
MOST_NAMED = 5  # What one sentence can hold.


def proxies(records: Records) -> Result:
    features = [name for name in records.features if name not in records.roles.sensitive]
    if not features:
        return Result()
    rows = records.sample(MOST_ROWS)
    X, sensitive = records.frame[features].iloc[rows], records.sensitive.iloc[rows]
    table = proxy_strengths(
        X, sensitive, groups=records.units[rows], weight=records.weights_of(rows), random_state=records.spec.seed
    )
    comparisons = len(features) * sensitive.nunique().sum()
    clear = table["auc"] - ndtri(1 - 0.01 / comparisons) * table["error"] > 0.5
    table = table[clear & (table["auc"] >= WEAKEST_PROXY)]
    ends = zip(table["auc"] - Z_95 * table["error"], np.minimum(1, table["auc"] + Z_95 * table["error"]), strict=True)
    table = table.assign(interval=[between(low, high, "decimal") for low, high in ends])
    findings = tuple(_finding(attribute, found) for attribute, found in table.groupby("attribute"))
    lead = "" if findings else "No single feature is shown to be a proxy for a sensitive column."
    if len(rows) < len(records.frame):
        lead += f" Proxies were sought in a sample of {len(rows):,} rows."
    assumption = "Proxies are judged one feature at a time. Several weak ones together can still give a group away."
    return Result(lead.strip(), findings, (_listing(table),), (assumption,))


def _finding(attribute: str, found: pd.DataFrame) -> Finding:
    first = found.iloc[0]
    summary = (
        f"{listed(found['feature'].tolist(), MOST_NAMED)} can stand in for {attribute}. "
        f'Alone, {first["feature"]} tells "{first["group"]}" from the rest with an AUC of {first["auc"]:.2f} '
        f"({first['interval']}), where 0.5 is chance."
    )
    action = (
        f"Leaving {attribute} out does not make a model blind to it. Check that each proxy is needed and justified."
    )
    evidence = {"features": dict(zip(found["feature"], found["auc"], strict=True))}
    return Finding("proxies", "info", attribute, summary, action, evidence, first["auc"] - 0.5)


def _listing(table: pd.DataFrame) -> Listing:
    headings = {
        "attribute": "Sensitive column",
        "feature": "Proxy",
        "group": "Picks out",
        "auc": "AUC",
        "interval": "95% interval",
    }
    strongest = table.groupby("attribute").head(MOST_NAMED).sort_values("attribute", kind="stable")
    caption = (
        f"How well one feature alone picks out a group, on unseen rows. The strongest, from an AUC of {WEAKEST_PROXY}."
    )
    return Listing("Proxies", strongest[list(headings)].rename(columns=headings), caption, {"AUC": "decimal"})
