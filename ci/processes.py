"""Runs oipcheck and servers for the Python tests. OIPCHECK names the program."""

import contextlib
import dataclasses
import functools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

ROOT = Path(__file__).resolve().parent.parent
OIPCHECK = os.environ.get("OIPCHECK", str(ROOT / "build/bin/oipcheck"))
TRITON_BACKENDS = Path(OIPCHECK).parent.parent / "triton_backends"
EXAMPLE = ROOT / "backends/triton_host/example"
# The interpreter for Python models. Their tests are skipped if it lacks NumPy, which ci/test installs.
NUMPY_PYTHON = os.environ.get("NUMPY_PYTHON", sys.executable)
DEADLINE_SECONDS = 120
LOOPBACK = "127.0.0.1"


@dataclasses.dataclass
class Server:
    process: subprocess.Popen[str]
    rest: str  # HOST:PORT
    grpc: str
    log: IO[str]
    scheme: str

    def diagnostics(self) -> str:
        self.log.seek(0)
        return self.log.read()

    @property
    def flags(self) -> list[str]:
        return ["--rest", f"{self.scheme}://{self.rest}", "--grpc", self.grpc]


def has_numpy() -> bool:
    return subprocess.run([NUMPY_PYTHON, "-c", "import numpy"], capture_output=True, check=False).returncode == 0


def announce_free_ports() -> tuple[int, int]:
    """For a server that cannot take port 0: prints the line that serving() waits for, before the server listens."""
    with socket.create_server((LOOPBACK, 0)) as rest, socket.create_server((LOOPBACK, 0)) as grpc:
        ports = rest.getsockname()[1], grpc.getsockname()[1]
    print(f"ready rest=http://{LOOPBACK}:{ports[0]} grpc={LOOPBACK}:{ports[1]}", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Nobody reads the pipe from here on.
    return ports


@contextlib.contextmanager
def serving(*command: str | Path) -> Iterator[Server]:
    """Starts a server that prints a line like that of `oipcheck mock` once it serves."""
    with (
        tempfile.TemporaryFile("a+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, start_new_session=True) as process,
    ):
        try:
            assert process.stdout is not None
            line = process.stdout.readline()
            ready = re.fullmatch(r"ready rest=(https?)://(\S+) grpc=(\S+)\n", line)
            if ready is None:
                log.seek(0)
                raise RuntimeError(f"{command} did not start: {line}{log.read()}")
            yield Server(process, ready[2], ready[3], log, ready[1])
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
                try:
                    process.wait(DEADLINE_SECONDS)
                finally:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)  # What it has left behind.


def mock(*arguments: str | Path) -> contextlib.AbstractContextManager[Server]:
    return serving(OIPCHECK, "mock", "--rest-port", "0", "--grpc-port", "0", *arguments)


def oipcheck(*arguments: str | Path, cwd: Path = ROOT) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [OIPCHECK, *arguments], cwd=cwd, capture_output=True, text=True, timeout=DEADLINE_SECONDS, check=False
    )


def with_report(*arguments: str | Path, cwd: Path = ROOT) -> tuple[subprocess.CompletedProcess[str], Any]:
    """`oipcheck ARGUMENTS`, and its JSON report."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        result = oipcheck(*arguments, "--json", report, cwd=cwd)
        return result, json.loads(report.read_text(encoding="utf-8"))


run_with_report = functools.partial(with_report, "run")
conform_with_report = functools.partial(with_report, "conform")


def certificate(folder: Path, name: str, subject: str = f"IP:{LOOPBACK}") -> tuple[Path, Path]:
    """One that signs itself, and its key."""
    public, key = folder / f"{name}.pem", folder / f"{name}.key"
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name}".split()
    files = ["-addext", f"subjectAltName={subject}", "-out", str(public), "-keyout", str(key)]
    subprocess.run(["openssl", *request, *files], check=True, capture_output=True)
    return public, key


def memory_mib(pid: int) -> float:
    found = re.search(r"^Rss: +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
    assert found is not None
    return int(found[1]) / 1024
