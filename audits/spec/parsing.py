"""From a file or a mapping to a spec, or to one message that says what is wrong with it."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from audits.spec.errors import explain
from audits.spec.plain_yaml import parse_yaml
from audits.spec.sections import Spec
from expectations.errors import InputError
from expectations.messages import shown
from expectations.reading.limits import MAX_SPEC_BYTES


def json_schema() -> str:
    """For editors; published as docs/spec.schema.json."""
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Spec.model_json_schema()}
    return json.dumps(schema, indent=1)


def parse_spec(content: Any, folder: Path | str = ".", *, source: str = "spec", model_in_hand: bool = False) -> Spec:
    """The spec that a mapping describes, with its paths taken from `folder`. A model in hand needs no address."""
    if not isinstance(content, dict):
        raise InputError(f"{source} must be YAML with `name`, `data` and `columns`. `riskscope init DATA` drafts one.")
    content = {"model": {}} | content if model_in_hand else content
    try:
        return Spec.model_validate(content, context={"folder": Path(folder).resolve(), "model_in_hand": model_in_hand})
    except ValidationError as error:
        raise InputError(f"{source}: {explain(error, Spec)}") from None


def load_spec(path: Path | str, *, model_in_hand: bool = False) -> Spec:
    """The spec in this file, with its paths made absolute."""
    path = Path(path)
    source = shown(path.name)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise InputError(f"The spec {path} cannot be read: {error.strerror}.") from None
    if len(content) > MAX_SPEC_BYTES:
        raise InputError(
            f"{source} is past the limit of {MAX_SPEC_BYTES // 1024} KB for a spec. "
            "If it is the data, `riskscope init DATA` drafts a spec for it."
        )
    return parse_spec(parse_yaml(content, source), path.parent, source=source, model_in_hand=model_in_hand)
