"""Copied into each model's folder, where MLflow runs it. It needs riskscope to be installed.

Stored copies never change, so every later release keeps `flows.mlflow_model.RiskModel`.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType

from mlflow.models import set_model

import riskmodels


def _forget(package: str) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == package}


@contextmanager
def _installed(package: str) -> Iterator[None]:
    """Let the name mean riskscope's package for a while, if the user has one of their own by that name."""
    ours, found = PathFinder.find_spec(package, [str(Path(riskmodels.__file__).parents[1])]), find_spec(package)
    if not (ours and ours.loader and found) or found.origin == ours.origin:
        yield
        return
    theirs = _forget(package)
    try:
        sys.modules[package] = module_from_spec(ours)
        ours.loader.exec_module(sys.modules[package])
        yield
    finally:
        _forget(package)
        sys.modules.update(theirs)


with _installed("expectations"), _installed("audits"), _installed("flows"):
    set_model(import_module("flows.mlflow_model").RiskModel())
