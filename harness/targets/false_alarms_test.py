"""That a server which is busy, far away or merely unusual is accused of nothing."""

import itertools
import json
import struct

from ci.fake_servers import Answer
from harness.base_test import JSON_ONLY, VerdictCase, case, is_inference, refusal
from mocks.base_test import tensor

ONE_SLOT = """models: [{name: sum, backend: accumulate, max_batch_size: 1,
                        sequence_batching: {max_sequence_idle_microseconds: 3600000000}}]"""
FIVE = tensor([5], "INPUT", shape=[1, 1])
SOME_PROBES = ("--model", "add_sub", "--filter", "conform/infer.id-echo/*", "--filter", "conform/*.metadata/*")
EXPLORE = ("--model", "add_sub", "--seed", "1", "--requests", "20")


def step(expect=None, **parameters):
    request = case(model="sum", inputs=[FIVE], expect=expect, parameters={"sequence_id": 1, **parameters})
    del request["name"]
    return request


class Leftovers(VerdictCase):
    def test_a_case_ends_the_sequences_that_it_leaves_open(self):
        wrong = step({"outputs": [{**FIVE, "name": "OUTPUT", "data": [6]}]}, sequence_start=True)
        raw = {"parameters": {"sequence_id": 9, "sequence_start": True}, "inputs": [FIVE]}
        self.start_with(ONE_SLOT)
        for first, status in [
            ({"steps": [wrong, step(sequence_end=True)]}, "failed"),
            (step(sequence_start=True), "passed"),
            ({"stream": [wrong]}, "failed"),
            ({"rest": {"model": "sum", "body": json.dumps(raw)}, "expect": {"status": 400}}, "failed"),
        ]:
            with self.subTest(first):
                whole = {"name": "whole", **step(sequence_start=True, sequence_end=True)}
                flags = (self.fixture({"name": "first", **first}, whole), *self.server.flags, "--timeout", "2")
                statuses = self.ends(int(status == "failed"), "run", *flags)
                self.assertEqual((set(statuses[:-4]), statuses[-4:]), ({status}, ["passed"] * 4))

    def test_a_probe_ends_its_sequence_when_it_fails(self):
        self.start_with(ONE_SLOT)
        middle = b'"sequence_end":false,"sequence_id":'

        def spoil_the_middle(call):
            return middle in call.body and b'"sequence_start":false' in call.body and refusal(500)

        flags = ("--rest", self.gateway(spoil_the_middle, self.server), *JSON_ONLY, "--timeout", "2")
        self.ends(1, "conform", *flags, "--model", "sum", "--filter", "conform/sequence.params/*")
        self.ends(0, "run", self.fixture({"name": "a", **step(sequence_start=True, sequence_end=True)}), *flags)

    def test_a_case_unregisters_the_regions_that_it_leaves(self):
        paths = []
        region = "/v2/systemsharedmemory/region/mine/"
        address = self.gateway(lambda call: paths.append(call.path) or (region in call.path and Answer(200, b"")))
        steps = [{"rest": {"path": region + "register", "body": "{}"}}, {"rest": {"path": "/absent"}}]
        self.ends(1, "run", self.fixture({"name": "a", "steps": steps}), "--rest", address, "--allow-shared-memory")
        self.assertEqual(paths[-2:], ["/absent", region + "unregister"])


