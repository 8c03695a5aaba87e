"""Counterfactual features: of the proxies, keep only what they say about the stable features."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.utils import Tags
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from riskmodels.base import check_aligned, classes_of
from riskmodels.counterfactual.regression import Regression, derive
from riskmodels.design import Design
from riskmodels.encoding import Encoder, as_frame, level_name
from riskmodels.folds import assign_folds

Form = Literal["shared_slope", "published"]
Names = Sequence[str | int] | str
MAX_STABLE_LEVELS = 10  # Each costs a regression and a derived feature, and rare ones add mostly noise.


class CounterfactualFeatures(TransformerMixin, BaseEstimator):
    """The stable columns as they are, and what the proxies say about each with the outcome held fixed.

    A proxy may carry both a cause of the outcome, whose relation to it lasts, and an effect, whose relation may shift.
    Within one class only the first goes with the stable features. Columns with neither role are dropped.

    Parameters
    ----------
    stable, proxies : lists of names or positions
        By default every column that is not stable is a proxy. A stable category is predicted level by level, for its
        ten most frequent levels.
    form : "shared_slope" or "published"
        "published" fits one regression on each class's rows and keeps all their predictions, from which the final
        model can rebuild the unstable signal. "shared_slope" fits one on the proxies and the class, and keeps the
        proxies' part.
    regressor : regressor or None
        By default linear. Any other is cross-fitted, so `fit_transform` then differs from `fit` and `transform`.
    cv : int
        The folds for cross-fitting.
    random_state : int, RandomState or None

    Attributes
    ----------
    stable_, proxies_ : lists of names

    References
    ----------
    Mazaheri, Mastakouri, Janzing and Hardt (2023), Causal information splitting. UAI.

    Examples
    --------
    >>> X = pd.DataFrame({"school": [9, 12, 13, 16], "commute": [10, 20, 25, 40]})
    >>> features = CounterfactualFeatures(stable=["school"], proxies=["commute"], form="published")
    >>> list(features.fit(X, ["low", "low", "high", "high"]).transform(X))
    ['school', 'school from proxies if high', 'school from proxies if low']
    """

    def __init__(
        self,
        stable: Names = (),
        proxies: Names | None = None,
        *,
        form: Form = "shared_slope",
        regressor: Any = None,
        cv: int = 5,
        random_state: Any = None,
    ) -> None:
        self.stable = stable
        self.proxies = proxies
        self.form = form
        self.regressor = regressor
        self.cv = cv
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.regressions_ = self._regress(*self._learn(X, y, sample_weight))
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Any:
        """With a `regressor`, no row's features come from a fit that saw it, or another row of its group."""
        if self.regressor is None:
            return self.fit(X, y, sample_weight).transform(X)
        if self.cv < 2:
            raise ValueError(f"cv is {self.cv}, but cross-fitting needs at least 2 folds.")
        check_aligned(X, groups=groups)
        proxies, targets, labels, weight = self._learn(X, y, sample_weight)
        self.regressions_ = self._regress(proxies, targets, labels, weight)
        folds = assign_folds(labels, self.cv, groups=groups, random_state=self.random_state)
        derived = np.empty((len(labels), len(self.regressions_)))
        for fold in np.unique(folds):
            regressions = self._regress(proxies, targets, labels, weight * (folds != fold))
            derived[folds == fold] = derive(regressions, proxies[folds == fold])
        return self._output(X, derived)

    def transform(self, X: Any) -> Any:
        """A frame for a frame, with its index; an array for an array."""
        check_is_fitted(self)
        frame = self._frame(X)
        return self._output(X, derive(self.regressions_, self.design_.matrix(self.design_.encoder.codes(frame))))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        endings = [f" if {level_name(label)}" for label in self.classes_] if self.form == "published" else [""]
        derived = [f"{target} from proxies{ending}" for target in self.targets_ for ending in endings]
        return np.array([*self.stable_, *derived], dtype=object)

    def _frame(self, X: Any) -> pd.DataFrame:
        frame = as_frame(X)
        if not isinstance(X, pd.DataFrame):
            validate_data(self, frame.to_numpy(), reset=False, skip_check_array=True)
            frame = frame.set_axis(self.columns_, axis=1)
        return frame[_resolve([*self.stable_, *self.proxies_], list(frame))]

    def _output(self, X: Any, derived: np.ndarray) -> Any:
        stable, names = self._frame(X)[self.stable_], self.get_feature_names_out()[len(self.stable_) :]
        output = pd.concat([stable, pd.DataFrame(derived, stable.index, list(names))], axis=1)
        return output if isinstance(X, pd.DataFrame) else output.to_numpy()

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Settle the roles and encodings; return the proxies' design, the targets, class positions and weights."""
        if self.form not in ("shared_slope", "published"):
            raise ValueError(f'form is "{self.form}", but must be "shared_slope" or "published".')
        frame = as_frame(X)
        validate_data(self, frame if isinstance(X, pd.DataFrame) else frame.to_numpy(), y, skip_check_array=True)
        check_aligned(X, y=y)
        self.classes_, labels = classes_of(y)
        self.columns_ = list(frame)
        self.stable_, self.proxies_ = _roles(self.stable, self.proxies, self.columns_)
        self.design_ = Design.fit(Encoder.fit(frame[self.proxies_]), min_rows=2)
        targets = _targets(frame[self.stable_])
        self.targets_ = list(targets)
        proxies = self.design_.matrix(self.design_.encoder.codes(frame))
        weight = _check_sample_weight(sample_weight, labels, dtype=float, ensure_non_negative=True)
        return proxies, np.array(list(targets.values())), labels, weight

    def _regress(
        self, proxies: np.ndarray, targets: np.ndarray, labels: np.ndarray, weight: np.ndarray
    ) -> list[Regression]:
        regressor = Ridge(alpha=1e-3) if self.regressor is None else self.regressor
        by_class = [weight * (labels == k) for k in range(len(self.classes_))]
        weights = by_class if self.form == "published" else [weight]
        return [Regression.fit(regressor, proxies, target, labels, each) for target in targets for each in weights]


