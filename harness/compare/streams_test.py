"""What a case can expect of a stream, on `generate_stream` and on gRPC, and streams in `diff` and `record`."""

import itertools
import json

from ci.fake_servers import Answer
from ci.processes import OIPCHECK, mock, oipcheck, serving
from harness.base_test import VerdictCase, refusal
from mocks.base_test import Client, talker, tensor, text_response

PROMPT = tensor(["hi"], "text_input", "BYTES")
PACED = talker(
    *(text_response(text, takes=takes) for text, takes in [("go", "300ms"), ("od ", "40ms"), ("día", "70ms")])
)


def generating(expect=None, model="talk", **more):
    step = {"name": "events", "generate": {"model": model, "text_input": "hi"}, **more}
    return {**step, "expect": expect} if expect else step


def streaming(expect=None, model="talk", **more):
    request = {"infer": {"model": model, "inputs": [PROMPT]}, **more}
    return {"name": "grpc", "stream": [{**request, "expect": expect} if expect else request]}


def events(*objects, end="\n\n"):
    body = "".join(f"data: {json.dumps(each)}{end}" for each in objects)
    return Answer(200, body.encode(), {"Content-Type": "text/event-stream"})


def token(text, **more):
    return {"model_name": "talk", "text_output": text, **more}


class StreamsCase(VerdictCase):
    def both(self, expect=None, stub=PACED, **more):
        return self.fixture(generating(expect, **more), streaming(expect, **more), stubs=[stub])

    def holds(self, expect, *flags, **more):
        self.assertEqual(self.ends(0, "run", self.both(expect, **more), *flags), ["passed"] * 3)

    def fails(self, expect, says, *flags, **more):
        self.assertEqual(self.ends(1, "run", self.both(expect, **more), *flags), ["failed"] * 3)
        for each in self.report["cases"]:
            self.assertIn(says, "\n".join(finding["message"] for finding in each["findings"]))

    def serving(self, *stubs, flags=()):
        path = self.write(f"stubs{len(list(self.folder.iterdir()))}.yml", json.dumps({"stubs": stubs}))
        return self.enterContext(mock("--models", path, *flags))

    def answering(self, answer):
        """A server with no configuration, which gives `answer()` on the routes of generate."""

        def intercept(call):
            if "/generate" in call.path:
                return answer()
            return refusal(404) if call.path.endswith("/config") else Answer(200, {})

        return self.gateway(intercept)


