import json
import unittest

import grpc
from tritonclient.grpc import service_pb2

from conformance.servers.server_test import ServerChecks, tensor, typed

ROW = tensor([0.5, -1, 2, 0.25])


class TorchServe(ServerChecks, unittest.TestCase):
    name = "torchserve"
    messages = service_pb2
    forms = frozenset()  # No echo comes back without a finding, since no reply has a Content-Type.

    def test_the_grpc_service_lies_in_another_package(self):
        self.assertRaisesRegex(grpc.RpcError, "UNIMPLEMENTED", self.call_bytes, b"", "ServerLive")
        self.assertRaisesRegex(grpc.RpcError, "UNIMPLEMENTED", self.call, typed())
        with grpc.insecure_channel(self.server.grpc, [("grpc.enable_http_proxy", 0)]) as channel:
            infer = channel.unary_unary("/org.pytorch.serve.grpc.openinference.GRPCInferenceService/ModelInfer")
            reply = service_pb2.ModelInferResponse.FromString(infer(self.message(typed()), timeout=60))
        self.assertEqual(reply.outputs[0].contents.fp32_contents, [1.5])

    def test_the_key_of_the_extensions_is_misspelt(self):
        self.assertEqual(list(json.load(self.exchange("GET", "/v2"))), ["name", "version", "extenstion"])

    def test_a_model_has_no_readiness_or_metadata(self):
        for path in ("echo", "echo/ready", "echo/versions/1", "echo/versions/1/ready"):
            self.assertIn(self.exchange("GET", f"/v2/models/{path}").status, (404, 501), path)

    def test_an_error_has_no_error_text(self):
        status, body = self.post_json(ROW, model="absent")
        self.assertEqual((status, list(json.loads(body))), (404, ["code", "type", "message"]))

    def test_a_clients_mistake_gets_503(self):
        for body in ("", '{"inputs":', "[1]", "{}"):
            self.assertEqual(self.post(body)[0], 503)
        for change in ({"shape": [1, 5]}, {"datatype": "FP33"}):
            self.assertEqual(self.post_json(ROW | change)[0], 503)

    def test_binary_tensors_get_503(self):
        self.assertEqual(self.post_binary("FP32", bytes(4))[0], 503)

    def test_a_reply_has_no_content_type(self):
        body = json.dumps({"inputs": [ROW]})
        reply = self.exchange("POST", "/v2/models/echo/infer", body, {"Content-Type": "application/json"})
        self.assertEqual((reply.status, reply.headers["Content-Type"]), (200, None))

    def test_outputs_are_named_after_the_inputs_whatever_is_requested(self):
        reply = self.reply_to(ROW, model="classifier", outputs=[{"name": "absent"}])
        self.assertEqual([output["name"] for output in reply["outputs"]], ["x"])

    def test_a_negative_size_is_taken(self):
        self.assertEqual(self.reply_to(ROW | {"shape": [1, -1]})["outputs"], [ROW | {"shape": [4]}])

    def test_every_output_is_flat(self):
        self.assertEqual(self.reply_to(ROW | {"shape": [2, 2]})["outputs"], [ROW | {"shape": [4]}])

    def test_bytes_lose_all_but_their_first_element(self):
        self.assertEqual(self.reply_to(tensor(["a", "b"], "BYTES", [2]))["outputs"][0]["data"], ["a"])

    def test_the_id_of_a_failed_request_goes_to_the_next(self):
        self.assertEqual(self.post_json(tensor([1.5]), model="classifier", id="another caller's")[0], 503)
        self.assertEqual(self.reply_to(ROW, model="classifier")["id"], "another caller's")
