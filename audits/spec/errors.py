"""Pydantic's complaints about a spec, in the words of someone who is editing it."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from expectations.messages import shown, suggestion
from expectations.spelling import nearest

MOST_SHOWN = 5
EXPECTED = {
    "model_type": "must hold keys and values, indented below it",
    "dict_type": "must hold keys and values, indented below it",
    "tuple_type": "must be a list, as in [a, b]",
    "string_type": "must be a single name or text",
    "float_parsing": "must be a number with a decimal point, as in 0.08",
    "int_parsing": "must be a whole number",
    "bool_parsing": "must be true or false",
    "string_too_short": "must not be empty",
    "string_pattern_mismatch": "must be one character",
}


def explain(error: ValidationError, root: type[BaseModel]) -> str:
    """No value is repeated, since a misplaced one may be a password."""
    sections = dict(_sections(root, ()))
    # A misspelt key also causes a "missing"; its own line says more.
    problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    lines = list(dict.fromkeys(_explain_one(problem, sections) for problem in problems))
    rest = [f"And {len(lines) - MOST_SHOWN} more."] if len(lines) > MOST_SHOWN else []
    return "\n".join([*lines[:MOST_SHOWN], *rest])


def _sections(annotation: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Each section's place in the spec, with its keys."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield path, list(annotation.model_fields)
        for name, field in annotation.model_fields.items():
            yield from _sections(field.annotation, (*path, name))
    for argument in get_args(annotation):
        yield from _sections(argument, path)


def _explain_one(problem: ErrorDetails, sections: dict[tuple[str, ...], list[str]]) -> str:
    # Angle brackets mark the branches of a union, which are not keys.
    path = tuple(part for part in problem["loc"] if isinstance(part, str) and not part.startswith("<"))
    place = f"`{shown('.'.join(path))}`" if path else "The spec"
    match problem["type"]:
        case "extra_forbidden":
            return f"{place} is not a known key. {_hint(path, sections)}"
        case "missing" if isinstance(problem["loc"][-1], int):
            return f"{place} must be one number, or a range of two."
        case "missing":
            return f"{place} is required. Add it."
        case "value_error":
            reason = str(problem["ctx"]["error"])
            return f"{reason}." if reason.startswith(("`", "Column")) else f"{place} {reason}."
        case kind:
            return f"{place} {EXPECTED.get(kind) or problem['msg'].removeprefix('Input ').replace('should', 'must')}."


def _hint(path: tuple[str, ...], sections: dict[tuple[str, ...], list[str]]) -> str:
    key, siblings = (path[-1], sections.get(path[:-1], [])) if path else ("", [])
    homes = [place for place, keys in sections.items() if key in keys]
    if homes and not nearest(key, siblings, cutoff=0.85):
        return f"It belongs under `{'.'.join(homes[0])}`." if homes[0] else "It belongs at the top, without indent."
    return suggestion(key, siblings)
