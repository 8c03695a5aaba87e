"""Scores for a raw table and its declared category."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from riskmodels.base import check_aligned
from riskmodels.crossliers.assessment import Assessment
from riskmodels.crossliers.likeness import Declarations, UnusableCategory
from riskmodels.crossliers.reasons import Reasons
from riskmodels.encoding import Encoder, as_frame, factorize


@dataclass(frozen=True)
class Crossliers:
    """The assessment of the rows that declare a level, with what it takes to speak about them."""

    positions: np.ndarray
    """Where in the table each assessed row stands."""
    features: pd.DataFrame
    levels: list[str]
    assessment: Assessment

    @classmethod
    def find(cls, X: Any, category: Any, *, groups: Any = None, n_jobs: int = 1, random_state: Any = None) -> Self:
        frame = as_frame(X)
        check_aligned(X, category=category, groups=groups)
        declared = category if isinstance(category, pd.Series) else pd.Series(column_or_1d(np.array(category, object)))
        labels, levels = factorize(declared)
        if (name := str(declared.name)) in frame and np.array_equal(factorize(frame[name])[0], labels):
            frame = frame.drop(columns=name)
        if frame.columns.empty:
            raise ValueError("The table has no feature by which to judge the category.")
        if len(levels) < 2:
            problem = "has only one level" if levels else "is empty in every row"
            raise UnusableCategory(f"The category {problem}, so there is nothing to tell apart.")
        positions = np.flatnonzero(labels >= 0)
        features = frame.iloc[positions]
        groups = None if groups is None else np.asarray(groups)[positions]
        encoder = Encoder.fit(features)
        rows = Declarations.of(encoder, encoder.codes(features), labels[positions], groups)
        if rows.witnesses.max() < 2:
            raise UnusableCategory(
                f"None of the category's {len(levels):,} levels is declared by more than one row or group, "
                "so there is nothing to compare a row with."
            )
        return cls(positions, features, levels, Assessment.of(rows, n_jobs=n_jobs, random_state=random_state))

    def reasons(self, which: np.ndarray, *, random_state: Any = None) -> Reasons:
        """Why these rows, given as places among the assessed ones, are odd."""
        return Reasons.of(self.assessment.rows, which, self.assessment.suggestions(which), random_state)


def crosslier_scores(
    X: Any,
    category: Any,
    *,
    method: Literal["directed", "expose"] = "directed",
    groups: Any = None,
    n_jobs: int = 1,
    random_state: Any = None,
) -> np.ndarray:
    """How badly each row fits its declared category, in bits. Higher is more suspect.

    Parameters
    ----------
    X : DataFrame or array
        Numbers, text and gaps as they come. If the category is among the columns, it is left out.
    category : array-like
        Each row's declared level, of any number of levels. A row with a gap gets the score NaN.
    method : {"directed", "expose"}
        With p the out-of-fold probability of the declared level, "expose" is -log2 p, which is high for every row of
        a rare level. "directed" is log2(r (1 - p) / p), r being the share that declares the level among rows
        that are plainly something else. It allows for false declarations that favour some levels. Rows that fit
        score far below zero, and near zero a row fits its level no better than those rows do.
    groups : array-like, optional
        Rows that share a value never score each other. A row with a gap stands alone.
    n_jobs : int
        Threads. The scores do not depend on it.
    random_state : int, RandomState or None

    Returns
    -------
    ndarray of shape (rows,)

    References
    ----------
    Pereira Barata (2023), Reliable and fair machine learning for risk assessment, chapter 3.

    Examples
    --------
    >>> X = pd.DataFrame({"weight": [*range(50), *range(100, 150)]})
    >>> category = ["paper"] * 50 + ["metal"] * 49 + ["paper"]
    >>> int(crosslier_scores(X, category, random_state=0).argmax())
    99
    """
    if method not in ("directed", "expose"):
        raise ValueError(f'method must be "directed" or "expose", not {method!r}.')
    found = Crossliers.find(X, category, groups=groups, n_jobs=n_jobs, random_state=random_state)
    scores = np.full(len(category), np.nan)
    scores[found.positions] = found.assessment.directed if method == "directed" else found.assessment.expose()
    return scores
