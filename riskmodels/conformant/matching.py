"""The conformant components of highest likelihood: those whose moments equal the data's.

Given a component's class shares π, its moments fix everything else. What remains is to find the π that the result
implies, a problem with as many unknowns as classes, where the paper solves a geometric program over all parameters.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from riskmodels.conformant.layout import Layout
from riskmodels.conformant.mixture import Mixture, log_sum

MAX_STEPS = 200  # Only a guard: both iterations stop at their tolerance.
MAX_MOVE = 2.0  # In log-odds. Further out the softmax is flat, and a secant misleads.


@dataclass(frozen=True)
class Moments:
    """Of each component's rows. `classes` is the regression's mean prediction, and only a starting point."""

    size: np.ndarray
    classes: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    shares: np.ndarray


def match(layout: Layout, moments: Moments, *, naive: bool, tolerance: float) -> Mixture:
    """Solve for every component at once, by the secant method on log π."""
    within_class = _diagonal_covariance if naive else _full_covariance
    log_classes, shares = _centred(np.log(moments.classes + 1e-12)), moments.shares
    move, residual = np.zeros_like(log_classes), np.zeros_like(log_classes)
    for _ in range(MAX_STEPS):
        classes = softmax(log_classes, axis=1)
        shares = _untilted_shares(layout, moments.shares, classes, shares, tolerance / 10)
        covariance = within_class(moments.covariance, layout.slopes, classes)
        class_offsets = layout.slopes @ covariance
        mean = moments.mean - np.einsum("ck,ckd->cd", classes, class_offsets)
        log_mass = (
            layout.logistic.intercept
            + np.log(layout.totals(shares[:, None] * layout.tilts)).sum(axis=2)
            + np.einsum("kd,ckd->ck", layout.slopes, mean[:, None] + class_offsets / 2)
        )
        if np.abs(softmax(log_mass, axis=1) - classes).max() < tolerance:
            break
        previous, residual = residual, _centred(log_mass - log_classes)
        move = _secant_move(residual, previous, move)
        log_classes = log_classes + move
    precision = np.linalg.inv(covariance)
    shift = np.einsum("cij,cj->ci", precision, mean)
    log_gaussian = 0.5 * (np.linalg.slogdet(precision)[1] - np.einsum("ci,ci->c", shift, mean))
    offset = np.log(moments.size / moments.size.sum()) + log_gaussian - log_sum(log_mass.T)
    return Mixture(layout, offset, shift, precision, shares)


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=1, keepdims=True)


def _secant_move(residual: np.ndarray, previous: np.ndarray, move: np.ndarray) -> np.ndarray:
    """The residual falls at least as fast as log π rises, so a whole step never falls short and often overshoots."""
    length, fall = (move * move).sum(axis=1), (move * (previous - residual)).sum(axis=1)
    step = np.divide(length, fall, out=np.full(len(move), 0.5), where=fall > length)
    proposal = step[:, None] * residual
    return proposal / np.maximum(1, np.abs(proposal).max(axis=1, keepdims=True) / MAX_MOVE)


def _untilted_shares(
    layout: Layout, target: np.ndarray, classes: np.ndarray, shares: np.ndarray, tolerance: float
) -> np.ndarray:
    """The shares that, tilted for each class and mixed by π, give the target. By iterative scaling."""
    for _ in range(MAX_STEPS):
        normalisers = layout.totals(shares[:, None] * layout.tilts)
        gain = ((classes[:, :, None] / normalisers)[:, :, layout.owner] * layout.tilts).sum(axis=1)
        error = np.abs(shares * gain - target).max(initial=0)
        shares = target / gain
        shares /= layout.totals(shares)[:, layout.owner]
        if error < tolerance:
            break
    return shares


def _within_share(between: np.ndarray) -> np.ndarray:
    """The root s of s + between·s² = 1."""
    return 2 / (1 + np.sqrt(1 + 4 * between.clip(0)))


def _class_spread(slopes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """R such that RᵀR is the covariance of the slopes under π."""
    return np.sqrt(classes)[:, :, None] * (slopes - (classes @ slopes)[:, None])


def _full_covariance(total: np.ndarray, slopes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The Σ for which Σ + Σ·Cov_π(slopes)·Σ is the total covariance."""
    spread = _class_spread(slopes, classes)
    between, directions = np.linalg.eigh(spread @ total @ spread.swapaxes(1, 2))
    explained = _within_share(between)[:, :, None] * (directions.swapaxes(1, 2) @ spread @ total)
    return total - explained.swapaxes(1, 2) @ explained


def _diagonal_covariance(total: np.ndarray, slopes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The same, for each number on its own."""
    variance = np.diagonal(total, axis1=1, axis2=2)
    between = variance * (_class_spread(slopes, classes) ** 2).sum(axis=1)
    return (variance * _within_share(between))[:, :, None] * np.eye(slopes.shape[1])
