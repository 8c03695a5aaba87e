import os
import signal
import subprocess
import sys

import pytest

from flows.errors import ServiceError
from flows.serving.processes import Processes, Service

PARENT = """
import os, pathlib, sys, time
from flows.serving.processes import Processes, Service
Processes(pathlib.Path(sys.argv[1])).start(Service("a", ["sh", "-c", sys.argv[2]], dict(os.environ), bool))
time.sleep(600)
"""


def test_a_killed_parent_leaves_no_child_or_grandchild(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    child = "exec > pipe; sleep 600 & echo started; wait"
    with subprocess.Popen([sys.executable, "-c", PARENT, tmp_path, child], cwd=tmp_path) as parent, pipe.open() as held:
        assert held.readline() == "started\n"
        parent.send_signal(signal.SIGKILL)
        # The pipe ends only when every process that holds it has.
        assert held.read() == ""


def test_a_service_that_stops_is_named_with_its_log(tmp_path):
    with pytest.raises(ServiceError, match="broken.log"), Processes(tmp_path) as processes:
        processes.start(Service("broken", ["sh", "-c", "echo no luck"], dict(os.environ), is_ready=lambda: False))
        processes.wait_until_ready()
    assert (tmp_path / "broken.log").read_text() == "no luck\n"