class Expectations(StreamsCase):
    def test_count(self):
        for count in (3, [3, 9], [0, 3]):
            self.holds({"count": count})
        self.fails({"count": 2}, "expected 2 responses, got 3")
        self.fails({"count": [4, 9]}, "expected 4 to 9 responses, got 3")

    def test_text(self):
        for text in (
            "good día",
            {"contains": "d d"},
            {"matches": "^go+d"},
            {"output": "text_output", "equals": "good día"},
        ):
            self.holds({"text": text})
        self.fails({"text": "good dïa"}, "differs from byte 6")
        self.fails({"text": "good día."}, "goes on with nothing")
        self.fails({"text": {"contains": "bad"}}, "does not contain 'bad'; it is 'good día'")
        self.fails({"text": {"matches": "^d"}}, "has no match")
        self.fails({"text": {"output": "other", "contains": "g"}}, "among text_output")

    def test_each(self):
        self.holds({"each": {"outputs": [{"name": "text_output", "matches": "^[god]"}]}})
        self.fails({"each": {"outputs": [{"name": "text_output", "matches": "o"}]}}, "response 3 of 3: ")

    def test_nothing_holds_of_no_response(self):
        self.holds(None, stub=talker())
        for expect in [{"each": {"outputs": [{"name": "a"}]}}, {"text": {"matches": ".*"}}, {"first_within": "1s"}]:
            self.fails(expect, "expected a response, got 0", stub=talker())

    def test_times_are_simulated_on_the_embedded_mock(self):
        self.holds({"first_within": "300ms", "next_within": "70ms", "within": "410ms"})
        self.fails({"first_within": "299ms"}, "the first response within 299 ms, but it took 300 ms")
        self.fails({"next_within": "69ms"}, "it took 70 ms\nthat was the wait for response 3 of 3")

    def test_times_are_real_on_a_server(self):
        flags = self.serving(talker("a", text_response("b", takes="100ms"))).flags
        self.holds({"next_within": "60s"}, *flags)
        stalling = self.serving(talker("a", "b"), flags=("--fault", "stall=500ms")).flags
        self.fails({"next_within": "1ms"}, "each next response", *stalling)

    def test_cancelling_after_some_responses(self):
        endless = talker("a", "b", text_response("c", takes="3600s"))
        server = self.serving(endless)
        for flags in ((), server.flags):
            self.holds({"text": "ab"}, *flags, stub=endless, cancel_after={"responses": 2})
        client = Client(server.rest)
        self.addCleanup(client.connection.close)
        self.poll_until(
            lambda: all(
                each["outcome"]["cancelled"] for each in client.call("GET", "/oipcheck/requests")[1]["requests"]
            )
        )
        self.fails(None, "to be cancelled after 4 responses, but it ended with 3", cancel_after={"responses": 4})

    def test_with_no_expectation(self):
        self.holds(None)
        self.holds(None, *self.serving(PACED | talker("a", "b")).flags)
        self.fails(None, "response 2 of 2: expected success", "--fault", "error-after=1")
        self.fails(None, "the stream ", "--fault", "cut-after=3")
        # A model that is not decoupled still owes its one response.
        twice = ("--fault", "generate.agrees-with-stream")
        self.ends(1, "run", self.fixture(generating(model="echo")), *twice, says="expected 1 response, got 2")

    def test_a_snapshot_of_the_text(self):
        snapshot = {"text": {"snapshot": True}}
        self.fails(snapshot, "record it with --update")
        self.holds(snapshot, "--update")
        self.holds(snapshot, stub=talker("good", " día"))
        self.fails(snapshot, "differs from byte 5", stub=talker("good ", "night"))
        self.holds(snapshot, "--update", stub=talker("good ", "night"))
        self.fails(snapshot, "differs from byte 5")

    def test_one_reply_and_errors(self):
        add = {"model": "add_sub", "route": "generate", "INPUT0": [1, 2], "parameters": {"INPUT1": [3, 5]}}
        sums = {"outputs": [{"name": "OUTPUT0", "data": [4, 7]}], "other_outputs": "ignore"}
        for profile in ("clean", "triton"):
            cases = [
                {"name": "a", "generate": add, "expect": sums},
                {"name": "b", "generate": {"model": "add_sub", "body": "{}"}, "expect": {"error": "invalid_argument"}},
            ]
            self.ends(0, "run", self.fixture(*cases), "--profile", profile)
        several = {"name": "a", "generate": {"model": "unstack", "route": "generate", "INPUT": [1, 2]}}
        self.ends(1, "run", self.fixture(several), "--profile", "triton", says="HTTP 200 came with an error")

    def test_half_characters_break_a_rule_but_keep_their_text(self):
        run = ("run", self.fixture(generating({"text": "good día"}), stubs=[PACED]), "--fault", "split-character")
        self.ends(1, *run)
        self.assertEqual([each["rule"] for each in self.report["cases"][0]["findings"]], ["generate.valid-json"])

    def test_what_other_servers_send(self):
        path = self.fixture(generating({"text": "ab"}))
        details = {"finish_reason": "length", "token": {"id": 1}}
        legal = events(token("a"), token("b", details=details), end="\r\n\r\n: ping\r\n\r\n")
        self.ends(0, "run", path, "--rest", self.answering(lambda: legal), "--strict")
        for answer, says in [
            (events(token("a"), token("b"), end="\n"), "no blank line"),
            (events(token("a"), {"text_output": "b"}), "event 2: asked model"),
            (events(token("ab"), {"error": "out of memory"}), "out of memory"),
            (events(token("ab"), token("", error="out of memory")), "out of memory"),
            (refusal(404), "HTTP 404"),
        ]:
            self.ends(1, "run", path, "--rest", self.answering(lambda answer=answer: answer), says=says)

    def test_the_rules_hold_until_a_stream_is_cancelled(self):
        path = self.fixture(generating({"text": "a"}, cancel_after={"responses": 1}))
        self.ends(0, "run", path, "--rest", self.answering(lambda: events(token("a"), {"stray": 1})))
        foreign = self.answering(lambda: events(token("a", model_name="other"), token("b")))
        self.ends(1, "run", path, "--rest", foreign, says="its model_name is 'other'")

    def test_a_sign_of_life_does_not_count_towards_cancelling(self):
        path = self.fixture(generating({"text": "ab"}, cancel_after={"responses": 2}))
        alive = {"model_name": "talk"}
        self.ends(0, "run", path, "--rest", self.answering(lambda: events(alive, token("a"), token("b"), token("c"))))

    def test_what_cannot_be_meant(self):
        for step, says in [
            (generating({"outputs": [{"name": "a"}], "count": 2}), "put what one must have into 'each'"),
            (generating({"each": {"outputs": [tensor([1], datatype="FP32")]}}), "no datatype"),
            (generating({"count": [3, 2]}), "3 or more"),
            (generating({"text": {}}), "'text' needs"),
            (generating({"count": 1}, cancel_after={"responses": 1}), "cuts short"),
            ({"name": "a", "generate": {"text_input": "hi"}}, "needs a 'model'"),
            (
                {"name": "a", "infer": {"model": "echo", "inputs": [PROMPT]}, "expect": {"text": "a"}},
                "is for 'generate'",
            ),
        ]:
            self.assertIn(says, self.refusal("lint", self.fixture(step)))


