"""Rates by group, their ratios, and the gaps between them that chance does not explain."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri
from scipy.stats import hypergeom

from riskmodels.groups import MIN_ENTITIES, MIN_ROWS, UNKNOWN
from riskmodels.ranking import Z_95, Estimate, cluster_codes, standard_error

MOST_RIVALS = 50


def group_rates(
    happened: np.ndarray, groups: pd.Series, entities: Any = None, min_rows: int = MIN_ROWS
) -> pd.DataFrame:
    """For each level of `groups`, the share of its rows where something `happened`. NaN leaves a row out.

    Columns: `n`, `count`, `rate`, its exact 95% interval `low` to `high`, how many independent rows the group is
    `worth`, and whether it is `judged`: known, with `min_rows` rows from at least ten entities.
    """
    counted = ~np.isnan(happened)
    happened, codes, levels = happened[counted], groups.cat.codes.to_numpy()[counted], groups.cat.categories
    rates = pd.DataFrame({"n": np.bincount(codes, minlength=len(levels))}, index=levels.rename("group"))
    rates["count"] = np.bincount(codes, happened, len(levels))
    rates["rate"] = rates["count"] / rates["n"]
    rates["worth"], units = rates["n"].astype(float), rates["n"]
    if entities is not None and counted.any():
        inflation, units = _clustering(happened, codes, np.asarray(entities)[counted], rates)
        rates["worth"] /= inflation
    yes, no = rates["worth"] * rates["rate"], rates["worth"] * (1 - rates["rate"])
    return rates.assign(
        low=betaincinv(yes, no + 1, 0.025).mask(yes == 0, 0.0),
        high=betaincinv(yes + 1, no, 0.975).mask(no == 0, 1.0),
        judged=(rates["n"] >= min_rows) & (units >= MIN_ENTITIES) & (levels != UNKNOWN),
    )


def impact_ratios(rates: pd.DataFrame) -> pd.DataFrame:
    """Each group's rate over the highest judged one: `ratio`, and Katz's 95% interval `ratio_low` to `ratio_high`."""
    if not rates["rate"][rates["judged"]].max() > 0:
        return rates.assign(ratio=np.nan, ratio_low=np.nan, ratio_high=np.nan)
    best = rates["rate"][rates["judged"]].idxmax()
    ratio = rates["rate"] / rates["rate"][best]
    yes, rows = rates["worth"] * rates["rate"] + 0.5, rates["worth"] + 0.5
    variance = 1 / yes - 1 / rows
    centre = (yes / rows / (yes[best] / rows[best])).drop(best)
    reach = np.exp(Z_95 * np.sqrt(variance + variance[best]))
    return rates.assign(
        ratio=ratio, ratio_low=np.minimum(centre / reach, ratio), ratio_high=np.maximum(centre * reach, ratio)
    )


def clear_gaps(rates: pd.DataFrame, matters: Callable[[Any, Any], Any], level: float) -> pd.DataFrame:
    """The judged groups whose `rate` is clearly below some `other` group's `other_rate`, lowest first.

    Clearly: `matters(rate, other_rate)`, and Fisher's exact test rejects. Where all groups are alike, the chance of
    any gap at all is at most `level`.
    """
    judged = rates[rates["judged"]]
    if len(judged) < 2:
        return pd.DataFrame(columns=["group", "rate", "other", "other_rate"])
    rivals = judged.nlargest(MOST_RIVALS, "low")
    rate, worth = judged[["rate"]].to_numpy(), judged[["worth"]].to_numpy()
    other_rate, other_worth = rivals["rate"].to_numpy(), rivals["worth"].to_numpy()
    large = (rate < other_rate) & matters(rate, other_rate)
    other = rivals.iloc[(large * (other_rate - rate) / np.sqrt(1 / worth + 1 / other_worth)).argmax(axis=1)]
    gaps = pd.DataFrame(
        {"group": judged.index, "rate": rate[:, 0], "other": other.index, "other_rate": other["rate"].to_numpy()}
    )
    rows, other_rows = worth[:, 0].round(), other["worth"].to_numpy().round()
    yes, other_yes = (rows * gaps["rate"]).round(), (other_rows * gaps["other_rate"]).round()
    p_value = hypergeom.cdf(yes, rows + other_rows, yes + other_yes, rows)
    return gaps[large.any(axis=1) & (p_value * len(judged) * (len(judged) - 1) <= level)].sort_values(
        "rate", kind="stable"
    )


def stratified_gap(
    happened: np.ndarray, first: np.ndarray, second: np.ndarray, strata: np.ndarray, entities: Any, level: float
) -> tuple[float, float, Estimate]:
    """The rates of two sets of rows, and the first less the second, comparing only rows of one stratum.

    Strata have Mantel and Haenszel's weights, which suit small ones too. The interval misses with chance `level`.
    """
    rows = (first | second) & ~np.isnan(happened)
    happened, first, strata = happened[rows], first[rows], strata[rows]
    size = np.bincount(strata)[strata]
    first_share = np.bincount(strata, first)[strata] / size
    weight = np.where(first, 1 - first_share, first_share)
    if weight[first].sum() < MIN_ROWS / 2:
        return np.nan, np.nan, Estimate()
    rate, other_rate = (np.average(happened[side], weights=weight[side]) for side in (first, ~first))
    residual = (happened - np.bincount(strata, happened)[strata] / size) * np.sqrt(size / np.maximum(size - 1, 1))
    error = standard_error((first - first_share) * residual / weight[first].sum(), cluster_codes(entities, rows))
    gap, reach = rate - other_rate, ndtri(1 - level / 2) * error
    return rate, other_rate, Estimate(gap, error, gap - reach, gap + reach)


def _clustering(
    happened: np.ndarray, codes: np.ndarray, entities: np.ndarray, rates: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """How much sharing entities inflates each group's variance, and its number of entities.

    A group's own estimate is noisy, and lowest just when its rate is extreme. So it is never taken below the one
    that follows from how alike an entity's rows are over all groups.
    """
    cluster = pd.factorize(pd.factorize(entities)[0] * len(rates) + codes)[0]
    size, group = np.bincount(cluster), np.zeros(cluster.max() + 1, dtype=np.intp)
    group[cluster] = codes
    residual = happened - rates["rate"].to_numpy()[codes]
    units = np.bincount(group, minlength=len(rates))
    clustered = np.bincount(group, np.bincount(cluster, residual) ** 2, len(rates)) * units / np.maximum(units - 1, 1)
    plain = np.bincount(codes, residual**2, len(rates))
    pairs = np.bincount(group, size * (size - 1), len(rates))
    rows = np.maximum(rates["n"].to_numpy(), 1)
    # Where no group varies at all, nothing shows that an entity's rows are any more than copies.
    varying_pairs = pairs @ (plain / rows)
    alike = np.clip((clustered - plain).sum() / varying_pairs, 0, 1) if varying_pairs > 0 else 1.0
    own = np.divide(clustered, plain, out=np.ones(len(rates)), where=plain > 0)
    return np.maximum(own, 1 + alike * pairs / rows), units
