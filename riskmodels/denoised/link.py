"""Platt's scaling for any number of classes, with a floor under each, since wrong labels leave one.

A link is one array: a slope, then an offset for each class, then the log-odds of each class's floor.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax


def calibrated(link: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """The probabilities for `margins`, which is rows by classes."""
    scaled, floors, above_floors = _parts(link, margins)
    return floors + above_floors * scaled


def fit_link(margins: np.ndarray, labels: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """The likeliest link and its log loss. A weak prior keeps it finite where classes separate or one has no rows."""
    classes = margins.shape[1]
    start = np.concatenate([[1], np.zeros(classes), np.full(classes, -4 - np.log(classes))])
    declared, weight = labels[:, None] == np.arange(classes), weight / weight.mean()

    def loss(link: np.ndarray) -> tuple[float, np.ndarray]:
        scaled, floors, above_floors = _parts(link, margins)
        earned = above_floors * scaled[declared]
        likelihood = floors[labels] + earned
        by_margin = (weight * earned / likelihood)[:, None] * (declared - scaled)
        by_floor = floors * (np.bincount(labels, weight / likelihood, classes) - weight.sum())
        gradient = np.concatenate([[np.sum(by_margin * margins)], by_margin.sum(axis=0), by_floor])
        return 0.05 * np.sum((link - start) ** 2) - weight @ np.log(likelihood), 0.1 * (link - start) - gradient

    bounds = [(1e-3, None)] + [(None, None)] * 2 * classes
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return best.x, best.fun / len(labels)


def _parts(link: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The scaled probabilities, each class's floor, and the share that the floors leave."""
    slope, (offsets, floor_odds) = link[0], link[1:].reshape(2, -1)
    shares = softmax(np.append(floor_odds, 0))
    return softmax(slope * margins + offsets, axis=1), shares[:-1], shares[-1]
