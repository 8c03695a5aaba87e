"""Does any column give the outcome away or name a row, and do held-out rows repeat training rows?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from audits.data.records import Records
from audits.data.weights import names_a_weight
from audits.evidence import Evidence
from audits.formats import percent
from audits.merging import at_most
from audits.results import Figure, Finding, Guide, Result, Severity
from expectations.leakage.columns import (
    FEWEST_OF_A_CLASS,
    Leak,
    after_decision,
    can_judge,
    outcome_leaks,
    standing_apart,
    strengths,
)
from expectations.leakage.rows import copies, identifiers
from expectations.messages import counted, listed
from riskmodels.metrics.ranking import Estimate, cluster_codes

ENOUGH_OF_THE_RARER = 25_000  # They give an AUC to about 0.005, far finer than a leak needs.
MOST_ROWS = 250_000  # Bounds the time where the outcome is very rare.
MOST_COLUMNS_DRAWN = 10  # A leak is among the strongest.
MOST_COPIED = 0.01  # A smaller share moves no measure visibly.
FEWEST_COPIES = 5  # In a small table, a hundredth is a row or two.
FEWEST_SPOT_CHECKS = 20  # Fewer cannot show whether most of them share a value.
SKEWED = float(np.log(1.25))  # Of log-odds: the four-fifths margin, below which no verdict is given either.
COPIES_ACTION = "Remove the copies. If they are one subject or event, name the column that says so as `entity`."


@dataclass(frozen=True)
class Leakage(Result):
    set_aside: tuple[str, ...] = ()
    """The columns that no model may read, unless the spec lists them as features."""


def check(evidence: Evidence) -> Leakage:
    records = evidence.records
    roles, frame = records.roles, records.frame
    features = roles.features_of(list(frame.columns))
    weights = _undeclared_weights(records)
    naming = [name for name in identifiers(frame, roles) if name not in weights]

    read = [name for name in dict.fromkeys([*features, *roles.decision_only]) if name not in weights]
    leaks = _after_decision(records, read)
    # Setting a column aside shapes the candidates, so held-out outcomes have no say in it.
    known = records.observed & ~records.held_out
    rows = _sample(known, records)
    found = {}
    if can_judge(outcome := records.outcome[rows]):
        sample, weight = frame[read].iloc[rows], records.weights_of(rows)
        found = strengths(sample, outcome, records.units[rows], records.spec.seed, weight)
        leaks = {leak.column: leak for leak in outcome_leaks(sample, outcome, found, weight)} | leaks
    aucs = {name: strength.auc for name, strength in found.items()}

    repeats = _copies(records, [name for name in dict.fromkeys([*features, *roles.sensitive]) if name not in naming])
    findings = [
        *at_most([_undeclared_weight(name, records) for name in weights]),
        *at_most([_leak(leak, aucs.get(name), records) for name, leak in leaks.items()]),
        *at_most([_identifier(name, records) for name in naming if name not in leaks]),
        *(_strong(name, aucs[name]) for name in standing_apart(found) if name not in (*leaks, *naming)),
        *repeats,
    ]
    lead = f"Leaks: {listed(leaks)}." if leaks else f"No column gives the outcome away ({len(read):,} checked)."
    lead += f" Identifiers: {listed(naming)}." if naming else ""
    lead += f" Sampling weights that are not used: {listed(weights)}." if weights else ""
    lead += " Some rows repeat others." if repeats else ""
    lead += f" Prediction was tested on a sample of {len(rows):,} rows." if len(rows) < known.sum() else ""
    omitted = (
        f"Whether a column predicts the outcome too well needs `columns.outcome`, and at least {FEWEST_OF_A_CLASS} "
        "training rows with it and as many without."
    )
    return Leakage(
        lead,
        tuple(findings),
        (_figure(aucs, leaks),) if aucs else (),
        ("A leak that is weak, or spread over several columns, can only be found by knowing when each is recorded.",),
        () if roles.outcome else (omitted,),
        set_aside=tuple(dict.fromkeys([*leaks, *naming, *weights])),
        unsought=() if can_judge(outcome) else ("predicts_outcome",),
        unanswered=(omitted,) if roles.outcome and not can_judge(outcome) else (),
    )


def _undeclared_weights(records: Records) -> list[str]:
    """Where rows were kept for their outcome, a weight gives it away, though too weakly to pass for a leak."""
    roles, rules = records.roles, records.table.rules
    numbers = [
        name for name in roles.features_of(list(rules)) if name not in roles.required and rules[name].type == "numeric"
    ]
    return [name for name in numbers if names_a_weight(name) and records.frame[name].nunique() > 1]


def _undeclared_weight(name: str, records: Records) -> Finding:
    summary = f'Column "{name}" is named like a sampling weight, so no model reads it.'
    action = "Add it to `ignore`. If it is a real feature, list it in `features`."
    if records.roles.weight is None:
        summary += " Until the spec says that it is one, rates and risks describe the sample, not the population."
        action = f"Add `weight: {name}` under `columns`. If it is none, list it in `features` or `ignore`."
    severity: Severity = "warning" if records.roles.weight is None and _skews_outcome(name, records) else "info"
    return Finding("undeclared_weight", severity, name, summary, action)


def _skews_outcome(name: str, records: Records) -> bool:
    """Whether the weights would change the outcome's rate. Those of most surveys hardly do."""
    known, weight = records.observed, records.frame[name].fillna(0).clip(lower=0).to_numpy()
    if not weight[known].any():
        return True
    plain, weighted = (logit(np.average(records.outcome[known], weights=each)) for each in (None, weight[known]))
    return not abs(weighted - plain) < SKEWED


