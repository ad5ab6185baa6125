"""NumPy says what the right bytes are: for .npy files, and for floats as text."""

import http.client
import itertools
import json
import tempfile
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np
from tritonclient.utils import np_to_triton_dtype

from ci.processes import mock, run_with_report


class NpyFiles(unittest.TestCase):
    def test_every_dtype_order_and_version(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        codes = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
        shapes = [(), (0, 2), (5,), (2, 3, 4)]
        cases = []
        for number, (code, endian, order, shape, version) in enumerate(
            itertools.product(codes, "<>", "CF", shapes, [(1, 0), (2, 0), (3, 0)])
        ):
            values = np.random.default_rng(number).integers(0, 2 if code == "?" else 30000, shape).astype(code)
            with open(folder / f"{number}.npy", "wb") as file:
                np.lib.format.write_array(file, np.array(values, endian + code, order=order), version)
            expected = {"datatype": np_to_triton_dtype(values.dtype), "shape": shape, "hex": values.tobytes().hex()}
            cases.append(
                {
                    "name": str(number),
                    "infer": {"model": "echo", "inputs": [{"name": "x", "file": f"{number}.npy"}]},
                    "expect": {"outputs": [{"name": "x", **expected}]},
                }
            )
        (folder / "npy.yaml").write_text(json.dumps({"cases": cases}))
        result, report = run_with_report(folder, "--wire", "direct")
        self.assertEqual(report["summary"]["passed"], len(cases), result.stdout + result.stderr)


class FloatText(unittest.TestCase):
    def test_the_mock_reads_and_writes_floats_as_numpy_does(self):
        server = self.enterContext(mock())
        connection = http.client.HTTPConnection(server.rest)
        self.addCleanup(connection.close)

        def echo(datatype, values, binary):
            tensor = {"name": "x", "datatype": datatype, "shape": [len(values)], "data": values}
            body = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": binary}})
            connection.request("POST", "/v2/models/echo/infer", body)
            reply = connection.getresponse()
            body = reply.read()
            self.assertEqual(reply.status, 200, body[:200])
            return body[int(reply.headers["Inference-Header-Content-Length"]) :] if binary else json.loads(body)

        every_half = np.arange(1 << 16, dtype=np.uint16).tobytes()
        random_bits = np.random.default_rng(2).bytes(1 << 19)
        for dtype in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64):
            with self.subTest(dtype=dtype), np.errstate(invalid="ignore"):
                array = np.frombuffer(every_half if np.dtype(dtype).itemsize == 2 else random_bits, dtype)
                array = array[np.isfinite(array)]
                datatype, doubles = np_to_triton_dtype(array.dtype), array.astype(np.float64)
                self.assertTrue(echo(datatype, doubles.tolist(), binary=True) == array.tobytes())
                written = echo(datatype, doubles.tolist(), binary=False)["outputs"][0]["data"]
                self.assertTrue(np.array(written, np.float64).tobytes() == doubles.tobytes())

        between = np.random.default_rng(3).uniform(-1, 1, 50000) * np.logspace(-9, 4.8, 50000)
        self.assertTrue(echo("FP16", between.tolist(), binary=True) == between.astype(np.float16).tobytes())
