"""A model that is in this process: a scikit-learn estimator, a LightGBM booster, an MLflow pyfunc or a function."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from audits.spec import Spec
from audits.user_model import ModelError
from expectations.messages import listed
from expectations.reading.parsing.flags import meaning
from expectations.spelling import folded


@dataclass(frozen=True)
class Loaded:
    call: Callable[[pd.DataFrame], Any]
    about: dict[str, str] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    """The columns that it takes, where it says."""
    gives_probabilities: bool = False
    """Its zeros and ones are then certainties, as a deep tree's are, and no labels."""


def in_python(model: Any, spec: Spec) -> Loaded:
    if hasattr(model, "get_raw_model"):
        from flows.user_model.logged import of_pyfunc

        return of_pyfunc(model, spec, {"source": "an MLflow model in Python"})
    about = {"source": f"{getattr(model, '__name__', type(model).__name__)}, in Python"}
    if hasattr(model, "predict_proba"):
        return Loaded(lambda rows: _probability(model, rows, spec), about, _names(model), gives_probabilities=True)
    if method := getattr(model, "decision_function", None) or getattr(model, "predict", None):
        return Loaded(lambda rows: method(_as_fitted(model, rows)), about, _names(model))
    if callable(model):
        return Loaded(model, about)
    raise ModelError(
        f"`model` is a {type(model).__name__}. Give a fitted estimator, a function from a frame to risks, or an MLflow "
        "address."
    )


def _probability(model: Any, rows: pd.DataFrame, spec: Spec) -> np.ndarray:
    chances = np.asarray(model.predict_proba(_as_fitted(model, rows)))
    classes = list(getattr(model, "classes_", ()))
    return chances[:, _class_of_interest(classes, spec)] if len(classes) == 2 else chances


def _class_of_interest(classes: list[Any], spec: Spec) -> int:
    """The position of the class that is the outcome, or of the other where a higher output is better."""
    names = [folded(str(each)).removesuffix(".0") for each in classes]
    better = spec.model is not None and spec.model.higher == "better"
    positive = folded(spec.columns.outcome.positive or "") if spec.columns.outcome else ""
    # The model's 1 is then the good class, whichever way the table codes its outcome.
    if better and not isinstance(classes[0], str):
        return 1
    if positive in names:
        return names.index(positive) ^ better
    if "yes" in (meanings := [meaning(name) for name in names]):
        return meanings.index("yes")
    raise ModelError(
        f"The model's classes are {listed(classes)}, and the spec does not say which is the outcome. Name it as the "
        "`positive` of `columns.outcome`, or pass a function that returns its probability."
    )


def _booster(model: Any) -> Any:
    return model if hasattr(model, "pandas_categorical") else getattr(model, "booster_", None)


def _names(model: Any) -> tuple[str, ...]:
    booster = _booster(model)
    names = booster.feature_name() if hasattr(booster, "feature_name") else getattr(model, "feature_names_in_", ())
    # What LightGBM calls the columns of a plain array.
    return () if all(re.fullmatch(r"Column_\d+", name) for name in names) else tuple(names)


def _as_fitted(model: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """LightGBM insists on the categories that it was fitted with, which no file keeps."""
    booster = _booster(model)
    if not getattr(booster, "pandas_categorical", None) or hasattr(model, "encoder_"):
        return rows
    coded = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or ()
    positions = [i for i, dtype in enumerate(rows.dtypes) if i in coded or not is_numeric_dtype(dtype)]
    return rows.astype(dict.fromkeys(rows.columns[positions], "category"))
