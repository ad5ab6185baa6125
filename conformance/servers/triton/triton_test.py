import json
import unittest

from tritonclient.grpc import service_pb2

from conformance.servers.server_test import ServerChecks, tensor, typed

INPUT = tensor([1.5], name="INPUT_FP32")


class Triton(ServerChecks, unittest.TestCase):
    name = "triton"
    messages = service_pb2
    model = "echo_fp32"

    def test_an_id_is_cut_at_a_nul(self):
        self.assertEqual(self.reply_to(INPUT, id="a\0b")["id"], "a")
        self.assertEqual(self.call(typed(name="INPUT_FP32"), id="a\0b").id, "a")

    def test_fp64_in_json_is_read_inexactly(self):
        integers = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
        inputs = [tensor([1], datatype, name=f"INPUT_{datatype}") for datatype in [*integers, "FP32"]]
        inputs += [tensor([True], "BOOL", name="INPUT_BOOL"), tensor(["a"], "BYTES", name="INPUT_STRING")]
        inputs += [tensor([0.5, 2.0**53 - 1], "FP64", name="INPUT_FP64")]
        _, body = self.post(json.dumps({"inputs": inputs, "outputs": [{"name": "OUTPUT_FP64"}]}), model="echo")
        self.assertEqual(json.loads(body)["outputs"][0]["data"], [0.5, 2.0**53 - 2])

    def test_an_empty_body_is_taken(self):
        self.assertEqual(self.post(b"")[0], 200)

    def test_a_clients_mistake_gets_500(self):
        for body in ('{"inputs":', "[1]", "{}"):
            self.assertEqual(self.post(body)[0], 500)
        for shape in ([1, 2], [1, -1]):
            self.assertEqual(self.post_json({**INPUT, "shape": shape})[0], 500)
