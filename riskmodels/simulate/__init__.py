"""Simulated tables whose truth is known."""

from riskmodels.simulate.lending import simulate_lending
from riskmodels.simulate.testing import PastTesting, simulate_testing

__all__ = ["PastTesting", "simulate_lending", "simulate_testing"]
