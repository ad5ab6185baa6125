"""What the tests of the real servers share. Their own tests confirm each known failure without oipcheck."""

import contextlib
import http.client
import json
import os
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import grpc

from ci.processes import conform_with_report, oipcheck, run_with_report
from conformance.servers.real_servers import addresses, conform_runs, started
from conformance.servers.verdicts import column, published_column

KNOWN_FAILURES = {"echo": "known_failures.yaml", "real": "known_real_failures.yaml"}
SIGNALLING_NAN = bytes.fromhex("0100807f")
QUIET_NAN = bytes.fromhex("0100c07f")


def tensor(data, datatype="FP32", shape=None, name="x"):
    return {"name": name, "datatype": datatype, "shape": shape or [1, len(data)], "data": data}


def typed(datatype="FP32", shape=(1, 1), name="x", **contents):
    return {"name": name, "datatype": datatype, "shape": shape, "contents": contents or {"fp32_contents": [1.5]}}


def process_groups_in(line_of_ss):
    for pid in re.findall(r"pid=(\d+)", line_of_ss):
        with contextlib.suppress(ProcessLookupError):
            yield os.getpgid(int(pid))


class ServerChecks:
    name = None
    messages = None  # The protobuf module of the server's own makers.
    model = "echo"
    flags = ()
    forms = frozenset({"rest-json", "rest-binary", "grpc-typed", "grpc-raw"})

    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(started(cls.name, flags=cls.flags))
        cls.folder = Path(__file__).with_name(cls.name)

    def scratch(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def exchange(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.server.rest, timeout=60)
        self.addCleanup(connection.close)
        connection.request(method, path, body, headers or {})
        return connection.getresponse()

    def post(self, body, headers=None, model=None):
        headers = {"Content-Type": "application/json"} if headers is None else headers
        reply = self.exchange("POST", f"/v2/models/{model or self.model}/infer", body, headers)
        return reply.status, reply.read()

    def post_json(self, *inputs, model=None, **fields):
        return self.post(json.dumps({"inputs": inputs, **fields}), model=model)

    def reply_to(self, *inputs, **fields):
        status, body = self.post_json(*inputs, **fields)
        self.assertEqual(status, 200, body)
        return json.loads(body)

    def post_binary(self, datatype, data, shape=(1, 1)):
        declared = {"name": "x", "datatype": datatype, "shape": shape, "parameters": {"binary_data_size": len(data)}}
        header = json.dumps({"inputs": [declared], "parameters": {"binary_data_output": True}}).encode()
        return self.post(header + data, {"Inference-Header-Content-Length": len(header)})

    def message(self, *inputs, model=None, **fields):
        request = self.messages.ModelInferRequest(model_name=model or self.model, inputs=inputs, **fields)
        return request.SerializeToString()

    def call_bytes(self, request, method="ModelInfer"):
        with grpc.insecure_channel(self.server.grpc, [("grpc.enable_http_proxy", 0)]) as channel:
            return channel.unary_unary(f"/inference.GRPCInferenceService/{method}")(request, timeout=60)

    def call(self, *inputs, **fields):
        return self.messages.ModelInferResponse.FromString(self.call_bytes(self.message(*inputs, **fields)))

    def assert_internal(self, *inputs, **fields):
        with self.assertRaises(grpc.RpcError) as raised:
            self.call(*inputs, **fields)
        self.assertEqual(raised.exception.code(), grpc.StatusCode.INTERNAL)

    def assert_a_name_cancels_binary_outputs(self, given, output):
        binary = {"binary_data_output": True}
        self.assertTrue(self.post_json(given, parameters=binary)[1].endswith(struct.pack("<f", *given["data"])))
        reply = self.reply_to(given, parameters=binary, outputs=[{"name": output}])
        self.assertEqual(reply["outputs"][0]["data"], given["data"])

    def test_conform_finds_the_known_failures_and_no_more(self):
        reports = {}
        for kind, flags in conform_runs(self.name, self.server).items():
            known = self.folder / KNOWN_FAILURES[kind]
            result, reports[kind] = conform_with_report(*flags, "--strict", "--known-failures", known)
            with self.subTest(kind):
                self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        passed = [case for case in reports["echo"]["cases"] if case["status"] == "passed"]
        self.assertEqual({case["wire"] for case in passed if "echo.exact" in case["id"]}, self.forms)
        found = column(self.name, list(reports.values()))
        published = published_column(self.name)
        self.assertCountEqual(published.items(), found.items(), "docs/servers.md is stale; run ci/servers --write")

    def test_every_listener_is_on_loopback(self):
        if not shutil.which("ss"):
            self.skipTest("it needs ss, of iproute2")
        sockets = subprocess.run(["ss", "-Hltunp"], capture_output=True, text=True, check=True).stdout.splitlines()
        own = [line.split()[4] for line in sockets if self.server.process.pid in process_groups_in(line)]
        self.assertTrue(own)
        self.assertLessEqual({address.rpartition(":")[0] for address in own}, {"127.0.0.1", "[::ffff:127.0.0.1]"})

    def test_what_explore_saves_fails_here_and_passes_on_the_mock(self):
        saved = self.scratch()
        flags = ("--model", self.model, "--echo", "--seed", "1", "--requests", "300", "--strict")
        filters = ("--filter", "*/values/*", "--filter", "*/envelope/*")
        where = addresses(self.name, self.server)
        self.assertEqual(oipcheck("explore", *where, *flags, *filters, "--save-failures", saved).returncode, 1)
        summary = run_with_report(saved, *where)[1]["summary"]
        self.assertEqual(summary["failed"], len(list(saved.glob("*.yaml"))), summary)
        self.assertEqual(oipcheck("run", saved).returncode, 0)
