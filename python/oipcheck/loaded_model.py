"""A Triton Python model that runs in this process. oipcheck_models/host.py explains how."""

from __future__ import annotations

import _thread
import contextlib
import os
import re
import sys
import warnings
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from . import arrays
from .control import Control
from .errors import ModelError, OipcheckError, OipcheckWarning
from .mock_process import MockProcess
from .program import import_companion
from .stubs import StubBody, StubOptions, Tensors

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from oipcheck_models import api, host, hosted_instance, tensors
    from typing_extensions import Self, Unpack
else:
    api = import_companion("api")
    host = import_companion("host")
    tensors = import_companion("tensors")

# The mock must not take a model that stands at a breakpoint for one that hangs.
_LONGEST_TIMEOUT = "86400"
_BREACH = re.compile(r"^oipcheck: (warning: )?(model .* breaks .*)$", re.MULTILINE)


class ModelCall(NamedTuple):
    """A request that a loaded model has sent to another model."""

    model: str
    version: str
    inputs: dict[str, NDArray[Any]]
    parameters: dict[str, Any]
    outputs: list[str]


def load_model(
    folder: str | os.PathLike[str], *, stubs: Mapping[str, Tensors] | None = None, timeout: float | None = 30
) -> LoadedModel:
    """Imports the model.py of a Triton model's folder into this process, and calls its `initialize`.

    `stubs` gives the outputs of each other model that it calls. `timeout` is how many seconds a call waits for a
    response after `execute` has returned, so a breakpoint in `execute` does not count.
    """
    __tracebackhide__ = True
    return LoadedModel(Path(folder), stubs or {}, timeout)


