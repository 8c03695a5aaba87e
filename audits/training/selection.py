"""The fits of the selection model: for the audit, for training, and for judging scores on the untested."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

import riskmodels
from audits.data.examiners import averaging_weights
from audits.data.records import Records
from audits.privacy.levels import pooled
from audits.results import Skip
from expectations.errors import InputError
from expectations.messages import shown, suggestion
from riskmodels.metrics.diagnostics import rate_estimate
from riskmodels.metrics.missing_outcomes import auc_draws
from riskmodels.metrics.monitoring import Offset
from riskmodels.metrics.ranking import Z_95, Estimate, auc_estimate
from riskmodels.selective.prevalence import possible_range

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel

AUDIT_DRAWS = 1600  # Forty lie beyond each end of a 95% interval.
LEAST_RATE = 0.001  # A rate of 0 or 1 among the untested has no log-odds.


def check_constraints(records: Records) -> None:
    """Refuse constraints that the table contradicts, before anything slow starts."""
    roles, constraints = records.roles, records.spec.constraints
    if roles.decision and not records.tested.any():
        raise InputError(
            f'No one was tested: column "{shown(roles.decision)}" never says yes. Name the value that does, as in '
            f'`decision: {{column: {shown(roles.decision)}, positive: "yes"}}`.'
        )
    features = roles.features_of(list(records.frame.columns))
    for name in constraints.anchors:
        if name not in features:
            raise InputError(
                f'`constraints.anchors` names "{shown(name)}", which is not a feature. {suggestion(name, features)}'
            )
        if records.frame[name].nunique() < 2:
            raise InputError(
                f'The anchor "{shown(name)}" is constant, so it shows nothing about decisions. Replace it in '
                "`constraints.anchors` with a feature that varies and predicts the outcome."
            )
    if constraints.prevalence is not None and roles.decision and roles.outcome:
        try:
            possible_range(constraints.prevalence, records.outcome, records.weights)
        except ValueError as error:
            raise InputError(f"`constraints.prevalence`: {error}") from None


def audit_fit(records: Records) -> SelectiveRiskModel:
    """All rows and the sensitive columns. A pending row tells how decisions were made, but not its outcome."""
    rows = np.ones(len(records.frame), dtype=bool)
    _require_selection(records, rows)
    try:
        check_constraints(records)
    except InputError as error:
        raise Skip(f"These rows do not fit the constraints. {error}") from None
    model = _model(records, rows, records.spec.constraints.prevalence, draws=AUDIT_DRAWS)
    return _fit(model, records, rows, _features(records), sensitive_features=records.sensitive)


def training_fit(records: Records, rows: np.ndarray | None = None) -> SelectiveRiskModel:
    """The fitting rows, or these of them, and the features. It only predicts, for which the mode is enough."""
    rows = records.fitting if rows is None else rows
    _require_selection(records, rows)
    model = _model(records, rows, _carried_prevalence(records, rows, known=rows), method="quick")
    averaging = averaging_weights(records, np.flatnonzero(rows), efficient=False) if records.roles.examiner else None
    X = pooled(_features(records), records, rows)
    model.set_params(anchors=[name for name in model.anchors if X[name].nunique() > 1])
    return _fit(model, records, rows, X, averaging)


def outcome_draws(
    records: Records, rows: np.ndarray, scores: pd.DataFrame, draws: int = 200, *, known: np.ndarray | None = None
) -> np.ndarray:
    """Draws by `rows`: each row's outcome where observed, else drawn given the decision that was made.

    With `known`, no other row's outcome is read.
    """
    known = records.observed if known is None else known
    outcome = records.outcome[rows]
    unknown = np.isnan(outcome)
    drawn = np.tile(outcome == 1, (draws, 1))
    if unknown.any():
        both_seen = len(np.unique(outcome[~unknown])) == 2
        chances = _chances(records, rows, scores, draws, known) if both_seen else records.mean(records.outcome, known)
        drawn[:, unknown] = np.random.default_rng(records.spec.seed).random((draws, unknown.sum())) < chances
    return drawn


def auc_over_everyone(records: Records, rows: np.ndarray, risk: np.ndarray, outcomes: np.ndarray) -> Estimate:
    """By Rubin's rule, the interval covers both the spread of the drawn `outcomes` and the luck of the `rows`."""
    entities, weight = records.entities_of(rows), records.weights_of(rows)
    draws = auc_draws(outcomes, risk[rows], weight)
    error = float(np.hypot(draws.std(), auc_estimate(outcomes[0], risk[rows], groups=entities, weight=weight).error))
    middle = float(np.median(draws))
    return Estimate(middle, error, max(middle - Z_95 * error, 0), min(middle + Z_95 * error, 1))


