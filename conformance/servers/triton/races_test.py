"""Two races in Triton, confirmed without oipcheck. How long they take is chance, so only ci/full runs this."""

import signal
import time
import unittest

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from ci.processes import DEADLINE_SECONDS
from conformance.servers.real_servers import started
from conformance.servers.server_test import typed


class StreamRaces(unittest.TestCase):
    """Each of these brings Triton down only now and then, so it is repeated until it does."""

    def request(self, model="unstack"):
        return service_pb2.ModelInferRequest(
            model_name=model, inputs=[typed("INT32", [8], "INPUT", int_contents=range(8))]
        )

    def assert_brings_it_down(self, use_a_stream):
        with (
            started(
                "triton", flags=["--load-model=unstack", "--disable-auto-complete-config"], models=["unstack"]
            ) as server,
            grpc.insecure_channel(server.grpc, [("grpc.enable_http_proxy", 0)]) as channel,
        ):
            stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
            deadline = time.monotonic() + DEADLINE_SECONDS
            with self.assertRaises(grpc.RpcError):
                while time.monotonic() < deadline:
                    use_a_stream(lambda requests: stub.ModelStreamInfer(iter(requests), 30))
            self.assertIn(server.process.wait(60), (-signal.SIGABRT, -signal.SIGSEGV))

    def test_an_unknown_model_while_responses_are_pending(self):
        self.assert_brings_it_down(lambda stream: list(stream([self.request(), self.request("absent")] * 10)))

    def test_a_cancellation_while_responses_are_pending(self):
        def leave_early(stream):
            responses = stream([self.request()] * 4)
            next(responses)
            responses.cancel()

        self.assert_brings_it_down(leave_early)