class GrpcErrors(VerdictCase):
    def test_an_error_is_the_servers_own_whatever_its_words(self):
        words = [
            "Broken pipe",
            "Socket closed",
            "failed to connect to all addresses",
            "Received RST_STREAM with error code 2",
        ]
        errors = list(itertools.product(["internal", "unavailable"], words))
        stubs = [
            {"model": f"m{n}", "respond": {"error": {"class": kind, "message": text}}}
            for n, (kind, text) in enumerate(errors)
        ]
        cases = [case(f"m{n}", f"m{n}", expect={"error": kind}) for n, (kind, _) in enumerate(errors)]
        fixture = self.fixture(*cases, stubs=stubs)
        self.start("--models", fixture)
        self.assertEqual(self.ends(0, "run", fixture, "--grpc", self.server.grpc, "--wire", "grpc-raw"), ["passed"] * 8)

    def test_an_immediate_deadline_or_cancellation_is_an_answer(self):
        for status in ("DEADLINE_EXCEEDED", "CANCELLED"):
            flags = ("--wire", "grpc-raw", "--fault", f"status={status}")
            self.ends(0, "run", self.fixture(case(expect={"error": True})), *flags)
            self.ends(1, "run", self.fixture(case()), *flags, says=f"expected success, got gRPC {status}")

    def test_an_address_that_is_no_inference_server_is_named(self):
        web_site = self.gateway(lambda call: Answer(404, b"<html>Not Found</html>", {"Content-Type": "text/html"}))
        unimplemented = {"status": "UNIMPLEMENTED", "body": "unknown service"}
        steps = [
            {"grpc": {"method": method, "body": {"hex": "0a046563686f"}}, "seen": unimplemented}
            for method in ("ModelReady", "ModelMetadata", "ModelInfer")
        ]
        self.start("--replay", self.fixture({"name": "a", "steps": steps}, name="replay.yaml"))
        for flags, cause in [(("--rest", web_site), "an HTML page"), (("--grpc", self.server.grpc), "has no service")]:
            self.ends(2, "conform", *flags, "--model", "echo", says=cause)
            self.assertNotIn("is not ready", self.said)
            self.ends(1, "run", self.fixture(case(expect={"error": True})), *flags, says=cause)
            self.assertNotIn("is not ready", self.said)


class TurnedAway(VerdictCase):
    def every_other(self, answer):
        turns = itertools.count()
        return self.gateway(lambda call: is_inference(call) and next(turns) % 2 == 0 and answer)

    def commands(self, address, *more):
        flags = ("--rest", address, *JSON_ONLY, "--strict", *more)
        yield "conform", *flags, *SOME_PROBES
        yield "explore", *flags, *EXPLORE, "--filter", "*/shapes/*"
        yield "diff", *flags, self.fixture(case()), "--against-rest", self.mock.rest

    def test_a_busy_server_is_tried_again(self):
        for answer in (refusal(429), Answer(503, b"<html>busy</html>")):
            for command in self.commands(self.every_other(answer)):
                with self.subTest((answer.status, command[0])):
                    self.assertEqual(set(self.ends(0, *command)), {"passed"})

    def test_shedding_by_chance_raises_nothing_on_any_form(self):
        self.start("--fault", "status=503@20%", "--seed", "1")
        filters = ("--filter", "conform/stream.*", "--filter", "conform/infer.rejects-invalid/unknown*")
        self.ends(0, "conform", *self.server.flags, "--model", "add_sub", "unstack", "--strict", *filters)

    def test_a_request_that_is_always_turned_away_is_a_skip(self):
        for answer in (refusal(413), refusal(503), refusal(429, Retry_After=3600)):
            address = self.gateway(lambda call, answer=answer: b'"id":"0042"' in call.body and answer)
            flags = ("--rest", address, *JSON_ONLY, "--strict", "--timeout", "0.5")
            statuses = self.ends(
                0, "conform", *flags, *SOME_PROBES, says=f"turns the request away (HTTP {answer.status})"
            )
            self.assertEqual(statuses.count("skipped"), 1)

    def test_a_refusal_that_lasts_is_a_finding(self):
        for before in (0, 30):
            for index in range(2 if before else 1):
                turns = itertools.count()
                address = self.gateway(
                    lambda call, turns=turns, before=before: (
                        is_inference(call) and next(turns) >= before and refusal(503)
                    )
                )
                command = [("conform", "--model", "add_sub"), ("explore", *EXPLORE)][index]
                with self.subTest((before, command[0])):
                    self.ends(1, *command, "--rest", address, *JSON_ONLY, "--timeout", "0.5", says="holds nothing open")
                    self.assertEqual(
                        {each["rule"] for case in self.report["cases"] for each in case["findings"]}, {"infer.ok"}
                    )

    def test_a_quota_that_runs_out_leaves_no_verdict(self):
        for command in (("conform", "--model", "add_sub"), ("explore", *EXPLORE)):
            turns = itertools.count()
            address = self.gateway(
                lambda call, turns=turns: is_inference(call) and next(turns) >= 30 and refusal(429, Retry_After=3600)
            )
            self.ends(2, *command, "--rest", address, *JSON_ONLY, says="asks for a longer pause")

    def test_run_tries_again_only_when_told_and_only_what_must_succeed(self):
        told = refusal(429, Retry_After=0)
        self.ends(0, "run", self.fixture(case()), "--rest", self.every_other(told), *JSON_ONLY)
        self.ends(1, "run", self.fixture(case()), "--rest", self.every_other(refusal(429)), *JSON_ONLY, says="HTTP 429")
        expects_it = {"name": "a", "rest": {"model": "echo", "body": "{}"}, "expect": {"status": 429}}
        self.ends(0, "run", self.fixture(expects_it), "--rest", self.every_other(told))
        always = self.gateway(lambda call: is_inference(call) and told)
        self.ends(1, "run", self.fixture(case()), "--rest", always, *JSON_ONLY, "--timeout", "0.5", says="HTTP 429")


