"""Checking what `fit` is given, and putting it in the kernel's terms."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight

from riskmodels.encoding import Column, Encoder, as_frame
from riskmodels.metrics.groups import groups_of_rows


def outcomes(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The two classes, and each row's as 0 or 1, or NaN where unknown."""
    if y is None:
        raise ValueError("SelectiveRiskModel requires y to be passed, but the target y is None.")
    values = column_or_1d(y.to_numpy(dtype=object) if isinstance(y, pd.Series) else y, warn=True)
    known = ~pd.isna(values)
    if not known.any():
        raise ValueError("No one was tested: y has no outcome at all, so there is nothing to learn from.")
    seen = pd.Series(values[known]).infer_objects().to_numpy()
    check_classification_targets(seen)
    classes, labels = np.unique(seen, return_inverse=True)
    if len(classes) > 2:
        raise ValueError(f"Only binary classification is supported, but y has {len(classes)} classes.")
    outcome = np.full(len(values), np.nan)
    outcome[known] = labels
    return classes, outcome


def flags(values: Any, name: str) -> np.ndarray:
    """1, 0 or NaN."""
    numbers = pd.Series(np.asarray(values).ravel())
    if not numbers.dropna().isin([0, 1]).all():
        raise ValueError(f"{name} must be true or false (1 or 0) for each row.")
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def targets(outcome: np.ndarray, tested: Any, random: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray]:
    """The kernel's lines (outcome, decision, weight), and which rows were tested at random."""
    known, weight = ~np.isnan(outcome), _weights(sample_weight, outcome)
    if len(np.unique(outcome[known & (weight > 0)])) < 2:
        raise ValueError("y has only one class among the tested, so there is nothing to tell apart.")
    at_random = np.zeros(len(outcome), dtype=bool) if random is None else flags(random, "random") == 1
    decision = known.astype(float) if tested is None else flags(tested, "tested")
    decision = np.where(at_random | (weight == 0), np.nan, decision)
    if stray := int((known & (decision == 0)).sum()):
        raise ValueError(
            f"{stray:,} untested rows have an outcome. Mark them as tested, or blank their outcome if it was learned "
            "in another way."
        )
    if not ((decision == 0).any() and (decision == 1).any()):
        decision[:] = np.nan
    return np.vstack([np.nan_to_num([2 * outcome - 1, 2 * decision - 1]) * (weight > 0), weight]), at_random


def _weights(sample_weight: Any, outcome: np.ndarray) -> np.ndarray:
    """With a mean of 1 over the rows that have any, so that the likelihood has the strength of the rows at hand."""
    weight = _check_sample_weight(sample_weight, outcome, dtype=np.float64, ensure_non_negative=True)
    # Rounding gives weights in any unit the same last bits, and so the same draws.
    ratios = (weight / weight.max()).astype(np.float32).astype(float)
    return ratios / ratios[ratios > 0].mean()


def roles(frame: pd.DataFrame, anchors: Any, decision_only: Any, risk_only: Any) -> list[tuple[str, ...]]:
    """The three lists as tuples of column names, once they are known to make sense."""
    given = {"anchors": anchors, "decision_only": decision_only, "risk_only": risk_only}
    lists = {role: _names(names) for role, names in given.items()}
    taken: dict[str, str] = {}
    for role, names in lists.items():
        for name in names:
            if name not in frame.columns:
                raise ValueError(f'{role} names "{name}", which is absent from the features. Correct or remove it.')
            if taken.setdefault(name, role) != role:
                raise ValueError(f'"{name}" is in both {taken[name]} and {role}. Keep it in one.')
    if len(lists["decision_only"]) == frame.shape[1]:
        raise ValueError("Every column is in decision_only, which leaves none to predict the risk.")
    for name in lists["anchors"]:
        if frame[name].nunique() < 2:
            raise ValueError(f'The anchor "{name}" is constant, so it shows nothing about decisions. Choose another.')
    return list(lists.values())


def _names(names: Any) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(map(str, () if names is None else names)))


def sensitive_groups(X: Any, sensitive_features: Any) -> pd.DataFrame:
    """One that bears a feature's name is taken for that feature, so a name that was made up must not."""
    frame = as_frame(X)
    if sensitive_features is None or np.size(sensitive_features) == 0:
        return pd.DataFrame(index=range(len(frame)))
    groups = groups_of_rows(X, sensitive_features).reset_index(drop=True)
    named = isinstance(sensitive_features, pd.DataFrame | dict) or getattr(sensitive_features, "name", None)
    if not named and (taken := [name for name in groups if name in frame]):
        raise ValueError(f'sensitive_features has no name, and "{taken[0]}" is a feature. Pass it as a named Series.')
    return groups


def group_codes(columns: list[Column], X: Any, sensitive_features: Any) -> dict[str, np.ndarray]:
    """The codes of the groups that a fit knows. Other rows would cut a number into other bands, which is refused."""
    groups = sensitive_groups(X, sensitive_features)
    codes = dict(zip((column.name for column in columns), Encoder(columns).codes(groups).T, strict=True))
    if strange := [name for name, values in codes.items() if np.isnan(values).any()]:
        raise ValueError(
            f'sensitive_features: "{strange[0]}" has groups that the fit did not see. If it is a number, cut it into '
            "bands yourself, the same for fitting and predicting."
        )
    return codes
