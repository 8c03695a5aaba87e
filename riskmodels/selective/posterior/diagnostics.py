"""ArviZ's diagnostics of a sample, and their published limits.

R-hat and the effective sample size (ESS): Vehtari and others, Bayesian Analysis 16(2), 2021. Pareto smoothing and
k-hat: Vehtari and others, Journal of Machine Learning Research 25(72), 2024.
"""

from dataclasses import dataclass

import numpy as np

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.005  # The quadrature changes its rule in steps, which can make a rare trajectory diverge.


@dataclass(frozen=True)
class Sample:
    method: str
    whitened: np.ndarray
    """Chains by draws by coordinates."""
    statistics: dict[str, np.ndarray]
    diagnostics: dict[str, float]
    parameters: np.ndarray | None = None
    """Kept where the method came by them anyway."""

    @property
    def diverged(self) -> bool:
        return self.diagnostics.get("divergences", 0) > MAX_DIVERGENT_SHARE * self.whitened[..., 0].size

    @property
    def doubts(self) -> list[str]:
        """Each test is written so that NaN fails it."""
        found = self.diagnostics.get
        r_hat, k_hat = found("r_hat", 1), found("k_hat", 0)
        ess = np.minimum(found("ess", np.inf), found("ess_tail", np.inf))
        passed = {
            f"The sampler's chains disagree (R-hat {r_hat:.3f}).": r_hat <= MAX_R_HAT,
            f"The sampler gave too few independent draws ({ess:.0f}).": ess >= MIN_ESS,
            f"The sampler diverged {found('divergences', 0):.0f} times.": not self.diverged,
            f"The normal approximation fits badly (k-hat {k_hat:.2f}).": k_hat <= found("k_hat_limit", 0),
        }
        return [doubt for doubt, fine in passed.items() if not fine]


def of_chains(draws: np.ndarray) -> dict[str, float]:
    """The worst over the coordinates, of chains by draws by coordinates."""
    from arviz_stats.base import array_stats

    axes = {"chain_axis": 0, "draw_axis": 1}
    return {
        "r_hat": float(np.max(array_stats.rhat(draws, **axes))),
        "ess": float(np.min(array_stats.ess(draws, method="bulk", **axes))),
        "ess_tail": float(np.min(array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes))),
    }


def pareto_smoothed(log_ratios: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
    """Importance weights that add up to 1, and their diagnostics."""
    from arviz_stats.base import array_stats

    # ArviZ takes only finite numbers, and with the opposite sign. A ratio this small is still no weight at all.
    finite = np.fmax(log_ratios - np.nanmax(log_ratios), -700)
    log_weights, k_hat = array_stats.psislw(-finite)
    weights, limit = np.exp(log_weights), min(1 - 1 / np.log10(len(finite)), 0.7)
    return weights, {"k_hat": float(k_hat), "k_hat_limit": float(limit), "ess": float(1 / (weights**2).sum())}
