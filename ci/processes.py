"""Runs oipcheck and servers for the Python tests. OIPCHECK names the program."""

import contextlib
import dataclasses
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
OIPCHECK = os.environ.get("OIPCHECK", str(ROOT / "build/bin/oipcheck"))
DEADLINE_SECONDS = 120


@dataclasses.dataclass
class Server:
    process: subprocess.Popen[str]
    rest: str  # HOST:PORT
    grpc: str

    @property
    def flags(self) -> list[str]:
        return ["--rest", f"http://{self.rest}", "--grpc", self.grpc]


@contextlib.contextmanager
def serving(*command: str | Path) -> Iterator[Server]:
    """Starts a server that prints a line like that of `oipcheck mock` once it serves."""
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            assert process.stdout is not None
            line = process.stdout.readline()
            ready = re.fullmatch(r"ready rest=http://(\S+) grpc=(\S+)\n", line)
            if ready is None:
                log.seek(0)
                raise RuntimeError(f"{command} did not start: {line}{log.read()}")
            yield Server(process, ready[1], ready[2])
        finally:
            process.kill()


def mock(*arguments: str | Path) -> contextlib.AbstractContextManager[Server]:
    return serving(OIPCHECK, "mock", "--rest-port", "0", "--grpc-port", "0", *arguments)


def oipcheck(*arguments: str | Path, cwd: Path = ROOT) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [OIPCHECK, *arguments], cwd=cwd, capture_output=True, text=True, timeout=DEADLINE_SECONDS, check=False
    )


def run_with_report(*arguments: str | Path, cwd: Path = ROOT) -> tuple[subprocess.CompletedProcess[str], Any]:
    """`oipcheck run`, and its JSON report."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        result = oipcheck("run", *arguments, "--json", report, cwd=cwd)
        return result, json.loads(report.read_text(encoding="utf-8"))
