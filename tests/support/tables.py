"""Reading a few lines of text as a file."""

import pytest

from expectations.reading.options import ReadOptions
from expectations.reading.reader import read
from expectations.roles import Roles


@pytest.fixture
def read_text(tmp_path):
    """Keywords are roles, but for `known`, `encoding`, `name` and the options under `read`."""

    def reader(text, *, known=None, encoding="utf-8", name="data.csv", options=None, **roles):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return read(path, Roles(**roles), ReadOptions(**(options or {})), known)

    return reader


@pytest.fixture
def read_column(read_text):
    """A table whose column "x" holds these cells."""

    def reader(cells, *, delimiter=",", **keywords):
        lines = [f'{row}{delimiter}"{cell}"' for row, cell in enumerate(cells)]
        return read_text("\n".join([f"n{delimiter}x", *lines]), **keywords)

    return reader


def values(table, name="x"):
    """With None for a gap."""
    column = table.frame[name].astype(object)
    return column.where(column.notna(), None).tolist()


def warnings_of(table):
    return {(remark.code, remark.column) for remark in table.remarks if remark.severity == "warning"}
