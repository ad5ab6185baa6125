"""`explore` and `diff` on models that are no echoes: grown samples, streams, sequences, and the causes of findings."""

import collections
import itertools
import json
import threading
import types

from ci.fake_servers import http_server
from ci.processes import mock, oipcheck
from harness.base_test import JSON_ONLY, VerdictCase, X, case, is_inference, refusal
from mocks.base_test import tensor

PAIR = (tensor([3, 4, 5], "INPUT0", shape=[1, 3]), tensor([6, 7, 8], "INPUT1", shape=[1, 3]))
SEED = ("--seed", "1")


def body_of(call):
    """The JSON of an inference, without any binary data."""
    length = int(call.headers.get("Inference-Header-Content-Length", len(call.body)))
    return json.loads(call.body[:length]) if is_inference(call) else None


def streams(*answers):
    """A decoupled model 'm' that gives each answer's tokens in turn, and then starts again."""
    signature = [{"name": "x", "data_type": "TYPE_INT32", "dims": [1]}]
    policy = {"decoupled": True}
    model = {"name": "m", "backend": "stub", "input": signature, "output": signature}
    stubs = [
        {
            "model": "m",
            "match": {"state": f"turn {turn}"} if turn else {},
            "respond": {"stream": [{"outputs": [tensor([token])]} for token in tokens]},
            "next_state": f"turn {(turn + 1) % len(answers)}",
        }
        for turn, tokens in enumerate(answers)
    ]
    return json.dumps({"models": [{**model, "model_transaction_policy": policy}], "stubs": stubs[::-1]})


class GeneratedCase(VerdictCase):
    def sample(self, *inputs, **request):
        return "--sample", self.fixture(case(inputs=inputs, **request), name="sample.yaml")

    def explore(self, status, address, model, theme, *flags, requests=60, command="explore", says=""):
        choice = ("--model", model, "--filter", f"*/{theme}/*", "--requests", str(requests))
        return self.ends(status, command, "--rest", address, *JSON_ONLY, *SEED, *choice, *flags, says=says)

    def watching(self, refuses=lambda body: False):
        """A gateway, and the list of the inputs of each JSON inference that comes to it."""
        seen = []

        def watch(call):
            body = body_of(call)
            if body and "data" in body["inputs"][0]:
                seen.append(body["inputs"])
            return body and refuses(body) and refusal(400)

        return self.gateway(watch), seen

    def findings(self):
        return [finding for each in self.report["cases"] for finding in each["findings"]]

    def saved(self):
        return [self.folder / path for each in self.report["cases"] for path in each.get("saved", [])]


