"""Times what a release gate leans on: large data sets, the comparison of large tensors, and the recording proxy."""

import contextlib
import functools
import http.client
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tritonclient.grpc as grpcclient
import tritonclient.http as httpclient

from ci.generated import table
from ci.processes import OIPCHECK, Server, mock, serving

CALLS = 1000
ROUNDS = 7


def median_seconds(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def data_sets(folder: Path, server: Server) -> str:
    rows = []
    for rows_per_request, wire in [(16, "rest-json"), (16, "grpc-raw"), (1, "grpc-raw")]:
        source = "{name: x, datatype: FP32, file: rows.csv, columns: [a..h]}"
        step = f"infer: {{model: echo, inputs: [{source}]}}, expect: {{outputs: [{source}]}}"
        (folder / "cases.yaml").write_text(f"cases: [{{name: a, rows_per_request: {rows_per_request}, {step}}}]")
        seconds = []
        for count in (10_000, 100_000):
            values = np.random.default_rng(0).random((count, 8))
            np.savetxt(folder / "rows.csv", values, "%.6f", ",", header="a,b,c,d,e,f,g,h", comments="")
            command = [OIPCHECK, "run", str(folder / "cases.yaml"), *server.flags, "--wire", wire]
            seconds.append(
                median_seconds(functools.partial(subprocess.run, command, check=True, capture_output=True), 3)
            )
        rows.append(
            [str(rows_per_request), f"`{wire}`", *(f"{each:.2f}" for each in seconds), f"{seconds[1] / seconds[0]:.1f}"]
        )
    return table(["Rows a request", "Form", "10,000 rows, s", "100,000 rows, s", "Growth"], rows)


def comparisons(folder: Path) -> str:
    rows = []
    random = np.random.default_rng(0)
    for shape, (verdict, tolerance) in itertools.product(
        [(25_600, 1024), (6_553_600, 4)], [("passes", 1), ("fails", 1e-3)]
    ):
        expected = random.standard_normal(shape, np.float32)
        actual = expected + random.standard_normal(shape, np.float32) * np.float32(1e-3)
        np.save(folder / "expected.npy", expected)
        np.save(folder / "actual.npy", actual)
        command = [Path(OIPCHECK).with_name("compare_bench"), folder / "expected.npy", folder / "actual.npy"]
        ours, differs = map(float, subprocess.check_output([*command, str(tolerance)]).split())
        theirs = median_seconds(functools.partial(np.allclose, actual, expected, atol=tolerance), ROUNDS)
        if bool(differs) == np.allclose(actual, expected, atol=tolerance):
            raise RuntimeError("NumPy has another verdict")
        rows.append([str(list(shape)), verdict, f"{ours * 1e3:.0f}", f"{theirs * 1e3:.0f}", f"{ours / theirs:.2f}"])
    return table(["Shape", "Verdict", "oipcheck, ms", "`np.allclose`, ms", "Ratio"], rows)


def plain_caller(server: Server, closing: contextlib.ExitStack) -> Callable[[], object]:
    connection = closing.enter_context(contextlib.closing(http.client.HTTPConnection(server.rest)))
    body = json.dumps({"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 16], "data": [0.5] * 16}]}).encode()

    def call() -> bytes:
        connection.request("POST", "/v2/models/echo/infer", body)
        return connection.getresponse().read()

    return call


def triton_caller(on_grpc: bool, server: Server, closing: contextlib.ExitStack) -> Callable[[], object]:
    if on_grpc:
        client = grpcclient.InferenceServerClient(server.grpc, channel_args=[("grpc.enable_http_proxy", 0)])
    else:
        client = httpclient.InferenceServerClient(server.rest)
    closing.callback(client.close)
    x = (grpcclient if on_grpc else httpclient).InferInput("x", [1, 16], "FP32")
    return functools.partial(client.infer, "echo", [x.set_data_from_numpy(np.ones((1, 16), np.float32))])


def proxy(folder: Path, server: Server) -> str:
    rows = []
    command = [OIPCHECK, "record", *server.flags, "--rest-port", "0", "--grpc-port", "0", "--out", str(folder / "out")]
    callers: dict[str, Callable[[Server, contextlib.ExitStack], Callable[[], object]]] = {
        "`tritonclient`, REST": functools.partial(triton_caller, False),
        "`tritonclient`, gRPC": functools.partial(triton_caller, True),
        "`http.client`": plain_caller,
    }
    with serving(*command) as recorder, contextlib.ExitStack() as closing:
        for label, caller in callers.items():
            calls = [caller(server, closing), caller(recorder, closing)]
            rounds = [[median_seconds(call, CALLS) for call in calls] for _ in range(ROUNDS)]
            direct, through = map(statistics.median, zip(*rounds, strict=True))
            rows.append([label, f"{direct * 1e6:.0f}", f"{through * 1e6:.0f}", f"{through / direct:.2f}"])
    return table(["Client", "Direct, µs", "Through the proxy, µs", "Ratio"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, mock() as server:
        print(data_sets(Path(folder), server), comparisons(Path(folder)), proxy(Path(folder), server), sep="\n")


if __name__ == "__main__":
    main()
