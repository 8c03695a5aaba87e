"""The contract: Great Expectations suites built from the columns' roles and the reference rows.

Great Expectations' results quote cells, so only counts and row numbers leave this module.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.stats import hypergeom

from expectations.reading.table import Table
from expectations.roles import Roles
from expectations.shares import MIN_SIZE

ROWS_SHOWN = 5  # Enough to look the fault up in the file.
CLAUSES_PER_SUITE = 12  # A batch is hashed, and copied for each expectation, so narrow ones are faster.
BY_CHANCE = 1e-4  # An emptied column stops the run, so chance may explain it only once in 10,000 batches.
TAIL_ROWS = 20  # A tail's weight is read from how far its last row lies beyond the one 20 rows further in.
LEAST_REACH = 2.0  # Times the extreme's distance from the median. Short tails would else get no room at all.

Kind = Literal["absent", "empty", "type", "repeated_id", "untested_outcome", "gaps", "new_levels", "range"]


@dataclass(frozen=True)
class Violation:
    """An expectation that failed, for `count` rows where it is about rows. `rows` are the first of them, from 1."""

    kind: Kind
    column: str
    count: int = 0
    rows: tuple[int, ...] = ()


@dataclass(frozen=True)
class _Clause:
    kind: Kind
    expectation: str
    arguments: dict[str, Any]


def structure_violations(table: Table, roles: Roles, in_use: list[str], reference: Table | None) -> list[Violation]:
    """What stops a run: an absent, emptied or retyped column, a repeated id, or an outcome on an untested row."""
    frame = table.frame
    columns = _Clause("absent", "ExpectTableColumnsToMatchSet", {"column_set": in_use, "exact_match": False})
    violations, clauses = _validate(frame, [columns]), []
    if roles.id in frame:
        clauses.append(_Clause("repeated_id", "ExpectColumnValuesToBeUnique", {"column": roles.id}))
    if reference is not None:
        known = [name for name in in_use if name in frame and name in reference.frame]
        clauses += [_filled(name) for name in known if _must_have_values(name, frame, roles, reference.frame)]
        violations += [Violation("type", name) for name in known if _changed_type(name, table, roles, reference)]
    violations += _validate(frame, clauses)
    if roles.decision and roles.outcome and all(name in frame for name in roles.flags):
        untested = (frame[roles.decision] == 0) & (frame[roles.random] != 1 if roles.random else True)
        clause = _Clause("untested_outcome", "ExpectColumnValuesToBeNull", {"column": roles.outcome})
        violations += _validate(frame.loc[untested, [roles.outcome]], [clause])
    return violations


def content_violations(reference: pd.DataFrame, current: pd.DataFrame) -> list[Violation]:
    """Levels that the reference lacks, values far outside its range, and a share of gaps unlike its own.

    Chance alone gives some of these, so they are tested before they become warnings.
    """
    clauses = []
    for name, values in reference.items():
        seen = values.dropna()
        if values.hasnans or current[name].hasnans:
            clauses.append(_as_often_filled(str(name), len(seen) / len(values)))
        if len(seen) and is_numeric_dtype(seen):
            low, high = plausible_range(seen.to_numpy())
            bounds = {"column": name, "min_value": low, "max_value": high}
            clauses.append(_Clause("range", "ExpectColumnValuesToBeBetween", bounds))
        elif len(seen):
            levels = {"column": name, "value_set": seen.unique().tolist()}
            clauses.append(_Clause("new_levels", "ExpectColumnValuesToBeInSet", levels))
    return _validate(current, clauses)


def plausible_range(values: np.ndarray) -> tuple[float, float]:
    """Bounds that more rows of the same population should keep to; the longer a tail, the further they lie."""
    ordered = np.sort(values)
    if len(ordered) < 4 * TAIL_ROWS:
        return -np.finfo(float).max, np.finfo(float).max
    median = ordered[len(ordered) // 2]
    bounds = []
    for extreme, inner in ((ordered[0], ordered[TAIL_ROWS]), (ordered[-1], ordered[-1 - TAIL_ROWS])):
        # For a Pareto tail of any weight, a second sample passes this bound about once in 200 times.
        reach = ((extreme - median) / (inner - median)) ** 2 if inner != median else TAIL_ROWS**2
        bounds.append(float(median + (extreme - median) * max(reach, LEAST_REACH)))
    return bounds[0], bounds[1]


def _filled(name: str) -> _Clause:
    bounds = {"column": name, "min_value": 0, "strict_min": True}
    return _Clause("empty", "ExpectColumnProportionOfNonNullValuesToBeBetween", bounds)


def _as_often_filled(name: str, share: float) -> _Clause:
    angles = np.arcsin(np.sqrt(share)) + np.array([-MIN_SIZE, MIN_SIZE]) / 2
    low, high = np.sin(angles.clip(0, np.pi / 2)) ** 2
    bounds = {"column": name, "min_value": float(low), "max_value": float(high)}
    return _Clause("gaps", "ExpectColumnProportionOfNonNullValuesToBeBetween", bounds)


def _must_have_values(name: str, frame: pd.DataFrame, roles: Roles, reference: pd.DataFrame) -> bool:
    """Not what arrives later, nor a column so sparse that a batch of this size could lack it by chance."""
    awaited = [roles.outcome, roles.follow_up, roles.random]
    if roles.outcome in frame and frame[roles.outcome].isna().all():
        awaited.append(roles.decision)
    filled = reference[name].count()
    by_chance = hypergeom.pmf(0, len(reference) + len(frame), filled, len(frame))
    return name not in awaited and (filled == len(reference) or by_chance < BY_CHANCE)


def _changed_type(name: str, table: Table, roles: Roles, reference: Table) -> bool:
    """A type that follows from the spec is no change in the data, and an empty column has none."""
    before, after = reference.rules[name].type, table.rules[name].type
    was_or_is_a_role = "flag" in (before, after) or name in (roles.id, roles.entity, roles.examiner)
    declared = name in (*roles.categorical, roles.category) or (name == roles.time and after == "time")
    if before == after or was_or_is_a_role or declared:
        return False
    earlier = reference.frame[name].dropna()
    if earlier.empty or table.frame[name].isna().all():
        return False
    were_codes = before != "time" and pd.to_numeric(earlier.astype(str), errors="coerce").notna().mean() > 0.5
    return not (after == "numeric" and were_codes)


def _validate(frame: pd.DataFrame, clauses: list[_Clause]) -> list[Violation]:
    """Each small suite gets only its own columns."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    if len(frame) == 0:
        return []
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("riskscope").add_dataframe_asset("rows")
    batches = asset.add_batch_definition_whole_dataframe("all")
    detail = {"result_format": "SUMMARY", "partial_unexpected_count": ROWS_SHOWN}
    results = []
    for start in range(0, len(clauses), CLAUSES_PER_SUITE):
        chunk = clauses[start : start + CLAUSES_PER_SUITE]
        expectations = [getattr(gx.expectations, c.expectation)(**c.arguments, meta={"kind": c.kind}) for c in chunk]
        columns = list(dict.fromkeys(clause.arguments["column"] for clause in chunk if "column" in clause.arguments))
        batch = batches.get_batch({"dataframe": frame[columns] if columns else frame.head(1)})
        results += batch.validate(gx.ExpectationSuite("contract", expectations), result_format=detail).results
    return [violation for result in results if not result.success for violation in _violations(result)]


def _violations(result: Any) -> list[Violation]:
    configuration, found = result.expectation_config, result.result
    if not found:
        raise RuntimeError(f"Great Expectations could not evaluate {configuration.type}: {result.exception_info}")
    kind = configuration.meta["kind"]
    if kind == "absent":
        return [Violation(kind, name) for name in found["details"]["mismatched"]["missing"]]
    rows = tuple(int(position) + 1 for position in found.get("partial_unexpected_index_list", ()))
    return [Violation(kind, configuration.kwargs["column"], found.get("unexpected_count", 0), rows)]
