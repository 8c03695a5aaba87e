"""The compiled kernels of a SCAFF tree: grow it on histograms, and walk rows down it.

A histogram has a row for each bin, with the gaps in bin 0, and a column for each *cell*: 2·group + outcome. Groups
are numbered through all attributes, so a row falls in one cell for each attribute. A *tally* holds the weight of all
rows, of the cases, and of each group. Weights are whole numbers, whose sums are quick and exact in any order. Indices
are unsigned, which spares the inner loops a test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

# Bins from `low` to `low + span` go to the node `left`, the others to `left + 1`. A leaf has `left` 0.
NODE = np.dtype([("left", "u4"), ("feature", "u2"), ("low", "u1"), ("span", "u1")], align=True)
ALL, CASES, GROUPS = 0, 1, 2
ROUNDING = 1e-10  # Above the error of a ratio of sums, so that a tie or a pure node is seen as one.
BLOCK = 512  # Numbers that stay in the cache while every cut is compared with them.
FLAGS_A_PASS = 9  # Their 512 combinations make a histogram that stays in the cache.
FEWEST_ROWS_FOR_FLAGS = 500  # Fewer rows than combinations would not repay summing those out.
LARGE_NODE = 1 / 8  # A vectorised sweep reads about eight rows in the time of picking one.

kernel = njit(nogil=True, cache=True, error_model="numpy")
inlined = njit(inline="always")


class Binned(NamedTuple):
    """The training rows, binned once for all trees. `bins` is features by rows, and `cells` attributes by rows.

    A `flag` is a feature with only the bins 1 and 2, as in a one-hot table.
    """

    bins: np.ndarray
    n_bins: np.ndarray
    categorical: np.ndarray
    flag: np.ndarray
    cells: np.ndarray
    protected: np.ndarray

    @classmethod
    def of(
        cls, bins: np.ndarray, categorical: list[int], labels: np.ndarray, member: np.ndarray, protected: np.ndarray
    ) -> Binned:
        """`member` and `protected` are as `protected_groups` gives them."""
        n_bins = bins.max(axis=1) + np.int64(1)
        flag = (n_bins == 3) & (bins.min(axis=1) > 0)
        cells = np.ascontiguousarray(2 * member.T + labels, dtype=np.uint32)
        return cls(bins, n_bins, np.isin(np.arange(len(bins)), categorical), flag, cells, protected)


@inlined
def goes_right(b: int, low: int, span: int) -> np.bool_:
    # A bin below `low` wraps round to a large number, so one comparison tests both ends.
    return np.uint8(b - low) > span


@inlined
def three_columns(bins: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those of the first three features. The last stands in for any that are lacking."""
    last = len(features) - 1
    return bins[features[0]], bins[features[min(1, last)]], bins[features[min(2, last)]]


@kernel
def fill_histograms(
    histograms: np.ndarray, data: Binned, features: np.ndarray, rows: np.ndarray, weight: np.ndarray
) -> None:
    """One for each of the `features`, which may change places. `histograms` needs two to spare."""
    flags = 0
    if len(features) > 3 and len(rows) >= FEWEST_ROWS_FOR_FLAGS:
        for k in range(len(features)):
            if data.flag[features[k]]:
                features[flags], features[k] = features[k], features[flags]
                flags += 1
    for k in range(0, flags, FLAGS_A_PASS):
        fill_for_flags(histograms[k:], data, features[k : min(k + FLAGS_A_PASS, flags)], rows, weight)
    for k in range(flags, len(features), 3):
        fill_for_three(histograms[k : k + 3], data, features[k : k + 3], rows, weight)


@kernel
def fill_for_flags(
    histograms: np.ndarray, data: Binned, features: np.ndarray, rows: np.ndarray, weight: np.ndarray
) -> None:
    """Count each combination of the flags in one pass, then sum out one flag after another."""
    combination, bits = combine_flags(data.bins, features, rows)
    joint = np.zeros((2**bits, histograms.shape[2]), dtype=np.int64)
    for cells in data.cells:
        for row in rows:
            joint[combination[row], cells[row]] += weight[row]
    for k in range(len(features)):
        half = np.uint64(len(joint) >> (k + 1))
        for cell in range(joint.shape[1]):
            off = on = 0
            for rest in range(half):
                off, on = off + joint[rest, cell], on + joint[half + rest, cell]
                joint[rest, cell] += joint[half + rest, cell]
            histograms[k, 0, cell], histograms[k, 1, cell], histograms[k, 2, cell] = 0, off, on


