"""--all-models, and a request's body as --sample."""

import itertools
import json
import shlex

from ci.fake_servers import Answer
from ci.processes import EXAMPLE, TRITON_BACKENDS
from harness.base_test import JSON_ONLY, VerdictCase, X, case, refusal
from mocks.base_test import tensor

MODELS = "models: [{name: adder, backend: add_sub}, {name: blank, backend: echo}, {name: more, backend: add_sub}]"
PLAIN = ("--filter", "conform/infer.ok/plain*")
VALUES = ("--filter", "*/values/*", "--requests", "20", "--seed", "1")
BODY = json.dumps({"id": "7", "inputs": [X]}, indent=2)


class AllModels(VerdictCase):
    def listing(self, *entries, intercept=lambda call: None):
        index = Answer(200, [{"name": name, "state": state} for name, state in entries])
        return self.gateway(lambda call: index if call.path.endswith("/index") else intercept(call))

    def passed(self):
        return " ".join(each["id"] for each in self.report["cases"] if each["status"] == "passed")

    def test_a_model_that_needs_a_sample_leaves_the_others_checked(self):
        self.start_with(MODELS)
        sample = ("--sample", self.fixture(case(model="blank")))
        for address in (("--rest", self.server.rest), ("--grpc", self.server.grpc)):
            against = (address[0].replace("--", "--against-"), address[1])
            for command in (("conform", *PLAIN), ("explore", *VALUES), ("diff", *VALUES, *against)):
                with self.subTest((address[0], command[0])):
                    self.ends(2, *command, *address, "--all-models", says="no verdict on model 'blank'")
                    self.assertRegex(self.passed(), "adder.*more")
                    self.ends(0, *command, *address, "--all-models", *sample)
                    self.assertIn("blank", self.passed())

    def test_only_ready_models_are_taken(self):
        entries = [("add_sub", "READY"), ("add_sub", "READY"), ("echo", "UNAVAILABLE"), ("absent", "")]
        address = self.listing(*entries, ("fp32_identity", "State.READY"))
        self.ends(0, "explore", "--rest", address, *JSON_ONLY, "--all-models", *VALUES)
        self.assertEqual(self.passed(), "explore/add_sub/values/rest-json explore/fp32_identity/values/rest-json")

    def test_without_an_index_or_a_ready_model_the_user_must_name_one(self):
        no_index = self.gateway(lambda call: call.path.endswith("/index") and refusal(404))
        for address in (no_index, self.listing(("echo", "LOADING"))):
            for command in ("conform", "explore"):
                self.ends(2, command, "--rest", address, "--all-models", says="use --model")
        self.assertIn("excludes", self.refusal("conform", "--all-models", "--model", "echo"))

    def test_a_model_that_gets_no_request_has_no_verdict(self):
        flags = ("--rest", self.listing(("add_sub", "READY"), ("unstack", "READY")), "--all-models")
        self.ends(2, "conform", *flags, *PLAIN, says="no verdict on model 'unstack'")
        self.ends(2, "explore", *flags, *VALUES, says="pass --grpc")
        self.ends(2, "explore", "--all-models", "--requests", "1", says="raise --requests")

    def test_diff_notices_a_model_that_only_the_reference_has(self):
        old = self.listing(("add_sub", "READY"), ("fp32_identity", "READY"))
        flags = ("diff", "--rest", self.listing(("add_sub", "READY")), "--against-rest", old, "--all-models", *VALUES)
        self.ends(2, *flags, says="'fp32_identity': only the reference serves it")
        self.ends(0, *flags, "--skip-missing-models")

    def test_diff_has_no_verdict_on_a_model_that_never_repeats_itself(self):
        clock = itertools.count()

        def tick(call, reply):
            if "/add_sub/" in call.path:
                reply["outputs"] = [tensor([next(clock)], output["name"]) for output in reply["outputs"]]

        ticking = self.editing(tick)
        address = self.listing(
            ("add_sub", "READY"), ("fp32_identity", "READY"), intercept=lambda call: call.forward(ticking)
        )
        flags = ("--rest", address, "--against-rest", address, *JSON_ONLY, "--all-models", *VALUES)
        self.ends(2, "diff", *flags, says="no verdict on model 'add_sub'")

    def test_a_rerun_line_repeats_the_failure(self):
        def garbled(call):
            """One form still works, or else `explore` would have no plain request."""
            return "/add_sub/infer" in call.path and b'"data"' in call.body and Answer(200, b"{")

        address = self.listing(("add_sub", "READY"), ("echo", "READY"), intercept=garbled)
        for command in (("conform", *PLAIN), ("explore", *VALUES)):
            self.ends(1, *command, "--rest", address, "--all-models")
            rerun = next(each["rerun"] for each in self.report["cases"] if each["status"] == "failed")
            self.assertEqual(self.ends(1, *shlex.split(rerun)[1:]), ["failed"])

    def test_with_no_address_it_takes_the_built_in_models(self):
        self.ends(0, "conform", "--all-models", *PLAIN, "--filter", "conform/stream.decoupled/on-the-stream*")
        self.assertIn("[content_types]", self.passed())
        self.ends(0, "explore", "--all-models", "--filter", "*/values/grpc-raw", "--requests", "20", "--seed", "1")
        self.assertIn("/content_types/", self.passed())