class SavedFailures(StreamsCase):
    def test_a_saved_stream_fails_again_and_replays(self):
        expect = {"text": {"matches": "^good"}, "count": [1, 9], "each": {"version": "1"}, "next_within": "60s"}
        for fault, says in [("error-after=1", "told to fail"), ("cut-after=2", "the stream broke off")]:
            server = self.serving(talker("go", "od", "!"), flags=("--fault", fault))
            self.ends(1, "run", self.both(expect), *server.flags, "--save-failures", fault)
            self.assertEqual(self.ends(0, "run", fault), ["passed"] * 3)
            replaying = self.enterContext(mock("--replay", self.folder / fault))
            for flags in (server.flags, replaying.flags):
                self.assertEqual(self.ends(1, "run", fault, *flags, says=says), ["failed"] * 3)


class Diff(StreamsCase):
    def diff(self, status, old, new, expect=None, says=""):
        against = self.serving(old)
        flags = (*self.serving(new).flags, "--against-rest", against.rest, "--against-grpc", against.grpc)
        return self.ends(status, "diff", self.both(expect), *flags, "--save-failures", "out", says=says)

    def test_the_text_counts_and_not_its_pieces(self):
        self.assertEqual(self.diff(0, talker("go", "od"), talker("g", "oo", "d"), {"text": "any"}), ["passed"] * 3)
        self.diff(1, talker("go", "od"), talker("go", "ld"), says="unlike the reference: the text differs from byte 2")
        self.ends(1, "run", "out", *self.serving(talker("go", "ld")).flags)
        self.assertEqual(set(self.ends(0, "run", "out", *self.serving(talker("go", "od")).flags)), {"passed"})

    def test_other_outputs_count(self):
        def scored(score):
            return talker(*[{"outputs": [tensor(["a"], "text_output", "BYTES"), tensor([score], "score")]}] * 2)

        self.assertEqual(self.diff(1, scored(1), scored(2), says="score"), ["failed"] * 3)
        self.assertEqual(self.diff(1, talker("a", "a"), scored(2), says="score"), ["failed"] * 3)

    def test_one_event_may_become_two(self):
        flags = ("--rest", self.serving(talker("a", "b")).rest, "--against-rest", self.serving(talker("ab")).rest)
        self.assertEqual(self.ends(0, "diff", self.fixture(generating()), *flags), ["passed"])
        cancelled = self.fixture(generating(cancel_after={"responses": 1}))
        self.assertEqual(self.ends(2, "diff", cancelled, *flags), ["skipped"])

    def between(self, status, old, new):
        flags = ("--rest", self.answering(lambda: new), "--against-rest", self.answering(lambda: old))
        self.ends(status, "diff", self.fixture(generating()), *flags)

    def test_a_number_may_be_spelt_either_way(self):
        for status, old, new in [(0, 0, 0.0), (0, -2.0, -2), (1, 0, 0.5), (1, 0.5, 0), (1, 0, "0")]:
            self.between(status, events(token("a", score=old)), events(token("a", score=new)))

    def test_broken_streams_do_not_pass(self):
        whole = events(token("a"))
        partial = Answer(200, whole.body + b'data: {"model', whole.headers)
        self.between(1, whole, partial)
        self.between(1, partial, whole)
        self.between(2, events(), events())

    def test_a_reference_that_samples_gives_no_verdict(self):
        turns = itertools.count()
        sampling = self.answering(lambda: events(token("a"), token(str(next(turns)))))
        flags = ("--rest", self.serving(talker("a", "b")).rest, "--against-rest", sampling)
        self.assertEqual(self.ends(2, "diff", self.fixture(generating()), *flags), ["skipped"])


