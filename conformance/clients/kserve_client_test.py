"""KServe's clients against the mock. They have inference and health, and reach the rest through parameters."""

import json
import logging
import ssl
import tempfile
import unittest
from pathlib import Path

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.infer_type import RequestedOutput
from kserve.utils.numpy_codec import from_np_dtype

from ci.processes import certificate, mock

logging.disable()  # The clients log each error that they raise.


class ClientChecks:
    async def start(self, *flags, trusted=None):
        self.server = self.enterContext(mock(*flags))
        self.client = await self.enterAsyncContext(self.connect(trusted))

    async def infer(self, model, arrays, binary=True, **fields):
        inputs = [InferInput(name, list(array.shape), from_np_dtype(array.dtype)) for name, array in arrays.items()]
        for tensor, array in zip(inputs, arrays.values(), strict=True):
            if binary:
                tensor.set_data_from_numpy(array, binary_data=True)
            else:
                tensor.data = array.flatten().tolist()
        response = await self.send(InferRequest(model, inputs, **fields))
        return {output.name: output.as_numpy().tolist() for output in response.outputs}

    async def test_datatypes_as_values_and_as_bytes(self):
        await self.start()
        arrays = [np.array([np.iinfo(kind).min, np.iinfo(kind).max], kind) for kind in "bBhHiIlL"]
        for array in [*arrays, np.array([True, False]), np.float32([0.1, -2]), np.float64([0.1, 1e300])]:
            for binary in (True, False):
                with self.subTest(dtype=array.dtype, binary=binary):
                    self.assertEqual(await self.infer("echo", {"x": array}, binary), {"x": array.tolist()})

    async def test_health(self):
        await self.start("--fault", "not-ready@3")
        self.assertEqual([await self.ask("is_server_live"), await self.ask("is_server_ready")], [True, True])
        self.assertEqual([await self.ask("is_model_ready", "echo") for _ in range(2)], [True, False])

    async def test_a_sequence(self):
        await self.start()
        for step, total in enumerate([2, 4, 6]):
            parameters = {"sequence_id": 7, "sequence_start": step == 0}
            outputs = await self.infer("accumulate", {"INPUT": np.int32([[2]])}, parameters=parameters)
            self.assertEqual(outputs, {"OUTPUT": [[total]]})

    async def test_classification(self):
        await self.start("--models", "fixtures/extensions/classification.yaml")
        top = [RequestedOutput("CLASSES", {"classification": 1})]
        outputs = await self.infer("classifier", {"SCORES": np.float32([[0, 2, 1, 0]])}, request_outputs=top)
        self.assertIn("2.000000:1:dog", json.dumps(outputs, default=bytes.decode))

    async def test_a_model_of_a_repository(self):
        await self.start("--models", "conformance/servers/triton/model_repository")
        outputs = await self.infer("adder", dict.fromkeys("AB", np.int32([[1, 2]])))
        self.assertEqual({name: np.shape(value) for name, value in outputs.items()}, {"SUM": (1, 2), "DIFF": (1, 2)})

    async def test_stubs_and_faults(self):
        await self.start("--models", "fixtures/models/stubs.yaml", "--fault", "status=403@1")
        for text in ("told to refuse", "warming up"):
            with self.assertRaisesRegex(Exception, text):
                await self.infer("flaky", {"x": np.int32([1])})
        self.assertIn("TOKEN", await self.infer("flaky", {"x": np.int32([1])}))

    async def test_tls(self):
        public, key = certificate(Path(self.enterContext(tempfile.TemporaryDirectory())), "server")
        await self.start("--tls-cert", public, "--tls-key", key, trusted=str(public))
        self.assertEqual(await self.infer("echo", {"x": np.int32([1])}), {"x": [1]})


class Rest(ClientChecks, unittest.IsolatedAsyncioTestCase):
    def connect(self, trusted):
        self.url = f"{self.server.scheme}://{self.server.rest}"
        return InferenceRESTClient(RESTConfig(protocol="v2", verify=ssl.create_default_context(cafile=trusted)))

    def send(self, request):
        return self.client.infer(self.url, request, request.model_name)

    def ask(self, method, *arguments):
        return getattr(self.client, method)(self.url, *arguments)


class Grpc(ClientChecks, unittest.IsolatedAsyncioTestCase):
    def connect(self, trusted):
        return InferenceGRPCClient(self.server.grpc, use_ssl=bool(trusted), root_certificates=trusted, retries=0)

    def send(self, request):
        return self.client.infer(request)

    def ask(self, method, *arguments):
        return getattr(self.client, method)(*arguments)
