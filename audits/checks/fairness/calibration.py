"""Whether the existing score means the same in every group."""

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.isotonic import IsotonicRegression

from audits.checks.fairness.score import ExistingScore
from audits.checks.fairness.tables import TOO_SMALL, group_listing, intervals, named, stacked
from audits.formats import between
from audits.measures import calibration_on
from audits.results import Figure, Finding, Format, Listing, Result
from audits.scorers import existing_scorer
from riskmodels.metrics.group_rates import group_rates
from riskmodels.metrics.ranking import auc

MOST_CURVES = 4  # More bands in one panel hide each other.
LEVEL = 0.01  # The gap is only ever a note, so it takes no share of the false alarms.
SMALLEST_OFFSET = 0.03  # In a large table any offset is beyond chance. Under three points, few decisions would change.


def calibration_by_group(score: ExistingScore) -> Result:
    offsets = _offsets(score)
    findings = [found for name in score.records.sensitive for found in _furthest_off(score, name, offsets[name])]
    return Result("", tuple(findings), (_figure(score, offsets), _listing(stacked(offsets).query("n > 0"))))


def _furthest_off(score: ExistingScore, attribute: str, table: pd.DataFrame) -> list[Finding]:
    """Only a note: where outcome rates differ, a score cannot both treat groups alike and mean the same in each."""
    table = table.query("judged")
    offset = (table["rate"] - table["expected"]).abs()
    error = np.sqrt(table["expected"] * (1 - table["expected"]) / table["effective_n"])
    clear = offset[(offset >= SMALLEST_OFFSET) & (offset > ndtri(1 - LEVEL / 2 / max(len(table), 1)) * error)]
    if clear.empty:
        return []
    group = clear.idxmax()
    rate, low, high, expected = table.loc[group, ["rate", "low", "high", "expected"]]
    summary = (
        f"{score.name} {'overstates' if rate < expected else 'understates'} the risk of {named(attribute, group)}: "
        f"{'' if score.records.tested.all() else 'among the tested, '}{rate:.1%} have "
        f"{score.records.spec.outcome_name} ({between(low, high, 'percent')}), against {expected:.1%} of everyone "
        "with the same scores."
    )
    action = "Find out why a score means something else in this group, before one threshold is used for all."
    evidence = {"level": group, "rate": rate, "low": low, "high": high, "expected": expected}
    evidence["direction"] = "overstates" if rate < expected else "understates"
    return [Finding("calibration_gap", "info", attribute, summary, action, evidence, clear.max())]


def _offsets(score: ExistingScore) -> dict[str, pd.DataFrame]:
    """Each group's outcome rate, and the rate `expected` of it from everyone with the same scores.

    A probability also has the rate that it `promised`.
    """
    records, known = score.records, score.known
    expected = np.full(len(known), np.nan)
    risk, cases, weight = score.risk[known], records.outcome[known], records.weights_of(known)
    curve = IsotonicRegression(increasing=not auc(cases, risk, weight) < 0.5)
    expected[known] = curve.fit(risk, cases, weight).predict(risk)
    outcome = np.where(known, records.outcome, np.nan)
    means = {"expected": expected}
    if (scorer := existing_scorer(records)) and scorer.is_probability:
        means["promised"] = np.where(known, scorer.risk, np.nan)
    return {
        name: group_rates(outcome, values, records.entities, weight=records.weights).assign(
            **{column: group_rates(rows, values, weight=records.weights)["rate"] for column, rows in means.items()}
        )
        for name, values in score.groups.items()
    }


def _figure(score: ExistingScore, offsets: dict[str, pd.DataFrame]) -> Figure:
    records, curves = score.records, []
    for attribute, values in records.sensitive.items():
        for group in offsets[attribute].query("judged").nlargest(MOST_CURVES, "n").index:
            rows = score.known & (values == group).to_numpy()
            curve = calibration_on(records, rows, score.points)
            curves.append(curve.rename(columns={"score": "x", "rate": "y"}).assign(series=group, panel=attribute))
    caption = "Where the curves coincide, a score means the same in each group. The largest groups, with 95% bands."
    frame = pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()
    return Figure(
        "lines",
        "What a score means in each group",
        frame,
        caption,
        score.name,
        f"Share with {records.spec.outcome_name}",
        y_format="percent",
    )


def _listing(table: pd.DataFrame) -> Listing:
    columns = {
        "Outcome rate": table["rate"],
        "Interval": intervals(table, "percent"),
        **({"Expected from scores": table["promised"]} if "promised" in table else {}),
        "All with such scores": table["expected"],
    }
    caption = (
        "Rows with a known outcome. The last column is the outcome rate of everyone with the same scores: where it "
        f"lies above the 95% interval, the score ranks the group as riskier than it is. {TOO_SMALL}."
    )
    formats: dict[str, Format] = {name: "percent" for name in columns if name != "Interval"}
    return group_listing("Calibration by group and intersection", table, columns, formats, caption, folded=True)
