"""The same calls to Triton and to `oipcheck mock --profile triton`, on the same repository."""

import contextlib
import http.client
import json
import tempfile
import unittest
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from ci.processes import DEADLINE_SECONDS, mock, oipcheck
from conformance.servers.real_servers import ECHO_MODELS, started
from conformance.servers.server_test import tensor, typed
from mocks.repository.configs_test import ACCEPTED, REFUSED, REPEATED_OUTPUT, write_model

REPOSITORY = Path(__file__).with_name("model_repository")
LOADED = [*ECHO_MODELS["triton"], "unstack"]
X = tensor([1.5], name="INPUT_FP32")
STEP = tensor([1], "INT32", name="INPUT")
START = {"sequence_id": 5, "sequence_start": True}


def without(fields, key):
    return {name: value for name, value in fields.items() if name != key}


def infer(*inputs, model="echo_fp32", **fields):
    return "POST", f"/v2/models/{model}/infer", {"inputs": inputs, **fields}


def in_region(name, size, offset=0):
    return {"shared_memory_region": name, "shared_memory_byte_size": size, "shared_memory_offset": offset}


def rest_calls(key):
    region = "/v2/systemsharedmemory/region"
    shared = lambda *window: {**without(X, "data"), "parameters": in_region(*window)}  # noqa: E731
    written = lambda *window: [{"name": "OUTPUT_FP32", "parameters": in_region(*window)}]  # noqa: E731
    for model in (
        "echo_fp32",
        "ghost",
        "adder",
        "echo_fp32/versions/1",
        "echo_fp32/versions/2",
        "echo_fp32/versions/x",
    ):
        for route in ("", "/ready", "/config", "/stats"):
            yield "GET", f"/v2/models/{model}{route}"
        yield infer(X, model=model)
    for path in ("/v2", "/v2/health/live", "/v2/nowhere", "/v2/models/echo_fp32/infer", "/v2/repository/index"):
        yield "GET", path
    for field in X:
        yield infer(without(X, field))
    for change in (
        *({"name": name} for name in ("other", 1)),
        *({"datatype": datatype} for datatype in ("FP64", "FP33", "fp32")),
        *({"shape": shape} for shape in ([1], [1, 2], [1, -1], [1, 1, 1], "1")),
        *({"data": data} for data in ([], [1, 2], ["a"], [[1]])),
        {"shape": [9, 1], "data": [1] * 9},
        {"parameters": {"binary_data_size": 4}},
    ):
        yield infer(X | change)
    yield from (infer(), infer(X, X), infer(X, id=1), infer(X, outputs=[{"name": "other"}]))
    yield from (("POST", "/v2/models/echo_fp32/infer", body) for body in (b"{", [1], {}))
    for parameters in ({"triton_x": 1}, {"priority": -1}, {"timeout": "a"}, {"sequence_start": 1}, {"own": 1.5}, START):
        yield infer(X, parameters=parameters)
    yield infer(tensor([1], "FP16", name="INPUT_FP16"), model="echo_fp16")
    yield from (infer(tensor(data, "BYTES", [2]), model="x_BYTES_1") for data in (["a"], ["a", "b", "c"], [1, 2]))
    for parameters in ({}, {"sequence_id": 4}, START | {"sequence_id": "s" * 129}, START | {"sequence_id": -1}, START):
        yield infer(STEP, model="accumulate", parameters=parameters)
    yield "POST", "/v2/repository/models/accumulate/load", {}
    yield infer(STEP, model="accumulate", parameters={"sequence_id": 5})
    yield infer(STEP | {"shape": [2, 1], "data": [1, 2]}, model="accumulate", parameters=START)
    yield infer(STEP | {"shape": [1]}, model="unstack")
    for action in ("ghost/load", "ghost/unload", "adder/load", "adder/unload"):
        yield "POST", f"/v2/repository/models/{action}", {}
    # First, since Triton's status varies once the key is registered.
    yield "POST", f"{region}/d/register", {"key": key, "offset": 0, "byte_size": 1 << 20}
    for name, body in (("a", {"key": key}), ("a", {"key": key}), ("b", {"key": "/oipcheck-absent"}), ("c", {})):
        yield "POST", f"{region}/{name}/register", {"offset": 0, "byte_size": 16, **body}
    for window in (("a", 4), ("z", 4), ("a", 4, 13), ("a", 3)):
        yield from (infer(shared(*window)), infer(X, outputs=written(*window)))
    yield from (("GET", f"{region}/{name}/status") for name in "az")
    yield from (("POST", f"{region}/{name}/unregister", b"") for name in "az")


def grpc_calls():
    x = typed(name="INPUT_FP32")

    def infer(*inputs, model_name="echo_fp32", **fields):
        return "ModelInfer", {"model_name": model_name, "inputs": inputs, **fields}

    for name, version in (("echo_fp32", ""), ("ghost", ""), ("echo_fp32", "2"), ("echo_fp32", "x")):
        for method in ("ModelReady", "ModelMetadata", "ModelConfig", "ModelStatistics"):
            yield method, {"name": name, "version": version}
        yield infer(x, model_name=name, model_version=version)
    for change in ({"datatype": "FP33"}, {"shape": [1, 2]}, {"shape": [1, -1]}, {"name": "other"}):
        yield infer(x | change)
    yield from (infer(without(x, "contents"), raw_input_contents=[raw]) for raw in (b"1234", b"123"))
    yield infer(x, raw_input_contents=[b"1234"])
    for name in ("sequence_id", "priority", "timeout"):
        for value in ({"int64_param": 1}, {"uint64_param": 1}, {"string_param": "a"}, {"bool_param": True}):
            yield infer(x, parameters={name: value})
    yield infer(typed("INT32", [1], "INPUT", int_contents=[1]), model_name="unstack")
    yield "RepositoryModelLoad", {"model_name": "ghost"}
    yield "SystemSharedMemoryStatus", {"name": "z"}


