"""A model's tensors, and their form in a message, which is that of REST with binary data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from . import datatypes, dlpack
from .datatypes import Array
from .errors import TritonModelException, require_type, text_of


class Tensor:
    def __init__(self, name: str | bytes, array: Array, /) -> None:
        name = text_of("the name of a Tensor", name)
        require_type("the data of a Tensor", array, np.ndarray)
        datatype = datatypes.datatype_of(array.dtype)
        if not name:
            raise TritonModelException("a Tensor needs a name")
        if datatype is None:
            remedy = "; for text, use dtype=object" if array.dtype.kind == "U" else ""
            raise TritonModelException(f"the Tensor {name!r} has the dtype {array.dtype}, which Triton lacks{remedy}")
        self._name = name
        self._datatype = datatype
        self._array = array if array.flags.c_contiguous else np.ascontiguousarray(array)

    def name(self) -> str:
        return self._name

    def as_numpy(self) -> Array:
        if self._datatype == "BF16":
            raise TritonModelException(f"NumPy has no BF16; read {self._name!r} with to_dlpack()")
        return self._array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def triton_dtype(self) -> int:
        return datatypes.TRITON_NUMBERS[self._datatype]

    def is_cpu(self) -> bool:
        return True

    def to_dlpack(self) -> object:
        if self._datatype == "BYTES":
            raise TritonModelException(f"DLPack has no BYTES; read {self._name!r} with as_numpy()")
        return dlpack.capsule_of(self._array, self._datatype == "BF16")

    @staticmethod
    def from_dlpack(name: str, source: Any, /) -> Tensor:
        array, is_bf16 = dlpack.array_from(source)
        tensor = Tensor(name, array)
        if is_bf16:
            tensor._datatype = "BF16"
        return tensor

    def __dlpack__(self, stream: object = None) -> object:
        return self.to_dlpack()

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU_DEVICE


def list_of_tensors(what: str, tensors: Any) -> list[Tensor]:
    require_type(what, tensors, list, tuple)
    for tensor in tensors:
        require_type(f"each of {what}", tensor, Tensor)
    return list(tensors)


def encode_tensors(tensors: Iterable[Tensor]) -> tuple[list[dict[str, Any]], list[memoryview]]:
    """Returns their JSON and their bytes, which are not copied."""
    described = []
    pieces = []
    for tensor in tensors:
        if tensor._datatype == "BYTES":
            piece = memoryview(datatypes.join_elements(tensor._array))
        else:
            piece = np.asarray(tensor._array).reshape(-1).view(np.uint8).data
        pieces.append(piece)
        described.append(
            {
                "name": tensor._name,
                "datatype": tensor._datatype,
                "shape": tensor._array.shape,
                "parameters": {"binary_data_size": len(piece)},
            }
        )
    return described, pieces


def decode_tensors(described: Iterable[dict[str, Any]], binary: Array) -> list[Tensor]:
    """`binary` is an array of bytes, which the tensors may go on using."""
    tensors = []
    end = 0
    for entry in described:
        start, end = end, end + entry["parameters"]["binary_data_size"]
        datatype = entry["datatype"]
        if datatype == "BYTES":
            array = datatypes.deserialize_bytes_tensor(binary[start:end].data)
        else:
            array = binary[start:end].view(datatypes.NUMPY_TYPES.get(datatype, np.uint16))
        if not array.flags.aligned:
            array = array.copy()
        # oipcheck has checked it, and every request would pay for doing so again.
        tensor = Tensor.__new__(Tensor)
        tensor._name, tensor._datatype, tensor._array = entry["name"], datatype, array.reshape(entry["shape"])
        tensors.append(tensor)
    return tensors
