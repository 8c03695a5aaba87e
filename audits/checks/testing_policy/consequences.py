"""What the departures cost, and how firmly the conclusions stand."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from audits.checks.testing_policy.departures import FLAGS, Review
from audits.checks.testing_policy.words import Voice, label
from audits.data.records import Records
from audits.results import Finding, Listing, Result
from audits.training.selection import rate_among_untested
from expectations.messages import listed
from riskmodels.metrics.weights import as_weights
from riskmodels.selective.policy import ALMOST_NO_CHANCE, extrapolated_share, gain_without_departures, shares_without

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel

PREVALENCE_ERROR = 0.2  # A share borrowed from a survey or another year is easily off by a fifth.
EDGE = 0.15  # Of the range. A mean this near an end shows a posterior piled up against it.
GAIN_FACTOR = 1.5
"""The gain grows with the square of a departure, so misfit moves it more than the posterior's spread shows."""
NOTABLE_EXTRAPOLATION = 0.05  # Fewer such rows hardly move a figure for everyone.


def group_shares(records: Records, model: SelectiveRiskModel, review: Review) -> dict[int, list[float]]:
    """For each flagged group: its share tested, and what that would be at equal treatment, with its two bounds."""
    flagged = review.table[review.table["sensitive"] & review.table["verdict"].isin(FLAGS)]
    return {
        place: shares_without(model, (records.sensitive[name] == level).to_numpy(), departures)
        for place, name, level, *departures in flagged[["feature", "level", "estimate", "high", "low"]].itertuples()
    }


def gain_shares(model: SelectiveRiskModel, review: Review) -> np.ndarray:
    """The relative change in cases found without the flagged departures, between its two bounds.

    The bounds also cover mending every departure, since a flagged feature's partners may share its fault unflagged.
    """
    flagged = set(review.table.loc[review.table["verdict"].isin(FLAGS), "feature"])
    own, every = (gain_without_departures(model, features) for features in (flagged, None))
    ends = np.outer(np.quantile([own, every], [0.025, 0.975], axis=1), [1 / GAIN_FACTOR, GAIN_FACTOR])
    return np.array([ends.min(), np.median(own), ends.max()])


def gain(records: Records, model: SelectiveRiskModel, review: Review, voice: Voice) -> Result:
    if not review.table["verdict"].isin(FLAGS).any():
        return Result()
    shares, decided = gain_shares(model, review), ~records.random
    found = np.nan_to_num(records.outcome[decided]) @ as_weights(records.weights_of(decided), decided.sum())
    hold = "hold" if records.weights is None else "stand for"
    low, middle, high = np.round(found * shares).astype(int).tolist()
    if low > 0 or high < 0:
        least, most = sorted([abs(low), abs(high)])
        change = f"about {abs(middle):,} {'more' if low > 0 else 'fewer'} (between {least:,} and {most:,})"
        change += f", or {abs(shares[1]):.1%} {'more' if low > 0 else 'fewer'}"
    else:
        change = f"a number that is not clearly different (between {-low:,} fewer and {high:,} more)"
    summary = (
        f"The {voice.chosen} {voice.words.rows} {hold} {found:,.0f} known cases of {voice.outcome}. Had as many been "
        f"{voice.chosen} without the flagged departures, they would {hold} {change}. This keeps what decision-makers "
        "saw beyond the table, and the range allows for a model that is only roughly right."
    )
    evidence = {"found": round(found), "estimate": middle, "low": low, "high": high, "share": float(shares[1])}
    action = "Weigh this against any reasons for the departures other than risk."
    return Result(findings=(Finding("gain", "info", None, summary, action, evidence),))


def anchor_check(model: SelectiveRiskModel, review: Review) -> Result:
    if review.exploratory:
        return Result()
    unchecked = [name for name in model.anchors_ if name not in set(review.anchors["feature"])]
    omitted = (
        f"The anchor check of {listed(unchecked)} did not run, since it needs another anchor that clearly "
        "predicts the outcome. Add one to `constraints.anchors`."
    )
    anchors = review.anchors
    frame = pd.DataFrame(
        {
            "Anchor": [label(row) for row in anchors.itertuples()],
            "Departure": np.exp(anchors["estimate"]),
            "From": np.exp(anchors["low"]),
            "To": np.exp(anchors["high"]),
            "Agrees with the others": np.where(anchors["conflicts"], "no", "yes"),
        }
    )
    listing = Listing(
        "The anchor check",
        frame,
        "Each anchor is freed in turn and measured against the others, as a multiple of the odds: 1 is agreement. "
        "Anchors that are all wrong in the same proportion cannot be detected.",
        dict.fromkeys(["Departure", "From", "To"], "ratio"),
        folded=not anchors["conflicts"].any(),
    )
    return Result(exhibits=(listing,) if len(anchors) else (), omitted=(omitted,) if unchecked else ())


