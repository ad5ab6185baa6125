"""Measures the peak memory of `oipcheck run` for one echoed tensor, as a multiple of the tensor's size."""

import os
import tempfile
from pathlib import Path

from ci.generated import table
from ci.processes import OIPCHECK

RUNS = 3
TENSOR_BYTES = 25_000_000
ELEMENT_BYTES = {"FP32": 4, "UINT8": 1, "INT8": 1}
ROWS = [("rest-json", "FP32"), ("rest-json", "UINT8"), ("grpc-typed", "FP32"), ("grpc-typed", "INT8")]


def echo_fixture(datatype: str) -> str:
    count = TENSOR_BYTES // ELEMENT_BYTES[datatype]
    tensor = f"{{name: x, datatype: {datatype}, shape: [{count}], generate: {{seed: 0}}}}"
    return f"cases:\n- {{name: echo, infer: {{model: echo, inputs: [{tensor}]}}, expect: {{outputs: [{tensor}]}}}}\n"


def measure(fixture: Path, wire: str) -> tuple[int, float]:
    """Returns the peak of resident bytes and the seconds of CPU time of one run."""
    arguments = [OIPCHECK, "run", str(fixture), "--wire", wire, "--timeout", "300"]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(OIPCHECK, arguments, os.environ, file_actions=quiet), 0)
    if status != 0:
        raise RuntimeError(f"{arguments} failed")
    return usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        fixture = Path(folder, "echo.yaml")
        for wire, datatype in ROWS:
            fixture.write_text(echo_fixture(datatype), encoding="utf-8")
            peaks, seconds = zip(*(measure(fixture, wire) for _ in range(RUNS)), strict=True)
            peak = max(peaks)
            figures = [f"{peak / 1e6:,.0f}", f"{peak / TENSOR_BYTES:.1f}", f"{sorted(seconds)[RUNS // 2]:.2f}"]
            rows.append([f"`{wire}`", datatype, *figures])
    print(table(["Form", "Datatype", "Peak MB", "Times the tensor", "CPU seconds"], rows))


if __name__ == "__main__":
    main()
