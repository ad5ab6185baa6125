"""Times one model.py in Triton and in the mock. Run it with the Python that has Triton. It needs wrk."""

import contextlib
import http.client
import json
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ci.processes import Server, mock, serving
from conformance.servers.compare import load
from conformance.servers.real_servers import work_folder

ROUNDS = 5
SECONDS = 1.0
SHAPES = {"16 floats": [1, 16], "a 1x3x224x224 image": [1, 3, 224, 224]}
MODEL = """
import triton_python_backend_utils as pb_utils

class TritonPythonModel:
    def execute(self, requests):
        return [pb_utils.InferenceResponse([pb_utils.Tensor("y", r.inputs()[0].as_numpy() + 1)]) for r in requests]
"""


def write_repository(folder: Path) -> None:
    for number, shape in enumerate(SHAPES.values()):
        (folder / f"m{number}/1").mkdir(parents=True)
        (folder / f"m{number}/1/model.py").write_text(MODEL)
        (folder / f"m{number}/config.pbtxt").write_text(
            f"""backend: "python" instance_group {{ kind: KIND_CPU }}
            input {{ name: "x" data_type: TYPE_FP32 dims: {shape} }}
            output {{ name: "y" data_type: TYPE_FP32 dims: {shape} }}"""
        )


@contextlib.contextmanager
def start(name: str, repository: Path) -> Iterator[Server]:
    if name == "the mock":
        with mock("--models", repository, "--python", sys.executable) as server:
            yield server
        return
    flags = [f"--model-repository={repository}", "--load-model=m0", "--load-model=m1"]
    with (
        work_folder() as folder,
        serving(sys.executable, "-m", "conformance.servers.triton.server", folder, *flags) as server,
    ):
        yield server


class Caller:
    """Sends binary tensors on one connection, and waits for each answer."""

    def __init__(self, server: Server, number: int, shape: list[int]) -> None:
        self.size = 4 * math.prod(shape)
        tensor = {"name": "x", "datatype": "FP32", "shape": shape, "parameters": {"binary_data_size": self.size}}
        head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
        self.path = f"/v2/models/m{number}/infer"
        self.body = head + bytes(self.size)
        self.headers = {"Inference-Header-Content-Length": str(len(head))}
        self.connection = http.client.HTTPConnection(server.rest)

    def is_answered(self) -> bool:
        try:
            self.connection.request("POST", self.path, self.body, self.headers)
            reply = self.connection.getresponse()
            return len(reply.read()) > self.size and reply.status == 200
        except ConnectionError:
            self.connection.close()
            return False

    def milliseconds(self) -> float:
        count, began = 0, time.perf_counter()
        while time.perf_counter() - began < SECONDS:
            if not self.is_answered():
                raise RuntimeError(f"{self.path} failed")
            count += 1
        return (time.perf_counter() - began) / count * 1e3


def measure(name: str, repository: Path) -> dict[str, float]:
    launched = time.perf_counter()
    with start(name, repository) as server:
        # Triton's launcher prints its line just before it becomes Triton, so its own start is left out.
        began = time.perf_counter() if name == "Triton" else launched
        callers = [Caller(server, number, shape) for number, shape in enumerate(SHAPES.values())]
        while not all(caller.is_answered() for caller in callers):
            time.sleep(0.002)
        times = {"the first answers": (time.perf_counter() - began) * 1e3}
        for label, caller in zip(SHAPES, callers, strict=True):
            times[label] = caller.milliseconds()
            caller.connection.close()
        rate, _ = load(server, callers[0].path, np.zeros((1, 16), np.float32), connections=16, seconds=2)
        times["16 floats on 16 connections"] = 1e3 / rate
        return times


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_repository(Path(folder))
        rounds = [{name: measure(name, Path(folder)) for name in ("the mock", "Triton")} for _ in range(ROUNDS)]
    for label in rounds[0]["Triton"]:
        ours, theirs = (statistics.median(each[name][label] for each in rounds) for name in ("the mock", "Triton"))
        print(f"{label}: the mock {ours:.3f} ms, Triton {theirs:.3f} ms, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
