"""The commands that a process takes until it becomes an instance. backends/python/python_process.h has the plan."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import json
import os
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from . import api, model_module
from .instance import Instance
from .log import Logger, log_exception
from .pipes import Outgoing, Reader, Writer

API_NAMES = ("triton_python_backend_utils", "c_python_backend_utils")
_INHERITED_DESCRIPTOR = 3

Reply = dict[str, Any]


def main() -> NoReturn:
    # All later processes are in this session, and so is whatever a model starts.
    os.setsid()
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    # oipcheck sends this signal to a model that hangs, to show where.
    faulthandler.register(signal.SIGUSR1)
    faulthandler.enable()
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.set_inheritable(_INHERITED_DESCRIPTOR, False)
    _keep_freed_memory()
    sys.modules.update(dict.fromkeys(API_NAMES, api))
    try:
        _take_commands(socket.socket(fileno=_INHERITED_DESCRIPTOR))
    finally:
        _kill_the_rest_of_the_session()
        os._exit(1)


def _keep_freed_memory() -> None:
    """Otherwise malloc returns each large tensor's memory to the system, and the next request faults it in again."""
    m_trim_threshold, m_mmap_threshold = -1, -3
    libc = ctypes.CDLL(None)
    libc.mallopt(m_trim_threshold, 32 << 20)
    libc.mallopt(m_mmap_threshold, 16 << 20)


def _kill_the_rest_of_the_session() -> None:
    own = os.getpid()
    for pid in [int(name) for name in os.listdir("/proc") if name.isdigit()]:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if pid != own and os.getsid(pid) == own:
                os.killpg(os.getpgid(pid), signal.SIGKILL)


def _take_commands(connection: socket.socket) -> None:
    reader, writer = Reader(connection), Writer(connection)
    with contextlib.suppress(EOFError, ConnectionError):
        writer.send(Outgoing({"pid": os.getpid()}))
        while True:
            message, descriptors = reader.receive_with_descriptors()
            command = message.head
            if command["op"] == "serve":
                # If a process of the model's own kept the connection open, oipcheck would not see a crash.
                os.register_at_fork(after_in_child=connection.close)
                Instance(connection, descriptors).serve(command["args"])
                return
            if command["op"] == "fork":
                reply = _fork(connection, socket.socket(fileno=descriptors[0]))
            elif command["op"] == "stop":
                reply = _stop(command["pid"])
            elif command["op"] == "import":
                reply = _guarded("importing it", _import, command)
            else:
                reply = _guarded("auto_complete_config", complete_config, command)
            writer.send(Outgoing(reply))


def _fork(own_connection: socket.socket, connection: socket.socket) -> Reply:
    child = os.fork()
    if child != 0:
        os.setpgid(child, child)
        connection.close()
        return {}
    # The child must never return into its parent's loop.
    status = 1
    try:
        own_connection.close()
        model_module.restore_after_fork()
        _take_commands(connection)
        status = 0
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else 1
    except BaseException as error:
        log_exception("oipcheck", error)
    finally:
        os._exit(status)


def _stop(child: int) -> Reply:
    os.killpg(child, signal.SIGKILL)
    return {"wait_status": os.waitpid(child, 0)[1]}


def _guarded(what: str, function: Callable[[Reply], Reply], command: Reply) -> Reply:
    try:
        return function(command)
    except Exception as error:
        return {"error": log_exception(what, error)}


def _import(command: Reply) -> Reply:
    Logger._model_name = command["model"]
    descriptors_before = model_module.open_descriptor_count()
    model_class = model_module.import_model(command["file"]).model_class
    # The copies would share the position in an open file, or the other end of a connection.
    keeps_files_open = model_module.open_descriptor_count() > descriptors_before
    return {
        "can_be_copied": not keeps_files_open and not model_module.has_other_threads(),
        "completes_config": hasattr(model_class, "auto_complete_config"),
    }


def complete_config(command: Reply) -> Reply:
    config = model_module.imported().model_class.auto_complete_config(api.ModelConfig(command["config"]))
    if not isinstance(config, api.ModelConfig):
        return {"error": f"auto_complete_config must return the ModelConfig, not {type(config).__name__}"}
    return {"config": json.dumps(config.as_dict())}
