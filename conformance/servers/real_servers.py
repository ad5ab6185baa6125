"""Starts the servers in the folders beside this file."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ci.processes import Server, oipcheck, serving

# Triton's unstack is no echo, but it is decoupled, so only its stream is probed.
ECHO_MODELS = {
    "triton": ["echo", "echo_fp16", "echo_fp32", "echo_in_sequence", "unstack"],
    "mlserver": ["echo"],
    "kserve": ["echo"],
}


def conform_flags(name: str, server: Server) -> list[str]:
    return [*server.flags, "--model", *ECHO_MODELS[name], "--echo", "--allow-reload", "--allow-shared-memory"]


@contextlib.contextmanager
def work_folder() -> Iterator[str]:
    """Triton names its shared memory after this folder, and does not always remove that."""
    with tempfile.TemporaryDirectory(prefix="oipcheck-server-") as folder:
        try:
            yield folder
        finally:
            for region in Path("/dev/shm").glob(f"{Path(folder).name}*"):
                region.unlink(missing_ok=True)


@contextlib.contextmanager
def started(
    name: str, python: str = sys.executable, flags: Sequence[str] = (), models: Sequence[str] = ()
) -> Iterator[Server]:
    """`python` has the packages of the server's requirements.txt. Only Triton takes flags."""
    if name == "triton":
        flags = flags or [f"--load-model={model}" for model in ECHO_MODELS[name]]
    with (
        work_folder() as folder,
        serving(python, "-m", f"conformance.servers.{name}.server", folder, *flags) as server,
    ):
        asking = [*server.flags, "--model", *models] if models else conform_flags(name, server)
        ready = oipcheck("conform", *asking, "--wait-ready", "100", "--filter", "*/health.live/*")
        if ready.returncode != 0:
            raise RuntimeError(f"{name} did not start: {ready.stdout}{ready.stderr}")
        yield server
