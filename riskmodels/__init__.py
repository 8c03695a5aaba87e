"""Estimators, metrics and simulators for risk models. Names load on first use, so scoring never imports PyMC."""

import lazy_loader

from riskmodels.caches import place_caches

place_caches()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
