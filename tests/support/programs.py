"""Programs that tests start."""

import os
import shutil
import socket
from pathlib import Path

import pytest


def find_program(*names, also_in=()):
    """The first of these that is installed."""
    folders = os.pathsep.join([os.environ.get("PATH", ""), *map(str, also_in)])
    for name in names:
        if path := shutil.which(name, path=folders):
            return Path(path)
    raise lacking(f"{names[0]} is not installed")


def lacking(reason):
    """What to raise without something that CI installs: a skip, but a failure in CI."""
    return (pytest.fail if os.environ.get("CI") else pytest.skip).Exception(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
