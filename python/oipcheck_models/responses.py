"""A response, and the sender that holds a model to its contract: a response for each request, and a final flag."""

from __future__ import annotations

import json
import math
import threading
from typing import Any

from . import server
from .errors import ErrorCode, TritonError, TritonModelException, require_type
from .pipes import Outgoing, Received
from .tensors import Tensor, decode_tensors, encode_tensors, list_of_tensors

TRITONSERVER_RESPONSE_COMPLETE_FINAL = 1


def checked_parameters(parameters: Any) -> dict[str, Any]:
    if parameters is None:
        return {}
    require_type("parameters", parameters, dict)
    for name, value in parameters.items():
        is_scalar = isinstance(value, (bool, int, str)) or (isinstance(value, float) and math.isfinite(value))
        if not isinstance(name, str) or not is_scalar:
            raise TritonModelException(f"the parameter {name!r} must be text, a finite number or a boolean")
    return dict(parameters)


class InferenceResponse:
    def __init__(
        self,
        output_tensors: list[Tensor] | tuple[Tensor, ...] = (),
        error: TritonError | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        require_type("the error of an InferenceResponse", error, TritonError, type(None))
        self._outputs = list_of_tensors("output_tensors", output_tensors)
        self._error = error
        self._parameters = checked_parameters(parameters)

    def output_tensors(self) -> list[Tensor]:
        return list(self._outputs)

    def has_error(self) -> bool:
        return self._error is not None

    def error(self) -> TritonError | None:
        return self._error

    def parameters(self) -> str:
        return json.dumps(self._parameters)


def response_in(reply: Received) -> InferenceResponse:
    """Reads what another model has answered."""
    if "error" in reply.head:
        return InferenceResponse(error=TritonError(reply.head["error"], ErrorCode[reply.head["code"]]))
    outputs = decode_tensors(reply.body["outputs"], reply.binary)
    return InferenceResponse(outputs, parameters=reply.body.get("parameters"))


class InferenceResponseSender:
    """There is one for each request. `outputs` names those that are sent; with None, all are."""

    def __init__(self, serial: int, decoupled: bool, outputs: set[str] | None) -> None:
        self._server = server.connected()
        self._serial = serial
        self._decoupled = decoupled
        self._outputs = outputs
        self._lock = threading.Lock()
        self._closed = False
        # The one response of a model that is not decoupled waits here for the final flag.
        self._kept: InferenceResponse | None = None

    def send(self, response: InferenceResponse | None = None, flags: int = 0) -> None:
        with self._lock:
            message = self._message_for(response, flags)
            if message is not None:
                self._server.send(message)

    def is_cancelled(self) -> bool:
        return not self._closed and bool(self._server.ask({"op": "is_cancelled", "serial": self._serial}))

    def __del__(self) -> None:
        if not self._closed:
            self._server.send_from_destructor({"op": "abandoned", "serial": self._serial})

    def _message_for(self, response: InferenceResponse | None, flags: int) -> Outgoing | None:
        require_type("a response", response, InferenceResponse, type(None))
        if flags not in (0, TRITONSERVER_RESPONSE_COMPLETE_FINAL):
            raise TritonModelException(f"a response has no flags {flags!r}")
        if response is None and not flags:
            raise TritonModelException("send() needs a response, or the final flag")
        if self._closed:
            raise self._breach("backend.answered-once", "it sent more after the final flag")
        if not self._decoupled:
            if response is not None and self._kept is not None:
                raise self._breach("backend.answered-once", "it sent a second response, but is not decoupled")
            response = self._kept = response or self._kept
            if response is None:
                raise self._breach("backend.answered", "it sent the final flag and no response, but is not decoupled")
            if not flags:
                return None
        message = self._encode(response, final=bool(flags))
        self._closed = bool(flags)
        return message

    def _encode(self, response: InferenceResponse | None, final: bool) -> Outgoing:
        head = {"op": "response", "serial": self._serial, "final": final}
        if response is None:
            return Outgoing(head)
        if response._error is not None:
            return Outgoing({**head, "error": response._error.message(), "code": response._error.code().name})
        wanted = [tensor for tensor in response._outputs if self._outputs is None or tensor.name() in self._outputs]
        described, pieces = encode_tensors(wanted)
        return Outgoing(head, {"model_name": "", "parameters": response._parameters, "outputs": described}, pieces)

    def _breach(self, rule: str, text: str) -> TritonModelException:
        self._server.send(Outgoing({"op": "breach", "rule": rule, "text": text}))
        return TritonModelException(f"the model breaks its contract: {text}")
