"""Requests, replies and tensors, apart from any wire form."""

import dataclasses
import os
import struct
from typing import Any, NoReturn

import numpy as np

Array = Any
Arrays = dict[str, Array]
Switches = frozenset[str]  # The names of the faults and oddities that are on.

DTYPES = {"FP32": "<f4", "INT32": "<i4", "INT64": "<i8", "UINT64": "<u8", "BYTES": "O"}


class Refusal(Exception):
    """An error for the client, with its HTTP status."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


@dataclasses.dataclass
class Input:
    name: str
    datatype: str
    shape: list[int]
    flat: Array


@dataclasses.dataclass
class Request:
    model: str
    version: str
    id: str
    form: str  # One of json, binary, typed and raw.
    inputs: list[Input]
    outputs: list[str]
    parameters: dict[str, Any]
    streamed: bool = False


@dataclasses.dataclass
class Reply:
    model: str
    version: str
    id: str
    outputs: Arrays
    parameters: dict[str, bool] = dataclasses.field(default_factory=dict)


def die() -> NoReturn:
    """Ends the process as a crash would."""
    os._exit(70)


def dtype_of(datatype: str) -> str:
    if datatype not in DTYPES:
        raise Refusal(f"No model here takes the datatype {datatype!r}.")
    return DTYPES[datatype]


def datatype_of(array: Array) -> str:
    return next(name for name, dtype in DTYPES.items() if array.dtype == dtype)


def from_bytes(datatype: str, data: bytes, on: Switches) -> Array:
    dtype = np.dtype(dtype_of(datatype))
    if datatype != "BYTES":
        if len(data) % dtype.itemsize:
            raise Refusal("The data ends in the middle of an element.")
        return np.frombuffer(data, dtype)
    strings, end = [], 0
    while end < len(data):
        start = end + 4
        end = start + int.from_bytes(data[end:start], "little")
        if end > len(data):
            raise Refusal("The data ends in the middle of a string.")
        strings.append(data[start : min(end, start + 1024) if "long-string-cut" in on else end])
    return np.array(strings, object)


def to_bytes(array: Array, on: Switches) -> bytes:
    if array.dtype != object:
        return bytes(array.tobytes())
    by_character = "prefix-counts-characters" in on
    return b"".join(struct.pack("<I", len(each.decode() if by_character else each)) + each for each in array.flat)
