"""The posterior's ridge, in whitened coordinates.

The size of the unobservable, which is the first of them, is weakly identified however many rows there are. The others
follow it along a curve. Given the first, they are nearly normal.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import Akima1DInterpolator, PPoly

from riskmodels.selective.posterior.density import evaluate
from riskmodels.selective.posterior.laplace import ROUGHLY, Laplace, optimise

STATIONS = np.sinh(np.arange(1, 14) / 3) * 2
"""Where the ridge is measured on either side, in standard deviations: closely at the mode, and out to a flat tail."""
NEGLIGIBLE_FALL = 10.0  # Where the log density has fallen this far, fewer than one draw in 20,000 would land.


@dataclass(frozen=True)
class Ridge:
    stations: np.ndarray
    heights: np.ndarray
    centre: PPoly
    """From the first coordinate to the centre of each other one."""

    @classmethod
    def fit(cls, laplace: Laplace, rng: np.random.Generator) -> Self:
        # The noise of a cross-section's mean grows with the coordinates, and so must the probes.
        probes = rng.standard_normal((max(4, laplace.size // 32), laplace.size))
        probes[:, :2] = probes[:, -1] = 0
        heights, path = _walk(laplace, np.vstack([probes, -probes]))
        stations, path[:, 0] = path[:, 0].copy(), 0
        # Akima's spline does not swing between stations. Copies of its ends level it off beyond them.
        knots = np.r_[stations[0] - [1e6, 2, 1], stations, stations[-1] + [1, 2, 1e6]]
        return cls(
            stations, heights, Akima1DInterpolator(knots, np.pad(path, [(3, 3), (0, 0)], "edge"), method="makima")
        )

    def bend(self, straight: np.ndarray) -> np.ndarray:
        """From the place along the ridge and the distances from it to whitened coordinates. A shear keeps volumes."""
        return straight + self.centre(straight[..., 0])


def _walk(laplace: Laplace, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The height and the whitened centre of the posterior at each station, until it has died away on both sides."""
    found = [_cross_section(laplace, np.zeros(laplace.size), probes)]
    for side in (-1, 1):
        last, heading = np.zeros(laplace.size), np.eye(laplace.size)[0]
        for station in side * STATIONS:
            stride = station - last[0]
            start = laplace.points(last + stride * heading)
            mode = laplace.whitened(optimise(laplace.problem, start, laplace.root[:, 1:], ROUGHLY)[1])
            last, heading = mode, (mode - last) / stride
            found.append(_cross_section(laplace, mode, probes))
            if not found[-1][0] > max(height for height, _ in found) - NEGLIGIBLE_FALL:
                break
    heights, path = map(np.array, zip(*sorted(found, key=lambda section: section[1][0]), strict=True))
    return np.fmax(heights - np.nanmax(heights), -5 * NEGLIGIBLE_FALL), path


def _cross_section(laplace: Laplace, mode: np.ndarray, probes: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean log posterior around a conditional mode, and the centre to which the mean slope there points.

    Each coordinate is slightly skewed, and slightly wider at some stations than at others. Over hundreds of them that
    adds up, so that the mode itself tells neither where the mass lies nor how much there is.
    """
    values, gradients, _ = evaluate(laplace.points(mode + probes), laplace.problem, slopes=True)
    pull = np.nan_to_num(gradients.mean(axis=0) @ laplace.root).clip(-1, 1)
    return values.mean(), mode + np.r_[0, pull[1:]]
