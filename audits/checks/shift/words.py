"""A movement in words, for the contract and the shift check alike."""

from typing import Any

import numpy as np

from audits.data.comparison import Comparison
from audits.formats import percent, points
from expectations.messages import shown
from expectations.shift.columns import Movement
from expectations.shift.course import Span


def sides(movement: Movement, comparison: Comparison) -> tuple[str, str]:
    """What to call the current rows and the reference rows of this movement."""
    current, reference = comparison.current.name, comparison.reference.name
    if movement.span and movement.of_span:
        periods = _periods(movement.span, comparison)
        current = f"the rows of {periods}" if movement.span.last else f"the rows from {periods} on"
        reference = "the other rows" if movement.span.last else "the earlier rows"
    return current, f"{reference} in the same season" if movement.seasonal else reference


def change_of_share(movement: Movement, comparison: Comparison) -> str:
    """With a second sentence on when it began or that it has ended, where that is news."""
    (current, reference), contrast, span = sides(movement, comparison), movement.contrast, movement.span
    change = f"{percent(contrast.second)} of {current}, against {percent(contrast.first)} of {reference}"
    return f"{change} ({points(contrast)}){_when(span, movement.of_span, comparison) if span else ''}"


def _when(span: Span, is_named: bool, comparison: Comparison) -> str:
    if span.last:
        return ". It has not stayed so"
    return "" if is_named else f". The change first shows in {_periods(span, comparison)}"


def _periods(span: Span, comparison: Comparison) -> str:
    return " to ".join(dict.fromkeys(comparison.period_name(end) for end in (span.first, span.last) if end))


def telling_rows(movement: Movement) -> str:
    """The rows whose share shows the movement, to follow "is"."""
    level = None if movement.level is None else f'"{shown(movement.level)}"'
    match movement.kind:
        case "values" if level is None:
            assert movement.cut is not None
            if movement.centred:
                step = np.format_float_positional(abs(movement.cut), precision=2, fractional=False, trim="-")
                return "above the month's median" + f" {'plus' if movement.cut > 0 else 'less'} {step}" * (step != "0")
            return f"above {movement.cut:,.0f}" if abs(movement.cut) >= 1000 else f"above {movement.cut:.4g}"
        case "values" | "levels":
            return level or "at one rare level"
        case "new_levels":
            return f"at a new level, such as {level}," if level else "at a new level"
        case "gaps":
            return "empty"
        case "relation":
            return f'high or low together with "{movement.other}"'
    return "like the current rows to a classifier"


def movement_sentence(movement: Movement, comparison: Comparison) -> str:
    name, contrast = f'"{movement.column}"', movement.contrast
    shares = f"is {telling_rows(movement)} in {change_of_share(movement, comparison)}"
    beyond = " beyond its season" if movement.seasonal else ""
    match movement.kind:
        case "values" | "levels" if movement.span and movement.span.last:
            word = {"up": "higher", "down": "lower"}.get(movement.direction, movement.direction)
            unusual = word if movement.kind == "values" else "of another mix"
            return f"Column {name} was {unusual} in {_periods(movement.span, comparison)} than usual. It {shares}."
        case "values" if movement.direction in ("up", "down"):
            deviations = movement.deviations or 0.0
            agrees = deviations >= 0.05 if movement.direction == "up" else deviations <= -0.05
            mean = f", its mean by {abs(deviations):,.2f} standard deviations" if agrees else ""
            return f"Column {name} has moved {movement.direction}{beyond}{mean}. It {shares}."
        case "values":
            return f"The spread of column {name} has become {movement.direction}{beyond}. It {shares}."
        case "levels":
            return f"The mix of column {name} has changed{beyond}. It {shares}."
        case "new_levels":
            current, reference = sides(movement, comparison)
            return (
                f"Column {name} is {telling_rows(movement)} in {percent(contrast.second)} of "
                f"{current}, where {reference} would lead one to expect "
                f"{percent(contrast.first)} ({points(contrast)})."
            )
        case "relation":
            return f'Columns {name} and "{movement.other}" no longer go together as they did. The first {shares}.'
        case "combination":
            columns = name + (f' and "{movement.other}"' if movement.other else "")
            return (
                f"The rows have changed in a way that no one test of a column shows, mostly in {columns}. A classifier "
                f"takes for current {change_of_share(movement, comparison)}."
            )
    return f"Column {name} {shares}."


def contrast_evidence(movement: Movement, comparison: Comparison) -> dict[str, Any]:
    contrast, span = movement.contrast, movement.span
    when = {"began": comparison.period_name(span.first), "over": bool(span.last)} if span else {}
    return {
        **when,
        **({"seasonal": True} if movement.seasonal else {}),
        "reference": contrast.first,
        "current": contrast.second,
        "margin": contrast.margin,
        "p_value": contrast.p_value,
    }


def movement_evidence(movement: Movement, comparison: Comparison) -> dict[str, Any]:
    # Which level shows a change best varies from run to run; under "level" that would make it a new finding each time.
    details = {"clearest_level": movement.level, "other": movement.other, "standard_deviations": movement.deviations}
    return {
        "kind": movement.kind,
        "direction": movement.direction,
        **contrast_evidence(movement, comparison),
        **{key: value for key, value in details.items() if value is not None},
    }
