"""An instance's view of oipcheck: it sends messages, and asks questions whose replies come on a thread of their own."""

from __future__ import annotations

import contextlib
import itertools
import queue
import threading
from collections.abc import Sequence
from typing import Any

from .errors import TritonModelException
from .pipes import Outgoing, Reader, Received, Writer


class Server:
    def __init__(self, replies: Reader, writer: Writer) -> None:
        self.send = writer.send
        self.takes_calls = False
        self._numbers = itertools.count(1)
        self._inboxes: dict[int, queue.SimpleQueue[Received]] = {}
        # A destructor may run while its own thread is sending, so it leaves its message here.
        self._postponed: queue.SimpleQueue[Outgoing | None] = queue.SimpleQueue()
        self._threads = [
            threading.Thread(target=self._deliver_replies, args=(replies,), daemon=True),
            threading.Thread(target=self._send_postponed, daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def join(self) -> None:
        """Waits for its threads, which end once oipcheck has closed the connection."""
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()

    def new_number(self) -> int:
        return next(self._numbers)

    def send_from_destructor(self, head: dict[str, Any]) -> None:
        self._postponed.put(Outgoing(head))

    def begin(
        self, head: dict[str, Any], body: dict[str, Any] | None = None, pieces: Sequence[memoryview] = ()
    ) -> tuple[int, queue.SimpleQueue[Received]]:
        """Sends a question. Returns its number, and the inbox that gets its replies up to the final one."""
        number = self.new_number()
        inbox = self._inboxes[number] = queue.SimpleQueue()
        self.send(Outgoing({**head, "question": number}, body, pieces))
        return number, inbox

    def ask(self, head: dict[str, Any], pieces: Sequence[memoryview] = ()) -> Any:
        """Waits for the one reply to a question, and returns its value."""
        _, inbox = self.begin(head, None, pieces)
        reply = inbox.get().head
        if "error" in reply:
            raise TritonModelException(reply["error"])
        return reply.get("value")

    def _deliver_replies(self, replies: Reader) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                reply = replies.receive()
                number = reply.head["question"]
                inbox = self._inboxes.pop(number) if reply.head["final"] else self._inboxes[number]
                inbox.put(reply)
        self._postponed.put(None)
        for inbox in list(self._inboxes.values()):
            inbox.put(Received({"final": True, "error": "oipcheck has ended", "code": "UNAVAILABLE"}, {}, b""))

    def _send_postponed(self) -> None:
        with contextlib.suppress(OSError):
            for message in iter(self._postponed.get, None):
                self.send(message)


_connected: list[Server] = []


def connect(server: Server | None) -> None:
    _connected[:] = [] if server is None else [server]


def connected() -> Server:
    if not _connected:
        raise TritonModelException("the server can be reached only from initialize, execute and finalize")
    return _connected[0]
