"""Whether the organisation's probabilities are the right size over everyone, and in each group."""

import numpy as np
from scipy.special import logit, ndtr, ndtri

from audits.checks.monitoring.calibration import FEWEST_POINTS, SMALLEST_IN_PART, SMALLEST_OFFSET
from audits.checks.monitoring.watched import Watched
from audits.data.track import critical_value
from audits.formats import percent
from audits.measures import rate_on, tally_on
from audits.results import Finding, Result
from riskmodels.metrics.groups import large_groups
from riskmodels.metrics.monitoring import EDGE, Offset

ACTION = "Recalibrate it before its risks are used as probabilities."


def absolute_calibration(watched: Watched) -> Result:
    """Our own models are left out: one that is made fair, or learns from the tested alone, is off by design."""
    if watched.is_ours or not watched.scorer.is_probability:
        return Result()
    records = watched.records
    rows = ~np.isnan(watched.scorer.risk) & ~records.pending
    # Among rows that were chosen for a test, a sound model's risks need not come true.
    fair_sample = rows & records.observed & (records.random | records.tested[rows].all())
    if not rows.any() or records.tested[rows].all():
        return Result(findings=_by_group(watched, fair_sample))
    found = _at_random(watched, fair_sample) or _over_everyone(watched, rows) or _by_group(watched, fair_sample)
    if found or fair_sample.any() or records.spec.constraints.prevalence:
        return Result(findings=found)
    why = (
        f"Whether the risks of {watched.noun} are the right size over everyone can only be bounded. Add "
        "`constraints.prevalence`, or test some rows at `random`."
    )
    return Result(omitted=(why,))


def _finding(watched: Watched, offset: Offset, where: str, truth: str, **more: str) -> Finding:
    summary = (
        f"{watched.name} {'overstates' if offset.value < 0 else 'understates'} the risk {where}: it predicts "
        f"{percent(offset.predicted)}, and {truth}."
    )
    evidence = {"predicted": offset.predicted, "observed": offset.observed, "rows": offset.rows, **more}
    subject = more.get("column", watched.column)
    return Finding("miscalibrated", "warning", subject, summary, ACTION, evidence, abs(offset.value))


def _found(offset: Offset) -> str:
    return f"{percent(offset.observed)} of those {offset.rows:,} rows have the outcome"


def _at_random(watched: Watched, rows: np.ndarray) -> tuple[Finding, ...]:
    offset = tally_on(watched.records, rows, watched.scorer.risk).offset() if rows.any() else Offset()
    if not offset.is_clear(SMALLEST_OFFSET, critical_value("miscalibrated")):
        return ()
    return (_finding(watched, offset, "of the rows that were tested at random", _found(offset)),)


def _over_everyone(watched: Watched, rows: np.ndarray) -> tuple[Finding, ...]:
    """Against the stated prevalence, else against Manski's bounds: none of the untested is a case, or all are."""
    records, stated = watched.records, watched.records.spec.constraints.prevalence
    predicted = records.mean(watched.scorer.risk, rows)
    # The prevalence is that of all rows, so it says nothing about a score that only some have.
    if stated is not None and rows[~records.pending].all():
        (low, high), source = np.broadcast_to(stated, 2), "the spec puts the prevalence at"
    else:
        fewest, most = (rate_on(records, rows, cases) for cases in (records.outcome == 1, records.outcome != 0))
        critical = critical_value("miscalibrated")
        low, high = fewest.value - critical * fewest.error, most.value + critical * most.error
        source = (
            f"whatever the untested hold, the share with the outcome is at {'least' if predicted < low else 'most'}"
        )
    nearest = float(np.clip(predicted, low, high))
    value = float(np.diff(logit(np.clip([predicted, nearest], EDGE, 1 - EDGE)))[0])
    if not abs(value) >= SMALLEST_OFFSET:
        return ()
    offset = Offset(value, np.nan, predicted, nearest, int(rows.sum()))
    return (_finding(watched, offset, "over everyone", f"{source} {percent(nearest)}"),)


def _by_group(watched: Watched, rows: np.ndarray) -> tuple[Finding, ...]:
    """For each sensitive column, the group that is furthest off. All groups share the level of one test."""
    records, findings = watched.records, []
    groups = {
        name: {
            level: rows & (values == level).to_numpy() for level, large in large_groups(values[rows]).items() if large
        }
        for name, values in records.sensitive.items()
    }
    critical = -ndtri(ndtr(-critical_value("miscalibrated")) / max(sum(map(len, groups.values())), 1))
    for name, members in groups.items():
        offsets = {level: tally_on(records, own, watched.scorer.risk).offset() for level, own in members.items()}
        clear = {
            level: offset
            for level, offset in offsets.items()
            if offset.is_clear(SMALLEST_IN_PART, critical) and abs(offset.observed - offset.predicted) >= FEWEST_POINTS
        }
        if clear:
            level, offset = max(clear.items(), key=lambda each: abs(each[1].value))
            where = f'where {name} is "{level}"'
            findings.append(_finding(watched, offset, where, _found(offset), column=str(name), level=level))
    return tuple(findings)
