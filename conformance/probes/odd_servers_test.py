"""What conform makes of habits that TorchServe, Dynamo and Triton have, put in front of the mock."""

import itertools
import json

from harness.base_test import JSON_ONLY, VerdictCase, is_inference, refusal

NO_METADATA = ("--fault", "server.metadata", "--wire", "grpc-typed,grpc-raw")


def only(*patterns):
    return [f"--filter=conform/{pattern}" for pattern in patterns]


class RefusesWith503(VerdictCase):
    def refusing(self, status):
        def intercept(call):
            answer = call.forward(self.mock.rest)
            return refusal(status, "Prediction failed") if is_inference(call) and answer.status == 400 else answer

        return ("--rest", self.gateway(intercept), *JSON_ONLY, "--timeout", "0.5")

    def test_an_invalid_request_that_always_gets_503_is_a_warning(self):
        probes = ("--model", "add_sub", *only("tensor.input-count/*"))
        statuses = self.ends(0, "conform", *self.refusing(503), *probes, says="WARN error.client-fault")
        self.assertNotIn("skipped", statuses)
        self.assertIn("twice its elements got HTTP 503: Prediction failed", self.said)

    def test_a_model_that_refuses_a_size_with_503_is_still_probed(self):
        def takes_only_short_rows(call):
            return is_inference(call) and json.loads(call.body)["inputs"][0]["shape"][1] > 3 and refusal(503)

        flags = ("--rest", self.gateway(takes_only_short_rows), *JSON_ONLY, "--timeout", "0.5", "--model", "add_sub")
        self.assertEqual(self.ends(0, "conform", *flags, *only("infer.no-history/large-small-large*")), ["passed"])

    def test_a_server_that_is_busy_for_a_while_gets_no_warning(self):
        for busy in (6, 7, 8, 9):  # The retries within the timeout are fewer than that.
            turns = itertools.count()

            def intercept(call, turns=turns, busy=busy):
                return b'"FP33"' in call.body and next(turns) < busy and refusal(503)

            flags = ("--rest", self.gateway(intercept), *JSON_ONLY, "--timeout", "0.5", "--strict")
            probes = only("infer.ok/plain*", "infer.rejects-invalid/unknown-datatype*")
            self.assertEqual(self.ends(0, "conform", *flags, "--model", "add_sub", *probes), ["passed", "skipped"])

    def test_binary_tensors_that_are_not_advertised_may_get_503(self):
        def intercept(call):
            if "Inference-Header-Content-Length" in call.headers:
                return refusal(503)
            answer = call.forward(self.mock.rest)
            answer.body = answer.body.replace(b"binary_tensor_data", b"other")
            return answer

        flags = ("--rest", self.gateway(intercept), "--timeout", "0.5", "--strict", "--model", "add_sub")
        self.ends(0, "conform", *flags, *only("infer.ok/plain*"), says="the server has no binary tensors")

    def test_shared_memory_that_is_switched_off_is_waited_for_once(self):
        paths = []

        def intercept(call):
            paths.append(call.path)
            return call.path.endswith("/register") and refusal(503, "it is disabled")

        flags = ("--rest", self.gateway(intercept), "--timeout", "0.5", "--allow-shared-memory", "--model", "add_sub")
        self.ends(0, "conform", *flags, *only("infer.ok/plain*", "shm.params/*"), says="HTTP 503: it is disabled")
        registrations = [path for path in paths if path.endswith("/register")]
        self.assertGreater(len(set(registrations)), 1)
        self.assertEqual([registrations.count(path) > 1 for path in set(registrations)].count(True), 1)


class LeftoverId(VerdictCase):
    def test_the_id_of_a_failed_request_must_not_go_to_the_next(self):
        kept = []

        def intercept(call):
            answer = call.forward(self.mock.rest)
            if is_inference(call) and answer.status != 200:
                kept[:] = [json.loads(call.body).get("id")]
            elif is_inference(call) and kept:
                answer.body = {"id": kept.pop(), **json.loads(answer.body)}
            return answer

        flags = (*JSON_ONLY, "--model", "add_sub", *only("infer.no-history/id-after-a-mistake*"))
        self.assertEqual(self.ends(0, "conform", "--rest", self.mock.rest, *flags), ["passed"])
        self.ends(1, "conform", "--rest", self.gateway(intercept), *flags, says="gets that request's id")


class NoServerMetadata(VerdictCase):
    def test_the_survey_says_so(self):
        flags = (*NO_METADATA, "--model", "add_sub", *only("infer.ok/plain*"))
        self.ends(0, "conform", *flags, says="the server tells no name, version or extensions")

    def test_its_streams_are_probed(self):
        for model, rule in [("add_sub", "stream.infer"), ("unstack", "stream.final-flag")]:
            flags = (*NO_METADATA, "--model", model, *only("stream.infer/*", "stream.decoupled/*", f"{rule}/*"))
            with self.subTest(rule):
                self.assertIn("passed", self.ends(0, "conform", *flags, "--strict"))
                self.ends(1, "conform", *flags, "--strict", "--fault", rule, says=f"FAIL {rule}")

    def test_a_call_about_the_server_names_no_model(self):
        flags = ("--fault", "grpc.core-methods", "--model", "add_sub", *only("grpc.core-methods/*"))
        self.ends(1, "conform", *flags)
        self.assertRegex(self.said, r"> ServerReadyRequest \{ *\}")
