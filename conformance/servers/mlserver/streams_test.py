"""MLServer with the settings that make it stream. Its routes take tensors."""

import http.client
import json
import tempfile
import unittest
from pathlib import Path

from ci.processes import DEADLINE_SECONDS, conform_with_report, mock, oipcheck
from conformance.servers.real_servers import started
from conformance.servers.server_test import tensor

WORDS = [tensor([word], "BYTES", name="text") for word in ("go", "od")]


class Streams(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(started("mlserver", flags=["--streaming"], models=["echo"]))

    def post(self, server, path, inputs):
        connection = http.client.HTTPConnection(server.rest, timeout=DEADLINE_SECONDS)
        self.addCleanup(connection.close)
        connection.request("POST", path, json.dumps({"inputs": inputs}), {"Content-Type": "application/json"})
        return connection.getresponse()

    def test_conform_finds_the_stream_that_is_cut(self):
        result, report = conform_with_report(
            *self.server.flags, "--model", "echo", "--echo", "--filter", "*/generate.*"
        )
        self.assertEqual(result.returncode, 1)
        failed = [case["id"] for case in report["cases"] if case["status"] == "failed"]
        self.assertEqual(failed, ["conform/generate.clean-end/unknown-model[echo]/rest-json"], result.stdout)

    def test_another_client_sees_it_too(self):
        reply = self.post(self.server, "/v2/models/nobody/generate_stream", WORDS)
        self.assertEqual(reply.status, 200)
        self.assertRaises(http.client.IncompleteRead, reply.read)

    def test_a_fixture_joins_its_texts(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "a.yaml"
        request = {"model": "echo", "route": "infer_stream", "inputs": WORDS}
        for text, status in [("good", 0), ("gold", 1)]:
            path.write_text(json.dumps({"cases": [{"name": "a", "generate": request, "expect": {"text": text}}]}))
            self.assertEqual(oipcheck("run", path, *self.server.flags).returncode, status)

    def test_the_mocks_infer_stream_has_the_same_events(self):
        with mock() as ours:
            replies = [self.post(each, "/v2/models/echo/infer_stream", [tensor([1.5])]) for each in (self.server, ours)]
            theirs, mine = (json.loads(reply.read().removeprefix(b"data: "))["outputs"][0] for reply in replies)
        self.assertLessEqual(mine.items(), theirs.items())
