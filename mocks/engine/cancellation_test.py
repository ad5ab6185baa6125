"""A waiting request is dropped once its client has gone."""

from mocks.base_test import INFER, WAITS_UNTIL_FULL, MockCase, request_body, tensor

BATCHES_OF_TWO = f"models: [{{name: echo, backend: echo, max_batch_size: 2, {WAITS_UNTIL_FULL}}}]"


class CancellationTest(MockCase):
    def assert_dropped(self, client, model="echo", rows=0):
        def statistics():
            return client.call("GET", f"/v2/models/{model}/stats")[1]["model_stats"][0]

        self.poll_until(lambda: statistics()["inference_stats"]["fail"]["count"] == 1)
        self.assertEqual(statistics()["inference_count"], rows)

    def test_a_rest_client_closes_its_connection(self):
        client, leaver = self.start_with(BATCHES_OF_TWO), self.client()
        leaver.send("POST", INFER, request_body([1]))
        self.await_arrivals(1)
        leaver.connection.close()
        self.assert_dropped(client)

    def test_a_grpc_client_leaves_a_call_or_a_stream(self):
        for method in ("ModelInfer", "ModelStreamInfer"):
            client = self.start_with(BATCHES_OF_TWO)
            leaver = self.start_grpc_infer("echo", method=method)
            self.await_arrivals(1)
            leaver.kill()
            self.assert_dropped(client)

    def test_a_grpc_deadline_passes(self):
        client = self.start_with(BATCHES_OF_TWO)
        self.start_grpc_infer("echo", "-H", "grpc-timeout: 1S")
        self.assert_dropped(client)

    def test_a_start_that_is_dropped_from_the_backlog_takes_no_slot(self):
        patient = "sequence_batching: {max_sequence_idle_microseconds: 3600000000}"
        client, leaver = self.start_with(f"models: [{{name: a, backend: accumulate, {patient}}}]"), self.client()

        def step(**parameters):
            return "POST", "/v2/models/a/infer", {"inputs": [tensor([1], "INPUT")], "parameters": parameters}

        client.call(*step(sequence_id=1, sequence_start=True))
        leaver.send(*step(sequence_id=2, sequence_start=True))
        self.await_arrivals(2)
        leaver.connection.close()
        self.assert_dropped(client, "a", rows=1)
        client.call(*step(sequence_id=1, sequence_end=True))
        self.assertEqual(client.call(*step(sequence_id=3, sequence_start=True))[0], 200)
