"""The mock's `generate` and `generate_stream`. What Triton does was seen on Triton, and ci/interop compares again."""

import http.client
import json
import socket
import time

from mocks.base_test import MockCase, talker, tensor, text_response

TRITON = ("--profile", "triton")
FAILURE = {"error": {"class": "internal", "message": "out of memory"}}
ENVELOPE = {"model_name": "talk", "model_version": "1"}
AN_HOUR = "3600s"


def events_in(body):
    *events, rest = body.split(b"\n\n")
    assert rest == b"" and all(event.startswith(b"data: ") for event in events), body
    return [json.loads(event[6:].decode(errors="surrogateescape")) for event in events]


class StreamCase(MockCase):
    def start(self, *arguments):
        self.watcher = super().start(*arguments)
        return self.watcher

    def start_with_stubs(self, stubs, *flags):
        return self.start_with(json.dumps({"stubs": stubs}), *flags)

    def open(self, model="talk", route="generate_stream", body=None):
        self.last_client = self.client()
        self.last_client.send("POST", f"/v2/models/{model}/{route}", body or {"text_input": "hi"})
        return self.last_client.connection.getresponse()

    def texts(self, model="talk", **body):
        return [event.get("text_output", event) for event in events_in(self.open(model, body=body).read())]

    def outcomes(self):
        return [entry["outcome"] for entry in self.watcher.call("GET", "/oipcheck/requests")[1]["requests"]]


class Generate(StreamCase):
    def test_keys_become_tensors_and_parameters(self):
        client = self.start()
        body = {"id": "a", "INPUT0": [1, 2], "user": 7, "parameters": {"INPUT1": [10, 20], "stop": ["x"]}}
        outputs = {"OUTPUT0": [11, 22], "OUTPUT1": [-9, -18]}
        reply = {"id": "a", "model_name": "add_sub", "model_version": "1", **outputs}
        self.assertEqual(client.call("POST", "/v2/models/add_sub/versions/1/generate", body), (200, reply))
        (entry,) = client.call("GET", "/oipcheck/requests")[1]["requests"]
        self.assertEqual((entry["inputs"][0]["shape"], entry["parameters"]), ([1, 2], {"user": 7, "stop": '["x"]'}))
        self.assertEqual(events_in(self.open("add_sub", body=body).read()), [reply])
        self.assertEqual(client.call("POST", "/v2/models/echo/generate", {"x": [1.5]})[1]["x"], 1.5)

    def test_the_statuses_of_both_profiles(self):
        good = {"INPUT0": 1, "INPUT1": 2}
        requests = [
            ("add_sub", "{", 422, 500),
            ("add_sub", {**good, "INPUT0": "1"}, 422, 500),
            ("add_sub", {**good, "INPUT0": [[1]]}, 422, 500),
            ("add_sub", {**good, "id": 1}, 422, 500),
            ("add_sub", {"INPUT0": 1}, 422, 400),
            ("add_sub", {**good, "parameters": {"INPUT0": 1}}, 422, 400),
            ("add_sub", {**good, "parameters": {"stop": ["x"]}}, 200, 400),
            ("add_sub", {**good, "parameters": {"top_p": 7}}, 422, 200),
            ("add_sub", {**good, "parameters": {"max_tokens": 0}}, 422, 200),
            ("nobody", good, 404, 404),
            ("unstack", {"INPUT": [1, 2]}, 422, 200),
        ]
        for column, flags in enumerate([(), TRITON], start=2):
            self.start(*flags)
            for request in requests:
                with self.subTest(flags=flags, request=request):
                    self.assertEqual(self.open(request[0], "generate", request[1]).status, request[column])

    def test_errors_on_a_stream(self):
        stubs = [talker(FAILURE, model="at_once"), talker("a", FAILURE)]
        for flags, first_status, refusal_type in [((), 424, "text/event-stream"), (TRITON, 500, "application/json")]:
            self.start_with_stubs(stubs, *flags)
            reply = self.open("at_once")
            self.assertEqual((reply.status, events_in(reply.read())), (first_status, [{"error": "out of memory"}]))
            self.assertEqual(self.texts(text_input="hi"), ["a", {"error": "out of memory"}])
            self.assertIn(refusal_type, self.open(body="{").headers["Content-Type"])

    def test_no_response_is_an_empty_stream(self):
        self.start_with_stubs([talker()])
        reply = self.open()
        self.assertEqual((reply.status, reply.read()), (200, b""))

    def test_half_a_character_waits_for_the_rest(self):
        stubs = [talker(b"a\xe6", b"\x9d", b"\xb1b", b"\xff\xc3")]
        self.start_with_stubs(stubs)
        self.assertEqual(self.texts(text_input=""), ["a", "", "東b", "\ufffd", "\ufffd"])
        self.start_with_stubs(stubs, *TRITON)
        self.assertIn(b'"text_output":"a\xe6"', self.open().read())

    def test_the_stream_of_mlserver(self):
        self.start()
        events = events_in(self.open("unstack", "infer_stream", {"inputs": [tensor([4, 5], "INPUT")]}).read())
        self.assertEqual([event["outputs"] for event in events], [[tensor([4], "OUTPUT")], [tensor([5], "OUTPUT")]])

    def test_the_connection_serves_on(self):
        client = self.start()
        for _ in range(2):
            client.send("POST", "/v2/models/unstack/generate_stream", {"INPUT": [1, 2]})
            self.assertEqual(len(events_in(client.connection.getresponse().read())), 2)

    def test_clients_of_http_1_0_and_those_that_half_close(self):
        self.start_with_stubs([talker("a", text_response("b", takes="200ms"))])
        for version in ("1.0", "1.1"):
            host, port = self.server.rest.split(":")
            raw = self.enterContext(socket.create_connection((host, int(port))))
            raw.sendall(
                f'POST /v2/models/talk/generate_stream HTTP/{version}\r\nContent-Length: 7\r\n\r\n{{"x":1}}'.encode()
            )
            if version == "1.1":
                raw.shutdown(socket.SHUT_WR)
            reply = http.client.HTTPResponse(raw)
            reply.begin()
            self.assertEqual(reply.chunked, version == "1.1")
            self.assertEqual([event["text_output"] for event in events_in(reply.read())], ["a", "b"])


