"""Whom the existing score selects: rates and impact ratios by group and intersection. None of it needs an outcome."""

from typing import Any

import numpy as np
import pandas as pd

from audits.checks.fairness.score import ExistingScore
from audits.checks.fairness.tables import (
    MOST_DRAWN,
    NO_BENCHMARK,
    group_listing,
    intervals,
    largest,
    named,
    ratio_intervals,
    stacked,
)
from audits.false_alarms import SHARES
from audits.formats import between
from audits.results import Figure, Finding, Format, Guide, Listing, Result
from expectations.messages import listed, shown
from riskmodels.metrics.group_rates import clear_gaps, impact_ratios
from riskmodels.metrics.groups import crossings

FOUR_FIFTHS = 0.8  # The rule of the US Uniform Guidelines on Employee Selection Procedures.
ACTION = (
    "Find out whether the gap is justified by what the score is for, and whether another threshold or model "
    "would serve as well with a smaller one."
)


def matters(rate: Any, other_rate: Any) -> Any:
    """The four-fifths rule on the good result. It is blind to a rare bad result, so twice as often counts too."""
    return (rate < FOUR_FIFTHS * other_rate) | ((1 - rate >= 2 * (1 - other_rate)) & (other_rate - rate >= 0.02))


def comparable(rates: pd.DataFrame) -> bool:
    """Whether a gap could be found at all."""
    return rates["testable"].sum() > 1 and (rates["testable"] & rates["judged"]).any()


