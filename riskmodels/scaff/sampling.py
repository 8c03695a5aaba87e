"""The rows that each tree learns from: a bootstrap sample, which on a large table may be thinned."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import pdtr

from riskmodels.scaff.kernels import Binned, draw_weights

# A Poisson(1) count for each value of a random byte: the bootstrap, at a fraction of the cost of drawing rows.
COPIES = np.searchsorted(pdtr(np.arange(8), 1), (np.arange(256) + 0.5) / 256)
# Fine enough to keep the weights' ratios, and small enough for a float to hold their sums exactly.
TOTAL_WEIGHT = 2**48
LEAST_SHARE_OF_A_CELL = 0.02  # Of a tree's sample: 200 rows in 10,000, which give a rate to a few points.


@dataclass(frozen=True)
class Sampler:
    data: Binned
    weight: np.ndarray
    """In whole numbers, and raised to make up for the thinning."""
    units: np.ndarray | None
    """What the bootstrap draws, numbered from 0; None for no bootstrap."""
    chance: np.ndarray | None
    """Each row's chance to survive the thinning; None for no thinning."""

    @classmethod
    def of(cls, data: Binned, weight: np.ndarray, units: np.ndarray | None, max_samples: int | None) -> Self:
        share, chance = weight / weight.sum(), None
        if max_samples is not None and np.count_nonzero(weight) > max_samples:
            chance = _chances(share, data.cells, max_samples)
            share = np.divide(share, chance, out=np.zeros(len(share)), where=chance > 0)
        whole = np.ceil(share * TOTAL_WEIGHT).astype(np.int64)
        return cls(data, whole, None if units is None else units.astype(np.uint32), chance)

    def draw(self, rng: np.random.Generator) -> tuple[Binned, np.ndarray]:
        """One tree's table and weights. A sample that comes out empty, as one of very few units can, is not used."""
        data, weight = self.data, self.weight
        if self.units is not None:
            random_bytes = rng.bit_generator.random_raw(len(weight) // 8 + 1).view(np.uint8)
            drawn = draw_weights(weight, self.units, random_bytes, COPIES)
            weight = drawn if drawn.any() else weight
        if self.chance is not None:
            rows = np.flatnonzero((rng.random(len(weight)) < self.chance) & (weight > 0))
            if len(rows):
                data = data._replace(bins=data.bins.take(rows, axis=1), cells=data.cells.take(rows, axis=1))
                weight = weight[rows]
        return data, weight


def _chances(share: np.ndarray, cells: np.ndarray, size: int) -> np.ndarray:
    """In proportion to weight, but higher in a rare cell of group and outcome, whose noise would veto the splits."""
    rarest = np.min([np.bincount(cell, share)[cell] for cell in cells], axis=0)
    favour = np.divide(LEAST_SHARE_OF_A_CELL, rarest, out=np.ones(len(share)), where=rarest > 0).clip(min=1)
    return np.minimum(1, size * share * favour)
