"""The chance of a test, by a logistic regression to which cross-fitted trees add what its terms cannot say."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import lightgbm
import numpy as np

from riskmodels.boosted import subset
from riskmodels.folds import assign_folds
from riskmodels.selective.robust.regression import Regression

if TYPE_CHECKING:
    from riskmodels.selective.study import Study

MOST_CELLS = 10_000_000  # Bounds the time and the memory. At 30 terms it leaves 330,000 rows.
MOST_BOOSTED_CELLS = 1_000_000  # An interaction that so many cells do not show is slight.
FOLDS, ROUNDS = 3, 50
TREES = {"num_leaves": 12, "learning_rate": 0.2, "min_data_in_leaf": 30, "lambda_l2": 20.0, "max_bin": 63}
"""Small and quick, since the regression has already taken the main effects."""
REPEATABLE = {"objective": "binary", "num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}
CLEAR_DEVIATIONS = 3.0  # Trees that found only noise pass this once in a thousand tables.


@dataclass(frozen=True)
class Propensity:
    """It holds no terms, which would double a fitted model's size."""

    rows: np.ndarray
    """Those on which someone decided, or a sample of them."""
    boosted: np.ndarray
    """The boosted residual, as rows by one term; or by none, if the trees add nothing."""
    interactions: float
    """The standard deviation, in log-odds, of what it adds to the decision."""

    @classmethod
    def fit(cls, study: Study) -> Self:
        rng = np.random.default_rng(0)
        rows = np.sort(rng.permutation(np.flatnonzero(study.rows[1]))[: MOST_CELLS // len(study.matrix)])
        plain = cls(rows, np.empty((len(rows), 0)), 0.0)
        additive, entities = plain.regression(study), plain.entities(study)
        # Trees that saw the groups would take up the unequal slopes that the yield test's guard looks for.
        seen = (study.terms.table["kind"] != "curve").to_numpy() & ~study.terms.of(study.sensitive)
        added = additive.unexplained(_boost(additive, additive.terms[:, seen[~study.idle]], entities, rng))
        coef, error = additive.score_test(added, entities)
        if not coef > CLEAR_DEVIATIONS * error:
            return plain
        spread = np.sqrt(np.average(added**2, weights=additive.curvature))
        return cls(rows, added[:, None] / spread, float(coef * spread))

    def regression(self, study: Study) -> Regression:
        """On the terms that are not idle, and then the boosted residual."""
        terms = np.column_stack([study.matrix[np.ix_(~study.idle, self.rows)].T, self.boosted])
        return Regression.fit(terms, study.rows[1, self.rows] > 0, study.rows[2, self.rows])

    def entities(self, study: Study) -> np.ndarray:
        return np.arange(len(self.rows)) if study.entities is None else study.entities[self.rows]


def _boost(additive: Regression, terms: np.ndarray, entities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What trees add to each row's log-odds, from the other folds."""
    features, parameters = np.column_stack([terms, additive.index]), TREES | REPEATABLE
    folds = assign_folds(additive.target.astype(int), FOLDS, groups=entities, random_state=0)
    taught = rng.permutation(len(features)) < MOST_BOOSTED_CELLS // features.shape[1]
    dataset = lightgbm.Dataset(
        features, additive.target, weight=additive.weight, init_score=additive.index, params=parameters
    ).construct()
    added = np.zeros(len(features))
    for fold in np.unique(folds):
        if (others := taught & (folds != fold)).any():
            trees = lightgbm.train(parameters, subset(dataset, others), ROUNDS)
            added[folds == fold] = trees.predict(features[folds == fold], raw_score=True, num_threads=1)
    return added
