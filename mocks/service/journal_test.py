"""The routes below /oipcheck."""

import json

from mocks.base_test import INFER, MockCase, request_body, tensor

REQUESTS = "/oipcheck/requests"


class JournalTest(MockCase):
    def test_an_entry_has_what_was_sent(self):
        client = self.start()
        request = {
            "id": "a",
            "parameters": {"user": 7},
            "inputs": [tensor([1, -2]), tensor(["é"], "text", "BYTES")],
            "outputs": [{"name": "x"}],
        }
        client.call("POST", "/v2/models/echo/versions/1/infer", request, {"X-Trace": "t"})
        (entry,) = client.call("GET", REQUESTS)[1]["requests"]
        self.assertEqual(entry.pop("headers")["x-trace"], "t")
        where = {"number": 1, "wire": "rest-json", "streamed": False, "model": "echo", "version": "1"}
        outcome = {"status": 200, "responses": 1, "ended": True, "cancelled": False}
        self.assertEqual(entry, where | request | {"call": "infer", "outcome": outcome})

    def test_header_values_are_kept_as_they_were_sent(self):
        client = self.start()
        headers = {"x-path": "a%2Fb+c%0A", "x-empty": "", "remote_addr": "mine", "range": "nonsense"}
        client.call("POST", INFER, request_body([1]), headers)
        self.assertLessEqual(headers.items(), client.call("GET", REQUESTS)[1]["requests"][0]["headers"].items())

    def test_credentials_are_masked_on_both_transports_unless_asked_for(self):
        for flags, shown in (([], "***"), (["--journal-credentials"], "Bearer s3cret%2F")):
            client = self.start(*flags)
            client.call("POST", INFER, request_body([1]), {"Authorization": "Bearer s3cret%2F"})
            for method in ("ModelInfer", "ModelStreamInfer"):
                self.start_grpc_infer("echo", "-H", "authorization: Bearer s3cret%2F", method=method).communicate()
            entries = client.call("GET", REQUESTS)[1]["requests"]
            self.assertEqual([entry["headers"]["authorization"] for entry in entries], [shown] * 3)

    def test_a_credential_shows_nowhere_else_in_its_entry(self):
        client = self.start()
        token = "canary-" + "t" * 100
        headers = {"Authorization": f"Bearer {token}", "Cookie": "a=1; b=canary-2", "Referer": f"/?t={token}"}
        request = {
            "id": token,
            "parameters": {"copy": f"<{token}>", "canary-2": 1},
            "inputs": [tensor([token, "plain"], token, "BYTES"), tensor(list(b"canary-2"), "codes", "UINT8")],
            "outputs": [{"name": token, "parameters": {"copy": token}}],
        }
        client.call("POST", f"/v2/models/{token}/versions/canary-2/infer", request, headers)
        client.call("POST", INFER, {"inputs": [tensor([1], datatype=token)]}, headers)
        journal = client.call("GET", REQUESTS)[1]
        self.assertNotIn("canary", json.dumps(journal))
        first, second = journal["requests"]
        self.assertEqual((first["headers"]["referer"], first["parameters"]["copy"]), ("/?t=***", "<***>"))
        self.assertEqual([tensor["data"] for tensor in first["inputs"]], [["***", "plain"], [ord("*")] * 8])
        self.assertIn("'***'", second["error"])
        self.assertEqual(len(client.call("GET", f"{REQUESTS}?model={token}")[1]["requests"]), 1)

    def test_a_short_credential_is_not_sought_inside_other_text(self):
        client = self.start()
        client.call("POST", INFER, {"id": "ch", "inputs": [tensor([1])]}, {"X-Api-Key": "ch"})
        (entry,) = client.call("GET", REQUESTS)[1]["requests"]
        self.assertEqual((entry["headers"]["x-api-key"], entry["id"], entry["model"]), ("***", "***", "echo"))

    def test_bytes_that_json_cannot_hold_are_hex(self):
        client = self.start()
        head = json.dumps(
            {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1], "parameters": {"binary_data_size": 4}}]}
        )
        client.call("POST", INFER, head.encode() + b"\0\0\x80\x7f", {"Inference-Header-Content-Length": len(head)})
        (entry,) = client.call("GET", REQUESTS)[1]["requests"]
        self.assertEqual((entry["wire"], entry["inputs"][0]["hex"]), ("rest-binary", "00 00 80 7f"))

    def test_refused_requests_are_kept_and_counted_by_model(self):
        client = self.start()
        client.call("POST", INFER, b"{")
        client.infer("no%20such", tensor([1]))
        self.assertIn("invalid JSON", client.call("GET", f"{REQUESTS}?model=echo")[1]["requests"][0]["error"])
        for query, count in (("", 2), ("?model=no+such", 1), ("?model=add_sub", 0)):
            self.assertEqual(client.call("GET", f"{REQUESTS}/count{query}"), (200, {"count": count}))
        self.assert_refused(client.call("GET", f"{REQUESTS}/count?modle=echo"), 400, "model=NAME")
        client.call("DELETE", REQUESTS)
        self.assertEqual(client.call("GET", REQUESTS)[1], {"count": 0, "requests": []})

    def test_the_cap_drops_the_oldest_and_the_count_stays_right(self):
        client = self.start("--journal-bytes", "10000")
        for _ in range(5):
            client.infer("echo", tensor([0] * 750))
        journal = client.call("GET", REQUESTS)[1]
        self.assertEqual((journal["count"], [entry["number"] for entry in journal["requests"]]), (5, [4, 5]))
        client.infer("echo", tensor([0] * 5000))
        last = client.call("GET", REQUESTS)[1]["requests"][-1]
        self.assertEqual(last["inputs"], [{"name": "x", "datatype": "INT32", "shape": [5000]}])

    def test_reset_takes_stubs_back_to_their_first_state(self):
        client = self.start("--models", "fixtures/models/stubs.yaml")
        for _ in range(2):
            self.assertEqual([client.infer("flaky", tensor([1]))[0] for _ in range(3)], [503, 200, 200])
            client.call("POST", "/oipcheck/reset")

    def test_reset_frees_the_slots_of_open_sequences(self):
        patient = "sequence_batching: {max_sequence_idle_microseconds: 3600000000}"
        client = self.start_with(f"models: [{{name: a, backend: accumulate, {patient}}}]")

        def step(**parameters):
            return client.infer("a", tensor([1], "INPUT"), parameters=parameters)

        step(sequence_id=1, sequence_start=True)
        client.call("POST", "/oipcheck/reset")
        self.assert_refused(step(sequence_id=1), 400, "not open")
        self.assertEqual(step(sequence_id=2, sequence_start=True)[0], 200)