class Conform(StreamsCase):
    def test_a_stream_that_fails_only_on_rest(self):
        for fault in ("error-after=0", "error-after=1"):
            flags = ("--rest", self.enterContext(mock("--fault", fault)).rest, "--grpc", self.enterContext(mock()).grpc)
            result = oipcheck("conform", *flags, "--model", "seeded_text", "--filter", "*/generate.agrees*")
            self.assertEqual(result.returncode, 1, result.stdout)
            self.assertIn("succeeds the other way, but on generate_stream", result.stdout)

    def test_the_built_in_model_keeps_every_rule(self):
        result = oipcheck("conform", "--model", "seeded_text", "--strict")
        self.assertEqual(result.returncode, 0, result.stdout)


class Record(StreamsCase):
    def test_an_event_with_no_outputs_is_left_out(self):
        server = self.answering(lambda: events(token("a"), token(None)))
        with serving(OIPCHECK, "record", "--rest", server, "--rest-port", "0", "--out", self.folder / "out") as proxy:
            self.ends(0, "run", self.fixture(generating({"text": "a"})), "--rest", proxy.rest)
            proxy.process.terminate()
            proxy.process.wait()
        for flags in ((), ("--rest", server)):
            self.ends(0, "run", "out", *flags)

    def test_events_pass_as_they_come_and_become_cases(self):
        endless = talker("a", text_response("b", takes="3600s"), match={"inputs": [{"name": "wait"}]})
        server = self.serving(endless, talker("go", "od"))
        ports = ("--rest-port", "0", "--grpc-port", "0")
        with serving(OIPCHECK, "record", *server.flags, *ports, "--out", self.folder / "out") as proxy:
            secret = {"model": "talk", "text_input": "hi", "parameters": {"api_key": "sesame-123"}}
            left = {"name": "left", "generate": {"model": "talk", "wait": True}, "cancel_after": {"responses": 1}}
            self.ends(0, "run", self.fixture(generating({"text": "good"}, generate=secret), left), *proxy.flags)
            proxy.process.terminate()
            self.assertEqual(proxy.process.wait(), 0)
            self.assertIn("recorded 1 case", proxy.diagnostics())
        self.assertNotIn("sesame", (self.folder / "out/talk.yaml").read_text())
        stand_in = self.enterContext(mock("--models", self.folder / "out"))
        for status, other in [(0, server), (0, stand_in), (1, self.serving(talker("go", "ld")))]:
            self.ends(status, "run", "out", *other.flags)

    def test_import_makes_a_generate_step(self):
        command = """curl host/v2/models/seeded_text/generate_stream -d '{"text_input": "hi"}'"""
        self.write("imported.yaml", oipcheck("import", command, "--snapshot").stdout)
        self.ends(0, "run", "imported.yaml", "--update", says="'text' BYTES [1]")
