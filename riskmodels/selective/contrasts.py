"""What a verdict can be about: a number's slope, or one level against the rest of its column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from riskmodels.encoding import Column
from riskmodels.selective.study import Study

STRONG_CORRELATION = 0.7  # Two features then share half their variance.
MIN_RESPONSE_DEVIATIONS = 4.0  # Effects are judged as ratios to the response, which swing wildly if it is nearer zero.
COLUMNS = ["feature", "level", "sensitive", "rows", "observed", "entities", "step"]
_Contrast = tuple[str | None, np.ndarray, np.ndarray, np.ndarray]  # Its level, support, weights and rows.


@dataclass(frozen=True)
class Effects:
    """What each contrast does to the risk and the decision, as draws by contrasts on the marginal scale."""

    on_risk: np.ndarray
    on_decision: np.ndarray
    response: np.ndarray
    """How far decisions move for one unit of risk, as the anchors show it. Negative where they avoid the outcome."""

    @property
    def departures(self) -> np.ndarray:
        return self.on_decision - self.response[:, None] * self.on_risk

    def responding(self, factor: float) -> Effects:
        """As if the anchors had shown a response of so many times their own."""
        return Effects(self.on_risk, self.on_decision, factor * self.response)

    @property
    def response_known(self) -> bool:
        """Anchors that hardly predict the outcome, or hardly move decisions, leave it open."""
        return bool(abs(self.response.mean()) > MIN_RESPONSE_DEVIATIONS * self.response.std())


@dataclass(frozen=True)
class Contrasts:
    table: pd.DataFrame
    """`rows`, `observed` outcomes and `entities` are counted on the contrast's smaller side. `partners` names the
    features that are strongly correlated with it. `step` is the distance from 0 to 1, in standard deviations, of a
    number that has no other value."""
    weights: np.ndarray
    """Contrasts by terms."""
    members: dict[int, np.ndarray]
    """The rows of each sensitive group, by its place in the table."""

    @classmethod
    def fit(cls, study: Study, codes: np.ndarray, sensitive: pd.DataFrame) -> Self:
        described, members = [], {}
        lines: list[np.ndarray] = []
        for column, values in zip(study.terms.design.encoder.columns, codes.T, strict=True):
            step = 1 / column.scale if column.levels is None and _is_yes_or_no(values) else np.nan
            for level, support, weights, inside in _of_column(study, column, values, sensitive):
                if column.name in sensitive:
                    members[len(lines)] = inside
                described.append((column.name, level, column.name in sensitive, *support, step))
                lines.append(weights)
        table, weights = pd.DataFrame(described, columns=COLUMNS), np.reshape(lines, (len(lines), len(study.matrix)))
        return cls(table.assign(partners=_partners(study, table["feature"], weights)), weights, members)

    def effects(self, on_risk: np.ndarray, on_decision: np.ndarray, response: np.ndarray) -> Effects:
        """From draws of the terms' effects."""
        return Effects(on_risk @ self.weights.T, on_decision @ self.weights.T, response)


def _of_column(study: Study, column: Column, values: np.ndarray, sensitive: pd.DataFrame) -> list[_Contrast]:
    terms = study.terms.of([column.name])
    kinds = study.terms.table["kind"].to_numpy()
    # Rarer levels share a term, and with it an effect that need not be theirs.
    last_unpooled = np.inf if column.levels is None else np.sum(terms & (kinds == "level"))
    if column.name in sensitive:
        groups = Column.fit(sensitive[column.name])
        codes = groups.encode(sensitive[column.name])
        pooled = set(np.unique(codes[values > last_unpooled]))
        levels = [(code, level) for code, level in enumerate(groups.levels or ()) if code not in pooled]
    elif column.name in (*study.decision_only, *study.risk_only):
        return []
    elif column.levels is None:
        untypical = _untypical(values)
        return [(None, _support(study, untypical), (terms & (kinds == "number")).astype(float), untypical)]
    else:
        # Of two levels, the first would only mirror the second.
        codes, first = values, int(len(column.levels) == 2)
        levels = list(enumerate(column.levels))[first : int(last_unpooled) + 1]
    counted = study.rows[2] > 0
    members = ((level, counted & (codes == code)) for code, level in levels if terms.any())
    return [_level(study, terms, level, inside) for level, inside in members if 0 < inside.sum() < counted.sum()]


def _is_yes_or_no(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _untypical(values: np.ndarray) -> np.ndarray:
    """A slope rests on the rows that differ from the typical value, which for a rare yes-or-no are few."""
    seen = ~np.isnan(values)
    return seen & (values != np.median(values[seen])) if seen.any() else seen


def _level(study: Study, terms: np.ndarray, level: str, inside: np.ndarray) -> _Contrast:
    # The terms are centred, so the mean of the rest follows from the level's own.
    weights, shares = np.zeros(len(terms)), study.rows[2, inside] / study.rows[2].sum()
    weights[terms] = study.matrix[np.ix_(terms, inside)] @ shares / (shares.sum() * (1 - shares.sum()))
    return (level, np.minimum(_support(study, inside), _support(study, ~inside)), weights, inside)


def _support(study: Study, rows: np.ndarray) -> np.ndarray:
    """The numbers of rows, of known outcomes and of entities."""
    rows = rows & (study.rows[2] > 0)
    entities = rows.sum() if study.entities is None else np.count_nonzero(np.bincount(study.entities[rows]))
    return np.array([rows.sum(), np.count_nonzero(study.rows[0][rows]), entities])


def _partners(study: Study, names: pd.Series, weights: np.ndarray) -> list[list[str]]:
    table, covariances = study.terms.table, weights @ study.gram
    spreads = np.sqrt(np.outer((covariances * weights).sum(axis=1), np.diag(study.gram))) + 1e-12
    close = (np.abs(covariances) / spreads > STRONG_CORRELATION) & table["kind"].isin(["number", "level"]).to_numpy()
    features = table["feature"].to_numpy()
    return [list(dict.fromkeys(features[terms & (features != name)])) for name, terms in zip(names, close, strict=True)]
