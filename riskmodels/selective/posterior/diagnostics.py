"""ArviZ's diagnostics of a sample, and their published limits.

R-hat and the effective sample size (ESS): Vehtari and others, Bayesian Analysis 16(2), 2021. Pareto smoothing and
k-hat: Vehtari and others, Journal of Machine Learning Research 25(72), 2024.
"""

import threading
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.005  # The quadrature changes its rule in steps, which can make a rare trajectory diverge.
_SWITCHING = threading.Lock()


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
    import arviz

    each = np.ascontiguousarray(np.moveaxis(draws, -1, 0))
    with _SWITCHING, ExitStack() as stack:
        # ArviZ 0 would spend a second of every process on compiling a variance.
        if hasattr(arviz, "Numba") and arviz.Numba.numba_flag:
            arviz.Numba.disable_numba()
            stack.callback(arviz.Numba.enable_numba)
        return {
            "r_hat": float(np.max([arviz.rhat(one) for one in each])),
            "ess": float(np.min([arviz.ess(one, method="bulk") for one in each])),
            "ess_tail": float(np.min([arviz.ess(one, method="tail", prob=(0.05, 0.95)) for one in each])),
        }


def pareto_smoothed(log_ratios: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
    """Importance weights that add up to 1, and their diagnostics."""
    import arviz

    # ArviZ 1 takes only finite numbers, and with the opposite sign. A ratio this small is still no weight at all.
    finite = np.fmax(log_ratios - np.nanmax(log_ratios), -700)
    if arviz.__version__.startswith("0."):
        log_weights, k_hat = arviz.psislw(finite)
    else:
        from arviz_stats.base import array_stats

        log_weights, k_hat = array_stats.psislw(-finite)
    weights, limit = np.exp(log_weights), min(1 - 1 / np.log10(len(finite)), 0.7)
    return weights, {"k_hat": float(k_hat), "k_hat_limit": float(limit), "ess": float(1 / (weights**2).sum())}
