"""Everything that orchestrates or talks to a server: the flow, tracking, scoring, serving and the command line."""

import lazy_loader

import expectations  # noqa: F401  Importing it turns telemetry off, before MLflow or Prefect can load.

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
