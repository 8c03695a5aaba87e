"""Pictures of past decisions."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from audits.checks.testing_policy.departures import FLAGS, Review
from audits.checks.testing_policy.margins import NUMBER_MARGIN, margins
from audits.checks.testing_policy.words import Voice, label
from audits.data.records import Records
from audits.results import Figure, Guide, Listing
from riskmodels.metrics.parity import MIN_ROWS
from riskmodels.metrics.weights import as_weights, effective_size, part
from riskmodels.selective.weights import known, quantiles

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel

MOST_DEPARTURES, MOST_PANELS, MOST_GROUPS, BINS = 24, 3, 6, 10  # What one figure shows legibly.
MIN_BIN_ROWS = 30  # A point on fewer rows is noise, and could describe single records.
CURVE_ROWS, CURVE_DRAWS, GROUP_ROWS = 5000, 60, 200_000  # More would take longer and hardly move a line.


def forest(review: Review, voice: Voice) -> list[Figure | Listing]:
    table = review.table.assign(name=[label(row) for row in review.table.itertuples()])
    table = table[review.exploratory | ~table["anchor"]]
    judged = table[table["leaning"] != "withheld"]
    clearance = judged["clearance"] / margins(judged)
    shown = judged.loc[clearance.nlargest(MOST_DEPARTURES).index].sort_values("estimate", ascending=False)
    frame = shown[["low", "high"]].assign(x=shown["estimate"], y=shown["name"], flagged=shown["verdict"].isin(FLAGS))
    status = (
        "Exploratory: departures"
        if review.exploratory
        else "Withheld: departures"
        if review.obstacles
        else "Departures"
    )
    figure = Figure(
        "intervals",
        f"{status} from a policy that follows the risk",
        frame,
        f"Right of zero, rows are {voice.chosen} more than their risk warrants, relative to {voice.yardstick}. The "
        "intervals allow for the number of comparisons and for the model's misfit. A verdict also needs a departure "
        "beyond 0.1 for a standard deviation of a number, or beyond 0.22 for a level against the rest."
        + (f" These are the {len(shown)} clearest of {len(judged)}." if len(shown) < len(judged) else ""),
        x_label=f"Extra log-odds of being {voice.chosen}",
        guides=(Guide("x", -NUMBER_MARGIN, NUMBER_MARGIN, "Too small to matter"),),
    )
    headings = {"on_risk": "On the risk", "on_decision": "On the decision", "estimate": "Departure"}
    headings |= {"low": "From", "high": "To", "detectable": "Detectable"}
    if review.obstacles:
        # A long list of withheld verdicts says nothing.
        table = table[table["sensitive"] | table.index.isin(shown.index)]
    verdicts = table["verdict"].str.replace("_", " ")
    notes = table["reason"].where(table["leaning"] == "withheld", "") if not review.obstacles else ""
    detail = table[["name", *headings]].round(6).rename(columns={"name": "Feature"} | headings)
    listing = Listing(
        "The groups and the clearest features" if review.obstacles else "Every feature and group",
        detail.assign(Verdict=verdicts, Note=notes),
        "In log-odds, for a standard deviation of a number or for a level against the rest. A departure of the "
        'detectable size would be found four times in five; a smaller one may hide behind "no evidence".',
        dict.fromkeys(headings.values(), "decimal"),
        folded=True,
    )
    return [figure, listing] if len(shown) else [listing] if len(table) else []


def risk_curves(records: Records, model: SelectiveRiskModel, review: Review, voice: Voice) -> list[Figure]:
    """Mean risk along the numbers that matter most, or else along the estimated risk itself."""
    rows = records.sample(CURVE_ROWS)
    frame, sensitive = records.frame.iloc[rows], records.sensitive.iloc[rows]
    fits = {"Everyone, without constraints": model}
    if model.prevalence_ or model.anchors_:
        fits = {"Everyone, with the constraints": model, next(iter(fits)): model.under(prevalence=None, anchors=())}
    risks = {name: fit.risk_draws(frame, draws=CURVE_DRAWS, sensitive_features=sensitive) for name, fit in fits.items()}
    numbers = review.table[review.table["level"].isna()].sort_values("on_risk", key=np.abs, ascending=False)["feature"]
    axes = {
        name: frame[name].to_numpy() for name in numbers if frame[name].dtype == float and frame[name].nunique() > BINS
    }
    axes = dict(list(axes.items())[:MOST_PANELS]) or {"Estimated risk": next(iter(risks.values())).mean(axis=0)}
    outcome, weight, points = records.outcome[rows], records.weights_of(rows), []
    for panel, values in axes.items():
        for inside in _bins(values, weight):
            own, seen = part(weight, inside), inside & np.isfinite(outcome)
            place = {"panel": panel, "x": np.average(values[inside], weights=own)}
            for series, draws in risks.items():
                low, y, high = np.quantile(np.average(draws[:, inside], axis=1, weights=own), [0.025, 0.5, 0.975])
                points.append(place | {"series": series, "y": y, "low": low, "high": high})
            if seen.sum() >= MIN_BIN_ROWS:
                rate = np.average(outcome[seen], weights=part(weight, seen))
                points.append(place | {"series": f"Seen among the {voice.chosen}", "y": rate})
    sampled = f" Drawn from {len(rows):,} of the rows." if len(rows) < len(records.frame) else ""
    caption = f"The gap between the {voice.chosen} and everyone is the effect of selection. Bands are 95% intervals."
    title = f"Risk of {voice.outcome}, {'with and ' if len(fits) > 1 else ''}without the constraints"
    figure = Figure("lines", title, pd.DataFrame(points), caption + sampled, y_label="Risk", y_format="percent")
    return [figure] if points else []


def rates_by_group(records: Records, model: SelectiveRiskModel, voice: Voice) -> list[Figure]:
    rows = records.sample(GROUP_ROWS, among=model.decided_)
    sensitive, tested, weight = records.sensitive.iloc[rows], records.tested[rows], records.weights_of(rows)
    risk = model.predict_proba(records.frame.iloc[rows], sensitive_features=sensitive)[:, 1]
    columns = dict(sensitive.items()) or {"All rows": pd.Series("Everyone", index=sensitive.index)}
    figures = []
    for name, groups in columns.items():
        sizes, points = pd.Series(as_weights(weight, len(rows))).groupby(groups.to_numpy()).agg(["size", "sum"]), []
        for group in sizes.loc[sizes["size"] >= MIN_ROWS, "sum"].nlargest(MOST_GROUPS).index:
            for inside in _bins(np.where(groups == group, risk, np.nan), weight):
                own = part(weight, inside)
                share = _share(tested[inside], records.entities_of(rows[inside]), own)
                points.append({"series": str(group), "x": np.average(risk[inside], weights=own)} | share)
        if points:
            figures.append(
                Figure(
                    "lines",
                    f"Share {voice.chosen} against risk" + (f", by {name}" if len(sensitive.columns) else ""),
                    pd.DataFrame(points),
                    "Bands are 95% intervals. Lines can lie apart through other features that go with a group, or "
                    "through an error in the estimated risk, so this is no verdict: a verdict allows for both.",
                    x_label=f"Estimated risk of {voice.outcome}",
                    y_label=f"Share {voice.chosen}",
                    x_format="percent",
                    y_format="percent",
                )
            )
    return figures


def _share(tested: np.ndarray, entities: np.ndarray | None, weight: np.ndarray | None) -> dict[str, float]:
    """With Jeffreys' 95% interval, in which an entity counts once however many rows it has."""
    share, units = np.average(tested, weights=weight), len(tested if entities is None else np.unique(entities))
    count = units if weight is None else min(units, effective_size(weight))
    low, high = betaincinv(share * count + 0.5, (1 - share) * count + 0.5, [0.025, 0.975])
    return {"y": share, "low": min(low, share), "high": max(high, share)}


def _bins(values: np.ndarray, weight: np.ndarray | None) -> list[np.ndarray]:
    """Masks of about equal shares of the population, none so small that it would describe single records."""
    seen, weight = known(values, as_weights(weight, len(values)))
    count = min(BINS, len(seen) // (2 * MIN_BIN_ROWS))
    if count == 0:
        return []
    cuts = quantiles(seen, weight, [i / count for i in range(1, count)])
    place = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return [inside for i in range(count) if (inside := place == i).sum() >= MIN_BIN_ROWS]