class LoadedModel:
    """Get one from load_model(). Closing it, or leaving its `with` block, calls the model's `finalize`."""

    def __init__(self, folder: Path, stubs: Mapping[str, Tensors], timeout: float | None) -> None:
        __tracebackhide__ = True
        self._folder = _model_folder(folder)
        self._timeout = timeout
        self._stubbed: set[str] = set()
        self._log_size = 0
        self._host = host.Host(self._folder)
        descriptor = self._host.mocks_end.fileno()
        flags = [f"--models={self._folder}", "--model-control=explicit", f"--timeout={_LONGEST_TIMEOUT}"]
        flags += ["--python", sys.executable, f"--python-host-socket={descriptor}"]
        try:
            self._process = MockProcess(flags, inherited=[descriptor])
        except BaseException:
            self._host.close()
            raise
        self._host.mocks_end.close()
        self._when_dropped = weakref.finalize(self, _release_later, self._process, self._host, os.getpid())
        self._when_dropped.atexit = False  # The mock ends with this process anyway.
        try:
            for model, outputs in stubs.items():
                self.stub(model, outputs)
            self._load()
        except BaseException:
            self._release()
            raise

    def _load(self) -> None:
        __tracebackhide__ = True
        control, route = Control(self._process), f"/v2/repository/models/{quote(self.name)}/load"
        self._host.serve_during(lambda: control.call("POST", route, timeout=None), None)
        peers = self._host.instances()
        if not peers:
            raise OipcheckError(f"{self._folder} is no Python model: it needs the backend 'python' and a 1/model.py")
        self._peer = peers[max(peers)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def name(self) -> str:
        return self._folder.name

    @property
    def config(self) -> dict[str, Any]:
        """The configuration, as `initialize` got it."""
        return self._instance.config

    @property
    def instance(self) -> Any:
        """The TritonPythonModel object, for a test to look into or to patch."""
        return self._instance.model

    @property
    def module(self) -> ModuleType:
        """The imported model.py."""
        assert self._peer.code is not None
        module: ModuleType = self._peer.code.module.module
        return module

    def infer(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        outputs: Sequence[str] = (),
        parameters: Mapping[str, Any] | None = None,
        id: str = "",
    ) -> dict[str, NDArray[Any]]:
        """Sends one request, and returns the outputs by name. An exception of the model's comes out of this call."""
        __tracebackhide__ = True
        if api.using_decoupled_model_transaction_policy(self.config):
            raise TypeError(f"model {self.name!r} is decoupled, so call stream() in place of infer()")
        (response,) = self._exchange(inputs, outputs, parameters, id)
        return response

    __call__ = infer

    def stream(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        outputs: Sequence[str] = (),
        parameters: Mapping[str, Any] | None = None,
        id: str = "",
    ) -> list[dict[str, NDArray[Any]]]:
        """Sends one request to a decoupled model, and returns the outputs of each response that has any."""
        __tracebackhide__ = True
        return [response for response in self._exchange(inputs, outputs, parameters, id) if response]

    def stub(self, model: str, outputs: Tensors | None = None, **options: Unpack[StubOptions]) -> None:
        """Gives the answer of another model that this one calls. It takes what Mock.stub() takes."""
        __tracebackhide__ = True
        self._check_open()
        if model == self.name:
            raise ValueError(f"a stub for {model!r} would answer in place of the code that is to be tested")
        body = StubBody(model, outputs, options)
        _check_against_its_model(body, self._folder.parent / model)
        Control(self._process).add_stub(body)
        self._stubbed.add(model)

    def requests(self, model: str | None = None) -> list[ModelCall]:
        """Returns the requests that this model has sent to others, the earliest first."""
        calls = [
            ModelCall(
                head["model"],
                head["version"],
                arrays.arrays_of(tensors.decode_tensors(body["inputs"], binary.copy())),
                body["parameters"],
                [output["name"] for output in body["outputs"]],
            )
            for head, body, binary in self._instance.calls
            if model in (None, head["model"])
        ]
        if model is not None and not calls and model not in self._stubbed:
            raise OipcheckError(f"model {model!r} has neither a stub nor a request")
        return calls

    def reset(self) -> None:
        """Removes the stubs, and forgets the requests to other models. The model keeps its variables."""
        self._check_open()
        Control(self._process).call("DELETE", "/oipcheck/stubs")
        self._stubbed.clear()
        self._instance.calls.clear()

    def close(self) -> None:
        __tracebackhide__ = True
        if not self._when_dropped.alive:
            return
        try:
            self._host.serve_during(self._process.stop, None)
            self._report_breaches()
        finally:
            self._release()

    def _release(self) -> None:
        if pending := self._when_dropped.detach():
            _release(*pending[2])

    @property
    def _instance(self) -> hosted_instance.HostedInstance:
        assert self._peer.instance is not None
        return self._peer.instance

    def _check_open(self) -> None:
        if not self._when_dropped.alive:
            raise OipcheckError(f"model {self.name!r} has been closed")
        if ending := self._process.ending():
            raise OipcheckError(f"the mock behind model {self.name!r} {ending}\n{self._process.log()}".rstrip())

    def _exchange(
        self, inputs: Mapping[str, ArrayLike], outputs: Sequence[str], parameters: Mapping[str, Any] | None, id: str
    ) -> list[dict[str, NDArray[Any]]]:
        __tracebackhide__ = True
        self._check_open()
        if not isinstance(inputs, Mapping) or isinstance(outputs, str):
            raise TypeError("a request takes a dictionary of input arrays by name, and a list of output names")
        request = api.InferenceRequest(
            request_id=id,
            inputs=[arrays.tensor_of(name, value) for name, value in inputs.items()],
            requested_output_names=list(outputs),
            model_name=self.name,
            parameters=dict(parameters or {}),
        )
        # The request goes the way of one from another model, which carries any tensor and any number of responses.
        with self._peer.entered():
            pending = request._call(decoupled=True)
            try:
                responses = self._host.serve_during(lambda: list(pending), self._timeout)
            except BaseException:
                # A request that still waits for a sequence's slot must not run during a later call.
                with contextlib.suppress(OSError):
                    pending.cancel()
                self._log_size = self._process.log_size()  # Any breach is only a result of this exception.
                raise
        self._report_breaches()
        for response in responses:
            if error := response.error():
                raise ModelError(f"model {self.name!r}: {error.message()}", error.code().name)
        return [arrays.arrays_of(response.output_tensors()) for response in responses]

    def _report_breaches(self) -> None:
        __tracebackhide__ = True
        start, self._log_size = self._log_size, self._process.log_size()
        for is_harmless, text in _BREACH.findall(self._process.log(start, self._log_size)):
            if not is_harmless:
                raise ModelError(text)
            warnings.warn(text, OipcheckWarning, stacklevel=4)


def _model_folder(given: Path) -> Path:
    """Takes a version's folder or its model.py too, as long as the model has no other version."""
    if not given.exists():
        raise FileNotFoundError(f"there is no model folder {given.absolute()}")
    folder = Path(os.path.abspath(given))
    if folder.is_file():
        folder = folder.parent
    is_a_version = folder.name.isdigit() and not _versions_in(folder)
    if is_a_version and len(_versions_in(folder.parent)) > 1:
        raise OipcheckError(f"give the model's folder, {folder.parent}; its version_policy chooses among its versions")
    if is_a_version:
        return folder.parent
    if not _versions_in(folder):
        raise OipcheckError(f"{folder} is no model's folder: it has no version folder, such as 1/ with a model.py")
    return folder


def _versions_in(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if entry.name.isdigit() and entry.is_dir()]


def _check_against_its_model(stub: StubBody, folder: Path) -> None:
    """A stub with other tensors than the real model has would let a wrong model.py pass."""
    __tracebackhide__ = True
    if not (folder / "config.pbtxt").is_file():
        return
    try:
        process = MockProcess([f"--models={folder}", "--made-up-outputs"])
    except OipcheckError:
        return  # It is an ensemble, or only its runtime knows its tensors.
    try:
        Control(process).add_stub(stub)
    finally:
        process.kill()


def _release_later(process: MockProcess, own_host: host.Host, owner_pid: int) -> None:
    # The garbage collector may run while this thread holds a lock of the module threading. To wait for a thread
    # here, or to start one through that module, would then hang.
    _thread.start_new_thread(_release, (process, own_host, owner_pid))


def _release(process: MockProcess, own_host: host.Host, owner_pid: int) -> None:
    # A forked child shares the sockets, and must not shut them down when it exits.
    if os.getpid() != owner_pid:
        return
    process.kill()
    own_host.close()