def triton(*flags):
    loads = [f"--load-model={model}" for model in LOADED]
    return started("triton", flags=[*flags, *loads, "--disable-auto-complete-config"], models=LOADED)


def call_rest(server, method, path, body=None, timeout=DEADLINE_SECONDS):
    with contextlib.closing(http.client.HTTPConnection(server.rest, timeout=timeout)) as connection:
        connection.request(method, path, body if body is None or isinstance(body, bytes) else json.dumps(body))
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read() or "null")


def call_grpc(server, method, fields):
    with grpc.insecure_channel(server.grpc, [("grpc.enable_http_proxy", 0)]) as channel:
        request = getattr(service_pb2, f"{method}Request")(**fields)
        try:
            reply = getattr(service_pb2_grpc.GRPCInferenceServiceStub(channel), method)(request, DEADLINE_SECONDS)
        except grpc.RpcError as error:
            return error.code(), is_about_an_unknown_model(error.details())
        return getattr(reply, "ready", None), len(getattr(reply, "raw_output_contents", []))


def is_about_an_unknown_model(message):
    return message.startswith("Request for unknown model")


def outline(value):
    """A reply without its numbers, which are the model's or the clock's."""
    if isinstance(value, dict):
        return {key: outline(item) for key, item in value.items()}
    return [outline(item) for item in value] if isinstance(value, list) else type(value)


class StandIn(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.triton = cls.enterClassContext(triton())
        flags = ["--profile", "triton", "--model-control", "explicit", "--shared-memory"]
        cls.mock = cls.enterClassContext(mock("--models", REPOSITORY, *flags))
        for server in (cls.triton, cls.mock):
            for model in [*LOADED, "accumulate", "x_BYTES_1", "classifier", "ragged_text"]:
                call_rest(server, "POST", f"/v2/repository/models/{model}/load", {})

    def test_rest_statuses(self):
        memory = SharedMemory(create=True, size=16)
        self.addCleanup(memory.unlink)
        for call in rest_calls("/" + memory.name):
            with self.subTest(call):
                theirs, ours = (call_rest(server, *call) for server in (self.triton, self.mock))
                self.assertEqual(ours[0], theirs[0], (ours[1], theirs[1]))
                if theirs[0] != 200 and theirs[1] is not None:
                    self.assertEqual(
                        *(is_about_an_unknown_model(body["error"]) for _, body in (ours, theirs)), (ours, theirs)
                    )
                elif call[1].endswith(("/infer", "/status")):
                    self.assertEqual(outline(ours[1]), outline(theirs[1]))

    def test_grpc_statuses(self):
        for call in grpc_calls():
            with self.subTest(call):
                self.assertEqual(call_grpc(self.mock, *call), call_grpc(self.triton, *call))

    def test_metadata_and_configurations_are_equal(self):
        for model in ("echo_fp32", "accumulate", "unstack", "classifier", "ragged_text"):
            for route in ("", "/config"):
                with self.subTest(model + route):
                    ours, theirs = (call_rest(s, "GET", f"/v2/models/{model}{route}") for s in (self.mock, self.triton))
                    self.assertEqual((ours, theirs[0]), (theirs, 200))

    def test_statistics_and_the_index_have_the_same_fields(self):
        replies = []
        for server in (self.mock, self.triton):
            call_rest(server, *infer(tensor([1, 2, 3, 4], name="SCORES"), model="classifier"))
            index = call_rest(server, "POST", "/v2/repository/index", {})[1]
            listed = [entry for entry in index if entry["name"] in ("classifier", "joiner")]
            replies.append((listed, outline(call_rest(server, "GET", "/v2/models/classifier/stats")[1])))
        self.assertEqual(*replies)


class Lint(unittest.TestCase):
    def setUp(self):
        self.repository = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.running, self.triton = self.enterContext(contextlib.ExitStack()), None

    def try_to_load(self, name, tries=3):
        """Now and then Triton crashes as it gives up on a model. A fresh one is then asked."""
        self.triton = self.triton or self.running.enter_context(triton(f"--model-repository={self.repository}"))
        try:
            answer = call_rest(self.triton, "POST", f"/v2/repository/models/{name}/load", {}, timeout=30)
            call_rest(self.triton, "POST", f"/v2/repository/models/{name}/unload", {}, timeout=30)
            return answer
        except OSError:
            self.triton.process.kill()
            self.running.close()
            self.triton = None
            if tries == 1:
                raise
            return self.try_to_load(name, tries - 1)

    def test_it_refuses_what_triton_does(self):
        accepted = ACCEPTED | {"a repeated output": REPEATED_OUTPUT}
        refused = {name: config for name, (config, _) in REFUSED.items()}
        for number, (name, config) in enumerate((accepted | refused).items()):
            with self.subTest(name):
                folder = write_model(self.repository / f"case{number}", config)
                (folder / "1/model.py").write_bytes((REPOSITORY / "model.py").read_bytes())
                status, body = self.try_to_load(folder.name)
                lint = oipcheck("lint", folder)
                self.assertEqual(lint.returncode == 0, status == 200, (body, lint.stderr))
                self.assertEqual(status == 200, name in accepted, body)
