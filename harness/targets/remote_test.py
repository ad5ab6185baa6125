"""`oipcheck run` against other servers, most of them badly behaved. All are on loopback."""

import functools
import json
import select
import socket
import struct
import tempfile
import threading
import unittest
import urllib.parse
from pathlib import Path
from xml.etree import ElementTree

from ci.fake_servers import Answer, Call, http_server, relay
from ci.processes import mock, oipcheck, run_with_report

TENSOR = {"name": "x", "datatype": "INT8", "shape": [1], "data": [1]}
SHORT_TIMEOUT = ("--timeout", "1")


def echo_case(name, expect=None, tensor=TENSOR, **request):
    infer = {"model": "echo", "inputs": [tensor], **request}
    return {"name": name, "infer": infer, "expect": expect or {"outputs": [tensor]}}


def echo(call, **fields):
    if "Inference-Header-Content-Length" in call.headers:
        return Answer(400, {"error": "not JSON"})
    request = json.loads(call.body)
    model = urllib.parse.unquote(call.path.split("/models/")[1].split("/")[0])
    return Answer(200, {"model_name": model, "id": request.get("id"), "outputs": request["inputs"], **fields})


class RemoteTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def rest(self, on_infer=echo, extensions=(), wire="rest-json"):
        """The flags for a server that is healthy and takes only JSON."""
        self.seen = []

        def on_call(call):
            self.seen.append((call.path, call.body))
            if call.command == "POST":
                return on_infer(call)
            return Answer(404 if "/absent/" in call.path else 200, {"extensions": extensions})

        return ["--rest", self.enterContext(http_server(on_call)), "--wire", wire]

    def run_cases(self, cases, *flags):
        (self.folder / "cases.yaml").write_text(json.dumps({"cases": cases}))
        result, report = run_with_report(self.folder / "cases.yaml", *flags)
        self.result, self.cases = result, report["cases"]
        return result.returncode, [case["status"] for case in self.cases]

    def posted(self):
        return [(path, json.loads(body)) for path, body in self.seen if body]

    def test_a_bad_fixture_sends_nothing(self):
        self.assertEqual(self.run_cases([echo_case("good"), {"name": "bad"}], *self.rest()), (2, []))
        self.assertEqual(self.seen, [])

    def test_a_dead_server(self):
        with socket.socket() as reserved:
            reserved.bind(("127.0.0.1", 0))
            for flag in ("--rest", "--grpc"):
                result = oipcheck("run", "fixtures/state", flag, f"127.0.0.1:{reserved.getsockname()[1]}")
                self.assertEqual(result.returncode, 3)
                self.assertIn("unreachable: cannot connect", result.stderr)

    def test_a_silent_server_costs_one_timeout(self):
        for flag in ("--rest", "--grpc"):
            with socket.create_server(("127.0.0.1", 0)) as listener:
                result = oipcheck(
                    "run", "fixtures/state", flag, f"127.0.0.1:{listener.getsockname()[1]}", *SHORT_TIMEOUT
                )
                self.assertEqual(result.returncode, 3)
                self.assertIn("no complete reply within 1 s", result.stderr)
                listener.accept()[0].close()
                self.assertEqual(select.select([listener], [], [], 0)[0], [], "a second connection came")

    def test_the_run_goes_on_after_one_request_hangs(self):
        flags = self.rest(lambda call: call.stay_silent() if b"hang" in call.body else echo(call))
        cases = [echo_case("a", {"error": True}, id="hang"), echo_case("b")]
        self.assertEqual(self.run_cases(cases, *flags, *SHORT_TIMEOUT), (1, ["failed", "passed"]))

    def test_the_run_ends_when_a_healthy_looking_server_answers_nothing(self):
        outcome = self.run_cases([echo_case(str(n)) for n in range(5)], *self.rest(Call.stay_silent), *SHORT_TIMEOUT)
        self.assertEqual(outcome, (3, ["failed"] * 3 + ["skipped"] * 2))

    def test_only_a_refusal_satisfies_an_expected_error(self):
        for on_infer, cause in [
            (lambda call: call.send_and_close(b""), "dropped"),
            (lambda call: call.send_and_close(b"HTTP/1.1 400 Bad\r\nContent-Length: 9\r\n\r\n{}"), "dropped"),
            (lambda call: call.send_and_close(b"SSH-2.0\r\n\r\n"), "not valid HTTP"),
            (lambda call: Answer(504, b"gateway timeout"), "HTTP 504"),
            (lambda call: Answer(429, {"error": "slow down"}), "HTTP 429"),
            (lambda call: Answer(401, {"error": "who?"}), "HTTP 401"),
            (lambda call: Answer(403, {"error": "not you"}), "HTTP 403"),
            (lambda call: Answer(307, b"", {"Location": "/elsewhere"}), "HTTP 307"),
            (lambda call: Answer(200, {"error": "hidden"}), "got success"),
        ]:
            with self.subTest(cause):
                self.assertEqual(
                    self.run_cases([echo_case("a", {"error": True})], *self.rest(on_infer)), (1, ["failed"])
                )
                self.assertIn(cause, self.cases[0]["findings"][0]["message"])

    def test_a_lost_grpc_connection_is_not_a_refusal(self):
        def reset(peer):
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            peer.close()

        def stay_silent(peer):
            while peer.recv(65536):
                pass

        def at_the_trigger(action):
            return lambda peer, data: b"trigger" in data and (action(peer) or True)

        upstream = self.enterContext(mock()).grpc
        for on_trigger, cause in [
            (lambda peer: None, "dropped"),
            (reset, "dropped"),
            (lambda peer: peer.sendall(b"not HTTP/2 at all"), "dropped"),
            (stay_silent, "no complete reply"),
        ]:
            with self.subTest(cause):
                address = self.enterContext(relay(upstream, takes_over=at_the_trigger(on_trigger)))
                cases = [echo_case("a", {"error": True}, id="trigger"), echo_case("b")]
                outcome = self.run_cases(cases, "--grpc", address, "--wire", "grpc-raw", *SHORT_TIMEOUT)
                self.assertEqual(outcome, (1, ["failed", "passed"]), self.result.stdout + self.result.stderr)
                self.assertIn(cause, self.cases[0]["findings"][0]["message"])

    def test_binary_cases_are_skipped_where_the_extension_is_absent(self):
        refused = echo_case("b", {"error": True})
        self.assertEqual(
            self.run_cases([echo_case("a"), refused], *self.rest(wire="rest-binary")), (2, ["skipped"] * 2)
        )
        self.assertEqual(self.cases[0]["reason"], "the server takes JSON but not binary tensors")
        self.assertEqual(self.run_cases([refused], *self.rest(wire="rest-binary")), (2, ["skipped"]))

    def test_an_advertised_extension_must_work(self):
        flags = self.rest(extensions=["binary_tensor_data"], wire="rest-binary")
        self.assertEqual(self.run_cases([echo_case("a")], *flags), (1, ["failed"]))

    def test_an_optional_value_may_be_refused_but_not_changed(self):
        half = {**TENSOR, "datatype": "FP16"}
        cases = [echo_case("optional", tensor=half), echo_case("required")]
        refusing = self.rest(lambda call: Answer(400, {"error": "no"}))
        self.assertEqual(self.run_cases(cases, *refusing), (1, ["skipped", "failed"]))
        wrong = self.rest(lambda call: Answer(200, {"model_name": "m", "outputs": [{**half, "data": [2]}]}))
        self.assertEqual(self.run_cases(cases[:1], *wrong), (1, ["failed"]))

    def test_controls_of_the_mock_are_skipped(self):
        controls = [{"memory": {"inputs": "gpu"}}, {"faults": [{"fail": "copy", "of": "inputs"}]}, {"mock_only": True}]
        cases = [{**echo_case(str(n)), **control} for n, control in enumerate(controls)]
        self.assertEqual(self.run_cases(cases, *self.rest()), (2, ["skipped"] * 3))
        self.assertEqual(self.posted(), [])

    def test_model_map_and_base_path(self):
        flags = self.rest()
        flags[1] = f"http://{flags[1]}/base/"
        self.assertEqual(
            self.run_cases([echo_case("a", version="v 1")], *flags, "--model-map", "echo=a/b"), (0, ["passed"])
        )
        self.assertEqual(self.posted()[0][0], "/base/v2/models/a%2Fb/versions/v%201/infer")
        absent = ("--model-map", "echo=absent", "--skip-missing-models")
        self.assertEqual(self.run_cases([echo_case("a")], *flags, *absent), (2, ["skipped"]))

    def test_model_map_reaches_raw_steps(self):
        (self.folder / "models.yaml").write_text("models: [{name: mirror, backend: echo}]")
        server = self.enterContext(mock("--models", self.folder / "models.yaml"))
        result, report = run_with_report(
            "fixtures/dtypes/on_the_wire.yaml", *server.flags, "--model-map", "echo=mirror"
        )
        self.assertEqual({case["status"] for case in report["cases"]}, {"passed"}, result.stdout)

    def test_sequence_ids_are_fresh_for_each_case(self):
        ids = [7, 7, "7", 0]
        steps = [{"infer": {"model": "echo", "inputs": [TENSOR], "parameters": {"sequence_id": n}}} for n in ids]
        self.run_cases([{"name": name, "steps": steps} for name in "ab"], *self.rest())
        sent = [request["parameters"]["sequence_id"] for _, request in self.posted()]
        self.assertEqual([type(n) for n in sent], [int, int, str, int] * 2)
        self.assertEqual((sent[0], sent[3]), (sent[1], 0))
        self.assertEqual(len({7, "7", sent[0], sent[2], sent[4], sent[6]}), 6)

    def test_a_sequence_id_comes_back_as_the_fixture_wrote_it(self):
        flags = self.rest(lambda call: echo(call, parameters=json.loads(call.body)["parameters"]))
        cases = [
            echo_case(str(expected), {"parameters": {"sequence_id": expected}}, parameters={"sequence_id": 7})
            for expected in (7, 8)
        ]
        self.assertEqual(self.run_cases(cases, *flags), (1, ["passed", "failed"]))

    def test_every_reply_is_held_against_the_rules(self):
        cases = [{"name": "a", "infer": echo_case("", id="mine")["infer"]}]
        for fields, flags, outcome, rule in [
            ({"id": "yours"}, [], (1, ["failed"]), "infer.id-echo"),
            ({"model_name": "other"}, [], (0, ["warned"]), "infer.model-name"),
            ({"model_name": "other"}, ["--strict"], (1, ["failed"]), "infer.model-name"),
        ]:
            with self.subTest(rule):
                self.assertEqual(self.run_cases(cases, *self.rest(functools.partial(echo, **fields)), *flags), outcome)
                self.assertEqual([finding["rule"] for finding in self.cases[0]["findings"]], [rule])

    def test_together_sends_at_once(self):
        barrier = threading.Barrier(3)

        def echo_when_all_are_here(call):
            barrier.wait()
            return echo(call)

        self.addCleanup(barrier.abort)
        together = [{"infer": echo_case("", id=str(n))["infer"]} for n in range(3)]
        outcome = self.run_cases([{"name": "a", "together": together}], *self.rest(echo_when_all_are_here))
        self.assertEqual(outcome, (0, ["passed"]))

    def test_a_servers_text_stays_text(self):
        flags = self.rest(lambda call: Answer(500, b"\x1b[2J</failure>\0\xff\n9 passed, 0 failed"))
        flags[1] = "user:secret@" + flags[1]
        self.run_cases([echo_case("a")], *flags, "--junit", self.folder / "report.xml")
        shown = r"\x1b[2J</failure>\x00\xff\x0a9 passed, 0 failed"
        junit = ElementTree.parse(self.folder / "report.xml").find(".//failure").text
        for text in (self.result.stdout, self.cases[0]["findings"][0]["message"], junit):
            self.assertIn(shown, text)
        self.assertNotIn("secret", self.result.stdout + json.dumps(self.cases) + junit)
