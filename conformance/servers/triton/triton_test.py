import collections
import json
import mmap
import signal
import struct
import unittest
from multiprocessing.shared_memory import SharedMemory

import grpc
from tritonclient.grpc import service_pb2

from ci.processes import oipcheck, run_with_report
from conformance.servers.real_servers import started
from conformance.servers.server_test import ServerChecks, tensor, typed

INPUT = tensor([1.5], name="INPUT_FP32")
FAMILIES = ["batching", "state", "dtypes", "extensions"]
MODEL_MAP = ["echo=x_{signature}", "batched_identity=x_{signature}", "typed_adder=adder_{signature}"]
# Triton has no model for a scalar, NumPy adds no BF16, and only TensorRT has shape tensors.
EXPECTED_SKIPS = r"cannot carry|refuses FP16 as rest-json|needs the mock's|model '(x_\w+_0|adder_BF16\w+|resizing)'"


def run_found(fixture, *flags):
    return oipcheck("run", fixture, "--allow-files", fixture.parent.parent / "model_repository", *flags)


class Triton(ServerChecks, unittest.TestCase):
    name = "triton"
    messages = service_pb2
    model = "echo_fp32"
    flags = ("--load-model=*", "--disable-auto-complete-config")
    expected_skips = EXPECTED_SKIPS

    def test_fixtures(self):
        result, report = run_with_report(
            *(f"fixtures/{family}" for family in FAMILIES),
            *self.server.flags,
            *(f"--model-map={pair}" for pair in MODEL_MAP),
            "--skip-missing-models",
            *["--known-failures", self.folder / "known_fixture_failures.yaml"],
        )
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        for family in FAMILIES:
            cases = [case for case in report["cases"] if case["id"].startswith(f"{family}/")]
            print(f"{family}:", dict(collections.Counter(case["status"] for case in cases)), flush=True)
            self.assertEqual({case["wire"] for case in cases if case["status"] == "passed"}, self.forms, family)
        for case in report["cases"]:
            if case["status"] == "skipped":
                self.assertRegex(case["reason"], self.expected_skips, case["id"])

    def test_a_required_input_may_be_missing_if_an_optional_one_is_there(self):
        body = json.dumps({"inputs": [tensor([1], "INT8", name="A")]})
        self.assertEqual(self.post(body, model="optional_identity")[0], 200)

    def test_an_output_may_be_named_twice(self):
        self.assertEqual(len(self.reply_to(INPUT, outputs=[{"name": "OUTPUT_FP32"}] * 2)["outputs"]), 1)

    def test_a_sequence_id_cannot_be_a_uint64(self):
        with self.assertRaisesRegex(grpc.RpcError, "expected int64_param"):
            self.call(typed(name="INPUT_FP32"), parameters={"sequence_id": {"uint64_param": 1}})

    def test_no_parameter_can_be_a_uint64(self):
        self.call(typed(name="INPUT_FP32"), parameters={"own": {"int64_param": 1}})
        with self.assertRaisesRegex(grpc.RpcError, "expected int64_param, bool_param, or string_param"):
            self.call(typed(name="INPUT_FP32"), parameters={"own": {"uint64_param": 1}})

    def test_naming_an_output_cancels_binary_data_output(self):
        self.assert_a_name_cancels_binary_outputs(INPUT, "OUTPUT_FP32")

    def test_a_chunk_may_not_end_inside_the_length_of_a_string(self):
        text = struct.pack("<I", 8000) + b"a" * 8000
        declared = {"name": "x", "datatype": "BYTES", "shape": [2], "parameters": {"binary_data_size": 2 * len(text)}}
        header = json.dumps({"inputs": [declared]}).encode()

        def post_cut_at(position):
            # http.client sends each item of a list as a chunk.
            chunks = [header + text + text[:position], text[position:]]
            return self.post(chunks, {"Inference-Header-Content-Length": len(header)}, model="x_BYTES_1")

        self.assertEqual(post_cut_at(4)[0], 200)
        status, body = post_cut_at(1)
        self.assertEqual(status, 400)
        self.assertIn(b"incomplete string length indicator", body)

    def test_an_id_is_cut_at_a_nul(self):
        self.assertEqual(self.reply_to(INPUT, id="a\0b")["id"], "a")
        self.assertEqual(self.call(typed(name="INPUT_FP32"), id="a\0b").id, "a")

    def test_fp64_in_json_is_read_inexactly(self):
        integers = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
        inputs = [tensor([1], datatype, name=f"INPUT_{datatype}") for datatype in [*integers, "FP32"]]
        inputs += [tensor([True], "BOOL", name="INPUT_BOOL"), tensor(["a"], "BYTES", name="INPUT_STRING")]
        inputs += [tensor([0.5, 2.0**53 - 1], "FP64", name="INPUT_FP64")]
        _, body = self.post(json.dumps({"inputs": inputs, "outputs": [{"name": "OUTPUT_FP64"}]}), model="echo")
        self.assertEqual(json.loads(body)["outputs"][0]["data"], [0.5, 2.0**53 - 2])

    def test_an_empty_body_is_taken(self):
        self.assertEqual(self.post(b"")[0], 200)

    def test_a_clients_mistake_gets_500(self):
        for body in ('{"inputs":', "[1]", "{}"):
            self.assertEqual(self.post(body)[0], 500)
        for shape in ([1, 2], [1, -1]):
            self.assertEqual(self.post_json({**INPUT, "shape": shape})[0], 500)

    def test_a_regions_offset_is_added_twice(self):
        page = mmap.PAGESIZE
        memory = SharedMemory(create=True, size=3 * page)
        self.addCleanup(memory.unlink)
        for number in range(3):
            struct.pack_into("<f", memory.buf, number * page, number)
        region = self.messages.SystemSharedMemoryRegisterRequest(
            name="r", key=f"/{memory.name}", offset=page, byte_size=2 * page
        )
        self.call_bytes(region.SerializeToString(), "SystemSharedMemoryRegister")
        shared = {**INPUT, "parameters": {"shared_memory_region": "r", "shared_memory_byte_size": 4}}
        del shared["data"]
        self.assertEqual(self.reply_to(shared)["outputs"][0]["data"], [2])

    def test_a_batch_size_wraps_around(self):
        self.assertEqual(
            self.reply_to({**INPUT, "shape": [2**62 + 1, 4], "data": [0] * 4})["outputs"][0]["shape"], [1, 4]
        )
        found = self.folder / "found/wrapped-batch-size.yaml"
        self.assertEqual([run_found(found, *flags).returncode for flags in ([], self.server.flags)], [0, 1])

    def test_a_huge_shape_brings_it_down(self):
        found = self.folder / "found/huge-shape.yaml"
        self.assertEqual(run_found(found).returncode, 0)
        alone = {"flags": ["--load-model=echo_fp32", "--disable-auto-complete-config"], "models": ["echo_fp32"]}
        with started(self.name, **alone) as self.server:
            self.assertRaises(ConnectionError, self.post_json, {**INPUT, "shape": [1, 2**61]})
            self.assertEqual(self.server.process.wait(60), -signal.SIGABRT)
        with started(
            self.name, flags=["--load-model=echo", "--disable-auto-complete-config"], models=["echo"]
        ) as server:
            flags = ("--rest", f"http://{server.rest}", "--model", "echo", "--echo", "--seed", "1", "--allow-crashes")
            result = oipcheck("explore", *flags, "--filter", "*/invalid/rest-json", "--save-failures", self.scratch())
            self.assertIn("the server did not survive this request", result.stdout)
        with started(self.name, **alone) as server:
            self.assertIn("FAIL", run_found(found, *server.flags).stdout)
