"""What `diff` and `explore` make of a reference that refuses, varies or breaks."""

import itertools
import json

from ci.fake_servers import Answer
from ci.processes import oipcheck
from harness.base_test import JSON_ONLY, VerdictCase, case, is_inference, refusal
from mocks.base_test import tensor

CLOCK = itertools.count()
GENERATED = ("--model", "add_sub", "--seed", "1", "--requests", "60")


class Diff(VerdictCase):
    def diff(self, status, new, old, *arguments, says=""):
        return self.ends(status, "diff", "--rest", new, "--against-rest", old, *arguments, says=says)

    def timed(self, offset=0, datatype="INT64"):
        """add_sub or echo, with one more output that never repeats."""

        def edit(call, reply):
            reply["outputs"][0]["data"] = [value + offset for value in reply["outputs"][0]["data"]]
            reply["outputs"].append(tensor([next(CLOCK)], "took", datatype))

        return self.editing(edit)

    def test_a_refusal_by_both_passes_only_where_the_fixture_expects_it(self):
        invalid = {"outputs": ["absent"]}
        fixture = self.fixture(
            case("expected", expect={"error": True}, **invalid),
            case("unexpected", **invalid),
            case("misspelt", "ecko"),
            case("misspelt with an error", "ecko", expect={"error": True}),
            case("absent on purpose", "ecko", expect={"error": "not_found"}),
        )
        statuses = self.diff(1, self.mock.rest, self.mock.rest, fixture, *JSON_ONLY, says="both sides refuse")
        self.assertEqual(statuses, ["passed", "failed", "failed", "failed", "passed"])

    def test_two_broken_servers_do_not_agree(self):
        for answer in (refusal(500), refusal(503), Answer(200, b"{")):
            broken = self.gateway(lambda call, answer=answer: is_inference(call) and answer)
            self.diff(1, broken, broken, self.fixture(case()), *JSON_ONLY, "--timeout", "0.3")

    def test_a_form_that_only_the_reference_serves_is_a_difference(self):
        self.start("--quirk", "no-binary")
        for requests in ([self.fixture(case())], GENERATED):
            with self.subTest(requests):
                self.diff(
                    1, self.server.rest, self.mock.rest, *requests, says="the reference serves this as rest-binary"
                )
                self.diff(0, self.mock.rest, self.server.rest, *requests)
                self.diff(0, self.server.rest, self.server.rest, *requests)

    def test_an_output_that_varies_is_set_aside_by_name(self):
        for requests in ([self.fixture(case())], (*GENERATED, "--filter", "*/shapes/*")):
            with self.subTest(requests):
                flags = (self.timed(), *requests, *JSON_ONLY)
                self.assertEqual(self.diff(0, self.timed(), *flags, says="output 'took' is set aside"), ["passed"])
                self.diff(1, self.timed(datatype="INT32"), *flags, says="took  expected INT64  got INT32")
                self.diff(1, self.mock.rest, *flags, says="'took' is missing")
                self.diff(1, self.timed(offset=1), *flags)
                self.assertNotIn("took  ", self.said)

    def test_a_model_whose_outputs_all_vary_must_still_be_served(self):
        def count(call, reply):
            reply["outputs"][0]["data"][0] = next(CLOCK)

        fixture = self.fixture(case())
        self.diff(2, self.editing(count), self.editing(count), fixture, *JSON_ONLY, says="not deterministic")
        for answer in (refusal(500), refusal(404), Answer(200, b"{"), Answer(200, {"outputs": []})):
            broken = self.gateway(lambda call, answer=answer: is_inference(call) and answer)
            self.diff(1, broken, self.editing(count), fixture, *JSON_ONLY)

    def test_an_output_that_varies_in_its_last_bit_is_still_compared(self):
        def near(value):
            def edit(call, reply):
                reply["outputs"][0]["data"] = [value + next(CLOCK) % 3 * 2**-22]

            return self.editing(edit)

        fixture = self.fixture(case(inputs=[tensor([2.0], datatype="FP32")]))
        self.assertEqual(self.diff(0, near(2.0), near(2.0), fixture, *JSON_ONLY), ["passed"])
        self.diff(1, near(-3.0), near(2.0), fixture, *JSON_ONLY)

    def test_a_model_on_neither_server_meets_no_other_error(self):
        for error in ("invalid_argument", {"contains": "shape"}):
            fixture = self.fixture(case(model="ecko", expect={"error": error}))
            self.diff(1, self.mock.rest, self.mock.rest, fixture, *JSON_ONLY, says="'ecko' is not ready")

    def test_a_model_that_is_always_turned_away_has_no_verdict(self):
        busy = self.gateway(lambda call: "/add_sub/infer" in call.path and refusal(503, Retry_After=3600))
        fixture = self.fixture(case(), case("other", "add_sub"))
        self.diff(2, busy, busy, fixture, *JSON_ONLY, says="turns the request away")

    def test_a_saved_difference_leaves_the_varying_output_free(self):
        self.diff(1, self.timed(offset=1), self.timed(), self.fixture(case()), *JSON_ONLY, "--save-failures", "saved")
        self.assertIn("{name: took, datatype: INT64}", next(self.folder.glob("saved/*")).read_text())
        self.ends(0, "run", "saved", "--rest", self.timed())
        self.ends(1, "run", "saved", "--rest", self.timed(offset=1))

    def test_the_new_server_may_refuse_an_invalid_request_that_the_reference_took(self):
        def take_anything(call):
            answer = call.forward(self.mock.rest)
            if is_inference(call) and answer.status == 400:
                return Answer(200, {"model_name": "add_sub", "outputs": [tensor([0], "OUTPUT0")]})
            return answer

        lenient = self.gateway(take_anything)
        invalid = self.fixture(case(expect={"error": True}, outputs=["absent"]))
        for requests in ([invalid], (*GENERATED, "--filter", "*/invalid/*")):
            self.assertEqual(self.diff(0, self.mock.rest, lenient, *requests, *JSON_ONLY), ["passed"])
            self.diff(1, lenient, self.mock.rest, *requests, *JSON_ONLY)

    def test_a_raw_step_that_cannot_be_compared_is_not_sent(self):
        unload = {"name": "a", "rest": {"method": "POST", "path": "/v2/repository/models/echo/unload"}}
        self.diff(2, self.mock.rest, self.mock.rest, self.fixture(unload))
        self.ends(0, "run", self.fixture(case()), *self.mock.flags)


