"""The routes of generate on Triton, and on `oipcheck mock --profile triton` with the same models."""

import http.client
import json
import sys
import unittest
from pathlib import Path

import sseclient

from ci.processes import DEADLINE_SECONDS, mock
from conformance.servers.real_servers import started

REPOSITORY = Path(__file__).with_name("model_repository")
MODELS = ["add_sub", "unstack", "speller"]
SUM = {"INPUT0": [1, 2], "INPUT1": [3, 4]}
CALLS = [
    *(("add_sub", SUM | more) for more in ({}, {"id": "a"}, {"id": ""}, {"id": 1}, {"user": 1.5}, {"user": None})),
    *(("add_sub", SUM | {"parameters": more}) for more in (1, {"stop": ["x"]}, {"top_p": 7}, {"INPUT0": 1})),
    *(("add_sub", SUM | {"INPUT0": value}) for value in ("1", [[1, 2]], [1.5, 2], True, {"a": 1})),
    *(("add_sub", body) for body in ("", "{", {}, {"INPUT0": 1}, {"INPUT0": 1, "parameters": {"INPUT1": 2}})),
    *((model, SUM) for model in ("nobody", "add_sub/versions/1", "add_sub/versions/2")),
    *(("unstack", {"INPUT": values}) for values in (1, [1, 2], [])),
    *(("speller", {"text_input": text}) for text in ("", "ab", "a東京", 'a"\n', 1, ["a", "b"])),
]


def send(server, method, path, body=None):
    connection = http.client.HTTPConnection(server.rest, timeout=DEADLINE_SECONDS)
    connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, {"Connection": "close"})
    return connection.getresponse()


def less_the_words_of_errors(server, *call):
    with send(server, *call) as reply:
        body = reply.read()
    return reply.status, reply.headers["Content-Type"], body.partition(b'"error":')[0]


class Generate(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.triton = cls.enterClassContext(started("triton", models=MODELS))
        cls.ours = cls.enterClassContext(
            mock("--models", REPOSITORY, "--profile", "triton", "--python", sys.executable)
        )

    def test_the_mock_answers_byte_for_byte_as_triton_does(self):
        for model, body in CALLS:
            for route in ("generate", "generate_stream"):
                call = ("POST", f"/v2/models/{model}/{route}", body)
                with self.subTest(call):
                    self.assertEqual(*(less_the_words_of_errors(each, *call) for each in (self.triton, self.ours)))

    def test_the_settings_of_logs_are_the_same(self):
        for call in [("GET", "/v2/logging"), ("POST", "/v2/logging", {"log_format": "default"})]:
            self.assertEqual(*(json.load(send(each, *call)) for each in (self.triton, self.ours)))

    def test_triton_sends_an_error_with_200(self):
        for values in ([], [1, 2]):
            with send(self.triton, "POST", "/v2/models/unstack/generate", {"INPUT": values}) as reply:
                self.assertEqual((reply.status, list(json.load(reply))), (200, ["error"]))

    def test_tritons_events_may_not_be_utf_8(self):
        call = ("POST", "/v2/models/speller/generate_stream", {"text_input": "東京"})
        self.assertRaises(UnicodeDecodeError, send(self.triton, *call).read().decode)
        events = sseclient.SSEClient(send(self.triton, *call)).events()
        self.assertEqual(set("".join(json.loads(event.data)["text_output"] for event in events)), {"\ufffd"})

    def test_an_outside_client_reads_the_mocks_events(self):
        for flags in [(), ("--fault", "split-event")]:
            with mock("--models", REPOSITORY, "--python", sys.executable, *flags) as clean:
                reply = send(clean, "POST", "/v2/models/speller/generate_stream", {"text_input": "東京 🙂"})
                texts = [json.loads(event.data)["text_output"] for event in sseclient.SSEClient(reply).events()]
            self.assertEqual(texts, ["", "東", "京", " ", "", "🙂"])
