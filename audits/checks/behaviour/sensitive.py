"""Whether a model's output changes when only a sensitive column does."""

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from audits.probing import Probe, donors_across
from audits.results import Finding, Result
from audits.scorers import Existing
from expectations.messages import listed

MOST_VALUES = 40  # More than most lists of groups have.
MOST_ROWS = 3000  # An effect on one row in a thousand is then found 19 times in 20.


def sensitive(probe: Probe) -> Result:
    names = probe.records.roles.sensitive
    given = [name for name in names if name in probe.scorer.reads]
    findings = {name: _finding(probe, name, len(given)) for name in given}
    if not (unread := [name for name in names if not findings.get(name)]):
        return Result(findings=tuple(filter(None, findings.values())))
    return Result(
        f"{probe.scorer.called} gives the same risk whatever a row's {listed(unread)}, though other columns can "
        "stand in for that.",
        tuple(filter(None, findings.values())),
    )


def _donors(values: pd.Series) -> np.ndarray:
    """A row for each value, and one with a gap. Of very many levels, the commonest."""
    if is_numeric_dtype(values):
        return np.append(donors_across(values, MOST_VALUES), np.flatnonzero(values.isna())[:1])
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    return first[np.argsort(-counts, kind="stable")[:MOST_VALUES]]


def _finding(probe: Probe, name: str, columns: int) -> Finding | None:
    records, scorer = probe.records, probe.scorer
    donors = _donors(probe.inputs[name])
    rows = probe.rows("sensitive", MOST_ROWS, len(donors) * columns)
    change = np.ptp(probe.sweep(rows, name, donors), axis=1)
    if not (changed := change > probe.tolerance).any():
        return None
    weight = records.weights_of(rows)
    share = float(np.average(changed, weights=weight))
    mean = float(np.average(change * changed, weights=weight) / share)
    summary = (
        f"{scorer.called} reads {name}: with nothing else changed, that moves the risk of "
        f"{f'{share:.0%}' if share >= 0.01 else 'under 1%'} of {len(rows):,} sampled rows, by {scorer.amount(mean)} "
        f"on average and {scorer.amount(change.max())} at most."
    )
    evidence = {"model": scorer.name, "share": share, "change": mean, "largest_change": float(change.max())}
    if isinstance(scorer, Existing) or name not in records.allowed:
        action = f"Refit it without {name}, unless the law allows it here and that has been recorded."
        return Finding("reads_sensitive", "warning", name, summary, action, evidence, share * mean)
    action = "The spec lists it under `features`. Take it out unless the law allows it here."
    return Finding("sensitive_feature", "info", name, summary, action, evidence, share * mean)
