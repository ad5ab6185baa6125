"""DLPack through NumPy. NumPy has no BF16, so such a tensor passes as UINT16, and its capsule is relabelled."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from .datatypes import Array
from .errors import TritonModelException

CPU_DEVICE = (1, 0)

_UNSIGNED_CODE = 1
_BFLOAT_CODE = 4


class _DLTensorStart(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


def _contents_of(capsule: object) -> _DLTensorStart:
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    get_pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    return _DLTensorStart.from_address(get_pointer(capsule, b"dltensor"))


class _Exporter:
    """NumPy takes a capsule only from an object that has these methods."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_: Any) -> object:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU_DEVICE


def capsule_of(array: Array, is_bf16: bool) -> object:
    # A capsule of this version cannot say that its memory is read-only.
    capsule = (array if array.flags.writeable else array.copy()).__dlpack__()
    if is_bf16:
        _contents_of(capsule).type_code = _BFLOAT_CODE
    return capsule


def array_from(source: Any) -> tuple[Array, bool]:
    """Takes a capsule or an object that makes one. Returns its elements, and whether they are BF16."""
    capsule = source.__dlpack__() if hasattr(source, "__dlpack__") else source
    contents = _contents_of(capsule)
    if contents.device_type != CPU_DEVICE[0]:
        raise TritonModelException("oipcheck takes only tensors in CPU memory from a Python model")
    is_bf16 = contents.type_code == _BFLOAT_CODE
    if is_bf16:
        contents.type_code = _UNSIGNED_CODE
    array = np.from_dlpack(_Exporter(capsule))
    if not array.flags.c_contiguous:
        raise TritonModelException("a DLPack tensor must be contiguous, in C order")
    return array, is_bf16
