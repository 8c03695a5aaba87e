"""What incoming data must be: how it is read, its contract, its gaps and its shift."""

import os

import lazy_loader

from expectations.telemetry import SILENCE

os.environ.update(SILENCE)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
