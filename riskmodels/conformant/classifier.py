"""A logistic regression that gives its expected prediction for a row with gaps."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit, softmax
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import _check_sample_weight

from riskmodels.base import TableClassifier
from riskmodels.conformant.explanations import Explainer
from riskmodels.conformant.layout import Layout
from riskmodels.conformant.learning import Learner
from riskmodels.conformant.logistic import Logistic, read
from riskmodels.conformant.mixture import Mixture
from riskmodels.conformant.probing import UserTable, is_fitted

MAX_ROWS = 20_000  # Over 600 for each of the most components, which settles their moments.
MAX_CELLS = 1_500_000  # Bounds the time of expectation maximisation on a wide table.


class ConformantClassifier(TableClassifier):
    """A logistic regression, and the distribution of the features that agrees with it.

    A complete row gets the regression's prediction. A row with gaps gets the mean of that prediction over what the
    missing values could be. That a value is missing is not taken as evidence.

    Parameters
    ----------
    logistic : classifier or None
        Your own logistic regression, alone or at the end of a pipeline that scales and one-hot encodes. A fitted one
        is used as it is; wrap it in `FrozenEstimator` if it must survive `clone`. By default one is fitted here.
    naive : bool
        Use the paper's naive Bayes (NaCL), in which features are independent within a class.
    n_components : int or None
        The most components in the mixture. By default 32, and fewer on small tables, past 15 numbers or past 8 classes.
    C : float
        The inverse strength of the default regression's ridge penalty.
    random_state : int, RandomState or None

    Attributes
    ----------
    logistic_ : classifier
        The regression. Its `predict_proba` takes raw rows.
    distribution_ : Mixture
        Learned from at most 20,000 rows and 1.5 million cells, unless `naive`.
    n_components_ : int

    References
    ----------
    Khosravi, Liang, Choi and Van den Broeck (2019), What to expect of classifiers? Reasoning about logistic regression
    with missing features. IJCAI.

    Examples
    --------
    >>> X = pd.DataFrame({"weight": [1.0, 9.0, 2.0, 8.0] * 250, "port": ["a", "b", "a", "b"] * 250})
    >>> model = ConformantClassifier(random_state=0).fit(X, [0, 1, 0, 1] * 250)
    >>> gaps = pd.DataFrame({"weight": [None, None], "port": ["b", None]})
    >>> model.predict_proba(gaps)[:, 1].round(1).tolist()
    [1.0, 0.5]
    >>> model.explain(gaps.head(1), threshold=0.8)["explanation"].tolist()
    [('port',)]
    """

    def __init__(
        self,
        logistic: Any = None,
        *,
        naive: bool = False,
        n_components: int | None = None,
        C: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self.logistic = logistic
        self.naive = naive
        self.n_components = n_components
        self.C = C
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = True
        return tags

    @property
    def n_components_(self) -> int:
        return len(self.distribution_)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """A fitted `logistic` needs no `y`. Nothing here uses folds, so `groups` changes nothing."""
        if self.n_components is not None and (self.n_components < 1 or (self.naive and self.n_components > 1)):
            raise ValueError(f"n_components is {self.n_components}, but must be at least 1, and just 1 if naive.")
        rng = check_random_state(self.random_state)
        if is_fitted(self.logistic):
            codes = self._learn_columns(X)
            codes = read(self.encoder_, X, codes)
            weight = _check_sample_weight(sample_weight, codes, ensure_non_negative=True)
            self.logistic_ = self.logistic
        else:
            codes, labels, weight = self._learn(X, y, sample_weight)
            codes = read(self.encoder_, X, codes)
            self.logistic_ = self._fit_logistic(X, codes, labels, weight, rng)
        terms = self.logistic_
        if self.logistic is not None:
            table = UserTable.of(X, self.encoder_, self.logistic_)
            if table.encoder != self.encoder_:
                codes = self._use(table.encoder)._read(X)
            terms = table.probe(self.logistic_, codes)
        self.classes_ = terms.classes_
        self.distribution_ = self._fit_distribution(terms, codes, weight, rng)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        codes = self._read(X)
        return softmax(self.distribution_.logits(codes), axis=1)

    def log_likelihood(self, X: Any) -> np.ndarray:
        """The log-density of each row's known values, with numbers in standard deviations."""
        codes = self._read(X)
        return self.distribution_.log_likelihood(codes)

    def contributions(self, X: Any) -> pd.DataFrame:
        """Each known value's term in the log-odds. With more than two classes, in the predicted class's logit."""
        codes, terms = self._read(X), self.distribution_.layout.logistic
        if len(self.classes_) == 2:
            contrast = np.array([[-1.0], [1.0]])
        else:
            contrast = np.eye(len(self.classes_))[:, self.distribution_.logits(codes).argmax(axis=1)]
        values = [(contrast * terms.term(codes, j)).sum(axis=0) for j in range(codes.shape[1])]
        return self._by_feature(X, np.column_stack(values))

    def explain(self, X: Any, *, threshold: float | None = None, max_subsets: int = 500) -> pd.DataFrame:
        """The fewest supporting features that keep each row's decision while all opposing ones stay known.

        Parameters
        ----------
        threshold : float or None
            The risk above which a row is acted on, for two classes. By default the decision is the likeliest class.
        max_subsets : int
            The most subsets of one size to try for a row; past that the search is greedy. The default covers every
            row with up to 11 supporting features. Naive Bayes with two classes needs no search.

        Returns
        -------
        DataFrame
            `decision`; `explanation` and `opposing`, tuples of column names; `probability` of the decision's class
            from the whole row, and `explained_probability` from those two sets alone; `exact`, true where no smaller
            explanation exists. An empty explanation means that the decision needs no support.
        """
        codes, bar = self._read(X), self._bar(threshold)
        mixture = self.distribution_
        additive = self.naive and len(self.classes_) == 2
        found = Explainer(lambda rows: mixture.logits(rows) - bar, additive, max_subsets).explain(codes)
        whole, part = mixture.logits(codes), mixture.logits(np.where(found.sufficient | found.opposing, codes, np.nan))
        decision, names = (whole - bar).argmax(axis=1), np.array(self.encoder_.names, dtype=object)
        columns = {
            "decision": self.classes_[decision],
            "explanation": [tuple(names[marked]) for marked in found.sufficient],
            "opposing": [tuple(names[marked]) for marked in found.opposing],
            "probability": softmax(whole, axis=1)[np.arange(len(codes)), decision],
            "explained_probability": softmax(part, axis=1)[np.arange(len(codes)), decision],
            "exact": found.exact,
        }
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)

    def _bar(self, threshold: float | None) -> np.ndarray:
        """What to take off each class's logit so that the highest is the decision."""
        if threshold is None:
            return np.zeros(len(self.classes_))
        if len(self.classes_) != 2:
            raise ValueError(f"A threshold needs two classes, but there are {len(self.classes_)}. Leave it out.")
        if not 0 < threshold < 1:
            raise ValueError(f"threshold is {threshold}, but must be a probability between 0 and 1.")
        return np.array([0, logit(threshold)])

    def _read(self, X: Any) -> np.ndarray:
        codes = self._codes(X)
        return read(self.encoder_, X, codes)

    def _fit_logistic(
        self, X: Any, codes: np.ndarray, labels: np.ndarray, weight: np.ndarray, rng: np.random.RandomState
    ) -> Any:
        """A missing number enters as its expectation given the other numbers."""
        filled, numeric = codes, [column.levels is None for column in self.encoder_.columns]
        if np.isnan(codes[:, numeric]).any():
            some, their_weight = _sample(codes, weight, rng)
            layout = Layout.fit(Logistic.flat(self.encoder_), some, max_values=1)
            filled = Learner.of(layout, some, their_weight).single().expected_numbers(codes)
            filled[:, numeric] = np.nan_to_num(filled[:, numeric])
        if self.logistic is None:
            return Logistic.fit(self.encoder_, self.classes_, filled, labels, weight, self.C)
        return UserTable.of(X, self.encoder_).fit(self.logistic, filled, self.classes_[labels], weight)

    def _fit_distribution(
        self, terms: Logistic, codes: np.ndarray, weight: np.ndarray, rng: np.random.RandomState
    ) -> Mixture:
        if not self.naive:
            codes, weight = _sample(codes, weight, rng)
        learner = Learner.of(Layout.fit(terms, codes, max_values=2), codes, weight, naive=self.naive)
        return learner.single() if self.naive else learner.mixture(self.n_components, rng)

    def _state(self) -> dict[str, Any]:
        return {"naive": self.naive, **self.distribution_.to_data()}

    def _restore(self, state: dict[str, Any]) -> None:
        self.naive = state["naive"]
        self.logistic_ = Logistic.from_data(self.encoder_, self.classes_, state["logistic"])
        self.distribution_ = Mixture.from_data(self.logistic_, state)


def _sample(codes: np.ndarray, weight: np.ndarray, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
    size = min(MAX_ROWS, MAX_CELLS // codes.shape[1])
    rows = rng.permutation(np.flatnonzero(weight > 0))[:size]
    return codes[rows], weight[rows]
