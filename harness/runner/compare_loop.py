"""Times small cases on another server, beside a loop that sends and checks the same requests with tritonclient."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import tritonclient.grpc
import tritonclient.http

from ci.generated import table
from ci.processes import mock, oipcheck

CASES = 3_000
RUNS = 5


def values_of(number: int) -> list[int]:
    return list(range(number, number + 16))


def fixture() -> str:
    lines = ["cases:\n"]
    for number in range(CASES):
        tensor = f"&x {{name: x, datatype: INT32, shape: [1, 16], data: {values_of(number)}}}"
        lines.append(
            f"- {{name: case {number}, infer: {{model: echo, inputs: [{tensor}]}}, expect: {{outputs: [*x]}}}}\n"
        )
    return "".join(lines)


def loop(library: ModuleType, address: str) -> None:
    with library.InferenceServerClient(address) as client:
        for number in range(CASES):
            values = np.array([values_of(number)], np.int32)
            tensor = library.InferInput("x", [1, 16], "INT32").set_data_from_numpy(values)
            if not np.array_equal(client.infer("echo", [tensor]).as_numpy("x"), values):
                raise RuntimeError("the echo is wrong")


def run(*arguments: str | Path) -> None:
    oipcheck("run", *arguments).check_returncode()


def seconds_of(work: Callable[[], None]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    rows = []
    with mock() as server, tempfile.TemporaryDirectory() as folder:
        cases = Path(folder, "cases.yaml")
        cases.write_text(fixture(), encoding="utf-8")
        for wire, library, address in [
            ("rest-binary", tritonclient.http, server.rest),
            ("grpc-raw", tritonclient.grpc, server.grpc),
        ]:
            theirs = seconds_of(partial(loop, library, address))
            ours = [
                seconds_of(partial(run, cases, *server.flags, "--wire", wire, "--jobs", jobs)) for jobs in ("1", "4")
            ]
            rows.append(
                [f"`{wire}`", f"{theirs:.2f}", *(f"{each:.2f} ({theirs / each:.1f} times as fast)" for each in ours)]
            )
    print(table(["Form", "Seconds of the loop", "Of `oipcheck run`", "With `--jobs 4`"], rows))


if __name__ == "__main__":
    main()
