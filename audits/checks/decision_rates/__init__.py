"""Plain figures on past decisions: how often each group was chosen, and what that found. They need no model."""

import numpy as np
import pandas as pd

from audits.checks.decision_rates.outcome_test import outcome_test
from audits.checks.decision_rates.rates import Rates, chosen_as
from audits.checks.fairness.tables import (
    MOST_DRAWN,
    MOST_LISTED,
    NO_SENSITIVE,
    group_listing,
    intervals,
    largest,
    stacked,
)
from audits.data.records import Records
from audits.evidence import Evidence
from audits.formats import percent
from audits.results import Figure, Finding, Format, Listing, Result, Skip, combined
from expectations.messages import counted, listed
from riskmodels.metrics.group_rates import SMALLEST_SHARE
from riskmodels.metrics.groups import FEWEST_SHOWN, MIN_ROWS, UNKNOWN
from riskmodels.metrics.outcome_test import chosen_more

LEVEL = 0.05  # At which a gap is called clear. That is only a note, so it takes no share of the false alarms.
TOO_SMALL = f"Groups with under {SMALLEST_SHARE:.0%} of the rows, and under {MIN_ROWS}, are too small to compare"


def check(evidence: Evidence) -> Result:
    records = evidence.records
    if records.roles.decision is None:
        raise Skip("No column says who was tested. Add one under `columns`, as in `decision: inspected`.")
    if not records.roles.sensitive:
        raise Skip(NO_SENSITIVE)
    columns = [Rates.of(records, name) for name in records.sensitive]
    findings = tuple(_finding(records, rates) for rates in columns)
    uneven = [finding.subject for finding in findings if finding.size]
    words = records.spec.words
    lead = f"How often {words.rows} were {words.chosen} clearly differs by {listed(uneven)}."
    if not uneven:
        comparable = any(rates.comparable for rates in columns)
        lead = f"No group was clearly {words.chosen} much more often than another." if comparable else f"{TOO_SMALL}."
    chosen, hits = (stacked({each.attribute: getattr(each, kind) for each in columns}) for kind in ("chosen", "hits"))
    exhibits = (_figure(records, chosen, hits), _listing(records, chosen, hits))
    return combined(lead, Result(findings=findings, exhibits=exhibits), outcome_test(records, columns))


def _finding(records: Records, rates: Rates) -> Finding:
    evidence = {"groups": {name: _figures(records, rates, name) for name in largest(rates.chosen, MOST_LISTED).index}}
    gaps, judged = chosen_more(rates.chosen, LEVEL), rates.chosen.query("judged")["rate"]
    if not rates.comparable:
        summary = f"No two groups of {rates.attribute} are large enough to compare how often they were chosen."
        return Finding("decision_rates", "info", rates.attribute, summary, evidence=evidence)
    if gaps.empty:
        summary = (
            f"Groups of {rates.attribute} were {chosen_as(records)} {percent(judged.min())} to "
            f"{percent(judged.max())} of the time, and no gap is both large and beyond chance. That does not show "
            "equal treatment: the groups may differ in risk."
        )
        if small := len(rates.chosen.query("n > 0 and not judged").index.drop(UNKNOWN, errors="ignore")):
            summary += f" Too small to compare: {counted(small, 'other group')}."
        return Finding("decision_rates", "info", rates.attribute, summary, evidence=evidence)
    more, less = gaps.loc[gaps["gap"].idxmax(), ["more", "less"]]
    summary = (
        f"{rates.in_words(records, more, less)} This shows who was chosen more, but not by itself unfair treatment: "
        "the groups may differ in risk."
    )
    size = 1 - judged[less] / judged[more]
    return Finding("decision_rates", "info", rates.attribute, summary, evidence=evidence, size=size)


def _figures(records: Records, rates: Rates, group: str) -> dict[str, float]:
    """A rate of a handful of rows would tell on them, so it is left undefined."""
    figures: dict[str, float] = {"n": int(rates.chosen["n"][group])}
    tables = {"decision": rates.chosen} | ({"hit": rates.hits} if records.roles.outcome else {})
    for kind, table in tables.items():
        row = table.loc[group]
        names = {f"{kind}_rate": "rate", f"{kind}_low": "low", f"{kind}_high": "high"}
        figures |= {key: row[name] if row["n"] >= FEWEST_SHOWN else np.nan for key, name in names.items()}
    return figures


def _left_out(records: Records) -> str:
    counts = {
        "tested at random, which nobody chose": records.random.sum(),
        "without a decision yet": np.isnan(records.decision).sum(),
    }
    parts = [f"{counted(int(count), 'row')} {why}" for why, count in counts.items() if count]
    return f" Left out: {'; '.join(parts)}." if parts else ""


def _figure(records: Records, chosen: pd.DataFrame, hits: pd.DataFrame) -> Figure:
    drawn = largest(chosen[chosen["judged"]], MOST_DRAWN).index
    among = f"With {records.spec.outcome_name}, among the {records.spec.words.chosen}"
    panels = {f"Share {chosen_as(records)}": chosen, among: hits}
    table = stacked({title: rates.loc[drawn] for title, rates in panels.items()}, "panel")
    table = table[table["n"] >= FEWEST_SHOWN]
    frame = table.assign(y=table["attribute"] + ": " + table["group"], x=table["rate"])
    caption = f"Plain rates with 95% intervals. They allow for no other difference between the groups. {TOO_SMALL}."
    return Figure(
        "intervals", "Who was chosen", frame[["panel", "y", "x", "low", "high"]], caption, "Share", x_format="percent"
    )


def _listing(records: Records, chosen: pd.DataFrame, hits: pd.DataFrame) -> Listing:
    columns: dict[str, object] = {"Chosen": chosen["rate"], "Interval": intervals(chosen, "percent")}
    formats: dict[str, Format] = {"Chosen": "percent"}
    caption = f"Intervals are 95%.{_left_out(records)}"
    if records.roles.outcome:
        enough = hits[["rate", "low", "high"]].where(hits["n"] >= FEWEST_SHOWN, axis=0)
        columns |= {
            "Known outcomes": hits["n"],
            "Hit rate": enough["rate"],
            "Its interval": intervals(enough, "percent"),
        }
        formats |= {"Known outcomes": "count", "Hit rate": "percent"}
        caption = (
            f"The hit rate is the share with {records.spec.outcome_name} among the chosen, once settled. {caption}"
        )
    return group_listing("Decisions by group", chosen, columns, formats, caption, of_selection=("Chosen", "Interval"))
