"""A randomised tree whose cost barely grows with the number of levels that it tells apart.

Each node gives every level a random number and splits as a regression tree would on those numbers. With two levels
that is the Gini split; with more, the expected gain of any one split is its Gini gain. Rows to be judged go down the
tree while it grows, so no tree is stored.
"""

import numba
import numpy as np

SMOOTHING = (4.0, 32.0, 256.0)
"""A node's shares lean on its parent's as if on this many rows. Each strength gives a model of its own."""
MAX_DEPTH = 40  # Only bounds the memory for a path: balanced trees end far sooner.
MIN_LEAF = 4  # No single wrong label can make up most of a leaf.
MAX_TRIES = 40  # Features a node, which bounds the time on a wide table.
CHANCE_GAIN = 0.7
"""Sorting unordered values by their mean gains about this many variances for each value, from noise alone."""

# Plain loops throughout: numba takes seconds longer to compile array expressions.
kernel = numba.njit(nogil=True, cache=True)


@kernel
def best_cut(
    column: np.ndarray, ordered: bool, rows: np.ndarray, target: np.ndarray, sums: np.ndarray, values: np.ndarray
) -> tuple[float, int, int]:
    """The fall in the centred `target`'s sum of squares, and the slice of `values` that goes to one side.

    `sums` (zero before and after) and `values` are working space. Values that `rows` lack go to the nearer side,
    or if unordered to the larger.
    """
    count, total = sums[0], sums[1]
    found, squares = 0, 0.0
    for i, row in enumerate(rows):
        value = column[row]
        values[found] = value
        found += count[value] == 0
        count[value] += 1
        total[value] += target[i]
        squares += target[i] ** 2
    if ordered:
        found = values[:found].max() + 1
        for value in range(found):
            values[value] = value
    else:
        unsorted, means = values[:found].copy(), np.empty(found)
        for j, value in enumerate(unsorted):
            means[j] = total[value] / (count[value] + 5)
        for j, place in enumerate(np.argsort(means)):
            values[j] = unsorted[place]
    best, first, last, best_left, left, left_total = -np.inf, 0, 0, 0.0, 0.0, 0.0
    for j, value in enumerate(values[:found]):
        left += count[value]
        left_total += total[value]
        count[value] = total[value] = 0.0
        right = len(rows) - left
        gain = left_total**2 * len(rows) / (left * right) if min(left, right) >= MIN_LEAF else -np.inf
        if gain > best:
            best, first, best_left = gain, j, left
        if left == best_left:
            last = j
    if ordered:
        return best, 0, (first + last) // 2 + 1
    best -= CHANCE_GAIN * (found - 2) * squares / len(rows)
    return (best, 0, first + 1) if 2 * best_left < len(rows) else (best, first + 1, found)


@kernel
def _best_split(
    bins: np.ndarray,
    ordered: np.ndarray,
    rows: np.ndarray,
    target: np.ndarray,
    sums: np.ndarray,
    values: np.ndarray,
    rng: np.random.Generator,
) -> tuple[int, np.ndarray]:
    """The best of a random third of the features, or -1 if none can split; and its values that go to one side."""
    features, tries = np.arange(len(bins)), min(MAX_TRIES, (len(bins) + 2) // 3)
    best, feature, side = -np.inf, -1, values[:0]
    for tried in range(len(features)):
        if tried >= tries and feature >= 0:
            break
        drawn = tried + int(rng.random() * (len(features) - tried))
        candidate, features[drawn] = features[drawn], features[tried]
        gain, start, stop = best_cut(bins[candidate], ordered[candidate], rows, target, sums, values)
        if gain > best:
            best, feature, side = gain, candidate, values[start:stop].copy()
    return feature, side


@kernel
def _project(labels: np.ndarray, rows: np.ndarray, tally: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Count the rows' levels into `tally`, and give each row its level's random number, centred."""
    number, target = np.empty(len(tally)), np.empty(len(rows))
    tally[:] = 0
    for i, row in enumerate(rows):
        if tally[labels[row]] == 0:
            number[labels[row]] = rng.standard_normal()
        tally[labels[row]] += 1
        target[i] = number[labels[row]]
    mean = target.mean()
    for i in range(len(rows)):
        target[i] -= mean
    return target


@kernel
def _smooth(tally: np.ndarray, rows: int, parent: np.ndarray, shares: np.ndarray) -> None:
    for model, strength in enumerate(SMOOTHING):
        lean, scale = np.float32(strength), np.float32(1 / (rows + strength))
        for level in range(len(tally)):
            shares[model, level] = (tally[level] + lean * parent[model, level]) * scale


@kernel
def _partition(rows: np.ndarray, column: np.ndarray, marked: np.ndarray, spare: np.ndarray) -> int:
    """Move the rows with a marked value to the front, without a branch to mispredict, and count them."""
    front, back = 0, 0
    for row in rows:
        rows[front] = spare[back] = row
        front += marked[column[row]]
        back += 1 - marked[column[row]]
    for i in range(back):
        rows[front + i] = spare[i]
    return front


@kernel
def _favourites(labels: np.ndarray, rows: np.ndarray, shares: np.ndarray, prior: np.ndarray) -> tuple[int, int]:
    """The two levels among the rows whose share most exceeds their share of the table; -1 where there is none."""
    first, second, most, next_most = -1, -1, -np.inf, -np.inf
    for row in rows:
        level = labels[row]
        excess = shares[level] - prior[level]
        if excess > most:
            first, second, most, next_most = level, first, excess, most
        elif level != first and excess > next_most:
            second, next_most = level, excess
    return first, second


@kernel
def grow(
    bins: np.ndarray,
    ordered: np.ndarray,
    labels: np.ndarray,
    prior: np.ndarray,
    known: np.ndarray,
    judged: np.ndarray,
    asked: np.ndarray,
    probability: np.ndarray,
    vote: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Grow a tree on the `known` rows, and fill in `probability` and `vote` for the `judged`. Reorders both.

    `bins` is features by rows. `probability[row, j, model]` is that of level `asked[row, j]`, and `vote[row]` holds
    the level that the row's leaf favours, then the favourite other than the row's own.
    """
    width = bins.max() + 2
    sums, values, marked = np.zeros((2, width)), np.zeros(width, np.int64), np.zeros(width, np.int64)
    spare, tally = np.empty(len(labels), known.dtype), np.empty(len(prior), np.float32)
    path = np.empty((MAX_DEPTH + 1, len(SMOOTHING), len(prior)), np.float32)
    for level in range(len(prior)):
        path[0, :, level] = prior[level]
    nodes = [(known, judged, 1)]
    while nodes:
        known, judged, depth = nodes.pop()
        if len(judged) == 0:
            continue
        target, shares = _project(labels, known, tally, rng), path[depth]
        _smooth(tally, len(known), path[depth - 1], shares)
        if len(known) >= 2 * MIN_LEAF and depth < MAX_DEPTH and tally[labels[known[0]]] < len(known):
            feature, side = _best_split(bins, ordered, known, target, sums, values, rng)
            if feature >= 0:
                marked[side] = 1
                a, b = _partition(known, bins[feature], marked, spare), _partition(judged, bins[feature], marked, spare)
                marked[side] = 0
                nodes.append((known[:a], judged[:b], depth + 1))
                nodes.append((known[a:], judged[b:], depth + 1))
                continue
        first, second = _favourites(labels, known, shares[1], prior)
        for row in judged:
            vote[row, 0], vote[row, 1] = first, second if first == labels[row] else first
            for j in range(asked.shape[1]):
                for model in range(len(SMOOTHING)):
                    probability[row, j, model] = shares[model, asked[row, j]]
