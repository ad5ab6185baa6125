"""The process of `oipcheck mock`, from its start to its end."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

from .errors import OipcheckError
from .program import describe_ending, find_program

# The mock gives a Python model ten seconds to finalize.
_SECONDS_TO_STOP = 15

_running: weakref.WeakSet[subprocess.Popen[bytes]] = weakref.WeakSet()


def _let_go_after_fork() -> None:
    """A mock ends when its standard input closes, so a forked child must not keep that open."""
    for process in _running:
        assert process.stdin is not None
        process.stdin.close()


os.register_at_fork(after_in_child=_let_go_after_fork)


class MockProcess:
    def __init__(self, flags: Sequence[str], folder: Path | None = None, inherited: Sequence[int] = ()) -> None:
        """Returns once the mock serves. It runs in `folder`, and gets the `inherited` descriptors."""
        command = [str(find_program()), "mock", "--rest-port", "0", "--grpc-port", "0", "--until-eof", *flags]
        self._log = tempfile.TemporaryFile("ab+")  # noqa: SIM115
        # In a session of its own, it does not get the Ctrl-C that is meant for a debugger.
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=folder,
            pass_fds=inherited,
            start_new_session=True,
        )
        _running.add(self._process)
        try:
            self.rest_url, self.grpc = self._await_addresses()
        except BaseException:
            self.kill()
            raise

    def _await_addresses(self) -> tuple[str, str]:
        assert self._process.stdout is not None
        for line in self._process.stdout:
            if ready := re.fullmatch(r"ready rest=(\S+) grpc=(\S+)\n", line.decode(errors="replace")):
                return ready[1], ready[2]
        raise OipcheckError(f"the mock {describe_ending(self._process.wait())} at its start:\n{self.log()}".rstrip())

    @property
    def pid(self) -> int:
        return self._process.pid

    def log_size(self) -> int:
        return os.fstat(self._log.fileno()).st_size

    def log(self, start: int = 0, end: int | None = None) -> str:
        """Returns that part of what the mock and its models have written to standard error."""
        size = (self.log_size() if end is None else end) - start
        return os.pread(self._log.fileno(), size, start).decode(errors="replace")

    def ending(self, seconds: float = 0) -> str | None:
        """Says how the mock has ended, if it has done so within that time."""
        try:
            return describe_ending(self._process.wait(seconds))
        except subprocess.TimeoutExpired:
            return None

    def stop(self) -> None:
        """Lets the mock finalize its Python models, and waits for its end."""
        # With Triton's profile it would wait for open requests, but not after a second signal.
        self._process.send_signal(signal.SIGTERM)
        self._process.send_signal(signal.SIGINT)
        self.ending(_SECONDS_TO_STOP)

    def kill(self) -> None:
        """Ends the mock if it still runs, and frees what it has held."""
        _running.discard(self._process)
        with self._log, self._process:
            self._process.kill()
