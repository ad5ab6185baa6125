import gzip
import http.client
import itertools
import json
import math
import operator
import struct
import unittest
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
from mlserver.grpc import dataplane_pb2

from ci.processes import mock, oipcheck
from conformance.servers.server_test import ServerChecks, tensor, typed

ROW = [0.5, -1.25, 2.0, 0.75]
ROUNDS = 100


class MLServer(ServerChecks, unittest.TestCase):
    name = "mlserver"
    messages = dataplane_pb2
    forms = ServerChecks.forms - {"rest-binary"}

    def ask_rest(self, model, data, shape, outputs):
        named = {"outputs": [{"name": name} for name in outputs]} if outputs else {}
        status, body = self.post_json(tensor(data, "FP64", shape), model=model, **named)
        if status != 200:
            return "error"
        return {output["name"]: output["data"] for output in json.loads(body)["outputs"]}

    def ask_grpc(self, model, data, shape, outputs):
        named = [{"name": name} for name in outputs]
        try:
            reply = self.call(typed("FP64", shape, fp64_contents=data), model=model, outputs=named)
        except grpc.RpcError:
            return "error"
        return {out.name: [*out.contents.fp64_contents, *out.contents.int64_contents] for out in reply.outputs}

    def callers(self, model, *requests):
        """For each transport, a function for each request. A request is its data, shape and named outputs."""
        return [[partial(ask, model, *request) for request in requests] for ask in (self.ask_rest, self.ask_grpc)]

    def assert_seen_together(self, callers, is_the_fault):
        """Only timing decides who shares a batch, so the callers try until the first one's answer shows the fault."""
        alone = callers[0]()
        self.assertNotEqual(alone, "error")
        self.assertFalse(is_the_fault(alone, callers[0]()))
        with ThreadPoolExecutor(len(callers)) as pool:
            for order in itertools.islice(itertools.cycle(itertools.permutations(callers)), ROUNDS):
                answers = list(pool.map(operator.call, order))
                if is_the_fault(alone, answers[order.index(callers[0])]):
                    return
        self.fail(f"the fault did not show in {ROUNDS} rounds")

    def test_a_batch_fails_unequal_lengths(self):
        for callers in self.callers("pooling", ([1, 2], [1, 2], []), ([3, 4, 5], [1, 3], [])):
            self.assertNotEqual(callers[1](), "error")
            self.assert_seen_together(callers, lambda _, answer: answer == "error")

    def test_a_batch_mixes_unequal_lengths_that_happen_to_add_up(self):
        for callers in self.callers("pooling", *(([n] * n, [1, n], []) for n in (1, 2, 3))):
            self.assert_seen_together(callers, lambda alone, answer: answer not in (alone, "error"))

    def test_a_batch_gives_a_caller_the_outputs_of_another(self):
        for callers in self.callers("classifier", (ROW, [1, 4], ["predict"]), (ROW, [1, 4], ["predict_proba"])):
            self.assert_seen_together(callers, lambda _, answer: set(answer) == {"predict", "predict_proba"})

    def test_a_batch_loses_the_output_of_a_caller_who_names_none(self):
        for callers in self.callers("classifier", (ROW, [1, 4], []), (ROW, [1, 4], ["predict_proba"])):
            self.assert_seen_together(callers, lambda _, answer: set(answer) == {"predict_proba"})

    def test_a_batch_fails_with_one_invalid_request(self):
        for invalid in ((ROW[1:], [1, 4], []), (ROW, [1, 4], ["absent"])):
            for callers in self.callers("classifier", (ROW, [1, 4], []), invalid):
                self.assert_seen_together(callers, lambda _, answer: answer == "error")

    def test_a_batch_fails_nested_data_beside_flat_data(self):
        callers, _ = self.callers("classifier", (ROW, [1, 4], []), ([ROW], [1, 4], []))
        self.assertEqual(callers[1](), callers[0]())
        self.assert_seen_together(callers, lambda _, answer: answer == "error")

    def test_only_predict_comes_by_default(self):
        for default, named in self.callers("classifier", (ROW, [1, 4], []), (ROW, [1, 4], ["predict_proba"])):
            self.assertEqual((list(default()), list(named())), (["predict"], ["predict_proba"]))

    def test_no_rows_are_the_servers_fault(self):
        self.assertEqual(self.post_json(tensor([], "FP64", [0, 4]), model="classifier")[0], 500)
        self.assert_internal(typed("FP64", [0, 4], fp64_contents=[]), model="classifier")

    def test_a_weight_of_zero_does_not_stop_gzip(self):
        headers = {"Content-Type": "application/json", "Accept-Encoding": "gzip;q=0, identity"}
        _, body = self.post(json.dumps({"inputs": [tensor(ROW * 100)]}), headers)
        self.assertEqual(json.loads(gzip.decompress(body))["outputs"][0]["data"], ROW * 100)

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
