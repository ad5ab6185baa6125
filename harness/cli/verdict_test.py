"""That exit status 0 means that something was checked, and was right."""

import itertools
import json
import re

from ci.fake_servers import Answer
from ci.processes import oipcheck
from harness.base_test import JSON_ONLY, VerdictCase, X, case, is_inference, refusal
from mocks.base_test import tensor

HALF = tensor([1.5], datatype="FP16")
SECOND = [{"name": "second", "backend": "echo"}]
RANKER = """platform: "tensorrt_plan"
input {name: "q" data_type: TYPE_FP32 dims: 1} output {name: "s" data_type: TYPE_FP32 dims: 1}"""


class MissingModels(VerdictCase):
    def test_a_missing_model_fails_unless_the_user_says_otherwise(self):
        for models, expect in [(SECOND, None), ([], None), (SECOND, {"error": "invalid_argument"})]:
            with self.subTest((models, expect)):
                fixture = self.fixture(case("old"), case("new", "second", expect=expect), models=models)
                flags = ("run", fixture, *self.mock.flags, "--wire", "rest-json,grpc-raw")
                statuses = self.ends(1, *flags, says="model 'second' is not ready")
                self.assertEqual(statuses, ["passed"] * 2 + ["failed"] * 2)
                self.assertEqual(self.ends(0, *flags, "--skip-missing-models"), ["passed"] * 2 + ["skipped"] * 2)

    def test_an_optional_tensor_does_not_excuse_a_missing_model(self):
        fixture = self.fixture(case("old"), case("new", "second", [HALF]))
        self.assertEqual(self.ends(1, "run", fixture, *self.mock.flags, *JSON_ONLY), ["passed", "failed"])

    def test_the_built_in_fixtures_skip_what_the_server_lacks(self):
        self.ends(0, "run", *self.mock.flags, *JSON_ONLY, "--filter", "dtypes/integers/*", "--filter", "batching/*")
        self.assertRegex(self.said, r"\d+  model '\w+' is not ready")

    def test_a_model_that_answers_needs_no_readiness_route(self):
        only_inference = self.gateway(lambda call: not is_inference(call) and Answer(404, b""))
        fixture = self.fixture(case(), case("bad", "echo", expect={"error": True}, outputs=["absent"]))
        self.assertEqual(self.ends(0, "run", fixture, "--rest", only_inference, *JSON_ONLY), ["passed"] * 2)

    def test_waiting_is_for_the_models_of_the_chosen_cases(self):
        polls = iter(range(3))

        def route_only_models(call):
            if not call.path.startswith("/v2/models/"):
                return Answer(404, b"<html>no route</html>")
            return "/echo/" in call.path and next(polls, None) is not None and refusal(503, "loading")

        fixture = self.fixture(case("here"), case("elsewhere", "second"))
        flags = ("run", fixture, "--rest", self.gateway(route_only_models), *JSON_ONLY, "--wait-ready")
        self.assertEqual(self.ends(0, *flags, "--filter", "*/here/*"), ["passed"])
        self.ends(3, *flags, "0.2", says="model 'second' did not become ready")
        self.assertEqual(self.ends(0, *flags, "0.2", "--skip-missing-models"), ["passed", "skipped"])

    def test_no_such_model_is_no_bare_error(self):
        self.start("--quirk", "unknown-is-a-bad-request")
        calls_all_ready = self.gateway(lambda call: call.path.endswith("/ready") and Answer(200, b""))
        targets = [(), self.mock.flags, self.server.flags, ("--rest", calls_all_ready)]
        expectations = [{"error": True}, {"any_of": [{"outputs": [X]}, {"error": True}]}]
        for target, expect in itertools.product(targets, expectations):
            with self.subTest((target, expect)):
                statuses = self.ends(1, "run", self.fixture(case(model="ecko", expect=expect)), *target, says="'ecko'")
                self.assertEqual(set(statuses), {"failed"})
        self.ends(1, "run", self.fixture(case(version="7", expect={"error": True})), *self.mock.flags)
        self.ends(0, "run", self.fixture(case(model="ecko", expect={"error": "not_found"})), *self.mock.flags)

    def test_no_such_model_is_no_bare_error_on_any_of_its_routes(self):
        for tail in ("generate", "versions/1/generate", "config"):
            step = {"name": "a", "rest": {"path": f"/v2/models/ecko/{tail}"}, "expect": {"error": True}}
            self.ends(1, "run", self.fixture(step), *self.mock.flags, says="'ecko'")

    def test_a_models_own_not_found_is_a_refusal(self):
        stubs = [{"model": "m", "respond": {"error": {"class": "not_found", "message": "no such user"}}}]
        fixture = self.fixture(case(model="m", expect={"error": True}), stubs=stubs)
        self.start("--models", fixture)
        self.ends(0, "run", fixture)
        self.ends(0, "run", fixture, *self.server.flags)

    def test_a_stub_beside_a_repository_must_name_a_model(self):
        self.write("models/ranker/config.pbtxt", RANKER)
        self.write("models/ranker/1/model.plan", "")
        stub = {"model": "rankr", "respond": {"error": {"message": "no"}}}
        stubs = self.write("stubs.yaml", json.dumps({"stubs": [stub]}))
        for command in (["lint", self.folder / "models"], ["mock", "--models", self.folder / "models", "--models"]):
            self.assertRegex(self.refusal(*command, stubs), r"stubs.yaml:1:\d+: .*'rankr'; the nearest is 'ranker'")
        self.write("stubs.yaml", json.dumps({"stubs": [stub], "models": [{"name": "rankr", "backend": "stub"}]}))
        self.assertEqual(oipcheck("lint", self.folder / "models", stubs).returncode, 0)


