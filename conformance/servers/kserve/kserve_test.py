"""The datatype fixtures against KServe, and each known failure again with an independent client."""

import json
import sys
import unittest
from pathlib import Path

import grpc
import httpx
from kserve.protocol.grpc import grpc_predict_v2_pb2 as messages

from ci.processes import run_with_report, serving

HERE = Path(__file__).parent
SIGNALLING_NAN = bytes.fromhex("0100807f")
QUIET_NAN = bytes.fromhex("0100c07f")


def typed_request(datatype, **contents):
    tensor = {"name": "x", "datatype": datatype, "shape": [1], "contents": contents}
    return messages.ModelInferRequest(model_name="echo", inputs=[tensor]).SerializeToString()


class KServe(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(serving(sys.executable, HERE / "server.py"))

    def post_binary(self, datatype, data):
        tensor = {"name": "x", "datatype": datatype, "shape": [1], "parameters": {"binary_data_size": len(data)}}
        header = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
        return httpx.post(
            f"http://{self.server.rest}/v2/models/echo/infer",
            content=header + data,
            headers={"Inference-Header-Content-Length": str(len(header))},
            trust_env=False,
            timeout=60,
        )

    def call_infer(self, request):
        with grpc.insecure_channel(self.server.grpc, [("grpc.enable_http_proxy", 0)]) as channel:
            return channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")(request, timeout=60)

    def test_datatype_fixtures(self):
        known = HERE / "known_failures.yaml"
        result, report = run_with_report("fixtures/dtypes", *self.server.flags, "--known-failures", known)
        print(result.stdout, flush=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        passed_forms = {case["wire"] for case in report["cases"] if case["status"] == "passed"}
        self.assertEqual(passed_forms, {"rest-json", "rest-binary", "grpc-typed", "grpc-raw"})
        for case in report["cases"]:
            if case["status"] == "skipped":
                self.assertRegex(case["reason"], "cannot carry|refuses BF16|refuses FP16 as rest-json", case["id"])

    def test_binary_bytes_must_be_utf8(self):
        self.assertTrue(self.post_binary("BYTES", b"\2\0\0\0ok").content.endswith(b"\2\0\0\0ok"))
        self.assertEqual(self.post_binary("BYTES", b"\2\0\0\0\xff\0").status_code, 500)

    def test_binary_fp32_loses_a_signalling_nan(self):
        self.assertEqual(self.post_binary("FP32", SIGNALLING_NAN).content[-4:], QUIET_NAN)

    def test_typed_bytes_must_be_utf8(self):
        self.assertIn(b"okay", self.call_infer(typed_request("BYTES", bytes_contents=[b"okay"])))
        with self.assertRaisesRegex(grpc.RpcError, "Failed to encode"):
            self.call_infer(typed_request("BYTES", bytes_contents=[b"\xff\0"]))

    def test_typed_fp32_loses_a_signalling_nan(self):
        # Python cannot hold the value, so it is swapped into the serialized message.
        request = typed_request("FP32", fp32_contents=[1.5]).replace(bytes.fromhex("0000c03f"), SIGNALLING_NAN)
        self.assertIn(QUIET_NAN, self.call_infer(request))