def _sample(known: np.ndarray, records: Records) -> np.ndarray:
    """No more rows than it takes to have enough with the rarer outcome."""
    counts = np.bincount(records.outcome[known].astype(int), minlength=2)
    return records.sample(min(MOST_ROWS, ENOUGH_OF_THE_RARER * int(counts.sum()) // max(int(counts.min()), 1)), known)


def _after_decision(records: Records, columns: list[str]) -> dict[str, Leak]:
    if records.roles.decision is None:
        return {}
    # A test that still awaits its outcome may await this column too.
    settled = ~records.pending
    tested, clusters = records.tested[settled], cluster_codes(records.entities_of(settled))
    weight = records.weights_of(settled)
    return {
        name: leak
        for name in columns
        if (leak := after_decision(records.frame[name][settled], tested, clusters, weight))
        and not _is_a_rule(records, name)
    }


def _is_a_rule(records: Records, name: str) -> bool:
    """A rule such as "test everyone with a record" leaves the untested one value too, but most spot checks share it."""
    values = records.frame[name]
    usual = values[records.decision == 0].mode(dropna=False).dropna()
    spot_checks = values[records.random & ~records.pending]
    return len(spot_checks) >= FEWEST_SPOT_CHECKS and 0.5 <= spot_checks.isin(usual).mean() < 1


def _leak(leak: Leak, auc: Estimate | None, records: Records) -> Finding:
    name, contrast = leak.column, leak.contrast
    evidence = {"auc": auc.value, "low": auc.low, "high": auc.high} if auc else {}
    if leak.kind in ("after_test", "after_refusal"):
        code, test = "recorded_after_test", "a test" if leak.kind == "after_test" else "no test"
        evidence |= {"share_of_untested": contrast.first, "share_of_tested": contrast.second}
        summary = (
            f'Column "{name}" is recorded only where there was {test}: it says something for '
            f"{percent(contrast.second)} of the tested rows and {percent(contrast.first)} of the others."
        )
    elif leak.kind == "after_outcome":
        code = "predicts_outcome"
        evidence |= {"share_of_rarer_outcome": contrast.second, "share_of_commoner_outcome": contrast.first}
        summary = (
            f'Column "{name}" seems to be filled in once the outcome is known: it differs from its usual value in '
            f"{percent(contrast.second)} of the rows with one outcome, and {percent(contrast.first)} with the other."
        )
    else:
        assert auc is not None
        code = "predicts_outcome"
        summary = (
            f'Column "{name}" alone predicts the outcome almost perfectly (AUC {auc.value:.3f}, between {auc.low:.3f} '
            f"and {auc.high:.3f}), so it is probably recorded after the outcome or derived from it."
        )
    fate, action = _fate(name, records)
    return Finding(code, "critical", name, f"{summary} {fate}", action, evidence, auc.value if auc else None)


def _strong(name: str, auc: Estimate) -> Finding:
    summary = (
        f'Column "{name}" alone predicts the outcome far better than the others (AUC {auc.value:.3f}, between '
        f"{auc.low:.3f} and {auc.high:.3f}). A real cause can be that strong, so models read it."
    )
    action = "Make sure that it is known before the decision. If it is not, add it to `ignore`."
    evidence = {"auc": auc.value, "low": auc.low, "high": auc.high}
    return Finding("strong_predictor", "info", name, summary, action, evidence, auc.value)


def _identifier(name: str, records: Records) -> Finding:
    distinct = int(records.frame[name].nunique())
    fate, _ = _fate(name, records)
    summary = (
        f'Column "{name}" looks like an identifier, with {distinct:,} different values in {len(records.frame):,} rows. '
        f"A model could use it only to recognise rows or their order. {fate}"
    )
    action = "Name it as `id` if it names a row or as `entity` if it names a subject, or add it to `ignore`."
    return Finding("identifier", "warning", name, summary, action, {"distinct": distinct})


def _fate(name: str, records: Records) -> tuple[str, str]:
    if name in records.roles.decision_only:
        return "The model of past decisions does not read it.", "Move it from `decision_only` to `ignore`."
    if records.roles.features is not None:
        return (
            "Models read it all the same, because the spec lists it under `features`.",
            "Unless it is really known before the decision, remove it from `features`: the results are too good.",
        )
    return "No model reads it.", "Add it to `ignore`. If it is really known before the decision, list it in `features`."


def _copies(records: Records, columns: list[str]) -> list[Finding]:
    original = copies(records.frame[columns])
    copied = original >= 0
    if records.entities is not None:
        # A subject's features can stay the same from row to row, and folds and intervals already allow for that.
        copied &= pd.Series(records.entities).groupby(original).transform("nunique").to_numpy() > 1
    training = copied & (records.fitting | records.validation)
    crossing = int((records.held_out & np.isin(original, original[training])).sum())
    if crossing >= max(FEWEST_COPIES, MOST_COPIED * records.held_out.sum()):
        share = crossing / int(records.held_out.sum())
        summary = (
            f"{counted(crossing, 'held-out row')} ({percent(share)}) repeat a training row in every feature, more than "
            "coincidence explains. Models have in effect seen them, so their measured performance is too good."
        )
        return [Finding("repeated_across_split", "warning", None, summary, COPIES_ACTION, {"rows": crossing}, share)]
    extra = int(copied.sum()) - len(np.unique(original[copied]))
    if extra >= max(FEWEST_COPIES, MOST_COPIED * len(copied)):
        summary = (
            f"{counted(extra, 'row')} repeat another row in every feature, more than coincidence explains. Hardly any "
            "cross from training to held-out rows, but they count twice, which makes intervals too narrow."
        )
        return [Finding("repeated_rows", "info", None, summary, COPIES_ACTION, {"rows": extra}, extra)]
    return []


def _figure(aucs: dict[str, Estimate], leaks: dict[str, Leak]) -> Figure:
    rows = [(name, auc.value, auc.low, auc.high, name in leaks) for name, auc in aucs.items()]
    return Figure(
        "intervals",
        "How well each column predicts the outcome alone",
        pd.DataFrame(rows[:MOST_COLUMNS_DRAWN], columns=["y", "x", "low", "high", "flagged"]),
        "The strongest columns, with 95% intervals." + (" Leaks are marked." if leaks else ""),
        x_label="AUC",
        x_format="auc",
        guides=(Guide("x", 0.5, label="No better than chance"),),
    )
