"""Starts the servers in the folders beside this file."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ci.processes import Server, oipcheck, serving

ECHO_MODELS = {
    "triton": ["echo", "echo_fp16", "echo_fp32", "echo_in_sequence"],
    "mlserver": ["echo"],
    "kserve": ["echo"],
    "triton_frontends": ["echo", "echo_fp16", "echo_fp32", "echo_in_sequence"],
    "dynamo": ["echo"],
    "torchserve": ["echo"],
}
REAL_MODELS = {
    "triton": ["add_sub", "accumulate", "unstack", "speller"],
    "mlserver": ["classifier", "pooling"],
    "kserve": ["classifier"],
    "triton_frontends": ["add_sub", "accumulate", "unstack", "speller"],
    "dynamo": ["add_sub", "unstack"],
    "torchserve": ["classifier"],
}


def addresses(name: str, server: Server) -> list[str]:
    """The flags for the transports that the server has."""
    return ["--grpc", server.grpc] if name == "dynamo" else server.flags


def conform_runs(name: str, server: Server) -> dict[str, list[str]]:
    """The flags of conform for each kind of model. The sample is for a server whose models declare no inputs."""
    sample = Path(__file__).with_name(name) / "sample.json"
    flags = [*addresses(name, server), "--model"]
    return {
        "echo": [*flags, *ECHO_MODELS[name], "--echo", "--allow-reload", "--allow-shared-memory"],
        "real": [*flags, *REAL_MODELS[name], *(["--sample", str(sample)] if sample.exists() else [])],
    }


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
    """`python` has the packages of the server's requirements.txt. The flags go to its server.py."""
    models = models or [*ECHO_MODELS[name], *REAL_MODELS[name]]
    loading = [f"--load-model={model}" for model in models]
    usual = {
        "triton": loading,
        "triton_frontends": loading,
        "mlserver": ["--scikit-learn"],
        "kserve": ["--scikit-learn"],
    }
    flags = flags or usual.get(name, [])
    with (
        work_folder() as folder,
        serving(python, "-m", f"conformance.servers.{name}.server", folder, *flags) as server,
    ):
        if name != "torchserve":  # It has no route for this, so its server.py waits.
            asking = [*addresses(name, server), "--model", *models]
            ready = oipcheck("conform", *asking, "--wait-ready", "100", "--filter", "*/health.live/*")
            if ready.returncode != 0:
                raise RuntimeError(f"{name} did not start: {ready.stdout}{ready.stderr}")
        yield server
