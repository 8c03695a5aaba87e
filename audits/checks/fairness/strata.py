"""The same rates within each stratum, since pooling strata can hide a gap or invent one."""

from dataclasses import dataclass
from itertools import repeat

import pandas as pd

from audits.checks.fairness.impact import comparable, matters
from audits.checks.fairness.score import ExistingScore
from audits.checks.fairness.tables import NO_BENCHMARK, group_listing, named, ratio_intervals, stacked
from audits.false_alarms import SHARES
from audits.results import Finding, Format, Listing, Result
from riskmodels.metrics.group_rates import clear_gaps, group_rates, impact_ratios, stratified_gap
from riskmodels.metrics.groups import as_groups, in_stratum
from riskmodels.metrics.ranking import Estimate

MOST_STRATA = 300  # Each is tested and listed on its own, which takes time. The test over all strata uses every one.


@dataclass(frozen=True)
class Split:
    """One attribute's rates, pooled and in each of the largest strata."""

    score: ExistingScore
    attribute: str
    strata: pd.Series
    pooled: pd.DataFrame
    by_stratum: dict[str, pd.DataFrame]

    def adjusted(self, group: str, other: str, level: float) -> tuple[float, float, Estimate]:
        """Two groups' rates and their difference, comparing like with like."""
        values, entities = self.score.groups[self.attribute], self.score.records.entities
        sides = ((values == group).to_numpy(), (values == other).to_numpy())
        strata, weight = self.strata.cat.codes.to_numpy(), self.score.records.weights
        return stratified_gap(self.score.favoured, *sides, strata, entities, level, weight)


def within_strata(score: ExistingScore, rates: dict[str, pd.DataFrame], gaps: dict[str, pd.DataFrame]) -> Result:
    records, within = score.records, score.records.spec.fairness.within
    if within is None:
        omitted = "Rates within strata, such as jobs or offices: add `fairness.within: COLUMN`."
        return Result(omitted=(omitted,), unsought=("pooling_hides_gap", "pooling_invents_gap"))
    strata = as_groups(records.frame[within], records.weights)[within]
    rows_of = strata.groupby(strata, observed=True).indices
    kept = strata.value_counts(sort=False).nlargest(MOST_STRATA).index.sort_values()
    findings, tables = [], {}
    for attribute, values in records.sensitive.drop(columns=within, errors="ignore").items():
        by_stratum = {
            stratum: impact_ratios(
                group_rates(
                    score.favoured[rows], values.iloc[rows], records.entities_of(rows), weight=records.weights_of(rows)
                )
            )
            for stratum, rows in ((stratum, rows_of[stratum]) for stratum in kept)
        }
        split = Split(score, attribute, strata, rates[attribute], by_stratum)
        level = SHARES["strata"] / len(records.sensitive.columns)
        inside = _gaps_inside(split, level)
        findings += _invented(split, gaps.get(attribute), inside) + _hidden(split, inside)
        tables[attribute] = stacked(by_stratum, "stratum").set_index("group")
    exhibits = (_listing(score, within, stacked(tables).query("n > 0")),) if tables else ()
    lead = (
        f"Only the {MOST_STRATA} largest strata of {within} are compared one by one."
        if len(kept) < len(rows_of)
        else ""
    )
    return Result(lead, tuple(findings), exhibits)


def _gaps_inside(split: Split, level: float) -> pd.DataFrame:
    """Clear gaps in single strata, and over all strata together, which small strata cannot show one by one."""
    tested = {stratum: rates for stratum, rates in split.by_stratum.items() if comparable(rates)}
    found = [
        (f'where {split.strata.name} is "{stratum}"', stratum, *gap)
        for stratum, rates in tested.items()
        for gap in clear_gaps(rates, matters, level / 2 / len(tested)).itertuples(index=False)
    ]
    judged = split.pooled.query("judged").sort_values("n", ascending=False, kind="stable").index
    for group in judged[1:]:
        rate, largest_rate, gap = split.adjusted(group, judged[0], level / 2 / (len(judged) - 1))
        behind, ahead = sorted([(rate, group), (largest_rate, judged[0])])
        if (gap.high < 0 or gap.low > 0) and matters(behind[0], ahead[0]):
            found.append(
                (f"among rows of the same {split.strata.name}", None, behind[1], behind[0], ahead[1], ahead[0])
            )
    return pd.DataFrame(found, columns=["where", "stratum", "group", "rate", "other", "other_rate"])


