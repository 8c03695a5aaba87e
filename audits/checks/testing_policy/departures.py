"""Verdicts on how past decisions departed from a policy that follows the risk alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from audits.checks.testing_policy import groups
from audits.checks.testing_policy.margins import POWER_DEVIATIONS, anchor_margins, margins, tolerance
from audits.false_alarms import SHARES
from expectations.messages import counted, listed
from riskmodels.metrics.parity import MIN_ENTITIES, MIN_ROWS
from riskmodels.metrics.ranking import Z_95
from riskmodels.selective.contrasts import Effects

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel

MIN_OBSERVED = 20  # With fewer known outcomes, an effect on the risk is mostly its prior.
MIN_CASES = 30  # Ten events a parameter, for an intercept and two anchors.
FLAGS = ("underused", "reversed", "overused", "under_tested", "over_tested")
DIRECTIONS = ("departs", "warranted", "actual")
"""Columns that are 1 or -1 where the departure, the response that the risk warrants or the actual one is credible."""


@dataclass(frozen=True)
class Obstacle:
    """Why all verdicts are withheld."""

    code: str
    reason: str


@dataclass(frozen=True)
class Review:
    table: pd.DataFrame
    """What `policy_departures` returns."""
    anchors: pd.DataFrame
    """Each anchor's departure when it is freed and the others are kept, and whether that `conflicts` with its role."""
    obstacles: list[Obstacle]
    response: float
    """Positive where decisions seek the outcome, negative where they avoid it, and NaN where the data cannot say."""
    exploratory: bool
    """Departures are measured against the typical feature, for want of anchors that can be used."""
    informative: bool
    """The estimates are worth showing, be it without verdicts: the fit is sound and there is something to compare."""
    leeway: float
    """The factor by which the verdicts let the response be off, for the model's misfit."""


def policy_departures(model: SelectiveRiskModel) -> pd.DataFrame:
    """How far past decisions used each feature more or less than its effect on the risk warrants.

    Returns
    -------
    DataFrame
        A row for each number, and for each level against the rest of its column (`level` is null for numbers).
        `estimate` is the log-odds of a test beyond what the risk warrants, for a standard deviation or for the level.
        `low` and `high` bound it, with 95% for all features at once or by the yield test for a group, and allow for
        the model's misfit. `verdict` is underused, reversed, overused or, for a sensitive group, under_tested or
        over_tested; else no_evidence, or withheld with its `reason`. A departure as large as `detectable` would have
        been found four times in five. An anchor's row shows its departure relative to the other anchors. Without
        anchors, `estimate` is relative to the typical feature and `leaning` says what the verdict would be; that is
        exploratory.
    """
    return review(model).table


def review(model: SelectiveRiskModel) -> Review:
    contrasts, effects = model.contrasts_.table, model.effects()
    anchored = contrasts["feature"].isin(model.anchors_).to_numpy()
    decided, cases = bool(model.decided_.any()), min(model.outcome_counts_)
    identified = decided and bool(model.anchors_) and effects.response_known and cases >= MIN_CASES
    reasons = _row_reasons(model)
    if not identified:
        effects = _against_typical(effects, ~contrasts["sensitive"].to_numpy(dtype=bool) & (reasons == ""))
    anchors = _check_anchors(model, model.anchors_ if identified and len(model.anchors_) > 1 else ())
    obstacles = _obstacles(model, identified, anchors)

    judged, leeway = (reasons == "") & ~(anchored & identified), tolerance(model) if identified else 1.0
    table = _measure(effects, contrasts, leeway, judged).assign(anchor=anchored)
    if identified:
        by_yield = groups.measure(model, table[judged], float(np.median(effects.response)), leeway)
        table.loc[by_yield.index, groups.MEASURES] = by_yield[groups.MEASURES]
        reasons[by_yield.index] = by_yield["reason"]
    table.loc[anchors.index, ["estimate", "low", "high"]] = anchors[["estimate", "low", "high"]]
    table["leaning"] = np.where(reasons == "", np.where(judged, _leanings(table), "no_evidence"), "withheld")
    table["detectable"] = table["detectable"].where(judged & (reasons == ""))
    table["reason"] = " ".join(obstacle.reason for obstacle in obstacles) or reasons
    table["verdict"] = table["leaning"].mask(table["reason"] != "", "withheld")
    first = ["feature", "level", "estimate", "low", "high", "verdict"]
    table = table[first + [name for name in table.columns if name not in (*first, *DIRECTIONS)]]
    low, middle, high = np.quantile(effects.response, [0.025, 0.5, 0.975])
    response = float(middle) if decided and low * high > 0 else np.nan
    informative = model.reliable_ and decided and bool(effects.response.any())
    return Review(table, anchors, obstacles, response, not identified, informative, leeway)