class Explore(VerdictCase):
    def test_a_fault_on_the_form_that_serves_as_the_reference_is_a_finding(self):
        for misbehave, cause in [
            (lambda call: Answer(200, b'{"model_name": "add_sub", "outputs": [{'), "infer.envelope"),
            (lambda call: call.stay_silent() or Answer(200, b""), "no complete reply"),
        ]:

            def on_many_rows(call, misbehave=misbehave):
                return is_inference(call) and b'"shape":[8,' in call.body and misbehave(call)

            flags = ("--rest", self.gateway(on_many_rows), *JSON_ONLY, "--timeout", "0.1", "--filter", "*/shapes/*")
            self.ends(1, "explore", *flags, *GENERATED[:-1], "12", "--save-failures", cause, says=cause)
            self.assertIn("the reference, as rest-json", self.said)
            self.assertEqual(oipcheck("run", self.folder / cause).returncode, 0)

    def test_a_model_that_breaks_down_on_the_way_is_a_finding(self):
        for status in (400, 500):
            turns = itertools.count()
            address = self.gateway(
                lambda call, turns=turns, status=status: is_inference(call) and next(turns) > 40 and refusal(status)
            )
            self.ends(1, "explore", "--rest", address, *JSON_ONLY, *GENERATED, says="took this request before")

    def test_sizes_that_abort_servers_need_leave(self):
        for command in (["explore"], ["diff", "--against-rest", self.mock.rest]):
            sizes = []

            def note_sizes(call, sizes=sizes):
                if is_inference(call) and "Inference-Header-Content-Length" not in call.headers:
                    sizes.extend(json.loads(call.body)["inputs"][0]["shape"])

            flags = (*command, "--rest", self.gateway(note_sizes), *JSON_ONLY, *GENERATED, "--filter", "*/invalid/*")
            self.ends(0, *flags)
            self.assertLess(max(sizes), 1000)
            self.ends(0, *flags, "--allow-crashes")
            self.assertGreater(max(sizes), 2**62)
