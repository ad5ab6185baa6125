"""Measures the mock beside the real servers, each with an echo model, and holds the figures against their targets."""

import argparse
import contextlib
import http.client
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import numpy as np
from tritonclient.grpc import service_pb2

from ci.generated import table
from ci.processes import DEADLINE_SECONDS, OIPCHECK, Server, memory_mib, serving
from conformance.servers.real_servers import work_folder

SMALL = np.random.default_rng(1).random((1, 1, 1, 16), np.float32)
IMAGE = np.random.default_rng(2).random((1, 3, 224, 224), np.float32)
TRITON_ECHO = "x_FP32_4"
MOCKS = {"installed": "The mock, from the wheel", "mock": "The mock, from `ci/start`"}
PEERS = {"triton": "Triton", "mlserver": "MLServer", "kserve": "KServe"}


class Figures(NamedTuple):
    start_ms: float
    idle_mib: float
    small_per_second: float
    json_ms: float
    raw_ms: float


def as_json(array: Any) -> bytes:
    tensor = {"name": "x", "datatype": "FP32", "shape": array.shape, "data": array.flatten().tolist()}
    return json.dumps({"inputs": [tensor]}, separators=(",", ":")).encode()


def call(server: Server, path: str, body: bytes | None = None) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection(server.rest, timeout=DEADLINE_SECONDS)) as connection:
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        return reply.status, reply.read()


def await_ready(server: Server, model: str) -> None:
    while server.process.poll() is None:
        with contextlib.suppress(ConnectionError):
            if call(server, f"/v2/models/{model}/ready")[0] == 200:
                return
        time.sleep(0.005)
    raise RuntimeError(server.diagnostics())


def resident_mib(server: Server) -> float:
    total = 0.0
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            total += memory_mib(pid) if os.getsid(pid) == server.process.pid else 0
    return total


def load(server: Server, path: str, array: Any, connections: int, seconds: int) -> tuple[float, float]:
    """Replies a second, and their median milliseconds."""
    with tempfile.NamedTemporaryFile() as body:
        Path(body.name).write_bytes(as_json(array))
        script = str(Path(__file__).with_name("post.lua"))
        flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s", "-s", script]
        report = subprocess.check_output(["wrk", *flags, f"http://{server.rest}{path}", "--", body.name], text=True)
    rate, latency, failures = map(float, report.splitlines()[-1].split())
    if failures:
        raise RuntimeError(report)
    return rate, latency


def load_model(server: Server, model: str, array: Any, connections: int, seconds: int) -> tuple[float, float]:
    path = f"/v2/models/{model}/infer"
    echoed = json.loads(call(server, path, as_json(array))[1])["outputs"][0]["data"]
    np.testing.assert_array_equal(np.float32(echoed), array.flatten())
    return load(server, path, array, connections, seconds)


def time_raw(server: Server, model: str, seconds: int) -> float:
    tensor = {"name": "x", "datatype": "FP32", "shape": IMAGE.shape}
    message = service_pb2.ModelInferRequest(model_name=model, inputs=[tensor], raw_input_contents=[IMAGE.tobytes()])
    request, times = message.SerializeToString(), []
    with grpc.insecure_channel(server.grpc, [("grpc.enable_http_proxy", 0)]) as channel:
        infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        if IMAGE.tobytes() not in infer(request, wait_for_ready=True):
            raise RuntimeError(f"{model} did not echo the image")
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            infer(request)
            times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


@contextlib.contextmanager
def launched(name: str, program: str) -> Iterator[Server]:
    """A peer's program is the Python that has its packages."""
    if name in MOCKS:
        with serving(program, "mock", "--rest-port", "0", "--grpc-port", "0") as server:
            yield server
        return
    flags = [f"--load-model={TRITON_ECHO}", "--disable-auto-complete-config"] if name == "triton" else []
    with (
        work_folder() as folder,
        serving(program, "-m", f"conformance.servers.{name}.server", folder, *flags) as server,
    ):
        yield server


def measure(name: str, program: str, seconds: int) -> Figures:
    model = TRITON_ECHO if name == "triton" else "echo"
    start = time.perf_counter()
    with launched(name, program) as server:
        await_ready(server, model)
        return Figures(
            1000 * (time.perf_counter() - start),
            resident_mib(server),
            load_model(server, model, SMALL, 16, seconds)[0],
            load_model(server, model, IMAGE, 1, seconds)[1],
            time_raw(server, model, seconds),
        )


def targets(figures: dict[str, Figures], bare_per_second: float) -> Iterator[tuple[str, float, float]]:
    """What is compared, the mock's ratio, and the least that it should be."""
    ours, built = figures["installed"], figures["mock"]
    best = Figures(*map(min, zip(*(figures[name] for name in PEERS), strict=True)))
    python_rate = max(figures[name].small_per_second for name in ("mlserver", "kserve"))
    yield "Start, against the fastest peer", best.start_ms / ours.start_ms, 30
    yield "Idle memory, against 20 MiB", 20 / ours.idle_mib, 1
    yield "16 floats, against bare cpp-httplib", ours.small_per_second / bare_per_second, 0.5
    yield "16 floats, against the faster Python server", ours.small_per_second / python_rate, 4
    yield "16 floats, against Triton", ours.small_per_second / figures["triton"].small_per_second, 1
    yield "The image as JSON, against the fastest peer", best.json_ms / ours.json_ms, 3
    yield "The image as raw gRPC, against the fastest peer", best.raw_ms / ours.raw_ms, 1
    yield "16 floats, against the ordinary build", ours.small_per_second / built.small_per_second, 1
    yield "The image as JSON, against the ordinary build", built.json_ms / ours.json_ms, 1
    yield "The image as raw gRPC, against the ordinary build", built.raw_ms / ours.raw_ms, 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each server, in turns; the figures are medians")
    parser.add_argument("--seconds", type=int, default=3, help="for each load")
    parser.add_argument("--installed", required=True, metavar="PROGRAM", help="is the oipcheck of the wheel")
    parser.add_argument("--mock", default=OIPCHECK, metavar="PROGRAM", help="is that of the ordinary build")
    for name in PEERS:
        parser.add_argument(f"--{name}", required=True, metavar="PYTHON", help="has that server's packages")
    options = parser.parse_args()

    runs: dict[str, list[Figures]] = {name: [] for name in MOCKS | PEERS}
    bare_rates = []
    for _ in range(options.runs):
        with serving(Path(OIPCHECK).with_name("bare_echo_bench")) as bare:
            bare_rates.append(load(bare, "/", SMALL, 16, options.seconds)[0])
        for name, results in runs.items():
            results.append(measure(name, getattr(options, name), options.seconds))
    figures = {name: Figures(*map(statistics.median, zip(*results, strict=True))) for name, results in runs.items()}
    bare_rate = statistics.median(bare_rates)

    header = ["Server", "Start, ms", "Idle, MiB", "16 floats a second", "Image as JSON, ms", "Image as raw gRPC, ms"]
    rows = [[(MOCKS | PEERS)[name], *(f"{value:,.1f}" for value in row)] for name, row in figures.items()]
    print(table(header, [*rows, ["Bare cpp-httplib", "", "", f"{bare_rate:,.1f}", "", ""]]))
    verdicts = [
        [what, f"{ratio:.2f}", f"{least:g}", "met" if ratio >= least else "**missed**"]
        for what, ratio, least in targets(figures, bare_rate)
    ]
    print(table(["The mock from the wheel", "Times as good", "Target", ""], verdicts))


if __name__ == "__main__":
    main()
