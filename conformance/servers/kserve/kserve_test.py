import json
import struct
import unittest

import grpc
from kserve.protocol.grpc import grpc_predict_v2_pb2

from ci.processes import run_with_report
from conformance.servers.server_test import QUIET_NAN, SIGNALLING_NAN, ServerChecks, tensor, typed


class KServe(ServerChecks, unittest.TestCase):
    name = "kserve"
    messages = grpc_predict_v2_pb2

    def test_datatype_fixtures(self):
        known = self.folder / "known_fixture_failures.yaml"
        result, report = run_with_report("fixtures/dtypes", *self.server.flags, "--known-failures", known)
        print(result.stdout, flush=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual({case["wire"] for case in report["cases"] if case["status"] == "passed"}, self.forms)
        for case in report["cases"]:
            if case["status"] == "skipped":
                self.assertRegex(case["reason"], "cannot carry|refuses BF16|refuses FP16 as rest-json", case["id"])

    def test_requested_outputs_are_ignored_on_grpc(self):
        self.assertEqual(self.call(typed(), outputs=[{"name": "absent"}]).outputs[0].name, "x")

    def test_naming_an_output_cancels_binary_data_output(self):
        self.assert_a_name_cancels_binary_outputs(tensor([1.5]), "x")

    def test_no_rows_are_the_servers_fault_on_rest(self):
        self.assertEqual(self.post_json(tensor([], "FP64", [0, 4]), model="classifier")[0], 500)

    def test_a_negative_size_is_taken(self):
        reply = self.reply_to(tensor([1, 2, 3, 4], "FP64", [1, -1]), model="classifier")
        self.assertEqual(reply["outputs"][0]["shape"], [1, 3])
        reply = self.call(typed("FP64", [1, -1], fp64_contents=[1, 2, 3, 4]), model="classifier")
        self.assertEqual(reply.outputs[0].shape, [1, 3])

    def test_fp32_loses_a_signalling_nan(self):
        self.assertEqual(self.post_binary("FP32", SIGNALLING_NAN)[1][-4:], QUIET_NAN)
        # Python cannot hold the value, so it is swapped into the serialized message.
        self.assertIn(QUIET_NAN, self.call_bytes(self.message(typed()).replace(struct.pack("<f", 1.5), SIGNALLING_NAN)))

    def test_bytes_must_be_utf8(self):
        self.assertTrue(self.post_binary("BYTES", b"\2\0\0\0ok")[1].endswith(b"\2\0\0\0ok"))
        self.assertEqual(self.post_binary("BYTES", b"\2\0\0\0\xff\0")[0], 500)
        self.assertEqual(self.call(typed("BYTES", bytes_contents=[b"ok"])).outputs[0].contents.bytes_contents, [b"ok"])
        self.assertRaisesRegex(grpc.RpcError, "Failed to encode", self.call, typed("BYTES", bytes_contents=[b"\xff"]))

    def test_json_needs_a_content_type(self):
        body = json.dumps({"inputs": [tensor([1])]})
        self.assertEqual((self.post(body)[0], self.post(body, headers={})[0]), (200, 400))

    def test_a_schema_fault_has_no_error_text(self):
        status, body = self.post("{}")
        self.assertEqual((status, list(json.loads(body))), (422, ["detail"]))

    def test_a_wrong_tensor_is_the_servers_fault(self):
        self.assertEqual(self.post_json(tensor([1], shape=[1, 2]))[0], 500)
        self.assertEqual(self.post_binary("FP32", b"\0\0\0")[0], 500)
        self.assert_internal(typed(shape=[1, 2]))
