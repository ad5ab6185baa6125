"""The faults that a client must live with, and when they strike. conformance/clients has them on gRPC."""

import http.client
import time

from ci.processes import oipcheck
from mocks.base_test import INFER, MockCase, request_body, tensor


def statuses(client, count):
    return [client.infer("echo", tensor([1]))[0] for _ in range(count)]


class ClientFaultsTest(MockCase):
    def test_chosen_calls(self):
        client = self.start("--fault", "status=429@2", "--fault", "status=NOT_FOUND@4-5", "--fault", "status@7-")
        expected = [200, 429, 200, 404, 404, 200, 503, 503]
        self.assertEqual(client.call("GET", "/v2/health/ready")[0], 200)
        self.assertEqual(statuses(client, 8), expected)
        client.call("POST", "/oipcheck/reset")
        self.assertEqual(statuses(client, 8), expected)

    def test_a_chance_follows_its_seed(self):
        first, again, other = (statuses(self.start("--fault", "status@25%", "--seed", seed), 400) for seed in "112")
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        self.assertAlmostEqual(first.count(503), 100, delta=35)  # Four standard deviations.

    def test_a_fault_of_the_catalogue_on_one_call(self):
        client = self.start("--fault", "infer.id-echo@2")
        self.assertEqual([client.infer("echo", tensor([1]), id="a")[1].get("id") for _ in range(3)], ["a", None, "a"])

    def test_not_ready_at_first(self):
        client = self.start("--fault", "not-ready@1-2")
        paths = ["health/live", "health/ready", "models/echo/ready", "health/ready"]
        self.assertEqual([client.call("GET", f"/v2/{path}")[0] for path in paths], [200, 503, 503, 200])

    def test_a_late_reply_is_whole(self):
        for fault in ("delay=100ms", "slow-body=100ms"):
            client, start = self.start("--fault", fault), time.monotonic()
            self.assertEqual(client.echo(request_body([1, 2])), [1, 2])
            self.assertGreaterEqual(time.monotonic() - start, 0.1)

    def test_a_slow_body_has_a_prompt_head_and_does_not_hold_up_the_exit(self):
        client = self.start("--fault", "slow-body=36000s")
        client.send("POST", INFER, request_body([1]))
        with client.connection.getresponse() as reply:
            self.assertEqual(reply.status, 200)

    def test_broken_connections(self):
        for fault, error in (("cut-off", http.client.IncompleteRead), ("reset", ConnectionResetError)):
            with self.assertRaises(error) as raised:
                self.start("--fault", f"{fault}@1").echo(request_body([1]))
            self.assertIs(type(raised.exception), error)  # A plain close raises a subclass of the reset.
            self.assertEqual(self.client().echo(request_body([2])), [2])

    def test_slips_are_refused(self):
        for fault, cause in {
            "status=200": "400 to 599",
            "delay=1": "'1'",
            "reset=1s": "takes no value",
            "reset@0": "after @",
            "reset@3-2": "after @",
            "reset@101%": "after @",
            "reset@nan%": "after @",
            "dealy": "'delay'",
        }.items():
            result = oipcheck("mock", "--rest-port", "0", "--grpc-port", "0", "--fault", fault)
            self.assertEqual(result.returncode, 2, fault)
            self.assertIn(cause, result.stderr)
