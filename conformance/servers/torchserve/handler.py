"""Both models of server.py. TorchServe's kservev2 envelope gives `handle` the inputs of one request.

The envelope takes back a list with the data of each output, and makes the names, datatypes and shapes itself.
"""

from typing import Any

import numpy as np
import torch

NUMPY_NAMES = {"FP16": "float16", "FP32": "float32", "FP64": "float64", "BYTES": "object"}

torch.manual_seed(0)
CLASSIFIER = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3), torch.nn.Softmax(-1))


def as_array(tensor: dict[str, Any]) -> Any:
    return np.array(tensor["data"], NUMPY_NAMES.get(tensor["datatype"], tensor["datatype"].lower()))


def handle(inputs: list[dict[str, Any]] | None, context: Any) -> list[Any] | None:
    if inputs is None:  # The model is being loaded.
        return None
    arrays = [as_array(tensor) for tensor in inputs]
    if context.model_name == "echo":
        return arrays
    (rows,) = arrays
    with torch.inference_mode():
        return [CLASSIFIER(torch.from_numpy(rows)).numpy()]