@kernel
def combine_flags(bins: np.ndarray, features: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """For each of the `rows`, its flags as the bits of one number, the first highest; and how many bits that has."""
    combination, bits = np.zeros(bins.shape[1], dtype=np.uint16), 0
    while bits < len(features):
        a, b, c = three_columns(bins, features[bits:])
        bits += 3
        # A sweep over the whole table is vectorised, and so is quicker than picking out a large node's rows.
        if len(rows) > LARGE_NODE * len(combination):
            for row in range(len(combination)):
                combination[row] = 8 * combination[row] + three_bits(a[row], b[row], c[row])
        else:
            for row in rows:
                combination[row] = 8 * combination[row] + three_bits(a[row], b[row], c[row])
    return combination, bits


@inlined
def three_bits(a: int, b: int, c: int) -> np.uint8:
    return np.uint8(4 * (a - 1) + 2 * (b - 1) + (c - 1))


@kernel
def fill_for_three(
    histograms: np.ndarray, data: Binned, features: np.ndarray, rows: np.ndarray, weight: np.ndarray
) -> None:
    """Up to three features in one pass, which takes half the time of three passes."""
    first, second, third = three_columns(data.bins, features)
    histograms.fill(0)
    for cells in data.cells:
        if len(features) == 1:
            for row in rows:
                histograms[0, first[row], cells[row]] += weight[row]
        else:
            for row in rows:
                cell, w, a, b, c = cells[row], weight[row], first[row], second[row], third[row]
                histograms[0, a, cell] += w
                histograms[1, b, cell] += w
                histograms[2, c, cell] += w


@kernel
def accumulate(below: np.ndarray, histogram: np.ndarray, n_bins: int, attributes: int) -> None:
    """Make `below[b]` the tally of the bins before b."""
    for b in range(n_bins):
        others = cases = 0.0
        for group in range(histogram.shape[1] // 2):
            others += histogram[b, 2 * group]
            cases += histogram[b, 2 * group + 1]
            below[b + 1, GROUPS + group] = (
                below[b, GROUPS + group] + histogram[b, 2 * group] + histogram[b, 2 * group + 1]
            )
        below[b + 1, ALL] = below[b, ALL] + (others + cases) / attributes
        below[b + 1, CASES] = below[b, CASES] + cases / attributes


@kernel
def fill_scales(scale: np.ndarray, total: np.ndarray, protected: np.ndarray, theta: float) -> None:
    """A(v) - ½ = ½·|P(left | v) - P(left | not v)| = |left_v·total - left·total_v| / (2·total_v·(total - total_v)).

    The scale of v is that denominator's inverse, times the weight that the criterion gives v.
    """
    for v in range(CASES, len(total)):
        emphasis = 1 - theta if v == CASES else theta * protected[v - GROUPS]
        varies = min(total[v], total[ALL] - total[v]) > ROUNDING * total[ALL]
        scale[v] = emphasis / (2 * total[v] * (total[ALL] - total[v])) if varies else 0.0


@kernel
def best_interval(
    below: np.ndarray, n_bins: int, categorical: bool, scale: np.ndarray, best: float
) -> tuple[float, int, int]:
    """The highest (1 - θ)(A_Y - ½) - θ(A_S - ½) above `best`, and the bins from `low` to before `end` that give it.

    Tries every cut with the gaps on the right and on the left, and for a category also each level against the rest.
    """
    best_low = best_end = 0
    has_gaps = below[1, ALL] > 0
    for form in range(3):
        if (form == 1 and not has_gaps) or (form == 2 and not categorical):
            continue
        for end in range(2, n_bins + 1):
            low = end - 1 if form == 2 else 1 - form
            left = below[end, ALL] - below[low, ALL]
            gain = accuracy = 0.0
            for v in range(CASES, len(scale)):
                left_v = below[end, v] - below[low, v]
                term = scale[v] * abs(left_v * below[n_bins, ALL] - left * below[n_bins, v])
                accuracy = term if v == CASES else accuracy
                gain = term if v == CASES else min(gain, accuracy - term)
                if gain <= best + ROUNDING:
                    break
            else:
                best, best_low, best_end = gain, low, end
    # Gaps that training never saw here follow the larger child.
    if not has_gaps and best_low == 1 and 2 * below[best_end, ALL] > below[n_bins, ALL]:
        best_low = 0
    return best, best_low, best_end


@kernel
def partition(rows: np.ndarray, into: np.ndarray, column: np.ndarray, low: int, span: int) -> int:
    """Write the rows that go left at the front of `into` and the others at its back, without a branch."""
    front, back = np.uint64(0), np.uint64(len(rows) - 1)
    for row in rows:
        right = np.uint64(goes_right(column[row], low, span))
        into[front] = into[back] = row
        front += np.uint64(1) - right
        back -= right
    return int(front)


@kernel
def grow(
    data: Binned, weight: np.ndarray, theta: float, max_depth: int, max_features: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A tree's nodes, their shares of cases, and each feature's gain weighted by the size of the nodes it split."""
    # A node's rows are a stretch of one line of `rows`, and its children's the same stretch of the other.
    rows, n_rows = np.empty((2, len(weight)), dtype=np.uint32), 0
    for row in range(len(weight)):
        rows[0, n_rows] = row
        n_rows += weight[row] > 0
    nodes = np.zeros(2 * min(n_rows, 2 ** min(max_depth, 31)), dtype=NODE)
    values, importance, features = np.empty(len(nodes)), np.zeros(len(data.bins)), np.arange(len(data.bins))
    histograms = np.empty((max_features + 2, data.n_bins.max(), 2 * len(data.protected)), dtype=np.int64)
    below = np.zeros((data.n_bins.max() + 1, GROUPS + len(data.protected)))
    scale = np.zeros(below.shape[1])
    n_nodes, waiting = 1, [(0, 0, n_rows, 0)]
    while waiting:
        at, start, stop, depth = waiting.pop()
        node, here = nodes[at], rows[depth % 2, start:stop]
        best = size = cases = left_size = left_cases = 0.0
        for k in range(max_features):
            drawn = k + int(rng.random() * (len(features) - k))
            features[k], features[drawn] = features[drawn], features[k]
        fill_histograms(histograms, data, features[:max_features], here, weight)
        for k in range(max_features):
            n_bins = data.n_bins[features[k]]
            accumulate(below, histograms[k], n_bins, len(data.cells))
            if k == 0:
                size, cases = below[n_bins, ALL], below[n_bins, CASES]
                fill_scales(scale, below[n_bins], data.protected, theta)
            gain, low, end = best_interval(below, n_bins, data.categorical[features[k]], scale, best)
            if gain > best:
                best, node.feature, node.low, node.span = gain, features[k], low, end - 1 - low
                left_size, left_cases = below[end, ALL] - below[low, ALL], below[end, CASES] - below[low, CASES]
        values[at] = cases / size
        if best == 0:
            continue
        left, n_nodes = n_nodes, n_nodes + 2
        node.left = left
        importance[node.feature] += best * size
        values[left], values[left + 1] = left_cases / left_size, (cases - left_cases) / (size - left_size)
        if depth + 1 < max_depth:
            into = rows[(depth + 1) % 2, start:stop]
            middle = start + partition(here, into, data.bins[node.feature], node.low, node.span)
            for child, child_start, child_stop in ((left, start, middle), (left + 1, middle, stop)):
                if ROUNDING < values[child] < 1 - ROUNDING:
                    waiting.append((child, child_start, child_stop, depth + 1))
    return nodes[:n_nodes].copy(), values[:n_nodes].clip(0, 1), importance


@kernel
def draw_weights(weight: np.ndarray, unit: np.ndarray, random_bytes: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """The bootstrap: each row's weight times the number of copies that its unit's random byte stands for."""
    drawn = np.empty_like(weight)
    for row in range(len(weight)):
        drawn[row] = weight[row] * copies[random_bytes[unit[row]]]
    return drawn


@kernel
def add_leaf_values(total: np.ndarray, bins: np.ndarray, nodes: np.ndarray, values: np.ndarray) -> None:
    """Send the rows down a tree, a node at a time, and add each one's leaf value to `total`."""
    rows = np.empty((2, len(total)), dtype=np.uint32)
    for row in range(len(total)):
        rows[0, row] = row
    waiting = [(0, 0, len(total), 0)]
    while waiting:
        at, start, stop, line = waiting.pop()
        node, here = nodes[at], rows[line, start:stop]
        if node.left == 0:
            value = values[at]
            for row in here:
                total[row] += value
        elif start < stop:
            middle = start + partition(here, rows[1 - line, start:stop], bins[node.feature], node.low, node.span)
            for side, (child_start, child_stop) in enumerate(((start, middle), (middle, stop))):
                waiting.append((node.left + side, child_start, child_stop, 1 - line))


@kernel
def add_contributions(total: np.ndarray, bins: np.ndarray, nodes: np.ndarray, values: np.ndarray) -> None:
    """Credit each step of a row's path to the feature that was split on. `total` is rows by features."""
    for row in range(len(total)):
        at = 0
        while nodes[at].left != 0:
            node = nodes[at]
            child = node.left + goes_right(bins[node.feature, row], node.low, node.span)
            total[row, node.feature] += values[child] - values[at]
            at = child


@kernel
def fill_bins(bins: np.ndarray, numbers: np.ndarray, edges: np.ndarray) -> None:
    """One more than the number of edges below each number, and 0 for a gap. Counting beats searching so few edges."""
    for start in range(0, len(numbers), BLOCK):
        block, counts = numbers[start : start + BLOCK], bins[start : start + BLOCK]
        for i in range(len(block)):
            counts[i] = not np.isnan(block[i])
        for edge in edges:
            for i in range(len(block)):
                counts[i] += block[i] > edge