class Pace(StreamCase):
    def has_counted_a_failure(self):
        return self.watcher.call("GET", "/v2/models/talk/stats")[1]["model_stats"][0]["inference_stats"]["fail"][
            "count"
        ]

    def test_an_event_leaves_when_it_is_made_and_leaving_cancels(self):
        self.start_with_stubs([talker("a", text_response("b", takes=AN_HOUR))])
        # A paced stream does not hold the model's one instance.
        for _ in range(2):
            self.assertEqual(events_in((reply := self.open()).readline() + b"\n"), [{**ENVELOPE, "text_output": "a"}])
        self.assertEqual([each["ended"] for each in self.outcomes()], [False, False])
        reply.close()
        self.last_client.connection.close()
        self.poll_until(lambda: self.outcomes()[1]["cancelled"])
        self.poll_until(self.has_counted_a_failure)
        self.assertEqual([(each["status"], each["responses"]) for each in self.outcomes()], [(200, 1)] * 2)


class SeededText(StreamCase):
    def setUp(self):
        self.start()

    def text(self, prompt="hi", **parameters):
        return self.texts("seeded_text", text_input=prompt, parameters=parameters)

    def test_the_prompt_and_the_seed_decide(self):
        self.assertEqual(len(self.text()), 20)
        self.assertEqual(self.text(max_tokens=5), self.text()[:5])
        self.assertEqual(
            len({tuple(each) for each in (self.text(), self.text(), self.text("ho"), self.text(seed=1))}), 3
        )

    def test_a_stop_may_span_tokens(self):
        tokens = self.text()
        whole, stop = "".join(tokens), tokens[5][-1:] + tokens[6] + tokens[7][:1]
        self.assertEqual("".join(self.text(stop=["never", stop])), whole[: whole.index(stop)])

    def test_generate_has_all_the_text(self):
        self.assertEqual(json.load(self.open("seeded_text", "generate"))["text_output"], "".join(self.text()))

    def test_a_client_that_reads_late_loses_nothing(self):
        options = {"max_tokens": 100_000, "tokens_per_second": 1_000_000}
        reply = self.open("seeded_text", body={"text_input": "hi", "parameters": options})
        self.poll_until(lambda: self.outcomes()[0]["ended"])
        whole = json.load(self.open("seeded_text", "generate", {"text_input": "hi", "parameters": options}))
        self.assertEqual("".join(event["text_output"] for event in events_in(reply.read())), whole["text_output"])

    def test_its_limit(self):
        self.assertIn("from 1 to 100000", self.text(max_tokens=100_001)[0]["error"])


class Faults(StreamCase):
    def with_fault(self, fault):
        self.start_with_stubs([talker("a", "é", "c")], "--fault", fault)

    def test_error_after(self):
        self.with_fault("error-after=2")
        self.assertEqual(self.texts(x=1), ["a", "é", {"error": "the mock was told to fail after 2 responses"}])

    def test_cut_after(self):
        for count in (0, 2, 3):
            self.with_fault(f"cut-after={count}")
            with self.assertRaises(http.client.IncompleteRead) as cut:
                self.open().read()
            self.assertEqual(len(events_in(cut.exception.partial)), count)

    def test_stalls(self):
        for fault, before in [("late-first=300ms", 0), ("stall=2:300ms", 2)]:
            self.with_fault(fault)
            start = time.monotonic()
            times = [time.monotonic() - start for line in self.open() if line.startswith(b"data")]
            self.assertGreaterEqual(times[before], 0.3)
        # The head and the first events do not wait for the rest.
        self.with_fault(f"late-first={AN_HOUR}")
        self.assertEqual(self.open().status, 200)
        self.with_fault(f"stall={AN_HOUR}")
        self.assertIn(b'"a"', self.open().readline())

    def test_split_event(self):
        self.with_fault("split-event")
        chunks = list(iter(self.open().read1, b""))
        self.assertEqual((len(chunks), chunks[2][-1:]), (6, b"\xc3"))
        self.assertEqual(len(events_in(b"".join(chunks))), 3)

    def test_split_character(self):
        self.with_fault("split-character")
        self.assertEqual(self.texts(x=1), ["a", "\udcc3", "\udca9", "c"])

    def test_faulty_values(self):
        for fault in ("error-after=1s", "split-event=1", "stall=a", "late-first=3"):
            self.assertIn(f"fault '{fault}'", self.refusal("mock", "--fault", fault))
