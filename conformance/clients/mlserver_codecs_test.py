"""MLServer's codecs say how each content type looks on the wire."""

import datetime
import json

import grpc
import numpy as np
from mlserver import codecs, types
from mlserver.grpc import converters, dataplane_pb2_grpc

from ci.processes import run_with_report
from mocks.base_test import MockCase, tensor

OFFSET = datetime.timezone(datetime.timedelta(hours=-5, minutes=-30))
WITH_NAN = np.array([1.5, np.nan])
ARRAYS = [np.arange(6).astype(code).reshape(shape) for code in ["?", "u2", "i8", "f4"] for shape in [(6,), (1, 2, 3)]]
ARRAYS += [WITH_NAN, np.array([b"ab", b"c"])]
VALUES = [(codecs.NumpyCodec, array) for array in ARRAYS] + [
    (codecs.StringCodec, ["é", "", "a b"]),
    (codecs.Base64Codec, [b"\xff\0", b"", b"abcd"]),
    (codecs.DatetimeCodec, [datetime.datetime(2024, 2, 29, 1, 2, 3, 40), datetime.datetime(1, 1, 1, tzinfo=OFFSET)]),
]


def on_the_wire(message):
    return json.loads(message.model_dump_json())


class ContentTypes(MockCase):
    def test_the_mock_answers_as_the_codecs_do(self):
        client = self.start()
        for codec, value in VALUES:
            with self.subTest(value):
                status, reply = client.infer("content_types", on_the_wire(codec.encode_input("x", value)))
                self.assertEqual((status, reply.get("outputs")), (200, [on_the_wire(codec.encode_output("x", value))]))

    def test_on_grpc_too(self):
        self.start()
        channel = self.enterContext(grpc.insecure_channel(self.server.grpc, [("grpc.enable_http_proxy", 0)]))
        for codec, value in VALUES:
            if value is WITH_NAN:
                continue  # MLServer cannot send it there.
            with self.subTest(value):
                request = types.InferenceRequest(inputs=[codec.encode_input("x", value)])
                message = converters.ModelInferRequestConverter.from_types(request, "content_types")
                reply = dataplane_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(message)
                expected = converters.InferOutputTensorConverter.from_types(codec.encode_output("x", value))
                self.assertEqual(list(reply.outputs), [expected])

    def test_whole_requests(self):
        client = self.start()
        for codec, value in [(codecs.NumpyRequestCodec, ARRAYS[6]), (codecs.StringRequestCodec, ["a", "é"])]:
            reply = client.call("POST", "/v2/models/content_types/infer", on_the_wire(codec.encode_request(value)))[1]
            self.assertEqual(reply, on_the_wire(codec.encode_response("content_types", value, "1")))

    def test_a_fixture_sends_what_the_codecs_would(self):
        infer = {"model": "echo", "inputs": [{"name": "x", "file": "x.npy", "content_type": "np"}]}
        # A failure's report has the request.
        fixture = self.write(
            "f.yaml", json.dumps({"cases": [{"name": "a", "infer": infer, "expect": {"error": True}}]})
        )
        for array in ARRAYS:
            np.save(self.folder / "x.npy", array)
            finding = run_with_report(fixture, "--wire", "rest-json")[1]["cases"][0]["findings"][0]
            sent = json.loads(finding["request"][-1])["inputs"]
            self.assertEqual(sent, [on_the_wire(codecs.NumpyCodec.encode_input("x", array))])

    def test_times_are_read_as_python_reads_them(self):
        client = self.start()
        dates = ["2024-02-29", "2023-02-29", "20240229", "2020-W53-7", "2021-W53-1", "0000-01-01", "2024-1-1"]
        times = ["", "T01", " 01:02", "T010203", "T01:02:03,5", "T24:00", "T01:02:60", "T01:02Z", "T01:02-0530", "T1"]
        for text in (date + time for date in dates for time in times):
            sent = tensor([text], datatype="BYTES") | {"parameters": {"content_type": "datetime"}}
            status, reply = client.infer("content_types", sent)
            try:
                expected = datetime.datetime.fromisoformat(text).isoformat()
            except ValueError:
                self.assertEqual(status, 400, text)
            else:
                self.assertEqual((status, reply.get("outputs", [{}])[0].get("data")), (200, [expected]), text)
