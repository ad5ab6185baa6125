"""The mock's connections: large headers, clients that leave, and a system that has no thread to give."""

import http.client
import re
import resource
import socket
import time
from pathlib import Path

from ci.processes import DEADLINE_SECONDS, OIPCHECK, oipcheck, serving
from mocks.base_test import INFER, WAITS_UNTIL_FULL, MockCase, request_body

LIVE = "/v2/health/live"
MIB = 1 << 20


def raw_infer(values):
    body = request_body(values)
    return f"POST {INFER} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class ConnectionCase(MockCase):
    def connect(self):
        host, port = self.server.rest.split(":")
        return self.enterContext(socket.create_connection((host, port), DEADLINE_SECONDS))

    def fresh_status(self):
        """The status that a new connection gets."""
        client = self.client()
        status, _ = client.call("GET", LIVE)
        client.connection.close()
        return status


class HeadersTest(ConnectionCase):
    def test_rest_takes_headers_up_to_the_limit(self):
        client = self.start()
        for headers in ({"Authorization": "t" * 9_000}, {"A": "t" * 65_000}, {f"H{n}": "t" for n in range(1_000)}):
            self.assertEqual(client.echo(request_body([1]), headers), [1])

    def test_rest_explains_a_refusal_even_if_much_is_left_unread(self):
        self.start()
        for headers in ({"A": "t" * 65_536}, {f"H{n}": "t" * 1_000 for n in range(70)}, {"A": "t" * 4 * MIB}):
            self.assert_refused(self.client().echo(b" " * MIB, headers), 400, "limit of 65536 bytes")
        self.assert_refused(self.client().call("GET", "/" + "p" * 70_000), 414, "longer than 1024 bytes")

    def test_grpc_has_the_same_limit(self):
        self.start()
        fixture = self.write(
            "case.yaml",
            "cases: [{name: a, infer: {model: echo, inputs: [&x {name: x, datatype: INT8, shape: [1], data: [1]}]},"
            " expect: {outputs: [*x]}}]",
        )

        def run(size):
            return oipcheck("run", fixture, "--grpc", self.server.grpc, "--header", "x-large: " + "t" * size)

        for size in (9_000, 65_000):
            self.assertIn("2 passed", run(size).stdout)
        refused = run(65_536)
        self.assertIn("limit of 65536 bytes", refused.stdout + refused.stderr)

    def test_a_client_may_wait_for_leave_to_send_its_body(self):
        self.start()
        peer, body = self.connect(), request_body([1])
        peer.sendall(f"POST {INFER} HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        with peer.makefile("rb") as reply:
            self.assertEqual(reply.readline() + reply.readline(), b"HTTP/1.1 100 Continue\r\n\r\n")
            peer.sendall(body)
            self.assertEqual(reply.readline(), b"HTTP/1.1 200 OK\r\n")

    def test_requests_may_be_sent_ahead_and_the_last_may_close(self):
        self.start()
        peer = self.connect()
        peer.sendall(raw_infer([1]) + f"HEAD {LIVE} HTTP/1.1\r\n\r\nGET /absent HTTP/1.0\r\n\r\n".encode())
        with peer.makefile("rb") as replies:
            found = re.findall(rb"HTTP/1.1 (\d+)|(Connection: close)", replies.read())
        self.assertEqual([status or close for status, close in found], [b"200", b"200", b"404", b"Connection: close"])


class LeavingTest(ConnectionCase):
    def assert_a_leaver_frees_its_connection(self, watcher):
        """The watcher holds one of the two connections."""
        watcher.call("GET", LIVE)
        leaver = self.connect()
        leaver.sendall(raw_infer([1]))
        self.poll_until(lambda: watcher.call("GET", "/oipcheck/requests/count")[1]["count"] == 1)
        self.assertEqual(self.fresh_status(), 503)
        leaver.close()
        self.poll_until(lambda: self.fresh_status() == 200)

    def test_while_its_request_waits_for_a_batch(self):
        models = f"models: [{{name: echo, backend: echo, max_batch_size: 9, {WAITS_UNTIL_FULL}}}]"
        self.assert_a_leaver_frees_its_connection(self.start_with(models, "--max-connections", "2"))

    def test_while_its_reply_is_delayed(self):
        for fault in ("delay=36000s", "slow-body=36000s"):
            self.assert_a_leaver_frees_its_connection(self.start("--fault", fault, "--max-connections", "2"))

    def test_a_client_that_has_only_finished_sending_gets_its_answer(self):
        delay = "dynamic_batching: {max_queue_delay_microseconds: 300000}"
        self.start_with(f"models: [{{name: echo, backend: echo, max_batch_size: 9, {delay}}}]")
        peer = self.connect()
        peer.sendall(raw_infer([7]))
        peer.shutdown(socket.SHUT_WR)
        with http.client.HTTPResponse(peer) as reply:
            reply.begin()
            self.assertEqual(reply.status, 200)
            self.assertIn(b'"data":[7]', reply.read())


class NoThreadTest(ConnectionCase):
    def setUp(self):
        """Each thread takes 256 MiB of addresses, so a limit can stop threads and still leave memory."""
        super().setUp()
        command = (OIPCHECK, "mock", "--rest-port", "0", "--grpc-port", "0")
        self.server = self.enterContext(serving("prlimit", f"--stack={256 * MIB}", *command))

    def allow_threads(self, allowed):
        pid, limit = self.server.process.pid, resource.RLIM_INFINITY
        if not allowed:
            limit = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize() + 200 * MIB
        resource.prlimit(pid, resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))

    def test_a_connection_is_refused_and_a_later_one_is_served(self):
        self.allow_threads(False)
        self.assert_refused(self.client().call("GET", LIVE), 503, "cannot start another thread")
        self.allow_threads(True)
        self.assertEqual(self.fresh_status(), 200)

    def test_silent_connections_do_not_each_hold_up_the_refusals(self):
        self.allow_threads(False)
        start = time.monotonic()
        for _ in range(60):
            self.connect()
        self.assertEqual(self.fresh_status(), 503)
        self.assertLess(time.monotonic() - start, 30)

    def test_a_request_is_refused_while_its_model_has_no_thread(self):
        client = self.client()
        client.call("GET", LIVE)
        self.allow_threads(False)
        self.assert_refused(client.echo(request_body([1])), 503, "cannot start another thread")
        self.assertIn("grpc-status: 14", self.start_grpc_infer("echo").communicate()[0])
        self.allow_threads(True)
        self.assertEqual(client.echo(request_body([1])), [1])
        self.assertIn("grpc-status: 0", self.start_grpc_infer("echo").communicate()[0])
