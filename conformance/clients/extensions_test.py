"""NVIDIA's clients on each extension, stubs, faults and the journal of the mock."""

import json
import queue
import secrets
import ssl
import tempfile
import unittest
import urllib.request
from pathlib import Path

import gevent.ssl
import grpc
import numpy as np
import tritonclient.grpc
import tritonclient.grpc.aio
import tritonclient.http
import tritonclient.http.aio
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, shared_memory

from ci.processes import DEADLINE_SECONDS, certificate, mock

REPOSITORY = "conformance/servers/triton/model_repository"
ONE = np.int32([[1]])


def inputs_for(api, **arrays):
    return [
        api.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in arrays.items()
    ]


def journal_of(server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{server.rest}/oipcheck/requests") as reply:
        return json.load(reply)["requests"]


class ExtensionChecks:
    def start(self, *flags, **options):
        self.server = self.enterContext(mock(*flags))
        self.client = self.enterContext(self.api.InferenceServerClient(getattr(self.server, self.transport), **options))

    def infer(self, model, arrays, **options):
        return self.client.infer(model, inputs_for(self.api, **arrays), **options)

    def test_classification_with_labels(self):
        self.start("--models", "fixtures/extensions/classification.yaml")
        top = self.api.InferRequestedOutput("CLASSES", class_count=2)
        result = self.infer("classifier", {"SCORES": np.float32([[0.5, 2, 1, 0]])}, outputs=[top])
        self.assertEqual(result.as_numpy("CLASSES").tolist(), [[b"2.000000:1:dog", b"1.000000:2:sea lion"]])

    def test_a_repository_and_its_configurations(self):
        self.start("--models", REPOSITORY, "--model-control", "explicit")
        self.assertFalse(self.client.is_model_ready("history"))
        self.client.load_model("adder")
        self.assertEqual([entry["name"] for entry in self.index() if entry.get("state") == "READY"], ["adder"])
        config = self.config("adder")
        self.assertEqual((config["max_batch_size"], config["input"][0]["data_type"]), (8, "TYPE_INT32"))
        pair = np.int32([[1, 2]])
        self.assertEqual(self.infer("adder", {"A": pair, "B": pair}).as_numpy("SUM").shape, (1, 2))

        changed = json.dumps(config | {"name": "sent", "max_batch_size": 9})
        self.client.load_model("sent", config=changed, files={"file:7/model.py": b"\xff"})
        self.assertEqual(self.config("sent", "7")["max_batch_size"], 9)
        self.client.unload_model("adder")
        self.assertFalse(self.client.is_model_ready("adder"))

    def test_statistics(self):
        self.start()
        for rows in (2, 3):
            self.infer("fp32_identity", {"INPUT0": np.zeros((rows, 1), np.float32)})
        (stats,) = self.client.get_inference_statistics("fp32_identity", **self.as_json)["model_stats"]
        counts = stats["inference_count"], stats["execution_count"], stats["inference_stats"]["success"]["count"]
        self.assertEqual(list(map(int, counts)), [5, 2, 2])
        self.assertEqual([int(batch["batch_size"]) for batch in stats["batch_stats"]], [2, 3])

    def test_system_shared_memory(self):
        self.start("--shared-memory")
        key = f"/oipcheck-test-{secrets.token_hex(8)}"
        region = shared_memory.create_shared_memory_region("r", key, 16)
        self.addCleanup(shared_memory.destroy_shared_memory_region, region)
        shared_memory.set_shared_memory_region(region, [np.int32([5, 6])])
        self.client.register_system_shared_memory("r", key, 16)
        self.assertIn(key, str(self.client.get_system_shared_memory_status()))

        first = self.api.InferInput("INPUT0", [1, 2], "INT32")
        first.set_shared_memory("r", 8)
        outputs = [self.api.InferRequestedOutput(name) for name in ("OUTPUT0", "OUTPUT1")]
        outputs[0].set_shared_memory("r", 8, offset=8)
        result = self.client.infer(
            "add_sub", [first, *inputs_for(self.api, INPUT1=np.int32([[1, 9]]))], outputs=outputs
        )
        self.assertEqual(shared_memory.get_contents_as_numpy(region, np.int32, [4]).tolist(), [5, 6, 6, 15])
        self.assertEqual(result.as_numpy("OUTPUT1").tolist(), [[4, -3]])

        self.client.unregister_system_shared_memory()
        self.client.unregister_cuda_shared_memory()
        self.assertNotIn(key, str(self.client.get_system_shared_memory_status()))

    def test_compression(self):
        self.start()
        array = np.arange(10_000, dtype=np.int32)
        for algorithm in ("gzip", "deflate"):
            result = self.infer("echo", {"x": array}, **dict.fromkeys(self.compression, algorithm))
            self.assertTrue(np.array_equal(result.as_numpy("x"), array))

    def test_tls(self):
        public, key = certificate(Path(self.enterContext(tempfile.TemporaryDirectory())), "server")
        self.start("--tls-cert", public, "--tls-key", key, ssl=True, **self.trusting(str(public)))
        self.assertEqual(self.infer("echo", {"x": ONE}).as_numpy("x").tolist(), [[1]])

    def test_the_journal_shows_what_the_client_sent(self):
        self.start()
        options = {"sequence_id": "s", "sequence_start": True, "priority": 2, "timeout": 9, "parameters": {"own": "a"}}
        self.infer("accumulate", {"INPUT": ONE}, headers={"x-trace": "t"}, **options)
        (entry,) = journal_of(self.server)
        self.assertEqual(
            (entry["wire"], entry["headers"]["x-trace"], entry["inputs"][0]["data"]), (self.wire, "t", [1])
        )
        expected = {"sequence_id": "s", "sequence_start": True, "sequence_end": False, "priority": 2, "timeout": 9}
        self.assertEqual(entry["parameters"], expected | {"own": "a"})

    def test_stubs(self):
        self.start("--models", "fixtures/models/stubs.yaml")
        question = {"QUESTION": np.array([[b"hello"]], np.object_)}
        result = self.infer("scorer", question, parameters={"language": "en"})
        self.assertEqual(result.as_numpy("SCORE").tolist(), [[0.75, 0.25]])
        with self.assertRaisesRegex(InferenceServerException, "nearest is 'greeting', but parameter 'language'"):
            self.infer("scorer", question)

    def test_the_triton_profile(self):
        self.start("--profile", "triton")
        self.assertEqual(self.client.get_server_metadata(**self.as_json)["name"], "triton")
        with self.assertRaises(InferenceServerException) as raised:
            self.infer("ghost", {"x": ONE})
        self.assertEqual(raised.exception.message(), "Request for unknown model: 'ghost' is not found")

    def test_a_chosen_status_and_a_server_that_is_not_ready(self):
        self.start("--fault", "status=429@1", "--fault", "not-ready@1")
        self.assertEqual([self.client.is_server_ready() for _ in range(2)], [False, True])
        with self.assertRaises(InferenceServerException) as raised:
            self.infer("echo", {"x": ONE})
        self.assertEqual(raised.exception.status(), self.too_many_requests)
        self.assertEqual(self.infer("echo", {"x": ONE}).as_numpy("x").tolist(), [[1]])


class Http(ExtensionChecks, unittest.TestCase):
    api, transport, wire, too_many_requests = tritonclient.http, "rest", "rest-binary", "429"
    compression = ("request_compression_algorithm", "response_compression_algorithm")
    as_json = {}  # noqa: RUF012

    def index(self):
        return self.client.get_model_repository_index()

    def config(self, *model):
        return self.client.get_model_config(*model)

    def trusting(self, file):
        return {
            "ssl_context_factory": lambda **_: gevent.ssl.create_default_context(ssl.Purpose.SERVER_AUTH, cafile=file)
        }


class Grpc(ExtensionChecks, unittest.TestCase):
    api, transport, wire, too_many_requests = tritonclient.grpc, "grpc", "grpc-raw", "StatusCode.RESOURCE_EXHAUSTED"
    compression = ("compression_algorithm",)
    as_json = {"as_json": True}  # noqa: RUF012

    def index(self):
        return self.client.get_model_repository_index(as_json=True)["models"]

    def config(self, *model):
        return self.client.get_model_config(*model, as_json=True)["config"]

    def trusting(self, file):
        return {"root_certificates": file}

    def stream(self, *requests, **options):
        """Each request is a model, its inputs and its options. Returns the results and errors, in order."""
        answers = queue.SimpleQueue()
        self.client.start_stream(lambda result, error: answers.put(error or result), DEADLINE_SECONDS, **options)
        for model, arrays, more in requests:
            self.client.async_stream_infer(model, inputs_for(self.api, **arrays), **more)
        self.client.stop_stream()
        return [answers.get() for _ in range(answers.qsize())]

    def test_a_stream_keeps_its_order_past_an_error(self):
        self.start()
        steps = [("accumulate", {"INPUT": ONE}, {"sequence_id": 3, "sequence_start": n == 0}) for n in range(50)]
        answers = self.stream(*steps[:25], ("ghost", {"x": ONE}, {}), *steps[25:])
        self.assertIn("ghost", answers.pop(25).message())
        self.assertEqual([answer.as_numpy("OUTPUT").item() for answer in answers], list(range(1, 51)))

    def test_an_error_ends_a_stream_that_asks_for_that(self):
        self.start("--models", "fixtures/models/stubs.yaml")
        *tokens, error = self.stream(("talker", {"x": ONE}, {}), headers={"triton_grpc_error": "true"})
        self.assertEqual([token.as_numpy("TOKEN").item() for token in tokens], [b"Hel", b"lo"])
        self.assertEqual((error.status(), error.message()), ("StatusCode.INTERNAL", "out of memory"))

    def test_a_stream_that_is_cut_off(self):
        self.start("--fault", "cut-off@2")
        answer, error = self.stream(*[("echo", {"x": ONE}, {})] * 2)
        self.assertEqual((answer.as_numpy("x").tolist(), error.status()), ([[1]], "StatusCode.UNAVAILABLE"))

    def test_a_decoupled_model(self):
        self.start()
        answers = self.stream(("unstack", {"INPUT": np.int32([4, 5])}, {"enable_empty_final_response": True}))
        flags = [answer.get_response().parameters["triton_final_response"].bool_param for answer in answers]
        self.assertEqual(flags, [False, False, True])
        self.assertEqual([answer.as_numpy("OUTPUT") for answer in answers], [4, 5, None])

    def test_the_health_service(self):
        self.start("--fault", "not-ready@1")
        with grpc.insecure_channel(self.server.grpc) as channel:
            check = channel.unary_unary("/grpc.health.v1.Health/Check")
            self.assertEqual([check(b""), check(b"")], [b"\x08\x02", b"\x08\x01"])  # NOT_SERVING, SERVING

    def test_faults_of_delivery(self):
        late = "DEADLINE_EXCEEDED"
        for fault, status in {
            "delay=3600s": late,
            "slow-body=3600s": late,
            "reset": "CANCELLED",
            "cut-off": "INTERNAL",
        }.items():
            self.start("--fault", f"{fault}@1")
            with self.subTest(fault), self.assertRaises(InferenceServerException) as raised:
                self.infer("echo", {"x": ONE}, client_timeout=0.5 if status == late else DEADLINE_SECONDS)
            self.assertEqual(raised.exception.status(), f"StatusCode.{status}")
            self.assertEqual(self.infer("echo", {"x": ONE}).as_numpy("x").tolist(), [[1]])


class Asyncio(unittest.IsolatedAsyncioTestCase):
    async def test_both_transports(self):
        server = self.enterContext(mock())
        for api, address in ((tritonclient.http.aio, server.rest), (tritonclient.grpc.aio, server.grpc)):
            async with api.InferenceServerClient(address) as client:
                await client.unload_model("echo")
                self.assertFalse(await client.is_model_ready("echo"))
                await client.load_model("echo")
                result = await client.infer("echo", inputs_for(api, x=ONE))
                self.assertEqual(result.as_numpy("x").tolist(), [[1]])

    async def test_a_stream(self):
        async def requests():
            yield {"model_name": "unstack", "inputs": inputs_for(tritonclient.grpc.aio, INPUT=np.int32([4, 5, 6]))}

        async with tritonclient.grpc.aio.InferenceServerClient(self.enterContext(mock()).grpc) as client:
            values = [result.as_numpy("OUTPUT").item() async for result, _ in client.stream_infer(requests())]
        self.assertEqual(values, [4, 5, 6])
