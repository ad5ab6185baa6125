"""Measures how the time and the peak memory of `oipcheck run` grow with ten times the work."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from ci.generated import table
from ci.processes import OIPCHECK

RUNS = 3
MB = 1_000_000


def echo_case(number: int, count: int) -> str:
    tensor = f"{{name: x, datatype: FP32, shape: [{count}], generate: {{seed: {number}}}}}"
    return f"- {{name: case {number}, infer: {{model: echo, inputs: [{tensor}]}}, expect: {{outputs: [{tensor}]}}}}\n"


def measure(fixture: Path, wire: str) -> tuple[float, float]:
    """Seconds, and the peak of resident megabytes."""
    arguments = [OIPCHECK, "run", str(fixture), "--wire", wire, "--timeout", "300"]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(OIPCHECK, arguments, os.environ, file_actions=quiet), 0)
    if status != 0:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / MB


def row(label: str, fixtures: list[Path], wire: str) -> list[str]:
    runs = [[measure(fixture, wire) for _ in range(RUNS)] for fixture in fixtures]
    seconds = [statistics.median(run[0] for run in each) for each in runs]
    peaks = [max(run[1] for run in each) for each in runs]
    return [label, f"`{wire}`", *(f"{value:.2f}" for value in seconds), *(f"{value:,.0f}" for value in peaks)]


def main() -> None:
    works = {
        "1,000 and 10,000 cases": ["".join(echo_case(i, 16) for i in range(count)) for count in (1_000, 10_000)],
        "25 and 250 MB": [echo_case(0, size * MB // 4) for size in (25, 250)],
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        fixtures = [Path(folder, "small.yaml"), Path(folder, "large.yaml")]
        for label, texts in works.items():
            for fixture, text in zip(fixtures, texts, strict=True):
                fixture.write_text("cases:\n" + text, encoding="utf-8")
            rows += [row(label, fixtures, wire) for wire in ("direct", "rest-binary", "grpc-raw", "grpc-typed")]
    print(table(["Work", "Form", "Seconds", "At 10x", "Peak MB", "At 10x"], rows))


if __name__ == "__main__":
    main()
