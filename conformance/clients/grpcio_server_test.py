"""oipcheck against a server that grpcio runs, for habits of gRPC that the mock does not have."""

import json
import time
from concurrent import futures

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from ci.processes import oipcheck
from harness.base_test import case
from mocks.base_test import MockCase

CONNECTION_AGE_MS = 100


class SlowToRefuse(service_pb2_grpc.GRPCInferenceServiceServicer):
    def ServerLive(self, request, context):
        return service_pb2.ServerLiveResponse(live=True)

    def ModelReady(self, request, context):
        return service_pb2.ModelReadyResponse(ready=request.name == "echo")

    def ModelInfer(self, request, context):
        # The model's work outlasts the connection, and grpcio has no event for that.
        time.sleep(8 * CONNECTION_AGE_MS / 1000)
        context.abort(grpc.StatusCode.INTERNAL, "the model has failed")


class RetiredConnections(MockCase):
    def test_an_error_on_a_connection_that_is_being_retired_is_the_servers_answer(self):
        options = [("grpc.max_connection_age_ms", CONNECTION_AGE_MS), ("grpc.max_connection_age_grace_ms", 60_000)]
        server = grpc.server(futures.ThreadPoolExecutor(2), options=options)
        service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(SlowToRefuse(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        self.addCleanup(server.stop, 0)
        fixture = self.write("a.yaml", json.dumps({"cases": [case(expect={"error": {"contains": "has failed"}})]}))
        result = oipcheck("run", fixture, "--grpc", f"127.0.0.1:{port}", "--wire", "grpc-raw")
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
