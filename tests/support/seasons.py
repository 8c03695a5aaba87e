import numpy as np
import pandas as pd
from scipy.special import expit

COLUMNS = {"time": "day", "outcome": "claim"}


def seasonal_years(months, *, amplitude=1.0, rows=500, peak=0.4, daily=True, seed=0):
    """Like years from January 2021, with `rows` a month. Around its season, `demand` has a standard deviation of 1.

    The outcome follows it, gifts `peak` in December, and the gaps in `age` come in summer.
    """
    rng = np.random.default_rng(seed)
    size = months * rows
    day = pd.Series(pd.date_range("2021-01-01", periods=months, freq="MS").repeat(rows))
    day += pd.to_timedelta((rng.random(size) * day.dt.days_in_month).astype(int) * daily, unit="D")
    season = np.cos(2 * np.pi * (day.dt.dayofyear / 365.25 - rng.random()))
    demand = amplitude * season + rng.normal(size=size)
    gift = rng.random(size) < np.where(day.dt.month == 12, peak, 0.1)
    return pd.DataFrame(
        {
            "day": day,
            "demand": demand,
            "price": rng.lognormal(size=size),
            "kind": np.where(gift, "gift", rng.choice(["food", "tools"], size)),
            "age": np.where(rng.random(size) < 0.1 + 0.1 * day.dt.month.isin([7, 8]), np.nan, rng.normal(size=size)),
            "claim": (rng.random(size) < expit(demand - 1)).astype(int),
        }
    )
