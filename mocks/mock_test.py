"""`oipcheck mock` as a process, met by Python's own HTTP client."""

import concurrent.futures
import gzip
import http.client
import json
import signal
import socket

from ci.processes import DEADLINE_SECONDS, oipcheck, run_with_report
from mocks.base_test import INFER, WAITS_UNTIL_FULL, MockCase, request_body


class MockTest(MockCase):
    def send_raw(self, request):
        host, port = self.server.rest.split(":")
        with socket.create_connection((host, port), DEADLINE_SECONDS) as peer:
            peer.sendall(request)
            with http.client.HTTPResponse(peer) as reply:
                reply.begin()
                return reply.status, json.loads(reply.read())["error"]

    def test_headers_that_cpp_httplib_would_act_on(self):
        self.start()
        client = self.client()
        values = list(range(5000))
        for headers in [
            {"Content-Type": "application/x-www-form-urlencoded"},
            {"Content-Type": "multipart/form-data"},
            {"Range": "bytes=0-3"},
            {"Accept-Encoding": "br"},
            {"Oipcheck-Method": "GET"},
        ]:
            with self.subTest(headers):
                self.assertTrue(client.echo(request_body(values), headers) == values)

    def test_a_tensor_that_two_threads_convert(self):
        client, values = self.start(), list(range(100_001))
        self.assertTrue(client.echo(request_body(values)) == values)
        values[70_000] = 0.5
        self.assert_refused(client.echo(request_body(values)), 400, "element 70000: '0.5'")

    def test_one_connection_serves_many_requests(self):
        self.start()
        client = self.client()
        self.assertEqual(client.echo(request_body([0])), [0])
        first_socket = client.connection.sock
        for number in range(20):
            self.assertEqual(client.echo(request_body([number])), [number])
        self.assertIs(client.connection.sock, first_socket)

    def test_chunked_and_compressed_bodies(self):
        self.start()
        client = self.client()
        body = request_body([1, 2])
        self.assertEqual(client.echo(iter([body[:9], body[9:]])), [1, 2])
        self.assertEqual(client.echo(gzip.compress(body), {"Content-Encoding": "gzip"}), [1, 2])

    def test_a_body_past_the_limit_is_refused_however_it_comes(self):
        self.start("--max-request-bytes", "1000")
        client = self.client()
        body = request_body([1]).ljust(1000)
        large = body + b" " * 100_000
        for sent, headers in [
            (body + b" ", {}),
            (iter([large]), {}),
            (gzip.compress(large), {"Content-Encoding": "gzip"}),
        ]:
            self.assertEqual(
                client.echo(sent, headers), (413, {"error": "the body is larger than the limit of 1000 bytes"})
            )
            self.assertEqual(client.echo(body), [1])
        self.assertEqual(self.send_raw(f"POST {INFER} HTTP/1.1\r\nContent-Length: {10**12}\r\n\r\n".encode())[0], 413)

    def test_malformed_http_gets_an_error_object(self):
        self.start()
        self.assertEqual(self.send_raw(b"nonsense\r\n\r\n")[0], 400)
        self.assertIn("invalid JSON at byte 0", self.send_raw(f"POST {INFER} HTTP/1.1\r\n\r\n".encode())[1])
        client = self.client()
        self.assertEqual(client.call("POST", "/v2/models/" + "m" * 7000, b"unread")[0], 414)
        self.assertEqual(client.call("HEAD", "/v2/health/live"), (200, None))
        self.assertEqual(client.echo(request_body([1]), path=INFER + "?query=ignored"), [1])

    def test_more_clients_than_cores_share_one_batch(self):
        # Nobody is answered until all 64 have been read.
        self.start_with(f"models: [{{name: a/b, backend: echo, max_batch_size: 64, {WAITS_UNTIL_FULL}}}]")
        with concurrent.futures.ThreadPoolExecutor(64) as pool:
            replies = pool.map(
                lambda n: self.client().echo(request_body([n]), path="/v2/models/a%2Fb/infer"), range(64)
            )
        self.assertEqual(list(replies), [[number] for number in range(64)])
        self.assertEqual(self.client().call("GET", "/v2/models/echo")[0], 404)

    def test_a_port_in_use_is_refused(self):
        self.start()
        for taken, free, address in [
            ("--rest-port", "--grpc-port", self.server.rest),
            ("--grpc-port", "--rest-port", self.server.grpc),
        ]:
            result = oipcheck("mock", taken, address.split(":")[1], free, "0")
            self.assertEqual((result.returncode, result.stdout), (3, ""))
            self.assertIn(f"on {address}", result.stderr)

    def test_signals_stop_it_cleanly(self):
        for stop in (signal.SIGINT, signal.SIGTERM):
            self.start()
            self.assertEqual(self.client().echo(request_body([1])), [1])
            self.server.process.send_signal(stop)
            self.assertEqual(self.server.process.wait(DEADLINE_SECONDS), 0)

    def test_it_passes_as_another_server(self):
        self.start("--models", "fixtures/batching/split.yaml", "--models", "fixtures/state/tensors.yaml")
        result, report = run_with_report(
            "fixtures/batching/split.yaml", "fixtures/state/tensors.yaml", *self.server.flags, "--skip-missing-models"
        )
        self.assertEqual(result.returncode, 0, result.stdout)
        cases = {case["id"]: case for case in report["cases"]}
        for wire in ("rest-json", "rest-binary", "grpc-typed", "grpc-raw"):
            case = cases[f"state/tensors/bytes-state-grows/{wire}"]
            self.assertEqual((case["status"], case["not_checked"]), ("passed", ["batches"]))
        self.assertEqual(
            cases["batching/split/every-datatype[BOOL]/grpc-raw"]["reason"],
            "model 'batched_identity' is not ready on the server (ready is false)",
        )
        self.assertNotIn("direct", {case["wire"] for case in report["cases"]})
