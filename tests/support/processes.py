"""Starting real programs, waiting for them, and being sure that they end."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

_reserved = []


def free_port():
    """On Linux it stays bound, so nobody else is given it while its server starts or restarts."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # which lets that server bind it
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        _reserved.append(holder)
    else:
        holder.close()
    return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(check, seconds=60):
    """Wait until `check()` gives something true, and give that."""
    give_up = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < give_up, f"It did not happen within {seconds} seconds."
        time.sleep(0.02)
    return found


class Program:
    """A program and all that it forks, in a process group of their own."""

    def __init__(self, command, log, **options):
        self.log = log
        with log.open("ab") as output:
            self.logged_before = output.tell()
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    def output(self):
        return self.log.read_bytes()[self.logged_before :].decode(errors="replace")

    def wait_until(self, check, seconds=300):
        eventually(lambda: self.process.poll() is not None or check(), seconds)
        assert self.process.poll() is None, self.output()

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
            self.process.wait()
