"""That no reply costs unbounded time or memory, or keeps `oipcheck conform` from going on."""

import itertools
import os
import select
import subprocess
import unittest
import zlib

from ci.fake_servers import Answer, Call, http_server
from ci.processes import OIPCHECK, conform_with_report, mock

MIB = 1 << 20
OK = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"


def without_end(head, piece):
    def answer(call):
        for data in itertools.chain([head], itertools.repeat(piece)):
            call.wfile.write(data)  # Raises once the client hangs up.

    return answer


def dripping(head):
    def answer(call):
        call.wfile.write(head)
        while not select.select([call.connection], [], [], 0.05)[0]:
            call.wfile.write(b"x")
        call.close_connection = True

    return answer


def deflated_spaces(mib):
    """Piece by piece, since a child's peak memory starts at its parent's."""
    packer = zlib.compressobj(1)
    return b"".join([*(packer.compress(b" " * MIB) for _ in range(mib)), packer.flush()])


ENDLESS = without_end(OK + b"Transfer-Encoding: chunked\r\n\r\n", b"100000\r\n" + b" " * MIB + b"\r\n")
HUGE = without_end(OK + b"Content-Length: 1099511627776\r\n\r\n", b" " * MIB)
BOMB = Answer(200, deflated_spaces(200), {"Content-Encoding": "deflate"})


class HostileRepliesTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.mock = cls.enterClassContext(mock())

    def flags(self, misbehave, when=lambda call: call.path == "/v2"):
        address = self.enterContext(
            http_server(lambda call: misbehave(call) if when(call) else call.forward(self.mock.rest))
        )
        return ["--rest", address, "--model", "add_sub", "--wire", "rest-json"]

    def assert_found_and_survived(self, misbehave, cause, *flags):
        chosen = ["--filter", "conform/server.metadata/*", "--filter", "conform/infer.ok/*"]
        result, report = conform_with_report(*self.flags(misbehave), *chosen, *flags)
        self.assertEqual(result.returncode, 1, result.stdout + result.stderr)
        (finding,) = (finding for case in report["cases"] for finding in case["findings"])
        self.assertEqual(finding["rule"], "server.metadata")
        self.assertIn(cause, finding["message"])
        self.assertIn("passed", [case["status"] for case in report["cases"][1:]])

    def test_too_much(self):
        for name, misbehave, cause in [
            ("endless", ENDLESS, "larger than 67108864 bytes"),
            ("huge", HUGE, "larger than 67108864 bytes"),
            ("compressed", lambda call: BOMB, "larger than 67108864 bytes"),
            ("headers", without_end(OK, b"X-More: " + b"x" * 1000 + b"\r\n"), "header"),
            ("interim replies", without_end(b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 100), "header"),
        ]:
            with self.subTest(name):
                self.assert_found_and_survived(misbehave, cause)

    def test_each_way_of_not_answering_is_its_own_finding(self):
        for name, misbehave, cause in [
            ("silence", Call.stay_silent, "no complete reply within 1 s"),
            ("dripping headers", dripping(OK + b"X-Slow: "), "within 1 s, though one began"),
            ("a dripping body", dripping(OK + b"Content-Length: 9999\r\n\r\n"), "within 1 s, though one began"),
            ("a close", lambda call: call.send_and_close(b""), "the connection was dropped"),
            ("another protocol", lambda call: call.send_and_close(b"SSH-2.0\r\n\r\n"), "not valid HTTP"),
        ]:
            with self.subTest(name):
                self.assert_found_and_survived(misbehave, cause, "--timeout", "1")

    def test_deep_json_is_a_finding(self):
        self.assert_found_and_survived(lambda call: Answer(200, b"[" * MIB), "deeper than 100")

    def test_a_flood_of_tensors_is_not_compared(self):
        tensors = [{"name": f"OUTPUT{n}", "datatype": "INT32", "shape": [1, 1], "data": [1]} for n in range(4097)]
        flood = Answer(200, {"name": "add_sub", "model_name": "add_sub", "inputs": tensors, "outputs": tensors})
        for path, reason in [("/infer", "more than 4096 outputs"), ("/add_sub", "no inputs are known")]:
            flags = self.flags(lambda call: flood, lambda call, path=path: call.path.endswith(path))
            result, _ = conform_with_report(*flags, "--filter", "conform/tensor.nested-input/*")
            self.assertIn(reason, result.stdout)

    def test_the_limit_holds_on_grpc(self):
        result, _ = conform_with_report("--grpc", self.mock.grpc, "--model", "add_sub", "--max-reply-bytes", "60")
        self.assertEqual(result.returncode, 1)
        self.assertIn("larger than 60 bytes", result.stdout)

    def test_a_model_that_never_answers_costs_one_timeout(self):
        hung = []
        flags = self.flags(
            lambda call: hung.append(call) or call.stay_silent(), lambda call: call.path.endswith("/add_sub/infer")
        )
        result, _ = conform_with_report(*flags, "--timeout", "1")
        self.assertEqual((result.returncode, len(hung)), (1, 1))

    def test_memory_follows_the_limit_and_not_the_reply(self):
        def peak_mib(misbehave):
            flags = [*self.flags(misbehave, lambda call: call.command == "POST"), "--max-reply-bytes", str(MIB)]
            with subprocess.Popen([OIPCHECK, "conform", *flags], stdout=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            self.assertEqual(os.waitstatus_to_exitcode(status), 1)
            return usage.ru_maxrss >> 10

        small = peak_mib(lambda call: Answer(200, b"x"))
        for misbehave in (ENDLESS, HUGE, lambda call: BOMB):
            self.assertLess(peak_mib(misbehave), small + 64)