def _measure(effects: Effects, contrasts: pd.DataFrame, leeway: float, judged: np.ndarray) -> pd.DataFrame:
    """A departure must be beyond chance among all that are `judged`, and on its own clearly beyond its margin."""
    extremes = [effects.responding(factor) for factor in (1 / leeway, leeway)]
    lows, _, highs = np.swapaxes([_simultaneous(extreme.departures) for extreme in extremes], 0, 1)
    critical = -ndtri(SHARES["feature_departures"] / 2 / max(1, judged.sum()))
    (low, high), (own_low, own_high) = (_bounds(effects, leeway, deviations) for deviations in (critical, Z_95))
    above, below = np.minimum(low, own_low - margins(contrasts)), np.minimum(-high, -own_high - margins(contrasts))
    estimate = np.median(effects.departures, axis=0)
    risk_low, risk, risk_high = _simultaneous(effects.on_risk)
    decision_low, decision, decision_high = _simultaneous(effects.on_decision)
    warranted = ((risk_low > 0).astype(int) - (risk_high < 0)) * np.sign(np.median(effects.response))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.quantile(effects.on_decision / (effects.on_decision - effects.departures), [0.025, 0.5, 0.975], 0)
    ratio_low, ratio_middle, ratio_high = np.where(warranted != 0, ratio, np.nan)
    return contrasts.assign(
        estimate=estimate,
        low=lows.min(axis=0),
        high=highs.max(axis=0),
        detectable=np.maximum(estimate - above, -estimate - below) + POWER_DEVIATIONS * effects.departures.std(axis=0),
        clearance=np.maximum(above, below),
        on_risk=risk,
        on_decision=decision,
        ratio=ratio_middle,
        ratio_low=np.minimum(ratio_low / leeway, ratio_low * leeway),
        ratio_high=np.maximum(ratio_high / leeway, ratio_high * leeway),
        departs=(above > 0).astype(int) - (below > 0),
        warranted=warranted,
        actual=(decision_low > 0).astype(int) - (decision_high < 0),
    )


def _bounds(effects: Effects, leeway: float, deviations: float) -> tuple[np.ndarray, np.ndarray]:
    """So many standard deviations about each departure, if the response may be off by a factor of `leeway`."""
    draws = np.array([effects.responding(factor).departures for factor in (1 / leeway, leeway)])
    middle, reach = draws.mean(axis=1), deviations * draws.std(axis=1)
    return (middle - reach).min(axis=0), (middle + reach).max(axis=0)


def _leanings(table: pd.DataFrame) -> np.ndarray:
    departs, warranted, actual = (table[name].to_numpy() for name in DIRECTIONS)
    sensitive = table["sensitive"].to_numpy(dtype=bool)
    rules = {
        "no_evidence": departs == 0,
        "over_tested": sensitive & (departs > 0),
        "under_tested": sensitive,
        "reversed": (warranted == -departs) & (actual == departs),
        "overused": (warranted == departs) | (actual == departs),
    }
    return np.select(list(rules.values()), list(rules), "underused")