class Growth(GeneratedCase):
    def test_rows_and_variable_axes_grow_together(self):
        for command, *flags in (["explore"], ["diff", "--against-rest", self.mock.rest]):
            address, seen = self.watching()
            self.explore(0, address, "add_sub", "shapes", *self.sample(*PAIR), *flags, command=command)
            self.assertTrue(all(first["shape"] == second["shape"] for first, second in seen))
            rows, lengths = ({inputs[0]["shape"][axis] for inputs in seen} for axis in (0, 1))
            self.assertEqual(max(rows), 8)
            self.assertLess(min(lengths), 3)
            self.assertGreater(max(lengths), 3)

    def test_an_axis_that_the_model_refuses_is_left_alone(self):
        address, seen = self.watching(lambda body: any(each["shape"][1] != 3 for each in body["inputs"]))
        self.assertEqual(self.explore(0, address, "add_sub", "shapes", *self.sample(*PAIR)), ["passed"])
        self.assertTrue(all(each["shape"][1] == 3 for inputs in seen[-20:] for each in inputs))

    def test_the_batch_that_the_configuration_promises_must_be_taken(self):
        def has_many_rows(body):
            return body["inputs"][0]["shape"][0] > 2

        flags = ("add_sub", "shapes", *self.sample(*PAIR))
        address, _ = self.watching(has_many_rows)
        self.explore(1, address, *flags, says="max_batch_size is 8")
        self.assertEqual([finding["rule"] for finding in self.findings()], ["infer.ok"])
        self.assertIn("shape: [3, 3]", self.saved()[0].read_text())

        unconfigured = self.gateway(
            lambda call: call.path.endswith("/config") and refusal(404), types.SimpleNamespace(rest=address)
        )
        self.explore(0, unconfigured, *flags)

    def test_the_text_of_the_sample_is_mutated(self):
        address, seen = self.watching(lambda body: body["inputs"][0]["datatype"] != "BYTES")
        sample = self.sample(tensor(["quick fox"], datatype="BYTES"))
        self.explore(0, address, "identity", "values", *sample, requests=120)
        texts = {text for inputs in seen for text in inputs[0]["data"] if isinstance(text, str)}
        self.assertLessEqual({"", "quic\0k fox"}, texts)
        self.assertTrue(any(text.startswith("quic") and not text.isascii() for text in texts))
        self.assertTrue(any(text.count("quick fox") > 20 for text in texts))

    def test_only_the_datatypes_that_the_model_takes_are_kept(self):
        address, seen = self.watching(lambda body: body["inputs"][0]["datatype"] not in ("INT32", "FP64"))
        self.explore(0, address, "echo", "values", "--echo", *self.sample(X))
        counts = collections.Counter(inputs[0]["datatype"] for inputs in seen)
        self.assertGreater(counts["FP64"], 5)
        self.assertEqual(counts["INT8"], 1, "it gets its one trial")


class Streams(GeneratedCase):
    def serving(self, *answers):
        return self.enterContext(mock("--models", self.write("models.yaml", streams(*answers)))).grpc

    def diff(self, status, new, old, says=""):
        flags = ("--model", "m", *SEED, "--requests", "24", "--save-failures", "saved")
        return self.ends(status, "diff", "--grpc", new, "--against-grpc", old, *flags, says=says)

    def test_several_requests_share_a_stream(self):
        self.ends(0, "explore", *self.mock.flags, "--model", "unstack", *SEED, "--requests", "40", "--verbose")
        self.assertIn("PASS explore/unstack/together/grpc-typed", self.said)
        self.ends(2, "explore", "--rest", self.mock.rest, "--model", "unstack", says="pass --grpc")

    def test_responses_are_compared_in_their_order_and_saved_as_a_stream(self):
        old = self.serving([1, 2, 3])
        self.assertIn("passed", self.diff(0, old, old))
        for tokens, says in ([1, 3, 2], "1 of 1 element differs"), ([1, 2], "expected 3 responses, got 2"):
            new = self.serving(tokens)
            self.diff(1, new, old, says=says)
            (saved,) = self.saved()
            self.assertEqual(saved.read_text().count("infer:"), 1)
            for flags, status in (((), 0), (("--grpc", old), 0), (("--grpc", new), 1)):
                self.assertEqual(oipcheck("run", saved, *flags).returncode, status, saved.read_text())

    def test_a_model_that_samples_raises_no_alarm(self):
        for answers in ([1], [2], [3]), ([1], [1, 2], []):
            sampler = self.serving(*answers)
            self.ends(0, "explore", "--grpc", sampler, "--model", "m", *SEED, "--requests", "24", says="rules alone")

    def test_a_busy_server_raises_no_alarm(self):
        self.start("--fault", "status=503@20%", *SEED)
        self.ends(0, "explore", "--grpc", self.server.grpc, "--model", "unstack", *SEED, "--requests", "40")


