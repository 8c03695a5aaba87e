"""Whether a model's answers stand when nothing changes, and when next to nothing does."""

import numpy as np
import pandas as pd

from audits.probing import Probe
from audits.results import Finding, Result
from riskmodels.metrics.allocation import top_share

MOST_ROWS, FEWEST_ROWS = 2000, 100  # The most give a correlation near 0.9 to about 0.005, the fewest to 0.02.
NUDGE = 0.02
"""How far a number may move, as a share of the rows that it passes: about the error of a careful measurement."""
LEAST_AGREEMENT = 0.9
"""The reliability that test theory asks of a score on which decisions about single people rest (Nunnally, 1978)."""


def repeated(probe: Probe) -> Result:
    if probe.strays <= probe.rounding:
        return Result()
    name = probe.scorer.called
    summary = (
        f"{name} gives the same row other risks when it is asked again, up to {probe.scorer.amount(probe.strays)} "
        "apart. It draws random numbers, or its answer depends on the other rows in the batch."
    )
    action = "Fix its seed, and have it learn any scaling or imputation at fit and not from the rows that it scores."
    evidence = {"model": probe.scorer.name, "largest_change": probe.strays}
    return Result(
        findings=(Finding("not_repeatable", "warning", None, summary, action, evidence, probe.strays),),
        unanswered=(f"{name} strays by itself, which hides any small effect of a changed column.",),
    )


def small_changes(probe: Probe) -> Result:
    records, scorer = probe.records, probe.scorer
    rules = records.table.rules
    numbers = [n for n in scorer.reads if n in records.describing and rules[n].type == "numeric"]
    # No change to a yes or no is small.
    numbers = [name for name in numbers if records.frame[name].nunique() > 2]
    rows = probe.rows("noise", MOST_ROWS)
    before, weight = scorer.risk[rows], records.weights_of(rows)
    if not numbers or len(rows) < FEWEST_ROWS or np.ptp(before) <= probe.rounding:
        why = f"it reads no numbers, its risks do not vary, or under {FEWEST_ROWS} rows can judge it"
        return Result(omitted=(f"{scorer.called} was not tried with small changes: {why}.",), unsought=("unstable",))
    rng = np.random.default_rng(records.spec.seed)
    after = probe.risk(rows, {name: _neighbours(records.frame[name], rows, rng) for name in numbers})
    covariance = np.cov(pd.DataFrame({"before": before, "after": after}).rank().T, aweights=weight)
    agreement = float(covariance[0, 1] / (np.sqrt(covariance[0, 0] * covariance[1, 1]) or 1))
    chosen, still = (top_share(risk, records.capacity, weight) for risk in (before, after))
    dropped = float(np.average(np.fmax(chosen - still, 0), weights=weight) / np.average(chosen, weights=weight))
    effect = (
        f"when each number moves past at most {NUDGE:.0%} of the rows, its ranks before and after correlate at "
        f"{agreement:.3f}, and {dropped:.0%} of its riskiest {records.capacity:.0%} drop out of that list."
    )
    if agreement >= LEAST_AGREEMENT:
        return Result(f"{scorer.called} is steady: {effect}")
    summary = f"{scorer.called} is unsteady: {effect}"
    action = "Regularise it, or band its inputs. Until then, two like records can get quite different results."
    evidence = {"model": scorer.name, "rank_correlation": agreement, "dropped": dropped}
    return Result(findings=(Finding("unstable", "warning", None, summary, action, evidence, 1 - agreement),))


def _neighbours(values: pd.Series, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row, a donor whose value is near its own in rank. A gap stays a gap, and a common value mostly stays."""
    shuffled = rng.permutation(len(values))
    order, known = shuffled[np.argsort(values.to_numpy()[shuffled])], int(values.count())
    place = np.argsort(order)[rows]
    moved = np.clip(place + np.rint(rng.uniform(-NUDGE, NUDGE, len(rows)) * known), 0, known - 1).astype(int)
    return order[np.where(place < known, moved, place)]
