"""Rates by group, their ratios, and the gaps between them that chance does not explain."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri
from scipy.stats import hypergeom

from riskmodels.metrics.groups import FEWEST_SHOWN, MIN_ENTITIES, MIN_ROWS, UNKNOWN
from riskmodels.metrics.ranking import Z_95, Estimate, cluster_codes, standard_error
from riskmodels.metrics.weights import as_weights, design_effect

MOST_RIVALS = 50  # Bounds the pairs of groups that are compared.
SMALLEST_SHARE = 0.02  # New York City's rule, 6 RCNY 5-301, lets an audit leave out only categories under this.
GAP_COLUMNS = ["group", "rate", "other", "other_rate"]


def group_rates(
    happened: np.ndarray,
    groups: pd.Series,
    entities: Any = None,
    min_rows: int = MIN_ROWS,
    *,
    weight: np.ndarray | None = None,
) -> pd.DataFrame:
    """For each level of `groups`, the share of its rows where something `happened`. NaN leaves a row out.

    Columns: `n`, `rate`, its exact 95% interval `low` to `high`, how many independent rows the group is
    `effective_n`, whether it is `judged`: known, with `min_rows` rows from at least ten entities; and whether it is
    `testable` by an exact test: known, and from ten entities unless each row is one.
    """
    counted = ~np.isnan(happened)
    happened, codes, levels = happened[counted], groups.cat.codes.to_numpy()[counted], groups.cat.categories
    n = np.bincount(codes, minlength=len(levels))
    own = np.ones(len(codes)) if weight is None else weight[counted]
    mass = np.bincount(codes, own, len(levels))
    rate = np.bincount(codes, own * happened, len(levels)) / np.where(n > 0, mass, np.nan)
    effective_n, units = n.astype(float), n
    if weight is not None:
        for code, rows in pd.Series(codes).groupby(codes).indices.items():
            effective_n[code] /= design_effect(own[rows], happened[rows] - rate[code])
    if entities is not None and counted.any():
        inflation, units = _clustering(own * (happened - rate[codes]), codes, np.asarray(entities)[counted], n)
        effective_n /= inflation
    yes, no = effective_n * rate, effective_n * (1 - rate)
    columns = {
        "n": n,
        "rate": rate,
        "effective_n": effective_n,
        "low": np.where(yes == 0, 0.0, betaincinv(yes, no + 1, 0.025)),
        "high": np.where(no == 0, 1.0, betaincinv(yes + 1, no, 0.975)),
        "judged": (n >= min_rows) & (units >= MIN_ENTITIES) & (levels != UNKNOWN),
        "testable": (units >= np.clip(n, FEWEST_SHOWN, MIN_ENTITIES)) & (levels != UNKNOWN),
    }
    return pd.DataFrame(columns, index=levels.rename("group"))


def large_shares(rates: pd.DataFrame) -> pd.Series:
    """The known groups that hold 2% of the rows, however few those are, once their rates may be shown."""
    return (rates["n"] >= max(SMALLEST_SHARE * rates["n"].sum(), FEWEST_SHOWN)) & (rates.index != UNKNOWN)


def impact_ratios(rates: pd.DataFrame) -> pd.DataFrame:
    """Each group's rate over the highest judged one: `ratio`, and Katz's 95% interval `ratio_low` to `ratio_high`.

    Here the `large_shares` are `judged` too.
    """
    rates = rates.assign(judged=rates["judged"] | large_shares(rates))
    rate, effective_n = rates["rate"].to_numpy(), rates["effective_n"].to_numpy()
    judged_rate = np.where(rates["judged"], rate, 0)
    if not judged_rate.any():
        return rates.assign(ratio=np.nan, ratio_low=np.nan, ratio_high=np.nan)
    best = judged_rate.argmax()
    ratio = rate / rate[best]
    yes, rows = effective_n * rate + 0.5, effective_n + 0.5
    variance = 1 / yes - 1 / rows
    centre = yes / rows / (yes[best] / rows[best])
    centre[best] = np.nan
    reach = np.exp(Z_95 * np.sqrt(variance + variance[best]))
    return rates.assign(
        ratio=ratio, ratio_low=np.minimum(centre / reach, ratio), ratio_high=np.maximum(centre * reach, ratio)
    )


def clear_gaps(
    rates: pd.DataFrame, matters: Callable[[Any, Any], Any], level: float, *, small_too: bool = False
) -> pd.DataFrame:
    """The judged groups whose `rate` is clearly below some `other` group's `other_rate`, lowest first.

    Clearly: `matters(rate, other_rate)`, and Fisher's exact test rejects. Where all groups are alike, the chance of
    any gap at all is at most `level`. With `small_too`, a group too small to be the other one can still be behind.
    """
    rates = rates[rates["testable"] & (rates["judged"] | small_too)]
    names, judged = rates.index, np.flatnonzero(rates["judged"])
    rate, effective_n, low = (rates[name].to_numpy() for name in ("rate", "effective_n", "low"))
    if len(names) < 2 or not len(judged):
        return pd.DataFrame(columns=GAP_COLUMNS)
    rivals = judged[np.argsort(-low[judged], kind="stable")][:MOST_RIVALS, None]
    large = (rate < rate[rivals]) & matters(rate, rate[rivals])
    error = np.sqrt(1 / effective_n + 1 / effective_n[rivals])
    other = rivals[(large * (rate[rivals] - rate) / error).argmax(axis=0), 0]
    p_value = fisher_p_value(rate, effective_n, rate[other], effective_n[other])
    clear = np.flatnonzero(large.any(axis=0) & (p_value * len(judged) * (len(names) - 1) <= level))
    clear = clear[np.argsort(rate[clear], kind="stable")]
    gaps = zip(names[clear], rate[clear], names[other[clear]], rate[other[clear]], strict=True)
    return pd.DataFrame(gaps, columns=GAP_COLUMNS)


def fisher_p_value(rate: np.ndarray, n: np.ndarray, other_rate: np.ndarray, other_n: np.ndarray) -> np.ndarray:
    """Of Fisher's exact test that `rate` is below `other_rate`, on effective numbers of rows."""
    rows, other_rows = n.round(), other_n.round()
    yes, other_yes = (rows * rate).round(), (other_rows * other_rate).round()
    return hypergeom.cdf(yes, rows + other_rows, yes + other_yes, rows)


