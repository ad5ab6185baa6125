"""Keeps one sum in each instance, so it is right only if a sequence stays with its instance."""

import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        (request,) = requests
        if request.flags() & pb_utils.TRITONSERVER_REQUEST_FLAG_SEQUENCE_START:
            self.sum = 0
        self.sum = self.sum + request.inputs()[0].as_numpy()
        return [pb_utils.InferenceResponse([pb_utils.Tensor("SUM", self.sum)])]