def _simultaneous(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's median, between bounds that hold 95% of the draws of all columns at once. They allow for skew."""
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    reach = np.abs(draws - middle) / (np.where(draws < middle, middle - low, high - middle) + 1e-12)
    stretch = max(1.0, np.quantile(reach.max(axis=1, initial=0), 0.95))
    return middle - stretch * (middle - low), middle, middle + stretch * (high - middle)


def _against_typical(effects: Effects, usable: np.ndarray) -> Effects:
    """Take for the response the median of the features' own, each weighted by how surely it predicts the outcome."""
    z_score = np.abs(effects.on_risk.mean(axis=0)) / (effects.on_risk.std(axis=0) + 1e-12)
    telling = usable & (z_score > 3)
    response = np.zeros(len(effects.response))
    if telling.any():
        ratios = effects.on_decision[:, telling] / effects.on_risk[:, telling]
        weights = np.broadcast_to(z_score[telling], ratios.shape)
        response = np.quantile(ratios, 0.5, axis=1, weights=weights, method="inverted_cdf")
    return Effects(effects.on_risk, effects.on_decision, response)


def _check_anchors(model: SelectiveRiskModel, names: tuple[str, ...]) -> pd.DataFrame:
    """Free each anchor in turn."""
    contrasts = model.contrasts_.table
    found = contrasts[["feature", "level"]].assign(estimate=np.nan, low=np.nan, high=np.nan)
    checked = contrasts["feature"].isin(names) & (contrasts["observed"] >= MIN_OBSERVED)
    critical = -ndtri(SHARES["anchors"] / 2 / max(1, checked.sum()))
    for name in names:
        refit = model.under(prevalence=model.prevalence_, anchors=[other for other in names if other != name])
        effects = refit.effects()
        if effects.response_known and refit.converged_:
            bounds = np.column_stack([effects.departures.mean(axis=0), *_bounds(effects, tolerance(model), critical)])
            own = (checked & (contrasts["feature"] == name)).to_numpy()
            found.loc[own, ["estimate", "low", "high"]] = bounds[own]
    found = found.dropna(subset="estimate")
    return found.assign(conflicts=np.maximum(found["low"], -found["high"]) > anchor_margins(model, found))


def _row_reasons(model: SelectiveRiskModel) -> np.ndarray:
    """Why a single contrast cannot be judged; empty where it can."""
    table = model.contrasts_.table
    repeats = table["feature"].map(lambda name: listed(model.duplicates_.get(name, ()))).astype(str)
    rules = [
        (repeats != "", "It follows from " + repeats + ", so it has no verdict of its own."),
        (table["rows"] == 0, "It is constant."),
        (table["sensitive"] & (table["rows"] < MIN_ROWS), f"It has fewer than {MIN_ROWS} rows."),
        (table["observed"] < MIN_OBSERVED, f"It has fewer than {MIN_OBSERVED} known outcomes."),
        (table["entities"] < MIN_ENTITIES, f"It rests on fewer than {MIN_ENTITIES} entities."),
    ]
    return np.select([rule.to_numpy(dtype=bool) for rule, _ in rules], [reason for _, reason in rules], "").astype(
        object
    )


def _obstacles(model: SelectiveRiskModel, identified: bool, anchors: pd.DataFrame) -> list[Obstacle]:
    if not model.decided_.any():
        return [Obstacle("no_decisions", "Everyone was tested, or only at random, so there is no policy to judge.")]
    found = [Obstacle("misfit", misfit) for misfit in model.misfits_]
    if not model.anchors_:
        found.append(Obstacle("no_anchors", "Without anchors, nothing says how strongly decisions should follow risk."))
    elif (cases := min(model.outcome_counts_)) < MIN_CASES:
        reason = f"The rarer outcome was seen only {counted(cases, 'time')}, and verdicts need {MIN_CASES}."
        found.append(Obstacle("few_cases", reason))
    elif not identified:
        reason = f"The anchors ({listed(model.anchors_)}) say too little about the outcome or about decisions."
        found.append(Obstacle("weak_anchors", reason))
    if anchors["conflicts"].any():
        names = listed(anchors.loc[anchors["conflicts"], "feature"].unique())
        reason = (
            f"The anchors disagree: decisions used {names} out of proportion to the other anchors. The fault may lie "
            "with those others."
        )
        found.append(Obstacle("anchor_conflict", reason))
    # A misfit is hard to sample, which says nothing new.
    if model.doubts_ and not model.misfits_:
        found.append(Obstacle("sampler", "The model of past decisions could not be fitted reliably."))
    return found
