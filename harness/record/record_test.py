"""`oipcheck record` between a client and the mock. What it writes must test that mock, and stand in for it."""

import contextlib
import gzip
import itertools
import json
import threading

from ci.fake_servers import http_server
from ci.processes import DEADLINE_SECONDS, OIPCHECK, mock, serving
from harness.base_test import VerdictCase, case, is_inference, refusal
from mocks.base_test import INFER, Client, request_body, tensor

TOKEN = "sesame-0123456789"


def row(value, name="INPUT"):
    return tensor([value], name, shape=[1, 1])


def step(sequence, value, start=False, end=False):
    parameters = {"sequence_id": sequence, "sequence_start": start, "sequence_end": end}
    return {"infer": {"model": "accumulate", "inputs": [row(value)], "parameters": parameters}}


class Record(VerdictCase):
    @contextlib.contextmanager
    def recording(self, *flags):
        self.out = self.folder / "out"
        ports = ("--rest-port", "0", "--grpc-port", "0")
        with serving(OIPCHECK, "record", *(flags or self.mock.flags), *ports, "--out", self.out) as self.proxy:
            client = Client(self.proxy.rest)
            with contextlib.closing(client.connection):
                yield client
            self.proxy.process.terminate()
            self.assertEqual(self.proxy.process.wait(), 0)
            self.summary = self.proxy.diagnostics()

    def assert_tests_and_stands_in(self, cases):
        self.assertIn(f"recorded {cases} case", self.summary)
        self.assertEqual(set(self.ends(0, "run", self.out, *self.mock.flags)), {"passed"})
        self.stand_in = self.enterContext(mock("--models", self.out))
        self.assertEqual(set(self.ends(0, "run", self.out, *self.stand_in.flags)), {"passed"})

    def test_every_form_is_one_case(self):
        large = {"name": "y", "datatype": "FP32", "shape": [1, 1000], "generate": {"seed": 1}}
        path = self.fixture(case(id="1"), case("again", id="2"), case("large", inputs=[large]))
        with self.recording():
            self.ends(0, "run", path, *self.proxy.flags)
        self.assertIn("dropped 10 repeats", self.summary)
        self.assert_tests_and_stands_in(2)
        other = self.editing(lambda call, reply: reply["outputs"][0]["data"].reverse())
        self.ends(1, "run", self.out, "--rest", other)

    def test_conform_cannot_tell_the_proxy_from_the_server(self):
        with self.recording():
            self.ends(0, "conform", *self.proxy.flags, "--model", "add_sub", "accumulate", "unstack", "--strict")
        self.ends(0, "run", self.out, *self.mock.flags)
        # The stubs answer all but the classifications, which are the only BYTES here.
        self.ends(1, "run", self.out, "--wire", "grpc-raw")
        messages = [finding["message"] for each in self.report["cases"] for finding in each["findings"]]
        self.assertEqual([message for message in messages if "expected BYTES" not in message], [])

    def test_sequences_stay_together(self):
        first, second = [step(1, 5, start=True), step(1, 1), step(1, 1, end=True)], [step(2, 7, start=True), step(2, 1)]
        interleaved = [first[0], second[0], first[1], second[1], first[2]]
        with self.recording() as client:
            for each in interleaved:
                client.infer("accumulate", *each["infer"]["inputs"], parameters=each["infer"]["parameters"])
        self.addCleanup(
            self.client_of(self.mock).infer,
            "accumulate",
            row(0),
            parameters=step(2, 0, end=True)["infer"]["parameters"],
        )
        self.assert_tests_and_stands_in(2)
        sums = [
            {**each, "expect": {"outputs": [row(total, "OUTPUT")]}}
            for each, total in zip(interleaved, [5, 7, 6, 8, 7], strict=True)
        ]
        self.ends(0, "run", self.fixture({"name": "a", "steps": sums}), *self.stand_in.flags)

    def client_of(self, server):
        self.server = server
        return self.client()

    def test_streams(self):
        def unstack(*values):
            responses = [{"outputs": [tensor([value], "OUTPUT")]} for value in values]
            return {
                "infer": {"model": "unstack", "inputs": [tensor(list(values), "INPUT")]},
                "expect": {"responses": responses},
            }

        sequence = [step(1, 5, start=True), step(1, 1, end=True)]
        path = self.fixture({"name": "a", "stream": [unstack(1, 2, 3), unstack(4)]}, {"name": "b", "stream": sequence})
        with self.recording("--grpc", self.mock.grpc) as client:
            self.ends(0, "run", path, "--grpc", self.proxy.grpc)
            self.assert_refused(client.call("GET", "/v2"), 502, "no --rest")
        self.assert_tests_and_stands_in(3)
        self.ends(0, "run", path, *self.stand_in.flags)

    def test_the_stand_in_has_the_metadata_the_version_and_the_choice_of_outputs(self):
        inputs = {"inputs": [row(5, "INPUT0"), row(3, "INPUT1")]}
        calls = [
            ("GET", "/v2/models/add_sub"),
            ("POST", "/v2/models/add_sub/versions/1/infer", {**inputs, "outputs": [{"name": "OUTPUT1"}]}),
            ("POST", "/v2/models/add_sub/infer", inputs),
        ]
        with self.recording() as client:
            answers = [client.call(*call)[1] for call in calls]
        self.assert_tests_and_stands_in(2)
        for call, answer in zip(calls, answers, strict=True):
            self.assertEqual(self.client_of(self.stand_in).call(*call)[1]["outputs"], answer["outputs"])

    def test_a_client_that_leaves_cancels_its_request(self):
        arrived, cancelled = threading.Event(), threading.Event()

        def never_answer(call):
            arrived.set()
            call.stay_silent()
            cancelled.set()

        with self.recording("--rest", self.enterContext(http_server(never_answer))) as client:
            client.send("POST", INFER, request_body([7]))
            self.assertTrue(arrived.wait(DEADLINE_SECONDS))
            client.connection.close()
            self.assertTrue(cancelled.wait(DEADLINE_SECONDS))
        self.assertIn("recorded 0 cases", self.summary)

    def test_a_compressed_reply(self):
        with self.recording() as client:
            client.send(
                "POST", INFER, gzip.compress(request_body([7])), {"Content-Encoding": "gzip", "Accept-Encoding": "gzip"}
            )
            self.assertEqual(
                json.loads(gzip.decompress(client.connection.getresponse().read()))["outputs"][0]["data"], [7]
            )
        self.assert_tests_and_stands_in(1)

    def test_only_a_verdict_on_the_request_becomes_an_expected_error(self):
        busy = self.gateway(lambda call: is_inference(call) and b"[9]" in call.body and refusal(503))
        with self.recording("--rest", busy) as client:
            self.assertEqual(client.infer("add_sub", row(1, "INPUT0"), row(1, "INPUT1"))[0], 200)
            self.assertEqual(client.infer("add_sub", row(1, "INPUT0"))[0], 400)
            self.assertEqual(client.infer("add_sub", row(9, "INPUT0"), row(9, "INPUT1"))[0], 503)
            self.assertEqual(client.infer("absent", row(1))[0], 404)
        self.assertIn("2 requests not recorded: the server failed", self.summary)
        self.assert_tests_and_stands_in(2)

    def test_an_output_that_varies_is_not_compared(self):
        counter = itertools.count()
        server = self.editing(lambda call, reply: reply["outputs"].append(tensor([next(counter)], "took")))
        with self.recording("--rest", server) as client:
            for _ in range(2):
                client.infer("echo", row(1))
        self.assertIn("another answer in 1 case", self.summary)
        self.ends(0, "run", self.out, "--rest", server, "--wire", "rest-json")

    def test_credentials_pass_but_are_never_written(self):
        heard = []
        server = self.gateway(lambda call: heard.append(call.headers["Authorization"]))
        with self.recording("--rest", server) as client:
            for body in [
                {"inputs": [row(1)], "parameters": {"api_key": "other-" + TOKEN[::-1]}},
                {"inputs": [tensor([f"my key is {TOKEN}"], datatype="BYTES")]},
                {"inputs": [tensor(["hunter2"], "password", "BYTES")]},
            ]:
                self.assertEqual(
                    client.call("POST", f"{INFER}?key=in-the-query", body, {"Authorization": f"Bearer {TOKEN}"})[0], 200
                )
        self.assertEqual(heard, [f"Bearer {TOKEN}"] * 3)
        self.assertIn("2 requests not recorded: a credential", self.summary)
        (written,) = self.out.iterdir()
        self.assertNotRegex(written.read_text(), "sesame|emases|hunter2|in-the-query")

    def test_a_credential_that_shows_only_later_is_taken_out(self):
        with self.recording() as client:
            client.echo(request_body([1]))
            client.call("POST", INFER, {"inputs": [tensor(["." * 5000 + TOKEN], datatype="BYTES")]})
            client.call("GET", f"/v2/health/ready?api_key={TOKEN}")
        self.assertIn("recorded 1 case", self.summary)
        self.assertEqual([path for path in self.out.rglob("*.*") if TOKEN.encode() in path.read_bytes()], [])

    def test_a_success_outweighs_a_refusal_of_the_same_request(self):
        turns = itertools.count()
        loading = self.gateway(lambda call: is_inference(call) and next(turns) != 1 and refusal(400))
        with self.recording("--rest", loading) as client:
            self.assertEqual([client.call("POST", INFER, request_body([1]))[0] for _ in range(3)], [400, 200, 400])
        self.assert_tests_and_stands_in(1)
        self.ends(1, "run", self.out, "--rest", self.editing(lambda call, reply: reply["outputs"][0].update(data=[2])))

    def test_the_size_is_capped(self):
        with self.recording(*self.mock.flags, "--max-cases", "2", "--max-bytes", "100") as client:
            for values in [[1], list(range(50)), [2], [3]]:
                self.assertEqual(client.echo(request_body(values)), values)
        self.assertIn("1 request not recorded: --max-bytes", self.summary)
        self.assertIn("1 request not recorded: --max-cases", self.summary)
        self.assert_tests_and_stands_in(2)

    def test_files_are_written_while_it_runs_and_never_replaced(self):
        with self.recording() as client:
            client.infer("echo", row(1))
            self.poll_until((self.out / "echo.yaml").exists)
        self.assertIn("a new folder", self.refusal("record", *self.mock.flags, "--out", self.out))

    def test_it_does_not_pass_calls_on_to_itself(self):
        with mock() as gone:
            port = gone.rest.split(":")[1]
        self.assertIn(
            "to itself", self.refusal("record", "--rest", gone.rest, "--rest-port", port, "--out", self.folder)
        )