def impact_gaps(score: ExistingScore, rates: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The clear gaps of each attribute, and of each intersection whose attributes have none."""
    attributes = list(score.records.sensitive.columns)
    crossed = crossings(attributes)
    # Intersections get as much of the share as one more attribute would.
    level = SHARES["impact"] / (len(attributes) + bool(crossed))
    gaps = {name: clear_gaps(rates[name], matters, level, small_too=True) for name in attributes}
    for name, parts in crossed.items():
        if all(gaps[part].empty for part in parts):
            gaps[name] = clear_gaps(rates[name], matters, level / len(crossed), small_too=True)
    # A finding speaks of its first gap, and a handful of rows must not take the place of a large group there.
    return {
        name: found.iloc[np.argsort(~rates[name]["judged"][found["group"]].to_numpy(), kind="stable")]
        for name, found in gaps.items()
        if len(found)
    }


def impact(
    score: ExistingScore, rates: dict[str, pd.DataFrame], gaps: dict[str, pd.DataFrame], explained: set[str | None]
) -> Result:
    """`explained` names the attributes whose gaps vanish within strata."""
    table = stacked(rates).query("n > 0")
    single = table["attribute"].isin(score.records.sensitive.columns)
    parts = {
        "by attribute": table[table["judged"] & single],
        "by intersection": table[table["judged"] & ~single],
        "of unknown and very small groups": table[~table["judged"]],
    }
    exhibits: list[Figure | Listing] = [_figure(score, parts["by attribute"], gaps)]
    exhibits += [_listing(score, "Selection", which, part, "Selected") for which, part in parts.items()]
    if not np.array_equal(score.selected, score.above_median, equal_nan=True):
        scoring = stacked(score.rates(score.above_median))
        exhibits += [
            _listing(score, "Scoring", which, scoring.loc[part.index], "Above the median")
            for which, part in parts.items()
        ]
    findings = tuple(_finding(score, name, rates[name], found, name in explained) for name, found in gaps.items())
    doubts = tuple(
        doubt for name in score.records.sensitive if name not in gaps for doubt in _doubt(score, name, rates[name])
    )
    return Result(_lead(rates, gaps, doubts), (*findings, *doubts), tuple(exhibits))


def _doubt(score: ExistingScore, attribute: str, rates: pd.DataFrame) -> list[Finding]:
    """A ratio below four fifths that chance could explain accuses no one, and clears no one."""
    below = rates[rates["judged"] & (rates["ratio"] < FOUR_FIFTHS)]
    if below.empty:
        return []
    group = below["ratio_high"].idxmin()
    ratio, low, high = below.loc[group, ["ratio", "ratio_low", "ratio_high"]]
    summary = (
        f"Under {score.name}, {named(attribute, group)} has an impact ratio of {ratio:.2f} "
        f"({between(low, high, 'decimal')}). That is below four fifths, but among all the groups that were compared, "
        "chance could explain it."
    )
    evidence = {"level": group, "compared_with": rates.query("judged")["rate"].idxmax()}
    evidence |= {"ratio": ratio, "low": low, "high": high}
    return [Finding("impact_in_doubt", "info", attribute, summary, "Audit a longer period.", evidence, 1 - ratio)]


def _lead(rates: dict[str, pd.DataFrame], gaps: dict[str, pd.DataFrame], doubts: tuple[Finding, ...]) -> str:
    if gaps:
        return f"The chance of the good result clearly differs by {listed(list(gaps))}."
    if not any(map(comparable, rates.values())):
        return "No two groups are large enough to be compared."
    if doubts:
        return "An impact ratio is below four fifths, but there are too few rows to rule out chance."
    return "No group is shown to fall short of another by a margin that matters."


def _finding(score: ExistingScore, attribute: str, rates: pd.DataFrame, gaps: pd.DataFrame, explained: bool) -> Finding:
    group, rate, other, other_rate = gaps.iloc[0]
    pair = impact_ratios(rates.loc[[group, other]].assign(judged=True)).loc[group]
    good = rate < FOUR_FIFTHS * other_rate
    shares = (rate, other_rate) if good else (1 - rate, 1 - other_rate)
    summary = (
        f"{score.name} puts {named(attribute, group)} at a disadvantage: {shares[0]:.0%} "
        f'{score.fare(good)}, against {shares[1]:.0%} of "{other}". '
        f"{'That is a ratio of' if good else 'For the good result, that is a ratio of'} {pair['ratio']:.2f} "
        f"({between(pair['ratio_low'], pair['ratio_high'], 'decimal')}){', below four fifths' if good else ''}."
    )
    if rates["ratio"][other] < 1:
        best = rates.query("judged")["rate"].idxmax()
        summary += f' Against "{shown(best)}", the group that fares best, it is {rates["ratio"][group]:.2f}.'
    if len(gaps) > 1:
        summary += f" Also behind: {listed(gaps['group'].tolist()[1:], 3)}."
    if explained:
        summary += f" Most of this gap vanishes within each {score.records.spec.fairness.within}."
    evidence = {"level": group, "compared_with": other, "attribute": attribute, "levels": gaps["group"].tolist()}
    evidence |= {"ratio": pair["ratio"], "low": pair["ratio_low"], "high": pair["ratio_high"]}
    subject = attribute if attribute in score.records.sensitive else None
    code = "adverse_impact" if good else "unequal_burden"
    return Finding(code, "info" if explained else "warning", subject, summary, ACTION, evidence, 1 - pair["ratio"])


def _figure(score: ExistingScore, table: pd.DataFrame, gaps: dict[str, pd.DataFrame]) -> Figure:
    behind = {(attribute, group) for attribute, found in gaps.items() for group in found["group"]}
    flagged = np.array([key in behind for key in zip(table["attribute"], table["group"], strict=True)], dtype=bool)
    shown = largest(table.assign(flagged=flagged, order=table["n"] + flagged * table["n"].sum()), MOST_DRAWN, "order")
    frame = pd.DataFrame(
        {
            "y": shown["attribute"] + ": " + shown["group"],
            "x": shown["ratio"],
            "low": shown["ratio_low"].fillna(shown["ratio"]),
            "high": shown["ratio_high"].fillna(shown["ratio"]),
            "flagged": shown["flagged"],
        }
    )
    caption = f"Each group's chance of being {score.good_result}, over the best group's, with 95% intervals."
    caption += " Only flagged and large groups are drawn." if len(shown) < len(table) else ""
    guide = Guide("x", FOUR_FIFTHS, label="Four fifths")
    return Figure(
        "intervals", f"Impact ratios of {score.name}", frame.dropna(), caption, "Impact ratio", guides=(guide,)
    )


def _listing(score: ExistingScore, kind: str, which: str, table: pd.DataFrame, high: str) -> Listing:
    ends = (
        table[["low", "high"]]
        if score.selection_is_good
        else pd.DataFrame({"low": 1 - table["high"], "high": 1 - table["low"]})
    )
    columns = {
        high: table["n"] * table["high_rate"],
        f"{kind} rate": table["high_rate"],
        "Rate interval": intervals(ends, "percent"),
        **({} if score.selection_is_good else {f"Not {high.lower()}": table["rate"]}),
        "Impact ratio": table["ratio"],
        "Ratio interval": ratio_intervals(table),
    }
    formats: dict[str, Format] = {high: "count", f"{kind} rate": "percent", "Impact ratio": "decimal"}
    formats[f"Not {high.lower()}"] = "percent"
    if score.records.weights is not None:
        del columns[high], formats[high]  # Rows of the table times a rate in the population count nothing.
    good = f"{'' if score.selection_is_good else 'not '}{high.lower()}"
    caption = f"The impact ratio is the group's share {good}, over that of the best judged group. Intervals are 95%."
    if not table["judged"].all():
        caption += f" {NO_BENCHMARK}, nor are the unknown."
    title = f"{kind} rates and impact ratios {which}"
    folded = kind == "Scoring" or which != "by attribute"
    return group_listing(title, table, columns, formats, caption, folded=folded, of_selection=tuple(columns))
