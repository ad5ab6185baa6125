"""Starts the servers in the folders beside this file."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator

from ci.processes import Server, oipcheck, serving

ECHO_MODELS = {"triton": ["echo", "echo_fp16", "echo_fp32"], "mlserver": ["echo"], "kserve": ["echo"]}


def conform_flags(name: str, server: Server) -> list[str]:
    return [*server.flags, "--model", *ECHO_MODELS[name], "--echo"]


@contextlib.contextmanager
def started(name: str, python: str = sys.executable) -> Iterator[Server]:
    """`python` has the packages of the server's requirements.txt."""
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(python, "-m", f"conformance.servers.{name}.server", folder) as server,
    ):
        ready = oipcheck("conform", *conform_flags(name, server), "--wait-ready", "100", "--filter", "*/health.live/*")
        if ready.returncode != 0:
            raise RuntimeError(f"{name} did not start: {ready.stdout}{ready.stderr}")
        yield server