def stratified_gap(
    happened: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    strata: np.ndarray,
    entities: Any,
    level: float,
    weight: np.ndarray | None = None,
) -> tuple[float, float, Estimate]:
    """The rates of two sets of rows, and the first less the second, comparing only rows of one stratum.

    Strata have Mantel and Haenszel's weights, which suit small ones too. The interval misses with chance `level`.
    """
    rows = (first | second) & ~np.isnan(happened)
    happened, first, strata = happened[rows], first[rows], strata[rows]
    weight = as_weights(weight, len(rows))[rows]
    size, mass = np.bincount(strata)[strata], np.bincount(strata, weight)[strata]
    first_share, mean = (np.bincount(strata, weight * values)[strata] / mass for values in (first, happened))
    overlap = np.where(first, 1 - first_share, first_share)
    if min(overlap[first].sum(), overlap[~first].sum()) < MIN_ROWS / 2:
        return np.nan, np.nan, Estimate()
    pull = weight * overlap
    rate, other_rate = (np.average(happened[side], weights=pull[side]) for side in (first, ~first))
    residual = weight * (happened - mean) * np.sqrt(size / np.maximum(size - 1, 1))
    error = standard_error((first - first_share) * residual / pull[first].sum(), cluster_codes(entities, rows))
    gap, reach = rate - other_rate, ndtri(1 - level / 2) * error
    return rate, other_rate, Estimate(gap, error, gap - reach, gap + reach)


def _clustering(
    residual: np.ndarray, codes: np.ndarray, entities: np.ndarray, n: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How much sharing entities inflates each group's variance, and its number of entities.

    A group's own estimate is noisy, and lowest just when its rate is extreme. So it is never taken below the one
    that follows from how alike an entity's rows are over all groups.
    """
    cluster = pd.factorize(pd.factorize(entities)[0] * len(n) + codes)[0]
    size, group = np.bincount(cluster), np.zeros(cluster.max() + 1, dtype=np.intp)
    group[cluster] = codes
    units = np.bincount(group, minlength=len(n))
    clustered = np.bincount(group, np.bincount(cluster, residual) ** 2, len(n)) * units / np.maximum(units - 1, 1)
    plain = np.bincount(codes, residual**2, len(n))
    pairs = np.bincount(group, size * (size - 1), len(n))
    rows = np.maximum(n, 1)
    # Where no group varies at all, nothing shows that an entity's rows are any more than copies.
    varying_pairs = pairs @ (plain / rows)
    alike = np.clip((clustered - plain).sum() / varying_pairs, 0, 1) if varying_pairs > 0 else 1.0
    own = np.divide(clustered, plain, out=np.ones(len(n)), where=plain > 0)
    return np.maximum(own, 1 + alike * pairs / rows), units
