"""Messages to and from oipcheck. backends/python/message_pipe.h describes their layout."""

from __future__ import annotations

import json
import os
import socket
import struct
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .datatypes import Array

_NUMBER = struct.Struct("<Q")
_SIZES = struct.Struct("<QQQQ")
_LEAST_SHARED_BYTES = 32 << 10
_FIRST_SHARED_OFFSET = 4096
_MAX_DESCRIPTORS = 4

_encode_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_decode_json = json.JSONDecoder().raw_decode


class Received(NamedTuple):
    head: dict[str, Any]
    body: dict[str, Any]
    binary: Array


class Outgoing(NamedTuple):
    head: dict[str, Any]
    body: dict[str, Any] | None = None
    pieces: Sequence[memoryview] = ()


class Reader:
    """Use it from one thread. Its methods raise EOFError once oipcheck has closed its end."""

    def __init__(self, connection: socket.socket, memory: int = -1) -> None:
        self._connection = connection
        self._memory = memory
        self._shared_count = 0

    def receive(self) -> Received:
        return self._receive_frame(self._read(_NUMBER.size))

    def receive_with_descriptors(self) -> tuple[Received, list[int]]:
        start, descriptors, _, _ = socket.recv_fds(self._connection, 1, _MAX_DESCRIPTORS)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return self._receive_frame(start + self._read(_NUMBER.size - 1)), descriptors

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            more = self._connection.recv(size - len(data), socket.MSG_WAITALL)
            if not more:
                raise EOFError
            data += more
        return data

    def _receive_frame(self, length: bytes) -> Received:
        frame = self._read(_NUMBER.unpack(length)[0])
        head_size, body_size, shared_offset, shared_size = _SIZES.unpack_from(frame)
        body_start = _SIZES.size + head_size
        binary_start = body_start + body_size
        head = _decode_json(frame[_SIZES.size : body_start].decode())[0]
        body = _decode_json(frame[body_start:binary_start].decode())[0] if body_size else {}
        if shared_size:
            return Received(head, body, self._read_shared(shared_offset, shared_size))
        return Received(head, body, np.frombuffer(bytearray(frame[binary_start:]), np.uint8))

    def _read_shared(self, offset: int, size: int) -> Array:
        binary = np.empty(size, np.uint8)
        done = 0
        while done < size:
            done += os.preadv(self._memory, [binary.data[done:]], offset + done)
        self._shared_count += 1
        os.pwrite(self._memory, _NUMBER.pack(self._shared_count), 0)
        return binary


class Writer:
    """Any thread may use it."""

    def __init__(self, connection: socket.socket, memory: int = -1) -> None:
        self._connection = connection
        self._memory = memory
        self._shared_count = 0
        self._shared_end = _FIRST_SHARED_OFFSET
        self._lock = threading.Lock()

    def send(self, *messages: Outgoing) -> None:
        with self._lock:
            self._connection.sendall(b"".join([self._frame_of(message) for message in messages]))

    def _frame_of(self, message: Outgoing) -> bytes:
        head = _encode_json(message.head).encode(errors="replace")
        body = b"" if message.body is None else _encode_json(message.body).encode(errors="replace")
        size = sum(map(len, message.pieces))
        if size < _LEAST_SHARED_BYTES:
            frame = b"".join([_SIZES.pack(len(head), len(body), 0, 0), head, body, *message.pieces])
        else:
            frame = _SIZES.pack(len(head), len(body), self._write_shared(message.pieces), size) + head + body
        return _NUMBER.pack(len(frame)) + frame

    def _write_shared(self, pieces: Sequence[memoryview]) -> int:
        if os.pread(self._memory, _NUMBER.size, 0) == _NUMBER.pack(self._shared_count):
            self._shared_end = _FIRST_SHARED_OFFSET
        start = self._shared_end
        for piece in pieces:
            rest = piece
            while rest:
                written = os.pwrite(self._memory, rest, self._shared_end)
                self._shared_end += written
                rest = rest[written:]
        self._shared_count += 1
        return start
