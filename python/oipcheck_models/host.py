"""Runs a model.py in a test's own process, for oipcheck.load_model.

A mock that gets one end of the host's socket treats the host as its launcher. Where a launcher would fork, the host
only takes one more connection. It serves all of them on the test's thread, for as long as the test waits for a reply.
So the mock still checks, schedules and routes each request, while the model's code runs below the test's frames.
"""

from __future__ import annotations

import contextlib
import selectors
import socket
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from . import model_module, server
from .hosted_instance import HostedInstance
from .launcher import Reply, complete_config
from .log import Logger
from .module_scope import ModuleScope
from .pipes import Outgoing, Reader, Writer

T = TypeVar("T")

# A thread that has sent its final flag gets so long to end, since it may yet raise an exception.
_SECONDS_FOR_THREADS = 0.05

# sys.modules and the model's API belong to the whole process, so one model runs at a time.
_running = threading.RLock()
_entered: list[Peer] = []


class Code:
    """One imported model.py."""

    def __init__(self, file: Path, model_name: str) -> None:
        self.model_name = model_name
        self.module = model_module.ModelModule(file)
        self.scope = ModuleScope(file, self.module.package_name)


class Peer:
    """What the mock takes for one process."""

    def __init__(self, connection: socket.socket, code: Code | None) -> None:
        self.connection = connection
        self.code = code
        self.instance: HostedInstance | None = None

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Makes this the model that triton_python_backend_utils and imports refer to."""
        assert self.code is not None
        with _running, self.code.scope.entered():
            _entered.append(self)
            self._make_current()
            try:
                yield
            finally:
                _entered.pop()
                if _entered:
                    _entered[-1]._make_current()

    def _make_current(self) -> None:
        assert self.code is not None
        Logger._model_name = self.code.model_name
        model_module.make_current(self.code.module)
        if self.instance is None:
            server.connect(None)
        else:
            self.instance.make_current()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
        if self.instance is not None:
            self.instance.close()
        self.connection.close()


class Host:
    def __init__(self, model_folder: Path) -> None:
        self._model_folder = model_folder
        self._errors: list[BaseException] = []
        self._peers: list[Peer] = []
        self._selector = selectors.DefaultSelector()
        self._wakeups, self._waker = socket.socketpair()
        self._selector.register(self._wakeups, selectors.EVENT_READ)
        own_end, self.mocks_end = socket.socketpair()
        self._add_peer(own_end, None)

    def instances(self) -> dict[int, Peer]:
        """Returns the peer that serves each version."""
        return {peer.instance.version: peer for peer in self._peers if peer.instance is not None}

    def serve_during(self, wait: Callable[[], T], idle_seconds: float | None) -> T:
        """Calls `wait` on another thread, and serves the mock on this one until that returns.

        An exception of the model's is raised here. So is TimeoutError, if there is nothing to do for `idle_seconds`.
        """
        __tracebackhide__ = True
        outcome: Future[T] = Future()
        with _running, self._catching_in_threads():
            threading.Thread(target=self._settle, args=(outcome, wait), daemon=True).start()
            try:
                while not outcome.done():
                    self._serve_once(idle_seconds)
            except BaseException:
                self._fail_open_requests("the test has stopped waiting")
                raise
        if self._errors:
            error, self._errors = self._errors[0], []
            raise error
        return outcome.result()

    def close(self) -> None:
        while self._peers:
            self._peers.pop().close()
        for resource in (self._selector, self._wakeups, self._waker, self.mocks_end):
            resource.close()

    def _settle(self, outcome: Future[T], wait: Callable[[], T]) -> None:
        try:
            outcome.set_result(wait())
        except Exception as error:
            outcome.set_exception(error)
        with contextlib.suppress(OSError):
            self._waker.send(b"!")

    def _serve_once(self, idle_seconds: float | None) -> None:
        events = self._selector.select(idle_seconds)
        if not events:
            raise TimeoutError(f"the model in {self._model_folder} has sent no final response for {idle_seconds} s")
        for key, _ in events:
            if key.data is None:
                self._wakeups.recv(1)
                continue
            try:
                goes_on = self._serve(key.data)
            except (EOFError, ConnectionError):
                goes_on = False
            if not goes_on:
                self._selector.unregister(key.fileobj)
                self._peers.remove(key.data)
                key.data.close()

    def _add_peer(self, connection: socket.socket, code: Code | None) -> None:
        self._peers.append(Peer(connection, code))
        self._selector.register(connection, selectors.EVENT_READ, self._peers[-1])

    def _serve(self, peer: Peer) -> bool:
        """Takes one command or one batch. Returns False if the peer's work is over."""
        if peer.instance is not None:
            with peer.entered():
                if peer.instance.serve_batch():
                    return True
                peer.instance.finalize()
                return False
        message, descriptors = Reader(peer.connection).receive_with_descriptors()
        command = message.head
        if command["op"] == "serve":
            with peer.entered():
                peer.instance = HostedInstance(peer.connection, descriptors, self._report)
                return peer.instance.initialize(command["args"])
        if command["op"] == "fork":
            connection = socket.socket(fileno=descriptors[0])
            self._add_peer(connection, peer.code)
            # With no number of a process, the mock has none to kill.
            Writer(connection).send(Outgoing({"pid": 0}))
            reply: Reply = {}
        else:
            reply = self._import_or_complete(peer, command)
        Writer(peer.connection).send(Outgoing(reply))
        return True

    def _import_or_complete(self, peer: Peer, command: Reply) -> Reply:
        try:
            if command["op"] == "complete":
                with peer.entered():
                    return complete_config(command)
            peer.code = Code(Path(command["file"]), command["model"])
            with peer.entered():
                peer.code.module.run()
        except BaseException as error:
            return {"error": self._report("the model's code", error)}
        completes_config = hasattr(peer.code.module.model_class, "auto_complete_config")
        return {"can_be_copied": True, "completes_config": completes_config}

    def _report(self, function: str, error: BaseException) -> str:
        self._errors.append(error)
        return f"{function} raised {type(error).__name__}"

    def _fail_open_requests(self, message: str) -> None:
        for peer in list(self._peers):
            if peer.instance is not None:
                with contextlib.suppress(OSError):
                    peer.instance.fail_open_requests(message)

    @contextlib.contextmanager
    def _catching_in_threads(self) -> Iterator[None]:
        """An exception that ends a thread of the model's would otherwise leave its request without an answer."""
        usual_hook, threads_before = threading.excepthook, set(threading.enumerate())

        def on_exception(args: Any) -> None:
            files = [Path(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(args.exc_traceback)]
            if any(file.is_relative_to(self._model_folder) for file in files):
                self._fail_open_requests(self._report("a thread", args.exc_value))
            else:
                usual_hook(args)

        threading.excepthook = on_exception
        try:
            yield
            deadline = time.monotonic() + _SECONDS_FOR_THREADS
            for thread in set(threading.enumerate()) - threads_before:
                # The threads of a Server, an event loop and the like are daemons, and do not end.
                if not thread.daemon and thread.is_alive():
                    thread.join(max(0, deadline - time.monotonic()))
        finally:
            threading.excepthook = usual_hook