def _resolve(wanted: Names, columns: list[str]) -> list[str]:
    """Column names, from names or positions."""
    wanted = [wanted] if isinstance(wanted, str) else wanted
    by_position: dict[str | int, str] = dict(enumerate(columns))
    names = [str(name) if str(name) in columns else by_position.get(name, str(name)) for name in wanted]
    if absent := [name for name in names if name not in columns]:
        raise ValueError(f"The model needs columns that the table lacks: {', '.join(absent)}.")
    return list(dict.fromkeys(names))


def _roles(stable: Names, proxies: Names | None, columns: list[str]) -> tuple[list[str], list[str]]:
    stable = _resolve(stable, columns)
    proxies = [name for name in columns if name not in stable] if proxies is None else _resolve(proxies, columns)
    if not stable or not proxies:
        raise ValueError(f"Name at least one stable column and one proxy; the table has {len(columns)} feature(s).")
    if both := [name for name in stable if name in proxies]:
        raise ValueError(f'Column "{both[0]}" is named both as stable and as a proxy. Choose one.')
    return stable, proxies


def _targets(stable: pd.DataFrame) -> dict[str, np.ndarray]:
    """What the proxies are to predict: each stable number, and indicators of each stable category's levels."""
    encoder, targets = Encoder.fit(stable), {}
    for column, values in zip(encoder.columns, encoder.codes(stable).T, strict=True):
        if not column.levels:
            targets[column.name] = values
            continue
        for position, level in enumerate(column.levels[: 1 if len(column.levels) == 2 else MAX_STABLE_LEVELS]):
            targets[f"{column.name}={level}"] = np.where(np.isnan(values), np.nan, values == position)
    return targets
