"""An instance in a test's own process. It hands its exceptions to the test, and leaves nothing open behind it."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import server
from .instance import Instance, fail_the_open
from .pipes import Outgoing, Received
from .requests import InferenceRequest
from .responses import InferenceResponseSender

if TYPE_CHECKING:
    import asyncio

Report = Callable[[str, BaseException], str]


class HostedInstance(Instance):
    # Ctrl-C and pytest.fail() raise no Exception, and must reach the test too.
    _CAUGHT = BaseException

    def __init__(self, connection: socket.socket, descriptors: list[int], report: Report) -> None:
        super().__init__(connection, descriptors)
        self.calls: list[Received] = []  # These are the requests that the model has sent to other models.
        self._memories = descriptors[1:]
        self._report_to_host = report
        self._senders: weakref.WeakSet[InferenceResponseSender] = weakref.WeakSet()
        self._send = self._server.send
        self._server.send = self._send_and_note

    @property
    def model(self) -> Any:
        return self._model

    @property
    def config(self) -> dict[str, Any]:
        return self._config

    @property
    def version(self) -> int:
        return self._version

    def make_current(self) -> None:
        server.connect(self._server)

    def fail_open_requests(self, message: str) -> None:
        self._server.send(*fail_the_open(list(self._senders), message))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._reply_connection.shutdown(socket.SHUT_RDWR)
        self._server.join()
        self._reply_connection.close()
        for descriptor in self._memories:
            os.close(descriptor)
        self._memories = []
        if self._loop is not None:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._loop = None

    def _send_and_note(self, *messages: Outgoing) -> None:
        # The number of a closed descriptor may by now be that of a file of the test's.
        if not self._memories:
            raise BrokenPipeError("the model has been closed")
        for head, body, pieces in messages:
            if head["op"] == "call" and head["model"] != self._config["name"]:
                self.calls.append(Received(head, body or {}, np.frombuffer(b"".join(pieces), np.uint8)))
        self._send(*messages)

    def _report(self, function: str, error: BaseException) -> str:
        return self._report_to_host(function, error)

    def _sender_for(self, serial: int, request: InferenceRequest) -> InferenceResponseSender:
        sender = super()._sender_for(serial, request)
        self._senders.add(sender)
        return sender

    def _start_loop(self, loop: asyncio.AbstractEventLoop) -> None:
        """The calling thread is the test's, which may have a loop of its own."""

        def run() -> None:
            with contextlib.closing(loop):
                loop.run_forever()

        threading.Thread(target=run, daemon=True).start()
