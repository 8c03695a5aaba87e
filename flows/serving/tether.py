"""Run a command until standard input closes, which happens however the parent ends. Then leave no process behind.

The parent starts this script as the leader of a new process group.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

SECONDS_TO_STOP = 20


def stop_when_input_closes(process: subprocess.Popen) -> None:
    os.read(sys.stdin.fileno(), 1)
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(SECONDS_TO_STOP)
    process.kill()


if __name__ == "__main__":
    service = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=stop_when_input_closes, args=[service], daemon=True).start()
    service.wait()
    os.killpg(os.getpid(), signal.SIGKILL)
