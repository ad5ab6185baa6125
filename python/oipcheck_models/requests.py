"""A request, which a model either has received, or makes in order to call another model."""

from __future__ import annotations

import enum
import json
import operator
from collections.abc import Awaitable
from typing import Any

from . import server
from .errors import TritonModelException, require_type, text_of
from .pipes import Outgoing, Received
from .responses import InferenceResponse, InferenceResponseSender, checked_parameters, response_in
from .tensors import Tensor, decode_tensors, encode_tensors, list_of_tensors

TRITONSERVER_REQUEST_FLAG_SEQUENCE_START = 1
TRITONSERVER_REQUEST_FLAG_SEQUENCE_END = 2
TRITONSERVER_REQUEST_RELEASE_ALL = 1
TRITONSERVER_REQUEST_RELEASE_RESCHEDULE = 2

_FLAGS = {
    "sequence_start": TRITONSERVER_REQUEST_FLAG_SEQUENCE_START,
    "sequence_end": TRITONSERVER_REQUEST_FLAG_SEQUENCE_END,
}


class MemoryType(enum.Enum):
    TRITONSERVER_MEMORY_CPU = 0
    TRITONSERVER_MEMORY_GPU = 1


class PreferredMemory:
    """It has no effect, since every tensor of a Python model is in CPU memory."""

    def __init__(self, preferred_memory_type: MemoryType, preferred_device_id: int = 0) -> None:
        require_type("preferred_memory_type", preferred_memory_type, MemoryType)


class InferenceTrace:
    """The mock does not trace, so there is no context."""

    def get_context(self) -> str | None:
        return None


class ResponseIterator:
    """Gives the responses of a call as they come. The last may be empty, where it stands for the final flag."""

    def __init__(self, head: dict[str, Any], body: dict[str, Any], pieces: list[memoryview]) -> None:
        self._server = server.connected()
        self._number, self._inbox = self._server.begin(head, body, pieces)
        self._ended = False

    def __iter__(self) -> ResponseIterator:
        return self

    def __next__(self) -> InferenceResponse:
        if self._ended:
            raise StopIteration
        reply = self._inbox.get()
        self._ended = reply.head["final"]
        return response_in(reply)

    def cancel(self) -> None:
        self._server.send(Outgoing({"op": "cancel", "question": self._number}))


class InferenceRequest:
    def __init__(
        self,
        request_id: str = "",
        correlation_id: int | str = 0,
        inputs: list[Tensor] | None = None,
        requested_output_names: list[str] | None = None,
        model_name: str | bytes | None = None,
        model_version: int = -1,
        flags: int = 0,
        timeout: int = 0,
        preferred_memory: PreferredMemory | None = None,
        trace: InferenceTrace | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        require_type("requested_output_names", requested_output_names, list, tuple)
        self._id = text_of("request_id", request_id)
        self._correlation_id: int | str
        if isinstance(correlation_id, (str, bytes)):
            self._correlation_id = text_of("correlation_id", correlation_id)
        else:
            self._correlation_id = operator.index(correlation_id)
        self._inputs = list_of_tensors("inputs", inputs)
        self._outputs = {text_of("the name of an output", name) for name in requested_output_names or ()}
        self._model = text_of("model_name", model_name)
        self._version = operator.index(model_version)
        self._flags = operator.index(flags)
        self._timeout = operator.index(timeout)
        self._parameters = checked_parameters(parameters)
        self._release_flags = TRITONSERVER_REQUEST_RELEASE_ALL
        self._sender: InferenceResponseSender | None = None

    def inputs(self) -> list[Tensor]:
        return list(self._inputs)

    def request_id(self) -> str:
        return self._id

    def correlation_id(self) -> int | str:
        return self._correlation_id

    def flags(self) -> int:
        return self._flags

    def set_flags(self, flags: int) -> None:
        self._flags = flags

    def timeout(self) -> int:
        return self._timeout

    def parameters(self) -> str:
        return json.dumps(self._parameters, ensure_ascii=False, separators=(",", ":"))

    def trace(self) -> InferenceTrace:
        return InferenceTrace()

    def requested_output_names(self) -> set[str]:
        return set(self._outputs)

    def get_response_sender(self) -> InferenceResponseSender:
        if self._sender is None:
            raise TritonModelException("only a request that the model has received has a response sender")
        return self._sender

    def is_cancelled(self) -> bool:
        return self.get_response_sender().is_cancelled()

    def set_release_flags(self, flags: int) -> None:
        self._release_flags = flags

    def exec(self, decoupled: bool = False) -> InferenceResponse | ResponseIterator:
        responses = self._call(decoupled)
        return responses if decoupled else next(responses)

    def async_exec(self, decoupled: bool = False) -> Awaitable[InferenceResponse | ResponseIterator]:
        # Importing it takes a tenth of the time to start a model, and most models never need it.
        import asyncio

        loop = asyncio.get_running_loop()
        responses = self._call(decoupled)
        return loop.run_in_executor(None, lambda: responses if decoupled else next(responses))

    def _call(self, decoupled: bool) -> ResponseIterator:
        if not server.connected().takes_calls:
            raise TritonModelException("as in Triton, initialize and finalize cannot call another model")
        parameters = dict(self._parameters)
        if self._correlation_id:
            parameters["sequence_id"] = self._correlation_id
        if self._timeout:
            parameters["timeout"] = self._timeout
        parameters.update({name: True for name, flag in _FLAGS.items() if self._flags & flag})
        described, pieces = encode_tensors(self._inputs)
        outputs = [{"name": name} for name in sorted(self._outputs)]
        version = "" if self._version == -1 else str(self._version)
        head = {"op": "call", "model": self._model, "version": version, "streams": bool(decoupled)}
        body = {"id": self._id, "parameters": parameters, "inputs": described, "outputs": outputs}
        return ResponseIterator(head, body, pieces)


def request_in(message: Received, config: dict[str, Any], version: int) -> InferenceRequest:
    """Reads a request to the model that has this configuration."""
    body = message.body
    parameters = body.get("parameters", {})
    outputs = [output["name"] for output in body.get("outputs") or config["output"]]
    request = InferenceRequest(
        request_id=body.get("id", ""),
        correlation_id=parameters.pop("sequence_id", 0),
        inputs=decode_tensors(body["inputs"], message.binary),
        requested_output_names=outputs,
        model_name=config["name"],
        model_version=version,
        timeout=parameters.pop("timeout", 0),
    )
    for name, flag in _FLAGS.items():
        if parameters.pop(name, False):
            request._flags |= flag
    # These are the server's own.
    for name in ("priority", "binary_data_output", "triton_enable_empty_final_response"):
        parameters.pop(name, None)
    request._parameters = parameters
    return request
