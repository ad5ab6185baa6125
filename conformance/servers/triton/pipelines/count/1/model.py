"""Sends the numbers below N from a thread. For a negative N, it sends that and waits to be cancelled."""

import threading
import time

import numpy as np
import triton_python_backend_utils as pb_utils


def send_numbers(sender, n):
    for number in range(n) if n >= 0 else [n]:
        sender.send(pb_utils.InferenceResponse([pb_utils.Tensor("NUMBER", np.array([[number]], np.int32))]))
    if n < 0:
        while not sender.is_cancelled():
            time.sleep(0.005)
        pb_utils.Logger.log_info("count saw the cancellation")
    sender.send(flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)


class TritonPythonModel:
    def execute(self, requests):
        for request in requests:
            n = request.inputs()[0].as_numpy().item()
            threading.Thread(target=send_numbers, args=(request.get_response_sender(), n)).start()
