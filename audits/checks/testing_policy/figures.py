"""Pictures of past decisions."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from audits.checks.testing_policy.departures import FLAGS, Review
from audits.checks.testing_policy.margins import margins
from audits.checks.testing_policy.words import Voice, label, step_of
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
    table = review.table.assign(
        name=[label(row) for row in review.table.itertuples()],
        step=[step_of(row) for row in review.table.itertuples()],
    )
    table = table[review.exploratory | ~table["anchor"]]
    judged = table[table["leaning"] != "withheld"]
    shown = judged.loc[(judged["clearance"] / margins(judged)).nlargest(MOST_DEPARTURES).index]
    figure = _departures(review, voice, shown, len(judged))
    if review.obstacles:
        # A long list of withheld verdicts says nothing.
        table = table[table["sensitive"] | table.index.isin(shown.index)]
    listing = _every_departure(review, voice, table)
    return [figure, listing] if len(shown) else [listing] if len(table) else []


def _as_odds(table: pd.DataFrame, log_odds: pd.Series) -> pd.Series:
    return np.exp(table["step"] * log_odds)


def _departures(review: Review, voice: Voice, shown: pd.DataFrame, judged: int) -> Figure:
    """Each row's band is where its own test gives no verdict, so a point is outside it just if it is flagged."""
    frame = pd.DataFrame({"y": shown["name"], "x": _as_odds(shown, shown["estimate"])})
    caption = (
        f"At 2×, {voice.words.rows} have twice the odds of being {voice.chosen} that their risk warrants, relative to "
        f"{voice.yardstick}. A number's row is about values one standard deviation higher. "
    )
    is_withheld = bool(review.obstacles) and not review.exploratory
    if is_withheld:
        frame = frame.assign(low=_as_odds(shown, shown["low"]), high=_as_odds(shown, shown["high"]))
        caption += "Lines are 95% intervals. None of this is a verdict."
    else:
        needed = shown["estimate"].abs() - shown["clearance"]
        frame = frame.assign(band_low=_as_odds(shown, -needed), band_high=_as_odds(shown, needed))
        frame["flagged"] = shown["leaning"].isin(FLAGS)
        caption += f"Only a point outside its grey band {'raises a question' if review.exploratory else 'counts'}."
    status = (
        "Exploratory: departures" if review.exploratory else "Withheld: departures" if is_withheld else "Departures"
    )
    return Figure(
        "intervals",
        f"{status} from a policy that follows the risk",
        frame.sort_values("x", ascending=False),
        caption + (f" These are the {len(shown)} clearest of {judged}." if len(shown) < judged else ""),
        x_label=f"Odds of being {voice.chosen}, as a multiple of what the risk warrants",
        x_format="ratio",
        guides=(Guide("x", 1, label="As the risk warrants"),),
        sides=(f"{voice.chosen.capitalize()} less", f"{voice.chosen.capitalize()} more"),
        band_label="" if is_withheld else "Could be chance, or too small to matter",
    )


def _every_departure(review: Review, voice: Voice, table: pd.DataFrame) -> Listing:
    headings = {"on_risk": "On the risk", "on_decision": "On the decision", "estimate": "Departure"}
    headings |= {"low": "From", "high": "To", "detectable": "Detectable"}
    frame = pd.DataFrame({"Feature": table["name"]} | {headings[key]: _as_odds(table, table[key]) for key in headings})
    slight = (table["verdict"] == "no_evidence") & (table["low"] * table["high"] > 0)
    verdicts = table["verdict"].str.replace("_", " ").mask(slight, "too slight to call")
    verdicts = verdicts.replace({"over tested": f"{voice.chosen} more", "under tested": f"{voice.chosen} less"})
    notes = table["reason"].where(table["leaning"] == "withheld", "") if not review.obstacles else ""
    return Listing(
        "The groups and the clearest features" if review.obstacles else "Every feature and group",
        frame.assign(Verdict=verdicts, Note=notes),
        "Each figure multiplies the odds, so 1 is no effect. It is for a standard deviation of a number, for yes "
        "against no, or for a level against the rest. A departure of the detectable size would be found four times in "
        'five; a smaller one may hide behind "no evidence".',
        dict.fromkeys(headings.values(), "ratio"),
        folded=True,
    )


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
