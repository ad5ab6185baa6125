"""An echo model for Triton's Python backend: INPUT_X comes back as OUTPUT_X."""

from __future__ import annotations

import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests: list[pb_utils.InferenceRequest]) -> list[pb_utils.InferenceResponse]:
        return [pb_utils.InferenceResponse(list(map(self.echo, request.inputs()))) for request in requests]

    @staticmethod
    def echo(tensor: pb_utils.Tensor) -> pb_utils.Tensor:
        return pb_utils.Tensor(tensor.name().replace("INPUT", "OUTPUT"), tensor.as_numpy())
