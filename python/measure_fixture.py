"""Measures what the fixture oipcheck_mock adds to a test. Run it from the root, with a Python that has pytest."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from ci.processes import OIPCHECK, ROOT

PAIR_COUNT = 1000
PIPELINES = ROOT / "conformance/servers/triton/pipelines"
SETTINGS = {
    "the built-in models": "",
    "a repository with Python models": f"oipcheck_models = {PIPELINES}\noipcheck_python = true\n",
}
# The two kinds of test alternate, so that other work on the machine slows both alike.
PAIR = "def test_with_{0}(oipcheck_mock): pass\ndef test_without_{0}(): pass\n"
TIMER = """
import json, time, pytest

seconds = []

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol():
    start = time.perf_counter()
    yield
    seconds.append(time.perf_counter() - start)

def pytest_unconfigure():
    with open("seconds.json", "w") as file:
        json.dump(seconds, file)
"""


def seconds_of_each_test(settings: str) -> list[float]:
    environment = {**os.environ, "OIPCHECK": OIPCHECK, "PYTHONPATH": str(ROOT / "python")}
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "oipcheck.pytest_plugin"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pytest.ini").write_text(f"[pytest]\n{settings}")
        Path(folder, "conftest.py").write_text(TIMER)
        Path(folder, "test_many.py").write_text("".join(map(PAIR.format, range(PAIR_COUNT))))
        subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
        seconds: list[float] = json.loads(Path(folder, "seconds.json").read_text())
    return seconds


def main() -> None:
    for title, settings in SETTINGS.items():
        seconds = seconds_of_each_test(settings)
        # The first pair starts the mock, and the last stops it.
        first, *added, _ = [1000 * (seconds[i] - seconds[i + 1]) for i in range(0, len(seconds), 2)]
        print(
            f"oipcheck_mock with {title} adds {statistics.median(added):.2f} ms to the median test, "
            f"{statistics.mean(added):.2f} ms on average, and {first:.0f} ms to the first"
        )


if __name__ == "__main__":
    main()
