"""The kinds of value that a spec's keys take."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
)

from expectations.reading.options import Text, Texts

VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"


def _not_blank(name: str) -> str:
    if not name.strip():
        raise ValueError("must name a column")
    return name


def _few_words(text: str) -> str:
    if not re.fullmatch(r"\w[\w '/-]{0,39}", text.strip()):
        raise ValueError("must be a word or two, of at most 40 letters, as in loan or approved")
    return text.strip()


def _share(value: float) -> float:
    if not 0 < value < 1:
        raise ValueError("must be a share above 0 and below 1, as in 0.08 for 8%")
    return value


def variable_name(name: str) -> str:
    if not re.fullmatch(VARIABLE, name):
        raise ValueError("must be the name of an environment variable, such as DATABASE_URL, not the URL itself")
    return name


def _file_name(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike) or not str(value).strip() or "\0" in str(value):
        raise ValueError("must name one file, or several by a pattern such as exports/*.csv")
    if "://" in str(value):
        raise ValueError("must be a file, not an address. For a database, write `data: {query: ..., url_env: NAME}`")
    return value


def beside_spec(path: Path, info: ValidationInfo) -> Path:
    # Links stay unresolved: `latest.csv` may point at another file next week.
    path = info.context["folder"] / os.path.expanduser(path) if info.context else path  # noqa: PTH111
    return Path(os.path.normpath(path))


Name = Annotated[Text, AfterValidator(_not_blank)]
Names = Annotated[Texts, AfterValidator(lambda names: tuple(dict.fromkeys(map(_not_blank, names))))]
Share = Annotated[
    float, AfterValidator(_share), Field(json_schema_extra={"exclusiveMinimum": 0, "exclusiveMaximum": 1})
]
Word = Annotated[Text, AfterValidator(_few_words)]
File = Annotated[Path, BeforeValidator(_file_name), AfterValidator(beside_spec)]