class WhatWasChecked(VerdictCase):
    def test_each_filter_must_match(self):
        for command, good in [("run", "dtypes/integers/*"), ("list", "dtypes/*"), ("conform", "conform/health.*")]:
            self.assertIn("'dtpyes/*'", self.refusal(command, "--filter", good, "--filter", "dtpyes/*"))

    def test_each_form_that_is_named_must_have_an_address(self):
        flags = ("--rest", self.mock.rest, "--wire", "rest-json,grpc-raw")
        self.ends(2, "run", self.fixture(case()), *flags, says="--wire names grpc-raw")

    def test_an_error_under_200_is_no_success(self):
        for error in ("out of memory", {"message": "out of memory"}):
            address = self.gateway(lambda call, error=error: call.path != "/v2" and Answer(200, {"error": error}))
            paths = ["/v2/models/m/generate", "/v2/models/m/config", "/v2/health/ready", "/v2/models/m"]
            cases = [
                {"name": f"{path} {len(expect)}", "rest": {"path": path}, "expect": expect}
                for path in paths
                for expect in ({}, {"status": 200})
            ]
            statuses = self.ends(1, "run", self.fixture(*cases), "--rest", address, says="out of memory")
            self.assertEqual(statuses, ["failed"] * 8)

    def test_an_error_beside_a_result_or_pinned_by_the_step_is_a_success(self):
        for body, expect in [
            (b'{"error":"","text":"hi"}', {}),
            (b'{"error":"x"}', {"status": 200, "body": '{"error":"x"}'}),
        ]:
            address = self.gateway(lambda call, body=body: Answer(200, body))
            self.ends(
                0, "run", self.fixture({"name": "a", "rest": {"path": "/other"}, "expect": expect}), "--rest", address
            )

    def test_conform_with_no_inference_has_no_verdict(self):
        for models in (["identity"], ["add_sub", "identity"]):
            flags = ("conform", *self.mock.flags[:2], *JSON_ONLY, "--model", *models)
            self.ends(2, *flags, says="no verdict on inference: no inputs are known from the metadata; pass --sample")
        self.ends(0, *flags, "--filter", "conform/health.*")
        self.ends(1, "conform", "--model", "identity", "--fault", "health.live", *JSON_ONLY)

    def test_conform_on_a_decoupled_model_needs_a_stream(self):
        no_events = self.gateway(lambda call: "/generate" in call.path and refusal(404))
        self.ends(2, "conform", "--rest", no_events, "--model", "unstack", says="gRPC stream")
        self.ends(0, "conform", *self.mock.flags[:2], "--model", "unstack")
        self.ends(0, "conform", *self.mock.flags, "--model", "unstack")

    def test_a_probe_for_another_kind_of_model_is_no_skip(self):
        statuses = self.ends(0, "conform", *self.mock.flags, "--model", "add_sub")
        reasons = {each["reason"] for each in self.report["cases"] if each["status"] == "skipped"}
        self.assertEqual({reason for reason in reasons if not re.search("--allow-|not advertised", reason)}, set())
        self.assertEqual(len(re.findall(r"--echo .* would add up to \d+ probes", self.said)), 1)
        self.assertTrue(self.said.endswith(f"0 failed, {statuses.count('skipped')} skipped\n"))

    def test_an_output_that_varies_does_not_hide_a_fault_in_another(self):
        clock = itertools.count()

        def vary_one_output_and_spoil_classes(call):
            answer = call.forward(self.server.rest)
            if is_inference(call) and answer.status == 200 and "Inference-Header-Content-Length" not in answer.headers:
                answer.body = json.loads(answer.body)
                for output in answer.body["outputs"]:
                    if output["datatype"] == "BYTES":
                        output["data"] = ["1:0", "0:1"] * output["shape"][0]
                    elif output["name"] == "OUTPUT1" and "data" in output:
                        output["data"][0] = next(clock)
            return answer

        self.start("--fault", "shm.params", "--shared-memory")
        address = self.gateway(vary_one_output_and_spoil_classes)
        flags = ("--rest", address, *JSON_ONLY, "--model", "add_sub", "--allow-shared-memory")
        for rule in ("class.format", "shm.params"):
            with self.subTest(rule):
                self.ends(1, "conform", *flags, "--filter", f"conform/{rule}/*", says=f"FAIL {rule}")

    def test_a_warned_case_counts_as_passed(self):
        flags = ("run", self.fixture(case()), *JSON_ONLY, "--fault", "infer.model-name")
        self.assertEqual(self.ends(0, *flags, says="1 case with warnings\n1 passed, 0 failed, 0 skipped"), ["warned"])

    def test_a_theme_that_varies_nothing_is_a_skip(self):
        fixed = [{"name": "x", "data_type": "TYPE_INT32", "dims": [2]}]
        self.start_with(json.dumps({"models": [{"name": "m", "backend": "echo", "input": fixed, "output": fixed}]}))
        self.ends(0, "explore", *self.server.flags, "--model", "m", "--seed", "1", "--requests", "200")
        passed = {each["id"].split("/")[2] for each in self.report["cases"] if each["status"] == "passed"}
        self.assertEqual(passed, {"values", "envelope", "together", "invalid"})
        self.assertIn("4  no request varied its shapes", self.said)