def _hidden(split: Split, inside: pd.DataFrame) -> list[Finding]:
    """A gap inside that is too small to matter once pooled, and at most half its size."""
    pooled, other_pooled = (split.pooled["rate"][inside[side]].to_numpy() for side in ("group", "other"))
    size = (inside["other_rate"] - inside["rate"]).astype(float)
    hidden = size[~matters(pooled, other_pooled) & (other_pooled - pooled <= size / 2)]
    if hidden.empty:
        return []
    gap = inside.loc[hidden.idxmax()]
    overall = split.pooled["rate"][[gap["group"], gap["other"]]].tolist()
    summary = (
        f"Pooling hides a gap: {gap['where']}, {gap['rate']:.0%} of {named(split.attribute, gap['group'])} "
        f'{split.score.fare(good=True)}, against {gap["other_rate"]:.0%} of "{gap["other"]}", more than chance '
        f"explains. Over all rows it is {overall[0]:.0%} against {overall[1]:.0%}."
    )
    action = f"Judge {split.score.name} within each {split.strata.name}, not by the pooled rates."
    evidence = {
        "level": gap["group"],
        "compared_with": gap["other"],
        "stratum": gap["stratum"] if pd.notna(gap["stratum"]) else None,
        "rate": gap["rate"],
        "other_rate": gap["other_rate"],
    }
    return [Finding("pooling_hides_gap", "warning", split.attribute, summary, action, evidence, hidden.max())]


def _invented(split: Split, gaps: pd.DataFrame | None, inside: pd.DataFrame) -> list[Finding]:
    """Every pooled gap is clearly smaller within strata: at most half its size, and too small to matter."""
    if gaps is None or set(gaps["group"]) & set(inside["group"]):
        return []
    adjusted = [split.adjusted(gap.group, gap.other, 0.05) for gap in gaps.itertuples()]
    for (rate, other_rate, gap), pooled in zip(adjusted, gaps["rate"] - gaps["other_rate"], strict=True):
        if matters(rate, other_rate) or not (gap.value >= pooled / 2 and gap.low > pooled):
            return []
    (group, pooled, other, other_pooled), (rate, other_rate, gap) = gaps.iloc[0], adjusted[0]
    within = split.strata.name
    summary = (
        f"Pooling invents a gap. Over all rows, {pooled:.0%} of {named(split.attribute, group)} "
        f'{split.score.fare(good=True)}, against {other_pooled:.0%} of "{other}". Among rows of the same {within} it '
        f"is {rate:.0%} against {other_rate:.0%} "
        f"(a difference of {100 * gap.low:+.0f} to {100 * gap.high:+.0f} points)."
    )
    action = f"Ask why the groups are spread so differently over {within}, and whether that is itself fair."
    evidence = {"level": group, "compared_with": other, "rate": rate, "other_rate": other_rate}
    return [
        Finding("pooling_invents_gap", "warning", split.attribute, summary, action, evidence, other_pooled - pooled)
    ]


def _listing(score: ExistingScore, within: str, table: pd.DataFrame) -> Listing:
    columns = {
        "Selection rate": score.good(table["rate"]),
        **({} if score.selection_is_good else {"Not selected": table["rate"]}),
        "Impact ratio": table["ratio"],
        "Ratio interval": ratio_intervals(table),
        "Judged": table["judged"],
    }
    formats: dict[str, Format] = {"Selection rate": "percent", "Not selected": "percent", "Impact ratio": "decimal"}
    labelled = table.assign(attribute=list(map(in_stratum, table["attribute"], repeat(within), table["stratum"])))
    caption = f"Impact ratios compare groups within one stratum, with 95% intervals. {NO_BENCHMARK}."
    title = f"Selection rates within each {within}"
    return group_listing(title, labelled, columns, formats, caption, folded=True, of_selection=tuple(columns))
