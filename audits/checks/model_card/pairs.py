"""The search for weak segments that it takes two columns to name."""

from itertools import combinations

import numpy as np
import pandas as pd

from riskmodels.metrics.diagnostics import MIN_CASES
from riskmodels.metrics.groups import MIN_ROWS

RANK_BINS = 32  # They give an AUC to about 0.005, which is enough to pick the cells that are then measured exactly.
MOST_LEVELS = 12  # Of a column, the commonest. Crossed with another, rarer ones are too small to judge.
MOST_PAIRS = 8  # More than the card shows.


def weakest_cells(
    y: np.ndarray, risk: np.ndarray, segments: pd.DataFrame, weight: np.ndarray | None
) -> tuple[list[dict[str, str]], int]:
    """The cells that fall furthest behind what their two levels would explain, and how many cells were looked at."""
    bins = ((pd.Series(risk).rank().to_numpy() - 0.5) / len(risk) * RANK_BINS).astype(int)
    slot, weight = (y.astype(int) * RANK_BINS + bins), np.ones(len(y)) if weight is None else weight

    def aucs(cell: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's AUC, and about its standard error; NaN where it is too small."""
        mass, rows = (
            np.bincount(cell * 2 * RANK_BINS + slot, each, cells * 2 * RANK_BINS).reshape(cells, 2, RANK_BINS)
            for each in (weight, None)
        )
        others, cases, counts = mass[:, 0], mass[:, 1], rows.sum(axis=2)
        judged = (counts.min(axis=1) >= MIN_CASES) & (counts.sum(axis=1) >= MIN_ROWS)
        pairs = np.where(judged, cases.sum(axis=1) * others.sum(axis=1), np.nan)
        error = np.sqrt((1 / np.maximum(counts, 1)).sum(axis=1) / 12)
        return (cases * (others.cumsum(axis=1) - others / 2)).sum(axis=1) / pairs, error

    levels = {name: values.value_counts().index[:MOST_LEVELS] for name, values in segments.items()}
    # Code 0 gathers the rarer levels.
    codes = {name: pd.Index(list(levels[name])).get_indexer(segments[name]) + 1 for name in segments}
    size = MOST_LEVELS + 1
    alone = {name: np.append(np.nan, aucs(codes[name], size)[0][1:]) for name in segments}
    found, looked = [], 0
    for first, second in combinations(segments, 2):
        auc, error = aucs(codes[first] * size + codes[second], size * size)
        behind = (np.minimum.outer(alone[first], alone[second]).ravel() - auc) / error
        looked += int(np.isfinite(behind).sum())
        if np.any(behind > 0):
            row, column = divmod(int(np.nanargmax(behind)), size)
            found.append((np.nanmax(behind), {first: levels[first][row - 1], second: levels[second][column - 1]}))
    return [cell for _, cell in sorted(found, key=lambda each: -each[0])[:MOST_PAIRS]], looked
