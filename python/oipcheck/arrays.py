"""Turns NumPy arrays into the protocol's tensors and back, with the codec that Python models use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .program import import_companion

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from oipcheck_models import datatypes, tensors
else:
    datatypes = import_companion("datatypes")
    tensors = import_companion("tensors")


def tensor_of(name: str, value: ArrayLike) -> tensors.Tensor:
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        # NumPy's own strings drop the NULs at their end, so a list of them is read again as objects.
        return tensors.Tensor(name, _as_bytes(name, np.asarray(value, dtype=object)))
    if array.dtype.name == "bfloat16":
        tensor = tensors.Tensor(name, array.view(np.uint16))
        tensor._datatype = "BF16"
        return tensor
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if datatypes.datatype_of(array.dtype) is None:
        raise TypeError(f"the array {name!r} has the dtype {array.dtype}, for which the protocol has no datatype")
    return tensors.Tensor(name, array)


def _as_bytes(name: str, array: NDArray[Any]) -> NDArray[Any]:
    encoded = np.empty(array.size, dtype=object)
    for position, element in enumerate(array.flat):
        if isinstance(element, str):
            encoded[position] = element.encode()
        elif isinstance(element, (bytes, bytearray)):
            encoded[position] = bytes(element)
        else:
            raise TypeError(
                f"element {position} of the array {name!r} is of the type {type(element).__name__}; "
                "an array of objects must hold only bytes and str"
            )
    return encoded.reshape(array.shape)


def encode(name: str, value: ArrayLike) -> tuple[dict[str, Any], memoryview]:
    """Returns the tensor's name, datatype and shape, and its bytes."""
    (described,), (piece,) = tensors.encode_tensors([tensor_of(name, value)])
    return {"name": name, "datatype": described["datatype"], "shape": described["shape"]}, piece


def decode(described: Mapping[str, Any], data: bytearray) -> NDArray[Any]:
    entry = {**described, "parameters": {"binary_data_size": len(data)}}
    return arrays_of(tensors.decode_tensors([entry], np.frombuffer(data, np.uint8)))[described["name"]]


def arrays_of(given: Iterable[tensors.Tensor]) -> dict[str, NDArray[Any]]:
    """NumPy has no BF16, so that becomes float32, which holds each of its values exactly."""
    arrays = {}
    for tensor in given:
        array = tensor._array
        if tensor._datatype == "BF16":
            array = (array.reshape(-1).astype(np.uint32) << 16).view(np.float32).reshape(array.shape)
        arrays[tensor.name()] = array
    return arrays
