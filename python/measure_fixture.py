"""Measures what the fixture oipcheck_mock adds to a test. Run it from the root, with a Python that has pytest."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ci.processes import OIPCHECK, ROOT

TEST_COUNT = 1000
ROUNDS = 3
PIPELINES = ROOT / "conformance/servers/triton/pipelines"
TESTS = """
import pytest

@pytest.mark.parametrize("number", range({count}))
def test_nothing(number{fixture}):
    pass
"""
SETTINGS = {
    "the built-in models": "",
    "a repository with Python models": f"oipcheck_models = {PIPELINES}\noipcheck_python = true\n",
}


def seconds_for(folder: Path, count: int, fixture: str) -> float:
    (folder / "test_many.py").write_text(TESTS.format(count=count, fixture=fixture))
    environment = {**os.environ, "OIPCHECK": OIPCHECK, "PYTHONPATH": str(ROOT / "python")}
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "oipcheck.pytest_plugin", "-p", "no:cacheprovider"]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def added_seconds(folder: Path, count: int) -> float:
    rounds = [seconds_for(folder, count, ", oipcheck_mock") - seconds_for(folder, count, "") for _ in range(ROUNDS)]
    return statistics.median(rounds)


def main() -> None:
    for title, settings in SETTINGS.items():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "pytest.ini").write_text(f"[pytest]\n{settings}")
            once = added_seconds(folder, 1)
            each = added_seconds(folder, TEST_COUNT) / TEST_COUNT
        print(
            f"oipcheck_mock with {title} adds {1000 * each:.2f} ms to each of {TEST_COUNT} tests, "
            f"which includes {1000 * once:.0f} ms for the start and the end of the mock"
        )


if __name__ == "__main__":
    main()
