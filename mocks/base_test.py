"""What the tests of `oipcheck mock` share."""

import http.client
import json
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from ci.processes import DEADLINE_SECONDS, mock, oipcheck

INFER = "/v2/models/echo/infer"
WAITS_UNTIL_FULL = "dynamic_batching: {max_queue_delay_microseconds: 3600000000}"


def tensor(values, name="x", datatype="INT32", shape=None):
    return {"name": name, "datatype": datatype, "shape": shape or [len(values)], "data": values}


def request_body(values):
    return json.dumps({"inputs": [tensor(values)]}).encode()


def text_response(text, name="text_output", **more):
    """One response of a stub. The text may be bytes."""
    data = text.encode() if isinstance(text, str) else text
    output = {"name": name, "datatype": "BYTES", "shape": [1], "hex": (struct.pack("<I", len(data)) + data).hex()}
    return {"outputs": [output], **more}


def talker(*responses, model="talk", **more):
    """A stub that streams. A response may be just its text."""
    stream = [each if isinstance(each, dict) else text_response(each) for each in responses]
    return {"model": model, "respond": {"stream": stream}, **more}


def protobuf_field(number, contents):
    """A field of under 128 bytes that is text, bytes or a message."""
    return bytes([number << 3 | 2, len(contents)]) + contents


class Client:
    def __init__(self, address):
        self.connection = http.client.HTTPConnection(address, timeout=DEADLINE_SECONDS)

    def send(self, method, path, body=None, headers=None):
        self.connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})

    def receive(self):
        reply = self.connection.getresponse()
        return reply.status, json.loads(reply.read() or "null")

    def call(self, *request):
        self.send(*request)
        return self.receive()

    def infer(self, model, *inputs, **fields):
        return self.call("POST", f"/v2/models/{model}/infer", {"inputs": inputs, **fields})

    def echo(self, body, headers=None, path=INFER):
        status, reply = self.call("POST", path, body, headers)
        return reply["outputs"][0]["data"] if status == 200 else (status, reply)


class MockCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, contents):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return self.folder / name

    def refusal(self, *arguments):
        result = oipcheck(*arguments)
        self.assertEqual(result.returncode, 2, result.stdout + result.stderr)
        return result.stderr

    def start(self, *arguments):
        self.server = self.enterContext(mock(*arguments))
        return self.client()

    def start_with(self, models, *arguments):
        (self.folder / "models.yaml").write_text(models)
        return self.start("--models", self.folder / "models.yaml", *arguments)

    def client(self):
        client = Client(self.server.rest)
        self.addCleanup(client.connection.close)
        return client

    def start_grpc_infer(self, model, *curl_flags, method="ModelInfer"):
        """Has curl send x, an INT32 [1]. The process prints the reply's headers and trailers."""
        x = protobuf_field(1, b"x") + protobuf_field(2, b"INT32") + protobuf_field(3, b"\1")
        message = protobuf_field(1, model.encode()) + protobuf_field(5, x) + protobuf_field(7, struct.pack("<i", 1))
        body = self.write("grpc-body", struct.pack(">BI", 0, len(message)) + message)
        command = ["curl", "--silent", "--noproxy", "*", "--http2-prior-knowledge", "--data-binary", f"@{body}"]
        command += ["-H", "content-type: application/grpc", "-H", "te: trailers", *curl_flags]
        command += ["--dump-header", "-", "--output", self.folder / "grpc-reply"]
        command += [f"http://{self.server.grpc}/inference.GRPCInferenceService/{method}"]
        process = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(process.kill)
        return process

    def poll_until(self, condition):
        """For what the mock shows only when it is asked."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), deadline, "the condition never came true")
            time.sleep(0.01)

    def await_arrivals(self, count):
        """The journal is the one sign that a request has come, and can only be polled."""
        client = self.client()
        while client.call("GET", "/oipcheck/requests/count")[1]["count"] < count:
            pass
        client.connection.close()

    def assert_refused(self, answer, status, text):
        self.assertEqual(answer[0], status, answer)
        self.assertIn(text, answer[1]["error"])
