"""A running `oipcheck mock`, and the means to stub its models and read its journal."""

from __future__ import annotations

import json
import os
import sys
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from .control import Control
from .errors import OipcheckError
from .journal import Request, describe_calls, read_requests
from .mock_process import MockProcess
from .stubs import StubBody, StubOptions, Tensors

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_ANY_SIZE = 1 << 40
_MAX_BYTES_SHOWN = 128


class Mock:
    """A stand-in for Triton on free loopback ports. It serves within a `with` block, and never outlives this process.

    Each of `models` is what `--models` takes: a Triton repository, one model's folder, a model file, or a YAML file of
    models and stubs. With none, it serves the built-in models. `python=True` runs each model.py with this interpreter,
    and a path names another. `flags` are further flags of `oipcheck mock`. Paths are relative to `folder`.
    """

    def __init__(
        self,
        *models: str | os.PathLike[str],
        python: bool | str | os.PathLike[str] = False,
        profile: str | None = None,
        journal_bytes: int | None = None,
        flags: Sequence[str | os.PathLike[str]] = (),
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        if isinstance(flags, str):
            raise TypeError(f"flags must be a list of words, such as {flags.split()}")
        self._flags = [os.fspath(flag) for flag in flags]
        self._flags += [f"--models={os.fspath(path)}" for path in models]
        if python:
            self._flags += ["--python", sys.executable if python is True else os.fspath(python)]
        if profile is not None:
            self._flags += ["--profile", profile]
        if journal_bytes is not None:
            self._flags += ["--journal-bytes", str(journal_bytes)]
        # The program's own journal is too small for a batch of images, and masks credentials even within arrays.
        for default in ("--journal-bytes=268435456", "--journal-credentials", "--journal-inner"):
            if default.partition("=")[0] not in {flag.partition("=")[0] for flag in self._flags}:
                self._flags.append(default)
        self._folder = None if folder is None else Path(folder)
        self._started: MockProcess | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        try:
            if exception_type is None and self._started is not None:
                self.check_alive()
        finally:
            self.stop()

    def start(self) -> Self:
        """Returns once the mock serves."""
        __tracebackhide__ = True
        if self._started is not None:
            raise OipcheckError("the mock is running already")
        self._started = MockProcess(self._flags, self._folder)
        self._kill = weakref.finalize(self, self._started.kill)
        self._start_log_size = self._log_size_at_reset = self._started.log_size()
        return self

    def stop(self) -> None:
        if self._started is None:
            return
        process, self._started = self._started, None
        try:
            process.stop()
        finally:
            self._kill()

    @property
    def rest(self) -> str:
        """HOST:PORT, as tritonclient.http takes it."""
        return self.rest_url.partition("://")[2]

    @property
    def rest_url(self) -> str:
        """http://HOST:PORT"""
        return self._process.rest_url

    @property
    def grpc(self) -> str:
        """HOST:PORT, as tritonclient.grpc takes it."""
        return self._process.grpc

    @property
    def pid(self) -> int:
        return self._process.pid

    def stub(self, model: str, outputs: Tensors | None = None, **options: Unpack[StubOptions]) -> str:
        """Makes the model answer with these outputs, or with an `error` or a `stream`. Returns the stub's id.

        The latest stub that matches a request answers it. A model that has stubs refuses a request that matches none.
        """
        __tracebackhide__ = True
        return self._control.add_stub(StubBody(model, outputs, options))

    def remove_stub(self, stub_id: str) -> None:
        self._control.call("DELETE", f"/oipcheck/stubs/{quote(stub_id)}")

    def fault(self, text: str) -> str:
        """Makes the mock misbehave, as `--fault` does with a text such as "status=503@1-2". Returns the fault's id."""
        __tracebackhide__ = True
        return str(self._control.call("POST", "/oipcheck/faults", json.dumps({"fault": text}).encode())["id"])

    def remove_fault(self, fault_id: str) -> None:
        self._control.call("DELETE", f"/oipcheck/faults/{quote(fault_id)}")

    def requests(self, model: str | None = None) -> list[Request]:
        """Returns the inference requests that clients have sent since the last reset, the earliest first.

        With a model's name, the list also has what ensembles and Python models have sent to it, on the wire "direct".
        It is an error if the journal has not kept them all in full, or if no model and no request has that name.
        """
        __tracebackhide__ = True
        if model == "":
            raise ValueError("the name of a model cannot be empty")
        query = urlencode({"model": model or "", "hex": _ANY_SIZE})
        report = self._control.call("GET", f"/oipcheck/requests?{query}")
        if model is not None and report["count"] == 0:
            # A misspelt name must not look like a model that nobody has called.
            names = self._control.call("GET", "/oipcheck/models")["models"]
            if model not in names:
                raise OipcheckError(f"the mock has no model {model!r} and no request for it; it has {', '.join(names)}")
        requests = read_requests(report)
        if model is None:
            return [request for request in requests if request.wire != "direct"]
        return requests

    def reset(self) -> None:
        """Removes the added stubs and faults, ends the sequences, and empties the journal."""
        __tracebackhide__ = True
        self._log_size_at_reset = self._process.log_size()
        self._control.call("POST", "/oipcheck/reset")

    def journal_text(self) -> str:
        """Describes the latest calls of every kind, and what came of each."""
        return describe_calls(self._control.call("GET", f"/oipcheck/calls?hex={_MAX_BYTES_SHOWN}")["calls"])

    def log(self) -> str:
        """Returns what the mock and its Python models have printed at the start, and since the last reset."""
        return self._process.log(0, self._start_log_size) + self._process.log(self._log_size_at_reset)

    def check_alive(self) -> None:
        """Raises OipcheckError if the mock has died, since a client's errors then prove nothing."""
        __tracebackhide__ = True
        if ending := self._process.ending():
            raise OipcheckError(f"the mock {ending}\n{self.log()}".rstrip())

    @property
    def _process(self) -> MockProcess:
        if self._started is None:
            raise OipcheckError("the mock is not running; use it in a `with` block, or call start()")
        return self._started

    @property
    def _control(self) -> Control:
        return Control(self._process)
