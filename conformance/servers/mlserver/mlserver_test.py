import http.client
import json
import math
import struct
import unittest

from mlserver.grpc import dataplane_pb2

from ci.processes import mock, oipcheck
from conformance.servers.server_test import ServerChecks, tensor, typed


class MLServer(ServerChecks, unittest.TestCase):
    name = "mlserver"
    messages = dataplane_pb2
    forms = ServerChecks.forms - {"rest-binary"}

    def test_an_id_must_fit_in_a_header(self):
        self.assertEqual(self.reply_to(tensor([1]), id="fits")["id"], "fits")
        for text in (" padded ", "a\nb", "a\0b"):
            self.assertRaises(http.client.RemoteDisconnected, self.post_json, tensor([1]), id=text)
        status, body = self.post_json(tensor([1]), id="請求")
        self.assertEqual(status, 500)
        self.assertRaises(ValueError, json.loads, body)
        for text in ("請求", "a\nb", "a\0b"):
            self.assert_internal(typed(), id=text)

    def test_requested_outputs_are_ignored(self):
        self.assertEqual(self.reply_to(tensor([1]), outputs=[{"name": "absent"}])["outputs"][0]["name"], "x")
        self.assertEqual(self.call(typed(), outputs=[{"name": "absent"}]).outputs[0].name, "x")

    def test_nan_fails_on_grpc(self):
        self.assertEqual(self.call(typed(fp32_contents=[math.inf])).outputs[0].contents.fp32_contents, [math.inf])
        self.assert_internal(typed(fp32_contents=[math.nan]))
        self.assert_internal({**typed("FP16"), "contents": None}, raw_input_contents=[struct.pack("<e", math.nan)])

    def test_bytes_must_be_utf8(self):
        self.assertEqual(self.call(typed("BYTES", bytes_contents=[b"ok"])).outputs[0].contents.bytes_contents, [b"ok"])
        self.assert_internal(typed("BYTES", bytes_contents=[b"\xff"]))

    def test_a_vector_becomes_a_column(self):
        self.assertEqual(self.reply_to(tensor([1, 2], shape=[2]))["outputs"][0]["shape"], [2, 1])

    def test_nested_text_is_lost(self):
        self.assertEqual(self.reply_to(tensor([["a", "b"]], "BYTES", [1, 2]))["outputs"][0]["data"], [""])

    def test_a_schema_fault_has_no_error_text(self):
        status, body = self.post("{}")
        self.assertEqual((status, list(json.loads(body))), (422, ["detail"]))

    def test_raw_and_typed_contents_together_are_taken(self):
        reply = self.call(typed(fp32_contents=[1.5]), raw_input_contents=[struct.pack("<f", 7)])
        self.assertEqual(reply.raw_output_contents, [struct.pack("<f", 1.5)])

    def test_a_negative_size_is_taken(self):
        self.assertEqual(self.reply_to(tensor([1, 2], shape=[1, -1]))["outputs"][0]["shape"], [1, 2])

    def test_a_wrong_tensor_is_the_servers_fault(self):
        self.assertEqual(self.post_json(tensor([1], shape=[1, 2]))[0], 500)
        self.assert_internal(typed(shape=[1, 2]))
        self.assert_internal(typed("FP33"))
        self.assert_internal(typed("BF16"))

    def test_a_state_has_its_python_name_on_grpc(self):
        """That is legal, so it has no known failure."""
        reply = self.messages.RepositoryIndexResponse.FromString(self.call_bytes(b"", "RepositoryIndex"))
        self.assertEqual(reply.models[0].state, "State.READY")

    def test_strings_are_not_counted(self):
        (output,) = self.reply_to(tensor(["a"], "BYTES", [2]))["outputs"]
        self.assertEqual((output["shape"], output["data"]), ([2], ["a"]))
        self.assertEqual(oipcheck("run", self.folder / "found", *self.server.flags).returncode, 1)
        self.assertEqual(oipcheck("run", self.folder / "found").returncode, 0)

    def test_replay_gives_another_client_the_faulty_reply(self):
        saved = self.scratch()
        flags = ("--model", "echo", "--echo", "--filter", "*/shape-vector*/rest-json", "--save-failures", saved)
        oipcheck("conform", *self.server.flags, *flags)
        (fixture,) = saved.glob("*.yaml")
        self.assertEqual(oipcheck("run", fixture, *self.server.flags).returncode, 1)
        self.assertEqual(oipcheck("run", fixture).returncode, 0)
        with mock("--replay", fixture) as self.server:
            self.assertEqual(self.reply_to(tensor([1] * 5, shape=[5]))["outputs"][0]["shape"], [5, 1])
