"""`oipcheck conform` as people use it. catalogue_test.py has the rules themselves."""

import itertools
import json
import random
import tempfile
import threading
import time
import unittest
from pathlib import Path

from ci.fake_servers import Answer, http_server
from ci.processes import conform_with_report, mock, oipcheck

CUT_ID = ["--fault", "infer.id-echo:cut-at-nul", "--model", "add_sub"]


def rules_with(report, verdict):
    return {rule["id"] for rule in report["rules"] if verdict in rule["wires"].values()}


def is_inference(call):
    return call.path.endswith("/infer")


class ConformTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.mock = cls.enterClassContext(mock())

    def saved(self, document):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "file.yaml")
        path.write_text(json.dumps(document))
        return path

    def behind(self, on_call, *flags):
        return conform_with_report("--rest", self.enterContext(http_server(on_call)), "--wire", "rest-json", *flags)

    def with_reply_edited(self, edit, *flags):
        """Runs against add_sub, with `edit(call, reply)` applied to each JSON reply."""

        def on_call(call):
            # Classes would have to follow the edit, so this server has none.
            if call.path == "/v2":
                return Answer(200, {"name": "edited", "version": "1", "extensions": []})
            if b"classification" in call.body:
                return Answer(400, {"error": "no classes"})
            del call.headers["Accept-Encoding"]  # A compressed reply would escape the edit.
            answer = call.forward(self.mock.rest)
            if is_inference(call) and answer.is_plain_json():
                answer.body = json.loads(answer.body)
                edit(call, answer.body)
            return answer

        return self.behind(on_call, "--model", "add_sub", "--strict", *flags)

    def with_outputs_edited(self, edit):
        """`edit(call, data)` gives the first output's values."""
        return self.with_reply_edited(
            lambda call, reply: reply["outputs"][0].update(data=edit(call, reply["outputs"][0]["data"]))
        )

    def test_one_transport_is_enough(self):
        for flags, wires in [
            (self.mock.flags[:2], {"rest-json", "rest-binary"}),
            (self.mock.flags[2:], {"grpc-typed", "grpc-raw"}),
        ]:
            result, report = conform_with_report(*flags, "--model", "add_sub", "--strict")
            self.assertEqual(result.returncode, 0, result.stdout)
            self.assertEqual({case["wire"] for case in report["cases"]}, wires)
            self.assertIn("infer.isolated", rules_with(report, "passed"))

    def test_a_slip_of_the_user_is_no_verdict_on_the_server(self):
        for flags, cause in [
            (["--model", "absent"], "model 'absent' is not ready"),
            ([], "name a model with --model"),
            (
                ["--model", "echo", "--sample", self.saved({"cases": [{"name": "a", "rest": {"path": "/v2"}}]})],
                "no 'infer'",
            ),
            (["--model", "echo", "--filter", "none"], "nothing ran"),
        ]:
            result = oipcheck("conform", *self.mock.flags, *flags)
            self.assertEqual(result.returncode, 2, result.stdout)
            self.assertIn(cause, result.stderr)

    def test_a_sample_stands_in_for_empty_metadata(self):
        result, report = conform_with_report(*self.mock.flags, "--model", "identity")
        self.assertIn("no inference is checked", result.stdout)
        self.assertNotIn("infer.ok", rules_with(report, "passed"))

        request = {"model": "identity", "inputs": [{"name": "x", "datatype": "FP32", "shape": [2], "data": [1, 2]}]}
        sample = self.saved({"cases": [{"name": "a", "infer": request}]})
        result, report = conform_with_report(*self.mock.flags, "--model", "identity", "--sample", sample, "--strict")
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertLessEqual({"infer.ok", "forms.agree", "infer.isolated"}, rules_with(report, "passed"))

    def test_a_model_that_refuses_everything_gets_no_pass(self):
        for status in (400, 500):
            refusal = Answer(status, {"error": "no"})
            address = self.enterContext(
                http_server(
                    lambda call, refusal=refusal: refusal if is_inference(call) else call.forward(self.mock.rest)
                )
            )
            flags = ["--rest", address, "--model", "add_sub"]
            result, report = conform_with_report(*flags)
            self.assertEqual(result.returncode, 2, result.stdout)
            self.assertIn("no verdict on inference", report["error"])
            self.assertEqual(oipcheck("conform", *flags, "--filter", "conform/health.*").returncode, 0)

    def test_a_warning_fails_only_under_strict(self):
        flags = ["--fault", "infer.model-name", "--model", "add_sub", "--filter", "conform/infer.model-name/*"]
        self.assertEqual([oipcheck("conform", *flags, *more).returncode for more in ([], ["--strict"])], [0, 1])

    def test_a_model_that_is_not_deterministic_raises_nothing(self):
        chance, turns = random.Random(1), itertools.count()
        for name, edit in {
            "noise": lambda call, data: [chance.randrange(1 << 30) for _ in data],
            "a coin": lambda call, data: [chance.randrange(2)] * len(data),
            "rare noise": lambda call, data: [value + (chance.random() < 0.05) for value in data],
            "turns": lambda call, data: [next(turns) % 2] * len(data),
        }.items():
            with self.subTest(name):
                result, report = self.with_outputs_edited(edit)
                self.assertEqual(result.returncode, 0, result.stdout)
                self.assertIn("infer.ok", rules_with(report, "passed"))

    def test_a_layout_that_changes_the_answer_is_found_without_an_echo(self):
        _, report = self.with_outputs_edited(lambda call, data: [value + (b"[[" in call.body) for value in data])
        self.assertEqual(rules_with(report, "failed"), {"tensor.nested-input"})

    def test_a_server_that_sheds_load_raises_nothing(self):
        def on_call(call):
            return Answer(429, {"error": "later"}) if b"caller-3" in call.body else call.forward(self.mock.rest)

        result = oipcheck(
            "conform", "--rest", self.enterContext(http_server(on_call)), "--model", "add_sub", "--strict"
        )
        self.assertEqual(result.returncode, 0, result.stdout)

    def test_a_sample_that_no_form_can_run_gets_no_pass(self):
        request = {"model": "echo", "inputs": [{"name": "x", "datatype": "FP16", "shape": [1], "data": [1]}]}
        result, _ = self.behind(
            lambda call: Answer(500, {"error": "broken"}) if is_inference(call) else call.forward(self.mock.rest),
            *["--model", "echo", "--sample", self.saved({"cases": [{"name": "a", "infer": request}]})],
        )
        self.assertEqual(result.returncode, 2, result.stdout)
        self.assertIn("broken", result.stdout)

    def test_an_id_that_is_lost_only_at_times_is_found(self):
        for when in (lambda call: b'"outputs"' in call.body, lambda call: "/versions/" in call.path):
            _, report = self.with_reply_edited(lambda call, reply, when=when: when(call) and reply.pop("id", None))
            self.assertEqual(rules_with(report, "failed"), {"infer.id-echo"})

    def test_a_crash_is_no_refusal(self):
        def on_call(call):
            crashes = b'"shape":[3,' in call.body
            return Answer(500, {"error": "crash"}) if crashes else call.forward(self.mock.rest)

        result, report = self.behind(on_call, "--model", "add_sub", "--filter", "conform/tensor.count/*")
        self.assertEqual((result.returncode, rules_with(report, "warned")), (0, {"error.client-fault"}))

    def test_a_sign_that_one_form_loses_is_found_without_an_echo(self):
        def on_call(call):
            call.body = call.body.replace(b"-0.25", b" 0.25")
            return call.forward(self.mock.rest)

        flags = ["--rest", self.enterContext(http_server(on_call)), *self.mock.flags[2:]]
        _, report = conform_with_report(*flags, "--model", "fp32_identity", "--filter", "conform/forms.agree/*")
        self.assertEqual(rules_with(report, "failed"), {"forms.agree"})

    def test_a_noisy_output_hides_no_crossed_callers(self):
        noise, first, under_way = itertools.count(), [], []

        def edit(call, reply):
            if b"caller-" in call.body:
                first.append(reply["outputs"][0])
                under_way.append(call)
                time.sleep(0.002)  # As a model takes its time, so that callers overlap.
                if len(under_way) > 1:
                    reply["outputs"][0] = first[0]
                under_way.remove(call)
            reply["outputs"][1]["data"] = [next(noise)] * len(reply["outputs"][1]["data"])

        result, _ = self.with_reply_edited(edit, "--filter", "conform/infer.isolated/*")
        self.assertIn("got the outputs of caller-0", result.stdout)

    def test_a_server_that_attends_to_one_connection_at_a_time_raises_nothing(self):
        turn = threading.Lock()

        def on_call(call):
            if "finish" not in vars(call):
                turn.acquire()
                call.finish = turn.release
            return call.forward(self.mock.rest)

        result, report = self.behind(on_call, "--model", "add_sub", "--filter", "conform/infer.isolated/*")
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertIn("infer.isolated", rules_with(report, "passed"))

    def test_a_model_that_gets_stuck_fails_once(self):
        calls = itertools.count()

        def on_call(call):
            return call.stay_silent() if call.body and next(calls) > 5 else call.forward(self.mock.rest)

        result, report = self.behind(on_call, "--model", "add_sub", "--timeout", "1")
        self.assertEqual((result.returncode, rules_with(report, "failed")), (1, {"server.survives"}), result.stdout)
        self.assertIn("has stopped answering", result.stdout)

    def with_known(self, entry, *flags):
        known = self.saved({"known_failures": [{"reason": "reported", **entry}]})
        return oipcheck("conform", *flags, "--known-failures", known)

    def test_a_known_failure_excuses_only_what_it_names(self):
        broad = {"pattern": "conform/*", "rule": "infer.id-echo"}
        for entry, more, status in [
            ({"pattern": "conform/infer.id-echo/nul[*"}, [], 0),
            (broad, [], 0),
            (broad, ["--fault", "infer.outputs-requested"], 1),
            ({**broad, "contains": "another symptom"}, [], 1),
        ]:
            with self.subTest((entry, more)):
                self.assertEqual(self.with_known(entry, *CUT_ID, *more).returncode, status)

    def test_a_known_failure_cannot_go_stale(self):
        for entry, cause in [
            ({"pattern": "conform/infer.id-echo/*"}, "the case passes"),
            ({"pattern": "conform/*", "rule": "infer.envelope"}, "no case that it matches breaks infer.envelope"),
            ({"pattern": "conform/renamed/*"}, "matches no case"),
        ]:
            with self.subTest(cause):
                result = self.with_known(entry, *CUT_ID)
                self.assertEqual(result.returncode, 1)
                self.assertIn(cause, result.stdout)

    def test_a_filter_makes_no_known_failure_stale(self):
        entry = {"pattern": "conform/*", "rule": "infer.id-echo"}
        self.assertEqual(self.with_known(entry, *CUT_ID, "--filter", "conform/infer.id-echo/unicode*").returncode, 0)