class Forms(VerdictCase):
    def test_a_typed_request_may_get_a_raw_reply(self):
        for datatype in ("FP16", "BF16"):
            reply = {"outputs": [{**HALF, "datatype": datatype}]}
            fixture = self.fixture(case(model="m", expect=reply), stubs=[{"model": "m", "respond": reply}])
            self.assertEqual(self.ends(0, "run", fixture, "--wire", "grpc-typed"), ["passed"])

    def test_a_server_with_no_binary_tensors_skips_them_whatever_the_datatype(self):
        self.start("--quirk", "no-binary", "--quirk", "bare-minimum")
        beyond_json = [HALF, {"name": "x", "datatype": "FP32", "shape": [1], "hex": "0000c07f"}]
        for inputs in [*beyond_json, {"name": "x", "datatype": "BYTES", "shape": [1], "data": [{"hex": "ff"}]}]:
            flags = (*self.server.flags, "--wire", "rest-binary,grpc-raw")
            self.assertEqual(self.ends(0, "run", self.fixture(case(inputs=[inputs])), *flags), ["skipped", "passed"])

    def test_strict_demands_what_a_server_may_refuse(self):
        self.start("--quirk", "bare-minimum")
        for optional in (HALF, {**X, "shape": [2, 0], "data": []}, {**X, "shape": [], "data": [1]}):
            cases = [case("plain"), case("optional", inputs=[optional])]
            flags = (*self.server.flags, *JSON_ONLY)
            self.assertEqual(self.ends(0, "run", self.fixture(*cases), *flags), ["passed", "skipped"])
            self.assertEqual(self.ends(1, "run", self.fixture(*cases), *flags, "--strict"), ["passed", "failed"])
            cases[1]["strict"] = True
            self.assertEqual(self.ends(1, "run", self.fixture(*cases), *flags), ["passed", "failed"])
