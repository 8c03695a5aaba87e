"""The split into fitting, validation and held-out rows, which never depends on a row's position."""

import numpy as np
import pandas as pd

from expectations.digests import digests

HELD_OUT_SHARE = 0.2  # The customary fifth. A stored champion's split depends on these two.
VALIDATION_SHARE = 0.2  # Of the rest.
MOST_COPIES = 10  # A record is pasted twice or thrice; more rows with one key are lookalikes.
STRAY_DATES = 0.01  # Typing errors are rarer than this.


def apart(keys: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """A digest for each row that no other shares. Rows with equal keys and outcomes are told apart by a count."""
    rows = pd.DataFrame({"key": keys, "outcome": outcome})
    return digests(rows.assign(number=rows.groupby(["key", "outcome"], sort=False, dropna=False).cumcount()))


def apart_if_common(keys: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """In a coarse table, the many rows that share a key are different records, not copies."""
    codes = pd.factorize(keys)[0]
    common = np.bincount(codes)[codes] > MOST_COPIES
    return np.where(common, apart(keys, outcome), keys) if common.any() else keys


def older_than(time: pd.Series, age: pd.DateOffset) -> np.ndarray:
    """Age counts from the table's last date. A few mistyped dates far ahead must not make all others look old."""
    plausible = time <= time.quantile(1 - STRAY_DATES, interpolation="lower") + age
    return (time <= time[plausible].max() - age).to_numpy()


def latest(time: pd.Series, among: np.ndarray, share: float) -> np.ndarray:
    """The latest rows, as near to `share` as whole periods allow; none if there is only one period."""
    counts = time[among].value_counts().sort_index()
    if len(counts) < 2:
        return np.zeros_like(among)
    share_from = counts[::-1].cumsum()[::-1].iloc[1:] / counts.sum()
    return among & (time >= (share_from - share).abs().idxmin()).to_numpy()


def _latest_with_outcomes(time: pd.Series, settled: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Reach further back where the latest rows are mostly the untested of periods whose results are still to come."""
    held_out, enough = latest(time, settled, HELD_OUT_SHARE), latest(time, observed, HELD_OUT_SHARE)
    if np.sum(held_out & observed) >= enough.sum() / 2:
        return held_out
    return settled & (time >= time[enough].min()).to_numpy()


def split(
    unit: np.ndarray, time: pd.Series | None, settled: np.ndarray, observed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The validation and the held-out rows among the `settled`. Rows of one `unit` digest stay together.

    Validation rows are drawn by digest even where there is a time, so that candidates learn from the latest period
    that they may see.
    """
    place = _place(unit)
    held_out = _latest_with_outcomes(time, settled, observed) if time is not None else np.zeros_like(settled)
    if not held_out.any():
        held_out = settled & (place < HELD_OUT_SHARE)
    return settled & ~held_out & (place >= 1 - VALIDATION_SHARE * (1 - HELD_OUT_SHARE)), held_out


def beside(training: np.ndarray, held_out: np.ndarray, unit: np.ndarray, time: pd.Series | None) -> np.ndarray:
    """The rows, settled or not, that lie on the training rows' side of the split and are no later than they are."""
    by_digest = _place(unit) >= HELD_OUT_SHARE
    if time is None or time[training | held_out].isna().all():
        return by_digest
    last = time[training].max()
    by_time = (time[held_out] > last).any()
    return (time <= last).to_numpy() & (by_time | by_digest)


def _place(unit: np.ndarray) -> np.ndarray:
    """A number from 0 to 1 that is as good as random."""
    return unit % 1000 / 1000
