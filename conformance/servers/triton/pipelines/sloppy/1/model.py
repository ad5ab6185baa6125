"""Returns another shape and datatype than it declares, and an output that it does not declare."""

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        outputs = [pb_utils.Tensor(name, np.ones((2, 2), np.int64)) for name in ("OUT", "MORE")]
        return [pb_utils.InferenceResponse(outputs) for _ in requests]