class LegalServers(VerdictCase):
    def test_every_command_follows_a_redirect_unless_a_step_expects_it(self):
        def moved(call):
            if not call.path.startswith("/new"):
                return Answer(308, b"", {"Location": "/new" + call.path})
            call.path = call.path.removeprefix("/new")
            return None

        flags = ("--rest", self.gateway(moved))
        raw = [{"name": str(status), "rest": {"path": "/v2"}, "expect": {"status": status}} for status in (200, 308)]
        self.assertEqual(self.ends(0, "run", self.fixture(case(), *raw), *flags), ["passed"] * 4)
        self.ends(0, "explore", *flags, *EXPLORE)
        self.ends(0, "diff", self.fixture(case()), *flags, "--against-rest", flags[1])

    def test_a_server_may_demand_a_version_of_any_spelling(self):
        def demand(call):
            if "/models/add_sub" not in call.path or call.path.endswith("/add_sub/ready"):
                return None
            if "/versions/v10" not in call.path:
                return refusal(404 if "/versions/" in call.path else 400, "name a version")
            call.path = call.path.replace("/versions/v10", "/versions/1")
            answer = call.forward(self.mock.rest)
            answer.body = answer.body.replace(b'["1"]', b'["v10"]').replace(b'version":"1"', b'version":"v10"')
            return answer

        bare = Answer(200, {"name": "strict", "version": "1", "extensions": []})
        address = self.gateway(lambda call: bare if call.path == "/v2" else demand(call))
        flags = ("--rest", address, *JSON_ONLY, "--model", "add_sub")
        self.assertNotIn("failed", self.ends(2, "conform", *flags, says="--model-version"))
        self.ends(2, "explore", *flags, says="--model-version")
        self.ends(0, "conform", *flags, "--model-version", "v10", "--wait-ready")
        self.assertIn("conform/infer.ok/plain[add_sub]/rest-json", [each["id"] for each in self.report["cases"]])
        self.ends(0, "explore", *flags, "--model-version", "v10", *EXPLORE[2:])

    def test_a_server_may_have_integer_sequence_ids_only(self):
        self.start("--profile", "triton")
        address = self.gateway(lambda call: b'"sequence_id":"' in call.body and refusal(400), self.server)
        flags = ("--rest", address, "--model", "add_sub", "accumulate", "--filter", "conform/sequence.*", "--strict")
        self.assertIn("passed", self.ends(0, "conform", *flags))

    def test_a_server_may_have_its_own_names_for_states(self):
        def listing(*entries):
            index = Answer(200, [{"name": name, "state": state} for name, state in entries])
            address = self.gateway(lambda call: call.path.endswith("/index") and index)
            return "conform", "--rest", address, "--model", "add_sub", "--filter", "conform/repo.index/*"

        self.ends(0, *listing(("add_sub", "ModelAvailable")))
        self.ends(1, *listing(("add_sub", "ModelAvailable"), ("other", "ModelFailed")), says="'other' is 'ModelFailed'")

    def test_replicas_may_differ_in_the_last_bit(self):
        def nudged_by(steps):
            def edit(call, reply):
                for output in (each for each in reply["outputs"] if each["datatype"] == "FP32"):
                    bits = (struct.unpack("<i", struct.pack("<f", value))[0] + steps for value in output["data"])
                    output["data"] = [struct.unpack("<f", struct.pack("<i", each))[0] for each in bits]

            rest = ("--rest", self.editing(edit), "--grpc", self.mock.grpc)
            return "conform", *rest, "--model", "fp32_identity", "--filter", "conform/forms.agree/*/rest-json"

        self.assertEqual(set(self.ends(0, *nudged_by(1))), {"passed"})
        self.ends(1, *nudged_by(8))
