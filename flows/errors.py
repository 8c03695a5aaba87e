"""Failures outside the spec and the data."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from expectations.errors import InputError
from expectations.messages import printable
from expectations.passwords import without_password


class ServiceError(RuntimeError):
    """A server or the disk failed. The message says which and what to do, and holds no password and no row."""

    def __init__(self, message: str) -> None:
        super().__init__(without_password(message))


class Refusal(ServiceError):
    """What is stored forbids this: an approval is missing, or a seal is broken. Trying again will not help."""


def cause_without_rows(error: InputError) -> str:
    more = "" if error.without_rows == str(error) else " `riskscope run` on the spec says more."
    return printable(without_password(error.without_rows + more))


def cause_of(error: BaseException) -> str:
    """The innermost error's first line: outer ones quote whole requests and SQL statements."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error).partition("\n")[0][:300]


@contextmanager
def stored(path: Path) -> Iterator[None]:
    """Around the reading of what an earlier run left in the workspace."""
    try:
        yield
    except ValueError, KeyError, EOFError:
        raise ServiceError(f"{path} is damaged. Restore it from a backup, or remove it.") from None
