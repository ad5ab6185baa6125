"""Doubles its input, which it takes and gives through DLPack."""

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        doubled = [pb_utils.Tensor("doubled", np.from_dlpack(request.inputs()[0]) * 2) for request in requests]
        return [pb_utils.InferenceResponse([pb_utils.Tensor.from_dlpack("OUT", x.to_dlpack())]) for x in doubled]
