"""Times the example backend's load, one batch and unload, in the host and in Triton, whose Python it takes."""

import json
import shutil
import statistics
import sys
import tempfile
import timeit
import urllib.request
from pathlib import Path

from ci.processes import EXAMPLE, TRITON_BACKENDS, run_with_report
from conformance.servers.real_servers import started

LIBRARY = TRITON_BACKENDS / "libtriton_example.so"
RUNS = 9


def host_seconds(*flags: str) -> float:
    result, report = run_with_report(EXAMPLE / "example.yaml", "--library", LIBRARY, "--filter", "*two/direct", *flags)
    result.check_returncode()
    return float(report["cases"][0]["seconds"])


def triton_seconds(python: str, folder: Path) -> list[float]:
    (folder / "example/1").mkdir(parents=True)
    for file in LIBRARY, EXAMPLE / "config.pbtxt":
        shutil.copy(file, folder / "example")
    request = json.dumps({"inputs": [{"name": "INPUT", "datatype": "INT32", "shape": [1, 1], "data": [1]}]})
    calls = {
        "repository/models/example/unload": "",
        "repository/models/example/load": "",
        "models/example/infer": request,
    }
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with started("triton", python, [f"--model-repository={folder}", "--load-model=example"], ["example"]) as server:
        return timeit.repeat(
            lambda: [
                opener.open(f"http://{server.rest}/v2/{path}", body.encode()).read() for path, body in calls.items()
            ],
            number=1,
            repeat=RUNS,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        times = {
            "In a worker": [host_seconds() for _ in range(RUNS)],
            "In process": [host_seconds("--in-process") for _ in range(RUNS)],
            "In a running Triton": triton_seconds(sys.argv[1], Path(folder)),
        }
    for name, seconds in times.items():
        print(f"{name}: {statistics.median(seconds) * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