def offset_over_everyone(records: Records, rows: np.ndarray, risk: np.ndarray, outcomes: np.ndarray) -> Offset:
    """How far the mean risk's log-odds are from those of the drawn `outcomes`, with an error by Rubin's rule."""
    entities, weight = records.entities_of(rows), records.weights_of(rows)
    rates, predicted = np.average(outcomes, axis=1, weights=weight), records.mean(risk, rows)
    luck = rate_estimate(outcomes[0].astype(float), groups=entities, weight=weight).error
    observed = float(rates.mean())
    error = np.hypot(rates.std(), luck) / (observed * (1 - observed))
    return Offset(float(logit(observed) - logit(predicted)), float(error), predicted, observed, int(rows.sum()))


def rate_among_untested(records: Records, prevalence: float, known: np.ndarray) -> float:
    """What a prevalence implies, if the tested have the outcome as often as the `known` rows."""
    tested = records.mean(records.decision)
    return float((prevalence - tested * records.mean(records.outcome, known)) / (1 - tested))


def _chances(records: Records, rows: np.ndarray, scores: pd.DataFrame, draws: int, known: np.ndarray) -> np.ndarray:
    """Draws of the chance of each unknown outcome, from a fit that reads all `scores` alike.

    One that read the features instead would favour the candidate most like itself, and the tested alone would favour
    any score but the one that chose them.
    """
    X = pd.DataFrame({f"score {i}": _log_odds(values) for i, (_, values) in enumerate(scores.items())})
    aliases = {f"decision only {i}": name for i, name in enumerate(_decision_only(records))}
    X = X.assign(**{alias: records.frame[name][rows].to_numpy() for alias, name in aliases.items()})
    model = riskmodels.SelectiveRiskModel(
        prevalence=_carried_prevalence(records, rows, known),
        decision_only=list(aliases),
        curves=False,
        method="quick",
        random_state=records.spec.seed,
    )
    decision, unknown = np.where(records.random, np.nan, records.decision)[rows], ~records.observed[rows]
    return _fit(model, records, rows, X).risk_draws(X[unknown], decision[unknown], draws)


def _require_selection(records: Records, rows: np.ndarray) -> None:
    if records.roles.decision is None:
        raise Skip("No column says who was tested. Add one under `columns`, as in `decision: inspected`.")
    if records.roles.outcome is None:
        raise Skip("No column holds the outcome. Add one under `columns`, as in `outcome: violation`.")
    if not (records.decision[rows] == 0).any():
        raise Skip("Everyone was tested, so there are no decisions to audit. Add the untested rows to the table.")
    if len(np.unique(records.outcome[rows & records.observed])) < 2:
        raise Skip("The settled outcomes are all the same, so nothing can be learned about risk.")
    if not records.features:
        raise Skip("There are no features. List some under `columns`, as in `features: [weight, price]`.")


def _decision_only(records: Records) -> list[str]:
    """Less those that give the decision away, such as an inspector's name that only the inspected have."""
    return [name for name in records.roles.decision_only if name not in records.leaks]


def _features(records: Records) -> pd.DataFrame:
    return records.frame[list(dict.fromkeys([*records.features, *_decision_only(records)]))]


def _model(records: Records, rows: np.ndarray, prevalence: Any, **settings: Any) -> SelectiveRiskModel:
    constraints = records.spec.constraints
    usable = [a for a in constraints.anchors if a in records.features and records.frame[a][rows].nunique() > 1]
    return riskmodels.SelectiveRiskModel(
        prevalence=prevalence,
        anchors=usable,
        decision_only=_decision_only(records),
        random_state=records.spec.seed,
        **settings,
    )


def _fit(
    model: SelectiveRiskModel,
    records: Records,
    rows: np.ndarray,
    X: pd.DataFrame,
    factor: np.ndarray | None = None,
    **more: Any,
) -> SelectiveRiskModel:
    tested, random = records.decision[rows], records.random[rows]
    weight, entities = records.weights_of(rows), records.entities_of(rows)
    if factor is not None:
        weight = factor if weight is None else weight * factor
    return model.fit(X, records.outcome[rows], weight, tested=tested, random=random, groups=entities, **more)


def _carried_prevalence(records: Records, rows: np.ndarray, known: np.ndarray) -> tuple[float, float] | None:
    """The prevalence among `rows` if their untested have the rate that the stated prevalence implies for all untested.

    The prevalence itself would not carry over, since some rows are tested more than others. Only the outcomes of the
    `known` rows are read.
    """
    stated, decisions = records.spec.constraints.prevalence, records.decision
    if stated is None or not (decisions == 0).any():
        return None
    among_untested = np.array([rate_among_untested(records, bound, known) for bound in np.broadcast_to(stated, 2)])
    own_tested = records.mean(decisions, rows)
    own = own_tested * records.mean(records.outcome, rows)
    low, high = own + (1 - own_tested) * among_untested.clip(LEAST_RATE, 1 - LEAST_RATE)
    return float(low), float(high)


def _log_odds(score: pd.Series) -> np.ndarray:
    """A score on a scale on which risk is about linear: log-odds for chances, and normal scores for points."""
    if score.dropna().between(0, 1).all():
        return logit(score.to_numpy(dtype=float).clip(1e-4, 1 - 1e-4))
    return ndtri(score.rank().to_numpy(dtype=float) / (score.count() + 1))
