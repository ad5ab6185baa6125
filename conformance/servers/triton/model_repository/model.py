"""Every model of this repository, for Triton's Python backend. A model's parameter `does` names its method.

That backend has no implicit state, so a sequence's is kept here.
"""

from __future__ import annotations

import itertools
import json
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        self.inputs = [tensor["name"] for tensor in config["input"]]
        self.outputs = [tensor["name"] for tensor in config["output"]]
        self.parameters = {key: value["string_value"] for key, value in config["parameters"].items()}
        self.decoupled = pb_utils.using_decoupled_model_transaction_policy(config)
        self.answer = getattr(self, self.parameters.get("does", "identity"))
        self.states: dict[int | str, list[Any]] = {}

    def execute(self, requests: list[pb_utils.InferenceRequest]) -> list[pb_utils.InferenceResponse] | None:
        answers = [self.answer(request) for request in requests]
        return None if self.decoupled else list(map(pb_utils.InferenceResponse, answers))

    def arrays(self, request: pb_utils.InferenceRequest) -> list[Any]:
        return [pb_utils.get_input_tensor_by_name(request, name).as_numpy() for name in self.inputs]

    def tensors(self, arrays: list[Any]) -> list[pb_utils.Tensor]:
        return list(map(pb_utils.Tensor, self.outputs, itertools.cycle(arrays)))

    def echo(self, request: pb_utils.InferenceRequest) -> list[pb_utils.Tensor]:
        return [tensor for tensor in request.inputs() if tensor.name() in self.outputs]

    def identity(self, request: pb_utils.InferenceRequest) -> list[pb_utils.Tensor]:
        if self.inputs == self.outputs:
            return self.echo(request)  # Not through NumPy, which has no BF16.
        names = dict(zip(self.inputs, self.outputs, strict=True))
        return [pb_utils.Tensor(names[tensor.name()], tensor.as_numpy()) for tensor in request.inputs()]

    def add_sub(self, request: pb_utils.InferenceRequest) -> list[pb_utils.Tensor]:
        first, second = self.arrays(request)
        return self.tensors([first + second, first - second])

    def accumulate(self, request: pb_utils.InferenceRequest) -> list[pb_utils.Tensor]:
        """A parameter with an input's name holds its initial state, as JSON."""
        arrays = self.arrays(request)
        initial = [
            np.array(json.loads(self.parameters[name]) if name in self.parameters else zero_of(array), array.dtype)
            for name, array in zip(self.inputs, arrays, strict=True)
        ]
        return self.keep(request, list(map(np.add, self.state(request, initial), arrays)))

    def append(self, request: pb_utils.InferenceRequest) -> list[pb_utils.Tensor]:
        (array,) = self.arrays(request)
        (history,) = self.state(request, [np.zeros((1, 1), array.dtype)])
        return self.keep(request, [np.hstack([history, array])])

    def unstack(self, request: pb_utils.InferenceRequest) -> None:
        sender = request.get_response_sender()
        for element in self.arrays(request)[0].reshape(-1, 1):
            sender.send(pb_utils.InferenceResponse(self.tensors([element])))
        sender.send(flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)

    def spell(self, request: pb_utils.InferenceRequest) -> None:
        """Sends the start of its prompt back two bytes at a time. Like a model's tokens, those split characters."""
        sender = request.get_response_sender()
        prompt = self.arrays(request)[0][0][:16]
        for start in range(0, len(prompt), 2):
            sender.send(pb_utils.InferenceResponse(self.tensors([np.array([prompt[start : start + 2]], object)])))
        sender.send(flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)

    def state(self, request: pb_utils.InferenceRequest, initial: list[Any]) -> list[Any]:
        starts = request.flags() & pb_utils.TRITONSERVER_REQUEST_FLAG_SEQUENCE_START
        fills_an_empty_slot = request.correlation_id() == 0
        return initial if starts or fills_an_empty_slot else self.states[request.correlation_id()]

    def keep(self, request: pb_utils.InferenceRequest, state: list[Any]) -> list[pb_utils.Tensor]:
        self.states[request.correlation_id()] = state
        if request.flags() & pb_utils.TRITONSERVER_REQUEST_FLAG_SEQUENCE_END:
            del self.states[request.correlation_id()]
        return self.tensors(state)


def zero_of(array: Any) -> bytes | int:
    return b"" if array.dtype == object else 0
