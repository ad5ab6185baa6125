"""Calls other models in every way, among them the one that its input names, and returns what it has learnt."""

import asyncio
import json

import numpy as np
import triton_python_backend_utils as pb_utils


def call(model, name, number, output):
    inputs = [pb_utils.Tensor(name, np.array([[number]], np.int32))]
    return pb_utils.InferenceRequest(model_name=model, inputs=inputs, requested_output_names=[output])


def values(response):
    return "error" if response.has_error() else [tensor.as_numpy().tolist() for tensor in response.output_tensors()]


class TritonPythonModel:
    async def execute(self, requests):
        (request,) = requests
        named = request.inputs()[0].as_numpy()[0]
        together = await asyncio.gather(*(call("double", "IN", n, "OUT").async_exec() for n in (2, 3)))
        learnt = {
            "blocking": values(call(named, "IN", 1, "OUT").exec()),
            "async": [values(response) for response in together],
            "streamed": [values(response) for response in call("count", "N", 2, "NUMBER").exec(decoupled=True)],
            "ready": [pb_utils.is_model_ready("countdown")],
        }
        for change in pb_utils.unload_model, pb_utils.load_model:
            change("countdown")
            learnt["ready"].append(pb_utils.is_model_ready("countdown"))
        return [pb_utils.InferenceResponse([pb_utils.Tensor("LEARNT", np.array([json.dumps(learnt)], object))])]
