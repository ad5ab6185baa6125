"""The protocol's datatypes as NumPy has them, and the encoding of BYTES elements."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

Array = Any  # NumPy's own annotations differ between the versions that a model may bring.

# They are in the order of Triton's numbers, which start at 1. NumPy has nothing for BF16, which is the last.
NUMPY_TYPES: dict[str, Any] = {
    "BOOL": np.bool_,
    "UINT8": np.uint8,
    "UINT16": np.uint16,
    "UINT32": np.uint32,
    "UINT64": np.uint64,
    "INT8": np.int8,
    "INT16": np.int16,
    "INT32": np.int32,
    "INT64": np.int64,
    "FP16": np.float16,
    "FP32": np.float32,
    "FP64": np.float64,
    "BYTES": np.object_,
}
TRITON_NUMBERS = {name: number for number, name in enumerate([*NUMPY_TYPES, "BF16"], start=1)}
TRITON_STRING_TO_NUMPY = {"TYPE_" + name.replace("BYTES", "STRING"): kind for name, kind in NUMPY_TYPES.items()}

_DATATYPES = {np.dtype(kind): name for name, kind in NUMPY_TYPES.items()}
_LENGTH = struct.Struct("<I")


def datatype_of(dtype: Any) -> str | None:
    dtype = np.dtype(dtype)
    if dtype.kind == "S":
        return "BYTES"
    return _DATATYPES.get(dtype)


def triton_string_to_numpy(triton_type_string: str) -> Any:
    return TRITON_STRING_TO_NUMPY[triton_type_string]


def triton_to_numpy_type(data_type: int) -> Any:
    for name, kind in NUMPY_TYPES.items():
        if TRITON_NUMBERS[name] == data_type:
            return kind
    return None


def numpy_to_triton_type(data_type: Any) -> int | None:
    return TRITON_NUMBERS.get(datatype_of(data_type) or "")


def join_elements(array: Array) -> bytes:
    """Puts the length in front of each element. One that is not bytes travels as its text."""
    parts = []
    for element in array.ravel().tolist():
        encoded = element if type(element) is bytes else str(element).encode()
        parts += [_LENGTH.pack(len(encoded)), encoded]
    return b"".join(parts)


def serialize_byte_tensor(input_tensor: Array) -> bytes | tuple[()] | None:
    if input_tensor.size == 0:
        return ()
    if datatype_of(input_tensor.dtype) != "BYTES":
        return None
    return join_elements(input_tensor)


def deserialize_bytes_tensor(encoded_tensor: Any) -> Array:
    encoded = bytes(encoded_tensor)
    elements = []
    end = 0
    while end < len(encoded):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(encoded, end)[0]
        elements.append(encoded[start:end])
    return np.array(elements, dtype=np.object_)
