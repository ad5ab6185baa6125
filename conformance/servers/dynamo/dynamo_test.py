"""Needs a network namespace of its own, which test_slow_server in ci/server_setup.sh gives it."""

import struct
import unittest

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from conformance.servers.server_test import ServerChecks, typed

Request = service_pb2.ModelInferRequest
SUMMANDS = [typed("INT32", name=name, int_contents=[value]) for name, value in [("INPUT0", 5), ("INPUT1", 3)]]


class Dynamo(ServerChecks, unittest.TestCase):
    name = "dynamo"
    messages = service_pb2
    forms = frozenset({"grpc-typed", "grpc-raw"})

    def setUp(self):
        channel = self.enterContext(grpc.insecure_channel(self.server.grpc, [("grpc.enable_http_proxy", 0)]))
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)

    def stream(self, *requests):
        return list(self.stub.ModelStreamInfer(iter(requests), 60))

    def test_there_is_no_server_metadata(self):
        self.assertRaisesRegex(grpc.RpcError, "UNIMPLEMENTED", self.call_bytes, b"", "ServerMetadata")

    def test_any_version_is_taken(self):
        metadata = self.stub.ModelMetadata(service_pb2.ModelMetadataRequest(name="echo", version="7"), 60)
        self.assertEqual(metadata.versions, ["1"])
        self.assertTrue(self.stub.ModelReady(service_pb2.ModelReadyRequest(name="echo", version="7"), 60).ready)
        self.assertEqual(self.call(typed(), model_version="7").model_version, "1")

    def test_requested_outputs_are_ignored(self):
        for name in ("OUTPUT0", "absent"):
            reply = self.call(*SUMMANDS, model="add_sub", outputs=[{"name": name}])
            self.assertEqual([output.contents.int_contents for output in reply.outputs], [[8], [2]])

    def test_typed_contents_win_over_raw_ones(self):
        reply = self.call(typed(fp32_contents=[1.5]), raw_input_contents=[struct.pack("<f", 7)])
        self.assertEqual(reply.raw_output_contents, [struct.pack("<f", 1.5)])

    def test_an_input_with_no_contents_resets_the_call(self):
        for shape in ([1], [0]):
            bare = {"name": "x", "datatype": "FP32", "shape": shape}
            self.assertRaisesRegex(grpc.RpcError, "RST_STREAM", self.call, bare)
        self.assertEqual(self.call({**bare, "contents": {}}).outputs[0].shape, [0])

    def test_a_models_refusal_is_the_servers_fault(self):
        self.assert_internal(model="add_sub")

    def test_a_models_error_on_a_stream_has_no_id(self):
        (message,) = self.stream(Request(model_name="add_sub", id="mine"))
        self.assertIn("the inputs are INPUT0 and INPUT1", message.error_message)
        self.assertEqual(message.infer_response.id, "")

    def test_a_request_that_the_front_end_refuses_ends_the_stream(self):
        valid = Request(model_name="echo", inputs=[typed()])
        self.assertEqual(len(self.stream(valid, valid)), 2)
        self.assertRaisesRegex(grpc.RpcError, "NOT_FOUND", self.stream, Request(model_name="absent"), valid)
        miscounted = Request(model_name="echo", inputs=[typed(shape=[2])])
        self.assertRaisesRegex(grpc.RpcError, "INVALID_ARGUMENT", self.stream, miscounted, valid)

    def test_no_response_is_marked_final(self):
        request = Request(
            model_name="unstack",
            inputs=[typed("INT32", [2], "INPUT", int_contents=[4, 5])],
            parameters={"triton_enable_empty_final_response": {"bool_param": True}},
        )
        responses = [message.infer_response for message in self.stream(request)]
        self.assertEqual([each.outputs[0].contents.int_contents for each in responses], [[4], [5]])
        self.assertEqual([dict(each.parameters) for each in responses], [{}, {}])
