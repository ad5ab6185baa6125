import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        return [self.pool(request) for request in requests]

    def pool(self, request):
        states, mask = (pb_utils.get_input_tensor_by_name(request, name).as_numpy() for name in ("STATES", "MASK"))
        sums = (states * mask[:, :, None].astype(np.float32)).sum(axis=1)
        unit = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return pb_utils.InferenceResponse([pb_utils.Tensor("EMBEDDING", unit)])
