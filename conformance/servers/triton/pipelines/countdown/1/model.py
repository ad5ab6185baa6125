"""Counts down from N, with one number each time that its request is scheduled."""

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args):
        self.left = None

    def execute(self, requests):
        (request,) = requests
        number = self.left or request.inputs()[0].as_numpy().item()
        self.left = number - 1
        response = pb_utils.InferenceResponse([pb_utils.Tensor("NUMBER", np.array([number], np.int32))])
        if self.left:
            request.get_response_sender().send(response)
            request.set_release_flags(pb_utils.TRITONSERVER_REQUEST_RELEASE_RESCHEDULE)
        else:
            request.get_response_sender().send(response, pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
