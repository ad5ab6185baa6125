"""NVIDIA's client, with its default settings, against the mock."""

import unittest

import ml_dtypes
import numpy as np
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from ci.processes import mock

INTEGERS = [np.uint8, np.uint16, np.uint32, np.uint64, np.int8, np.int16, np.int32, np.int64]
FLOATS = [np.float16, np.float32, np.float64, ml_dtypes.bfloat16]


def edge_values():
    yield np.array([True, False, True])
    for dtype in INTEGERS:
        limits = np.iinfo(dtype)
        yield np.array([[limits.min, 0], [min(2**53 + 1, limits.max - 1), limits.max]], dtype)
    for dtype in FLOATS:
        limits = ml_dtypes.finfo(dtype)
        yield np.array([limits.min, limits.max, limits.smallest_subnormal, -0.0, 0.1, np.inf, np.nan], dtype)
        # Random bits, so NaN payloads too.
        yield np.frombuffer(np.random.default_rng(1).bytes(8 * 4096), dtype).reshape(2, -1)
    yield np.array([[b"", b"a\0b"], [b"\xff\xfe", "日本".encode()]], np.object_)
    yield np.array(2.5, np.float32)
    yield np.zeros((2, 0), np.int32)


def contents(array):
    return array.shape, array.dtype, array.tolist() if array.dtype == np.object_ else array.tobytes()


class ClientChecks:
    @classmethod
    def setUpClass(cls):
        server = cls.enterClassContext(mock())
        cls.client = cls.enterClassContext(cls.api.InferenceServerClient(getattr(server, cls.transport)))

    def tensor(self, name, array, **options):
        tensor = self.api.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
        tensor.set_data_from_numpy(array, **options)
        return tensor

    def test_every_datatype_comes_back_unchanged(self):
        seen = set()
        for array in edge_values():
            with self.subTest(dtype=array.dtype, shape=array.shape):
                result = self.client.infer("echo", [self.tensor("x", array)])
                self.assertEqual(contents(result.as_numpy("x")), contents(array))
                seen.add(np_to_triton_dtype(array.dtype))
        self.assertEqual(len(seen), 14)

    def test_a_tensor_past_the_default_grpc_limit(self):
        array = np.arange(3 << 20, dtype=np.int32)
        result = self.client.infer("echo", [self.tensor("x", array)])
        self.assertTrue(np.array_equal(result.as_numpy("x"), array))

    def test_health(self):
        self.assertTrue(self.client.is_server_live())
        self.assertTrue(self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("echo", "1"))
        self.assertFalse(self.client.is_model_ready("ghost"))

    def test_metadata(self):
        server = self.client.get_server_metadata(**self.as_json)
        self.assertEqual(server["name"], "oipcheck")
        self.assertIn("binary_tensor_data", server["extensions"])
        model = self.client.get_model_metadata("add_sub", **self.as_json)
        self.assertEqual(
            [
                (tensor["name"], tensor["datatype"], [int(size) for size in tensor["shape"]])
                for tensor in model["inputs"]
            ],
            [("INPUT0", "INT32", [-1, -1]), ("INPUT1", "INT32", [-1, -1])],
        )

    def test_requested_output(self):
        inputs = [self.tensor("INPUT0", np.int32([[5, 6]])), self.tensor("INPUT1", np.int32([[1, 9]]))]
        result = self.client.infer("add_sub", inputs, outputs=[self.api.InferRequestedOutput("OUTPUT1")])
        self.assertEqual(result.as_numpy("OUTPUT1").tolist(), [[4, -3]])
        self.assertIsNone(result.as_numpy("OUTPUT0"))

    def test_sequence(self):
        totals = [
            self.client.infer(
                "accumulate",
                [self.tensor("INPUT", np.int32([[value]]))],
                sequence_id=9,
                sequence_start=value == 1,
                sequence_end=value == 3,
            )
            .as_numpy("OUTPUT")
            .item()
            for value in (1, 2, 3)
        ]
        self.assertEqual(totals, [1, 3, 6])

    def test_error_text(self):
        with self.assertRaisesRegex(InferenceServerException, "unknown model 'ghost'"):
            self.client.infer("ghost", [self.tensor("x", np.int32([1]))])


class Http(ClientChecks, unittest.TestCase):
    api = tritonclient.http
    transport = "rest"
    as_json = {}  # noqa: RUF012

    def test_json_tensors(self):
        arrays = [np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype) for dtype in INTEGERS]
        arrays += [np.array([-0.0, 0.1, np.finfo(dtype).smallest_subnormal], dtype) for dtype in FLOATS[:3]]
        for array in arrays:
            with self.subTest(dtype=array.dtype):
                output = self.api.InferRequestedOutput("x", binary_data=False)
                result = self.client.infer("echo", [self.tensor("x", array, binary_data=False)], outputs=[output])
                self.assertEqual(contents(result.as_numpy("x")), contents(array))


class Grpc(ClientChecks, unittest.TestCase):
    api = tritonclient.grpc
    transport = "grpc"
    as_json = {"as_json": True}  # noqa: RUF012
