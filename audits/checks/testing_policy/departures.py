"""Verdicts on how past decisions departed from a policy that follows the risk alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from audits.false_alarms import SHARES
from expectations.messages import counted, listed
from riskmodels.metrics.parity import MIN_ENTITIES, MIN_ROWS
from riskmodels.selective.contrasts import Effects

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel

NUMBER_MARGIN = 0.1
"""Log-odds for each standard deviation. A smaller departure is too small to matter, or to tell from a mild misfit."""
LEVEL_MARGIN = float(np.log(1.25))  # The four-fifths rule, on the odds.
ANCHOR_MARGIN_SHARE = 0.25  # A slightly wrong anchor tilts every other verdict, so its margin is narrow.
MIN_OBSERVED = 20  # With fewer known outcomes, an effect on the risk is mostly its prior.
MIN_CASES = 30  # Ten events a parameter, for an intercept and two anchors.
FLAGS = ("underused", "reversed", "overused", "under_tested", "over_tested")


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


def policy_departures(model: SelectiveRiskModel) -> pd.DataFrame:
    """How far past decisions used each feature more or less than its effect on the risk warrants.

    Returns
    -------
    DataFrame
        A row for each number, and for each level against the rest of its column (`level` is null for numbers).
        `estimate` is the log-odds of a test beyond what the risk warrants, for a standard deviation or for the level.
        `low` and `high` bound it, with 95% for all rows at once. `verdict` is underused, reversed, overused or, for a
        sensitive group, under_tested or over_tested; else no_evidence, or withheld with its `reason`. An anchor's row
        shows its departure relative to the other anchors. Without anchors, `estimate` is relative to the typical
        feature and `leaning` says what the verdict would be; that is exploratory.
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

    table = _measure(effects, contrasts).assign(anchor=anchored)
    table.loc[anchors.index, ["estimate", "low", "high"]] = anchors[["estimate", "low", "high"]]
    table["leaning"] = np.where(reasons == "", table["leaning"].mask(anchored & identified, "no_evidence"), "withheld")
    table["reason"] = " ".join(obstacle.reason for obstacle in obstacles) or reasons
    table["verdict"] = table["leaning"].mask(table["reason"] != "", "withheld")
    first = ["feature", "level", "estimate", "low", "high", "verdict"]
    table = table[first + [name for name in table.columns if name not in first]]
    low, middle, high = np.quantile(effects.response, [0.025, 0.5, 0.975])
    response = float(middle) if decided and low * high > 0 else np.nan
    informative = model.reliable_ and decided and bool(effects.response.any())
    return Review(table, anchors, obstacles, response, not identified, informative)


def margins(contrasts: pd.DataFrame) -> np.ndarray:
    return np.where(contrasts["level"].isna(), NUMBER_MARGIN, LEVEL_MARGIN)


def _measure(effects: Effects, contrasts: pd.DataFrame) -> pd.DataFrame:
    low, estimate, high = _simultaneous(effects.departures)
    risk_low, risk, risk_high = _simultaneous(effects.on_risk)
    decision_low, decision, decision_high = _simultaneous(effects.on_decision)
    # Each of these is 1 or -1 for a credible direction, else 0.
    departs = (low > margins(contrasts)).astype(int) - (high < -margins(contrasts))
    warranted = ((risk_low > 0).astype(int) - (risk_high < 0)) * np.sign(np.median(effects.response))
    actual = (decision_low > 0).astype(int) - (decision_high < 0)
    sensitive = contrasts["sensitive"].to_numpy(dtype=bool)
    rules = {
        "no_evidence": departs == 0,
        "over_tested": sensitive & (departs > 0),
        "under_tested": sensitive,
        "reversed": (warranted == -departs) & (actual == departs),
        "overused": (warranted == departs) | (actual == departs),
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.quantile(effects.on_decision / (effects.on_decision - effects.departures), [0.025, 0.5, 0.975], 0)
    ratio_low, ratio_middle, ratio_high = np.where(warranted != 0, ratio, np.nan)
    return contrasts.assign(
        estimate=estimate,
        low=low,
        high=high,
        leaning=np.select(list(rules.values()), list(rules), "underused"),
        on_risk=risk,
        on_decision=decision,
        ratio=ratio_middle,
        ratio_low=ratio_low,
        ratio_high=ratio_high,
    )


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
    found = contrasts[["feature", "level"]].assign(estimate=np.nan, spread=np.nan)
    for name in names:
        refit = model.under(prevalence=model.prevalence_, anchors=[other for other in names if other != name])
        effects = refit.effects()
        if effects.response_known and refit.converged_:
            own = ((contrasts["feature"] == name) & (contrasts["observed"] >= MIN_OBSERVED)).to_numpy()
            found.loc[own, "estimate"] = effects.departures[:, own].mean(axis=0)
            found.loc[own, "spread"] = effects.departures[:, own].std(axis=0)
    found = found.dropna(subset="estimate")
    reach = -ndtri(SHARES["anchors"] / 2 / max(1, len(found))) * found["spread"]
    return found.drop(columns="spread").assign(
        low=found["estimate"] - reach,
        high=found["estimate"] + reach,
        conflicts=found["estimate"].abs() - reach > ANCHOR_MARGIN_SHARE * margins(found),
    )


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
    return np.select([rule.to_numpy(dtype=bool) for rule, _ in rules], [reason for _, reason in rules], "")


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
        reason = f"The anchors disagree: decisions used {names} out of proportion to the other anchors."
        found.append(Obstacle("anchor_conflict", reason))
    # A misfit is hard to sample, which says nothing new.
    if model.doubts_ and not model.misfits_:
        found.append(Obstacle("sampler", " ".join(model.doubts_)))
    return found
