"""A movement in words, for the contract and the shift check alike."""

from typing import Any

from audits.data.comparison import Comparison
from audits.formats import percent, points
from expectations.messages import shown
from expectations.shares import Contrast
from expectations.shift.columns import Movement


def change_of_share(contrast: Contrast, comparison: Comparison) -> str:
    return (
        f"{percent(contrast.second)} of {comparison.current.name}, against {percent(contrast.first)} of "
        f"{comparison.reference.name} ({points(contrast)})"
    )


def telling_rows(movement: Movement) -> str:
    """The rows whose share shows the movement, to follow "is"."""
    level = None if movement.level is None else f'"{shown(movement.level)}"'
    match movement.kind:
        case "values" if level is None:
            assert movement.cut is not None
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
    shares = f"is {telling_rows(movement)} in {change_of_share(contrast, comparison)}"
    match movement.kind:
        case "values" if movement.direction in ("up", "down"):
            deviations = movement.deviations or 0.0
            agrees = deviations >= 0.05 if movement.direction == "up" else deviations <= -0.05
            mean = f", its mean by {abs(deviations):,.2f} standard deviations" if agrees else ""
            return f"Column {name} has moved {movement.direction}{mean}. It {shares}."
        case "values":
            return f"The spread of column {name} has become {movement.direction}. It {shares}."
        case "levels":
            return f"The mix of column {name} has changed. It {shares}."
        case "new_levels":
            return (
                f"Column {name} is {telling_rows(movement)} in {percent(contrast.second)} of "
                f"{comparison.current.name}, where {comparison.reference.name} would lead one to expect "
                f"{percent(contrast.first)} ({points(contrast)})."
            )
        case "relation":
            return f'Columns {name} and "{movement.other}" no longer go together as they did. The first {shares}.'
        case "combination":
            columns = name + (f' and "{movement.other}"' if movement.other else "")
            return (
                f"The rows have changed in a way that no one test of a column shows, mostly in {columns}. A classifier "
                f"takes for current {change_of_share(contrast, comparison)}."
            )
    return f"Column {name} {shares}."


def contrast_evidence(contrast: Contrast) -> dict[str, Any]:
    return {
        "reference": contrast.first,
        "current": contrast.second,
        "margin": contrast.margin,
        "p_value": contrast.p_value,
    }


def movement_evidence(movement: Movement) -> dict[str, Any]:
    # Which level shows a change best varies from run to run; under "level" that would make it a new finding each time.
    details = {"clearest_level": movement.level, "other": movement.other, "standard_deviations": movement.deviations}
    return {
        "kind": movement.kind,
        "direction": movement.direction,
        **contrast_evidence(movement.contrast),
        **{key: value for key, value in details.items() if value is not None},
    }
