"""One instance of a model: it calls initialize, execute and finalize, and sends on what they answer."""

from __future__ import annotations

import json
import socket
import threading
import types
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from . import model_module, server
from .config import using_decoupled_model_transaction_policy
from .errors import TritonError
from .log import Logger, log_exception
from .pipes import Outgoing, Reader, Writer
from .requests import TRITONSERVER_REQUEST_RELEASE_RESCHEDULE, InferenceRequest, request_in
from .responses import TRITONSERVER_RESPONSE_COMPLETE_FINAL, InferenceResponse, InferenceResponseSender

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future


def _is_rescheduled(request: InferenceRequest) -> bool:
    return request._release_flags == TRITONSERVER_REQUEST_RELEASE_RESCHEDULE


def _fault_in(returned: Any, requests: list[InferenceRequest], decoupled: bool) -> str | None:
    """Says what is wrong with the value that execute has returned, if anything is."""
    if returned is None:
        return None
    if decoupled:
        return "the model is decoupled, so execute must return None"
    if not isinstance(returned, list):
        return f"execute must return a list, not {type(returned).__name__}"
    if len(returned) != len(requests):
        return f"execute must return a response for each request, but returned {len(returned)} for {len(requests)}"
    for request, response in zip(requests, returned):
        if response is not None and _is_rescheduled(request):
            return "execute must return None in the place of a request that it reschedules"
        if response is not None and not isinstance(response, InferenceResponse):
            return f"execute must return InferenceResponse objects, not {type(response).__name__}"
    return None


def fail_the_open(senders: list[InferenceResponseSender], message: str) -> list[Outgoing]:
    messages = []
    for sender in senders:
        with sender._lock:
            if not sender._closed:
                sender._closed = True
                messages.append(sender._encode(InferenceResponse(error=TritonError(message)), final=True))
    return messages


class Instance:
    # An exception of this kind fails the call that has raised it. Any other ends the process.
    _CAUGHT: type[BaseException] = Exception

    def __init__(self, connection: socket.socket, descriptors: list[int]) -> None:
        reply_socket, request_memory, reply_memory, own_memory = descriptors
        self._requests = Reader(connection, request_memory)
        self._reply_connection = socket.socket(fileno=reply_socket)
        replies = Reader(self._reply_connection, reply_memory)
        self._server = server.Server(replies, Writer(connection, own_memory))
        server.connect(self._server)
        self._config: dict[str, Any] = {}
        self._version = 0
        self._model: Any = None
        self._decoupled = False
        self._loop: asyncio.AbstractEventLoop | None = None
        self._running: set[Future[Any]] = set()
        self._rescheduled: dict[int, InferenceResponseSender] = {}

    def serve(self, args: dict[str, str]) -> None:
        if not self.initialize(args):
            return
        while self.serve_batch():
            pass
        self.finalize()

    def initialize(self, args: dict[str, str]) -> bool:
        """Returns whether the model has started."""
        self._config = json.loads(args["model_config"])
        self._version = int(args["model_version"])
        self._decoupled = using_decoupled_model_transaction_policy(self._config)
        Logger._model_name = args["model_name"]
        try:
            self._model = model_module.imported().model_class()
            if hasattr(self._model, "initialize"):
                self._model.initialize(dict(args))
        except self._CAUGHT as error:
            self._server.send(Outgoing({"op": "initialized", "error": self._report("initialize", error)}))
            return False
        self._server.send(Outgoing({"op": "initialized"}))
        self._server.takes_calls = True
        return True

    def finalize(self) -> None:
        self._server.takes_calls = False
        try:
            if hasattr(self._model, "finalize"):
                self._model.finalize()
        except self._CAUGHT as error:
            text = self._report("finalize", error)
            self._server.send(Outgoing({"op": "breach", "rule": "backend.lifecycle", "text": text, "harmless": True}))

    def serve_batch(self) -> bool:
        """Returns False when it is time to finalize. A request that the model does not keep is gone on return."""
        requests = []
        while True:
            message = self._requests.receive()
            if message.head["op"] == "finalize":
                return False
            request = request_in(message, self._config, self._version)
            request._sender = self._sender_for(message.head["serial"], request)
            requests.append(request)
            if message.head["last"]:
                break
        messages = self._execute(requests)
        released = []
        for request in requests:
            sender = request.get_response_sender()
            if sender._closed and not _is_rescheduled(request):
                continue  # Its final response releases it.
            released.append({"serial": sender._serial, "rescheduled": _is_rescheduled(request)})
            if _is_rescheduled(request):
                self._rescheduled[sender._serial] = sender
        if released or not messages:
            messages.append(Outgoing({"op": "released", "requests": released}))
        # oipcheck takes these in together, so that the next step of an ensemble gets them as one batch.
        for outgoing in messages[:-1]:
            outgoing.head["more"] = True
        self._server.send(*messages)
        return True

    def _report(self, function: str, error: BaseException) -> str:
        """Returns what the caller is told of an exception in one of the model's functions."""
        return log_exception(function, error)

    def _sender_for(self, serial: int, request: InferenceRequest) -> InferenceResponseSender:
        if serial in self._rescheduled:
            return self._rescheduled.pop(serial)
        outputs = request.requested_output_names()
        takes_any_tensors = not self._config["input"] and not outputs
        return InferenceResponseSender(serial, self._decoupled, None if takes_any_tensors else outputs)

    def _execute(self, requests: list[InferenceRequest]) -> list[Outgoing]:
        """Returns the messages that are still to be sent for these requests."""
        senders = [request.get_response_sender() for request in requests]
        messages: list[Outgoing] = []
        try:
            returned = self._model.execute(list(requests))
            if isinstance(returned, types.CoroutineType):
                returned = self._run_coroutine(returned, senders)
            fault = _fault_in(returned, requests, self._decoupled)
            if fault is not None:
                breach = Outgoing({"op": "breach", "rule": "backend.answered", "text": fault})
                return [breach, *fail_the_open(senders, fault)]
            for sender, response in zip(senders, returned or ()):
                if response is not None:
                    last = sender._message_for(response, TRITONSERVER_RESPONSE_COMPLETE_FINAL)
                    messages += [last] if last else []
        except self._CAUGHT as error:
            messages += fail_the_open(senders, self._report("execute", error))
        return messages

    def _start_loop(self, loop: asyncio.AbstractEventLoop) -> None:
        import asyncio

        asyncio.set_event_loop(loop)
        threading.Thread(target=loop.run_forever, daemon=True).start()

    def _run_coroutine(self, coroutine: Coroutine[Any, Any, Any], senders: list[InferenceResponseSender]) -> Any:
        """A decoupled model's coroutine goes on beside later batches. Any other's result is awaited."""
        # Importing it takes a tenth of the time to start a model, and most models never need it.
        import asyncio

        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._start_loop(self._loop)
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        if not self._decoupled:
            return future.result()

        def on_done(done: Future[Any]) -> None:
            self._running.discard(done)
            error = None if done.cancelled() else done.exception()
            if error is not None:
                self._server.send(*fail_the_open(senders, self._report("execute", error)))

        self._running.add(future)
        future.add_done_callback(on_done)
        return None
