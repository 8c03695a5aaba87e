"""What a verdict can be about: a number's slope, or one level against the rest of its column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from riskmodels.encoding import Encoder
from riskmodels.selective.study import Study

STRONG_CORRELATION = 0.7
COLUMNS = ["feature", "level", "sensitive", "rows", "observed", "entities", "partners", "step"]


@dataclass(frozen=True)
class Contrasts:
    table: pd.DataFrame
    """`rows`, `observed` outcomes and `entities` are counted on the contrast's smaller side. `partners` names the
    features that are strongly correlated with it. `step` is the distance from 0 to 1, in standard deviations, of a
    number that has no other value."""
    weights: np.ndarray
    """Contrasts by terms."""

    @classmethod
    def fit(cls, study: Study, codes: np.ndarray, sensitive: pd.DataFrame) -> Self:
        found: list[tuple[Any, ...]] = []
        for i, column in enumerate(study.terms.design.encoder.columns):
            if column.name in (*study.decision_only, *study.risk_only) and column.name not in sensitive:
                continue
            if column.name in sensitive and column.levels is None:
                groups = Encoder.fit(sensitive[[column.name]])
                parts = _levels(study, column.name, groups.codes(sensitive)[:, 0], groups.columns[0].levels or [])
            elif column.levels is None:
                parts = [_slope(study, column.name, codes[:, i])]
            else:
                own = sum(term.column == i and term.kind == "level" for term in study.terms.design.terms)
                mirrored = len(column.levels) == 2 and column.name not in sensitive
                parts = _levels(study, column.name, codes[:, i], column.levels[: own + 1])[mirrored:]
            found += [(column.name, *part) for part in parts]
        columns = study.terms.design.encoder.columns
        steps = {column.name: 1 / column.scale for i, column in enumerate(columns) if _is_yes_or_no(codes[:, i])}
        rows = [
            (name, level, name in sensitive, *support, _partners(study, name, weights), steps.get(name, np.nan))
            for name, level, support, weights in found
        ]
        weights = np.array([part[-1] for part in found]).reshape(len(found), len(study.matrix))
        return cls(pd.DataFrame(rows, columns=COLUMNS), weights)


def _is_yes_or_no(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _slope(study: Study, name: str, values: np.ndarray) -> tuple[Any, ...]:
    """A slope rests on the rows that differ from the typical value, which for a rare yes-or-no are few."""
    weights = study.terms.of([name]) & (study.terms.table["kind"] == "number").to_numpy()
    seen = ~np.isnan(values)
    typical = values == (np.median(values[seen]) if seen.any() else np.nan)
    return None, _support(study, seen & ~typical), weights.astype(float)


def _levels(study: Study, name: str, codes: np.ndarray, levels: list[str]) -> list[tuple[Any, ...]]:
    own = np.flatnonzero(study.terms.of([name]))
    parts = []
    for code, level in enumerate(levels):
        inside = codes == code
        if len(own) and not inside.all():
            # The terms are centred, so the mean of the rest follows from the level's own.
            weights = np.zeros(len(study.matrix))
            weights[own] = study.matrix[np.ix_(own, inside)].mean(axis=1, dtype=float) / (1 - inside.mean())
            parts.append((level, np.minimum(_support(study, inside), _support(study, ~inside)), weights))
    return parts


def _support(study: Study, rows: np.ndarray) -> list[int]:
    entities = rows.sum() if study.entities is None else np.count_nonzero(np.bincount(study.entities[rows]))
    return [int(rows.sum()), int(np.count_nonzero(study.rows[0][rows])), int(entities)]


def _partners(study: Study, name: str, weights: np.ndarray) -> list[str]:
    table = study.terms.table
    spreads = np.sqrt(np.diag(study.gram) * (weights @ study.gram @ weights)) + 1e-12
    close = (np.abs(study.gram @ weights) / spreads > STRONG_CORRELATION) & table["kind"].isin(["number", "level"])
    return [other for other in table["feature"][close].unique() if other != name]