def prevalence_sensitivity(records: Records, model: SelectiveRiskModel, review: Review, voice: Voice) -> Result:
    """Refit with the prevalence a fifth lower and higher, and move each interval as far as its estimate moves."""
    if model.prevalence_ is None:
        return Result(
            omitted=(
                "No prevalence is known, so the risk of the untested rests on the model's shape alone and may be far "
                "off. Add `prevalence: 0.08`, or a range, under `constraints`; or name rows tested at random, as in "
                "`random: spot_check` under `columns`.",
            )
        )
    (low, high), place = model.prevalence_, model.diagnostics_.get("prevalence_place", 0.5)
    stated = low + (high - low) * place
    # The yield test, which judges the groups, reads no prevalence.
    flagged = review.table[review.table["verdict"].isin(FLAGS) & ~review.table["sensitive"]]
    rows, fragile = [], []
    for factor in (1 - PREVALENCE_ERROR, 1, 1 + PREVALENCE_ERROR):
        prevalence = stated * factor
        rate = rate_among_untested(records, prevalence, known=records.observed)
        if factor == 1:
            effect = "As reported"
        elif not 0 < rate < 1:
            effect, rate = "Impossible, given the known outcomes", np.nan
        elif flagged.empty:
            effect = "No verdict depends on it"
        else:
            lost = _lost(model, flagged, prevalence)
            effect = f"No longer clear: {listed(lost)}" if lost else "All verdicts stand"
            fragile += [f"at {prevalence:.1%}, the evidence on {listed(lost)} would fall short"] if lost else []
        rows.append({"Prevalence": prevalence, f"Risk among the not {voice.chosen}": rate, "Verdicts": effect})
    frame = pd.DataFrame(rows)
    listing = Listing("If the prevalence is off by a fifth", frame, formats=dict.fromkeys(frame.columns[:2], "percent"))
    findings = _pressing(low, high, place) if records.spec.constraints.prevalence else []
    if fragile:
        summary = f"Some verdicts depend on the prevalence of {stated:.1%}: {'; '.join(fragile)}."
        findings.append(Finding("depends_on_prevalence", "info", None, summary, "Confirm the prevalence first."))
    return Result(findings=tuple(findings), exhibits=(listing,))


def _lost(model: SelectiveRiskModel, flagged: pd.DataFrame, prevalence: float) -> list[str]:
    shift = model.departure_shifts(prevalence)[flagged.index]
    lost = flagged["clearance"] + np.sign(flagged["estimate"]) * shift <= 0
    return [label(row) for row in flagged[lost].itertuples()]


def _pressing(low: float, high: float, place: float) -> list[Finding]:
    if EDGE < place < 1 - EDGE:
        return []
    summary = (
        f"The data press the prevalence against the {'lower' if place < 0.5 else 'upper'} edge of its range "
        f"({low:.1%} to {high:.1%}). Either the range or the model's shape is a little off."
    )
    action = "Check where the range came from. Do not widen it on the model's word alone."
    return [Finding("prevalence_at_edge", "info", None, summary, action, {"estimate": low + (high - low) * place})]


def extrapolation(model: SelectiveRiskModel, voice: Voice) -> Result:
    share = extrapolated_share(model)
    amount = f"{share:.1%}" if share >= 0.001 else "Fewer than 0.1%"
    summary = (
        f"{amount} of the {voice.words.rows} had almost no chance of being {voice.chosen} "
        f"(under {ALMOST_NO_CHANCE:.0%}), so their risk is extrapolated from rows unlike them."
    )
    if share < NOTABLE_EXTRAPOLATION:
        return Result(assumptions=(summary,))
    action = "Choose a small share of all rows at random, and name that column as `random` under `columns`."
    return Result(findings=(Finding("extrapolated", "info", None, summary, action, {"share": share}),))
