"""Simulated tables whose truth is known."""

from riskmodels.simulate.lending import simulate_lending
from riskmodels.simulate.proxies import proxy_table
from riskmodels.simulate.testing import PastTesting, simulate_testing
from riskmodels.simulate.waste import simulate_waste

__all__ = ["PastTesting", "proxy_table", "simulate_lending", "simulate_testing", "simulate_waste"]
