"""YAML as plain mappings, lists and text.

YAML's own typing would turn `yes` into True, the country `NO` into False and the code `010` into 8. Here every scalar
stays as it was typed, and the spec's fields convert what they need.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import yaml

from expectations.errors import InputError
from expectations.messages import shown
from expectations.reading.limits import MAX_SPEC_DEPTH, MAX_SPEC_VALUES

NULLS = ("", "~", "null", "Null", "NULL")


def parse_yaml(content: bytes, source: str) -> Any:
    try:
        _check_depth(content, source)
        root = yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which could hold a password.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{source}{line}: this is not valid YAML ({error.problem}). "
            "Indent with spaces, close every bracket, and quote text that holds a colon or starts with a symbol."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{source} is not a YAML text file. Save the spec as UTF-8.") from None
    return root and _plain(root, source, count(), depth=0)


def _too_deep(source: str) -> InputError:
    return InputError(f"{source} is nested past the limit of {MAX_SPEC_DEPTH} levels. A spec needs four.")


def _check_depth(content: bytes, source: str) -> None:
    """Look before composing, which recurses."""
    depth = 0
    for event in yaml.parse(content, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_SPEC_DEPTH:
            raise _too_deep(source)


def _plain(node: yaml.Node, source: str, visits: Iterator[int], depth: int) -> Any:
    if depth > MAX_SPEC_DEPTH:
        raise _too_deep(source)
    if next(visits) > MAX_SPEC_VALUES:
        raise InputError(f"{source} is past the limit of {MAX_SPEC_VALUES:,} values, with its aliases written out.")
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, source, visits, depth + 1) for item in node.value]
    mapping, seen = {}, set()
    for key, value in node.value:
        place = f"{source}, line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{place}: a key must be plain text. Put it in quotes.")
        if key.value in seen:
            raise InputError(f'{place}: the key "{shown(key.value)}" appears twice. Merge the two.')
        seen.add(key.value)
        if not (isinstance(value, yaml.ScalarNode) and value.style is None and value.value in NULLS):
            mapping[key.value] = _plain(value, source, visits, depth + 1)
    return mapping