class Sequences(GeneratedCase):
    def test_a_shared_server_has_two_open_at_most_and_none_at_the_end(self):
        opened, ids, counts, lock = set(), set(), [], threading.Lock()

        def watch(call):
            if body := body_of(call):
                flags = body["parameters"]
                with lock:
                    ids.add(flags["sequence_id"])
                    opened.add(flags["sequence_id"])
                    counts.append(len(opened))
                    if flags.get("sequence_end"):
                        opened.remove(flags["sequence_id"])

        self.explore(0, self.gateway(watch), "accumulate", "sequences")
        self.assertEqual((max(counts), opened), (2, set()))
        self.assertGreater(min(ids), 1000)

    def test_one_slot_is_enough_on_either_side(self):
        self.start_with("models: [{name: accumulate, backend: accumulate, max_batch_size: 1}]")
        flags = ("accumulate", "sequences", "--timeout", "0.5")
        self.explore(0, self.server.rest, *flags)
        statuses = self.explore(0, self.mock.rest, *flags, "--against-rest", self.server.rest, command="diff")
        self.assertEqual((statuses, self.report["cases"][0].get("caveats")), (["passed"], None))


class Causes(GeneratedCase):
    def test_a_server_that_dies_fails_the_request_that_killed_it(self):
        def mortal(kills):
            dead = threading.Event()

            def on_call(call):
                if is_inference(call) and kills(body_of(call)):
                    dead.set()
                return call.send_and_close(b"") if dead.is_set() else call.forward(self.mock.rest)

            return self.enterContext(http_server(on_call))

        # The second is the plain request, which comes before any case.
        for rows in (5, 2):

            def kills(body, rows=rows):
                return body["inputs"][0]["shape"][0] == rows

            self.explore(1, mortal(kills), "add_sub", "values", says="did not survive this request")
            self.assertIn("has stopped answering", self.report["error"])
            self.assertEqual([finding.get("rule") for finding in self.findings()], [None])
            (saved,) = self.saved()
            self.assertIn(f"shape: [{rows}, ", saved.read_text())
            self.assertEqual(oipcheck("run", saved).returncode, 0)
            self.assertNotEqual(oipcheck("run", saved, "--rest", mortal(kills)).returncode, 0)

    def test_a_dropped_connection_is_no_wrong_answer(self):
        def on_call(call):
            if is_inference(call) and body_of(call)["inputs"][0]["shape"][0] == 5:
                return call.send_and_close(b"")
            return call.forward(self.mock.rest)

        address = self.enterContext(http_server(on_call))
        # The reference is then gRPC, which the gateway does not touch.
        flags = ("--rest", address, "--grpc", self.mock.grpc, "--model", "add_sub", *SEED, "--requests", "60")
        for theme in ("values", "together"):
            self.ends(1, "explore", *flags, "--filter", f"*/{theme}/rest-json")
            self.assertEqual({finding.get("rule") for finding in self.findings()}, {"infer.ok"})

    def test_an_answer_that_changes_on_one_form_is_no_disagreement_of_forms(self):
        turns = itertools.count()

        def spoil_once(call, reply):
            # The reference gets each request first, so this is the second time that a request comes.
            if reply["outputs"][0]["shape"][0] == 5 and next(turns) == 1:
                reply["outputs"][0]["data"][0] ^= 1

        self.explore(1, self.editing(spoil_once), "add_sub", "values", says="got another answer")
        self.assertNotIn("remedy", self.said)

    def test_diff_shows_the_exchange_and_the_reply_of_the_reference(self):
        def spoil(call, reply):
            reply["outputs"][0]["data"][0] = 77

        either = {"any_of": [{}, {"error": True}]}
        flags = ("--rest", self.editing(spoil), "--against-rest", self.mock.rest, *JSON_ONLY)
        self.ends(1, "diff", self.fixture(case(expect=either)), *flags, says="unlike the reference: x  INT32 [1,2]")
        self.assertRegex(self.said, r'(?s)the reference replied:.*"data":\[1,2\].*> POST .*< HTTP 200.*\[77, 2\]')
        self.assertNotIn("alternative", self.said)
        self.assertEqual(len(self.findings()), 1)