class RequestBody(VerdictCase):
    def conform(self, status, text, *flags, name="body.json", says=""):
        sample = ("--model", "identity", "--sample", self.write(name, text))
        return self.ends(status, "conform", "--rest", self.mock.rest, *sample, *PLAIN, *flags, says=says)

    def test_each_command_takes_it(self):
        self.conform(0, BODY, says="inputs from the sample: 'x' INT32 [1,2]")
        flags = ("--rest", self.mock.rest, "--model", "identity", "--sample", "body.json", *VALUES)
        self.assertEqual(self.ends(0, "explore", *flags), ["passed"] * 2)
        self.assertEqual(self.ends(0, "diff", *flags, "--against-rest", self.mock.rest), ["passed"] * 2)

    def test_a_backend_takes_it(self):
        library = ("--library", TRITON_BACKENDS / "libtriton_example.so", "--config", EXAMPLE / "config.pbtxt")
        for name, status in (("INPUT", 0), ("absent", 2)):
            body = self.write("body.json", json.dumps({"inputs": [{**X, "name": name, "datatype": "INT32"}]}))
            self.ends(status, "conform", *library, "--sample", body, "--shard", "1/100")

    def test_a_byte_order_mark_and_crlf_change_nothing(self):
        def from_windows(text):
            return "\ufeff" + text.replace("\n", "\r\n")

        self.conform(0, from_windows(BODY), name="body.txt")
        for text in (BODY.replace('"7",', '"7"'), from_windows(BODY.replace('"7",', '"7"'))):
            self.conform(2, text, says="body.json:3:3: error: invalid JSON: Missing a comma")

    def test_an_error_has_its_place_and_cause(self):
        for text, says in [
            (BODY.replace("INT32", "INT33"), "body.json:5:7: error: input 'x': unknown datatype 'INT33'"),
            (json.dumps({"inputs": [{**X, "shape": [3]}]}), "body.json:1:14: error: input 'x': "),
            (json.dumps({"inputs": [X, X]}), "an earlier input has the same name"),
            (json.dumps({"outputs": [X]}), "body.json:1:1: error: 'inputs' is missing"),
            ('{"inputs": []}', "'inputs' is empty"),
            ("", "body.json:1:1: error: invalid JSON"),
            (BODY.encode("utf-16"), "save it as UTF-8"),
        ]:
            self.conform(2, text, says=says)

    def test_it_is_for_one_model(self):
        self.conform(2, BODY, "--model", "echo", says="names no model")

    def test_a_fixture_in_json_is_still_a_fixture(self):
        self.conform(0, json.dumps({"cases": [case()]}))
