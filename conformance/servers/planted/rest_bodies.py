"""The bodies of inference over REST: JSON, and the binary tensors that may follow it."""

import json
from typing import Any, TypeVar

import numpy as np

from conformance.servers.planted.messages import (
    Array,
    Input,
    Refusal,
    Reply,
    Request,
    Switches,
    datatype_of,
    dtype_of,
    from_bytes,
    to_bytes,
)

T = TypeVar("T")
JSON_KINDS: dict[str, set[type]] = {"BYTES": {str}, "FP32": {int, float}}


class BrokenJson(Refusal):
    pass


def parse(text: bytes) -> Any:
    try:
        return json.loads(text.decode())
    except (ValueError, RecursionError) as error:
        raise BrokenJson("The body is not JSON.") from error


def field(owner: Any, name: str, kind: type[T], required: bool = False) -> T:
    if not isinstance(owner, dict):
        raise Refusal(f"An object with {name} was expected.")
    value = owner.get(name)
    if value is None and not required:
        return kind()
    if type(value) is not kind:
        raise Refusal(f"{name} is missing or has the wrong type.")
    return value


def from_json(datatype: str, data: list[Any], on: Switches) -> Array:
    dtype = dtype_of(datatype)
    while data and all(isinstance(each, list) for each in data):
        rows = zip(*data, strict=False) if "nested-by-column" in on else data
        data = [each for row in rows for each in row]
    if not set(map(type, data)) <= JSON_KINDS.get(datatype, {int}):
        raise Refusal(f"An element is not {datatype}.")
    try:
        if datatype == "BYTES":
            data = [each or "None" for each in data] if "empty-string-is-none" in on else data
            data = [each.encode("latin-1", "replace") if "json-as-latin1" in on else each.encode() for each in data]
        if datatype == "INT64" and "int64-through-double" in on:
            data = [min(int(float(each)), 2**63 - 1) for each in data]
        with np.errstate(over="ignore"):
            return np.array(data, dtype)
    except (OverflowError, UnicodeError) as error:
        raise Refusal(f"An element does not fit {datatype}.") from error


def decode(model: str, version: str, text: bytes, tail: bytes, on: Switches) -> tuple[Request, dict[str, bool]]:
    """The request, and whether each output is to be binary. The empty name stands for those not named."""
    body, inputs, used = parse(text), [], 0
    for each in field(body, "inputs", list, required=True):
        datatype, shape = field(each, "datatype", str, required=True), field(each, "shape", list, required=True)
        if any(type(size) is not int for size in shape):
            raise Refusal("A shape is a list of integers.")
        parameters = field(each, "parameters", dict)
        if "binary_data_size" in parameters:
            size = field(parameters, "binary_data_size", int, required=True)
            if "data" in each or not 0 <= size <= len(tail) - used:
                raise Refusal("binary_data_size does not fit the body, or comes with data.")
            flat = from_bytes(datatype, tail[used : used + size], on)
            used += size
        else:
            flat = from_json(datatype, field(each, "data", list, required=True), on)
        inputs.append(Input(field(each, "name", str, required=True), datatype, shape, flat))
    if used != len(tail):
        raise Refusal("The body holds bytes that belong to no input.")
    parameters = field(body, "parameters", dict)
    binary, outputs = {"": field(parameters, "binary_data_output", bool)}, []
    for each in field(body, "outputs", list):
        outputs.append(field(each, "name", str, required=True))
        wishes = field(each, "parameters", dict)
        inherited = binary[""] and "naming-cancels-binary" not in on
        binary[outputs[-1]] = field(wishes, "binary_data", bool) if "binary_data" in wishes else inherited
    form = "binary" if tail else "json"
    return Request(model, version, field(body, "id", str), form, inputs, outputs, parameters), binary


def to_json(array: Array, on: Switches) -> Any:
    if array.dtype == object:
        array = np.array([each.decode() for each in array.flat], object).reshape(array.shape)
    elif array.dtype == "<u8" and "uint64-signed" in on:
        array = array.astype("<i8")
    elif array.dtype == "<f4" and "three-decimals" in on:
        array = array.astype(float).round(3)
    return (array if "nested-replies" in on and array.size else array.ravel()).tolist()


def encode(reply: Reply, binary: dict[str, bool], on: Switches) -> tuple[bytes, bytes | None]:
    """The JSON, and the binary tensors if there are any."""
    outputs, parts = [], []
    for name, array in reply.outputs.items():
        output: dict[str, Any] = {"name": name, "datatype": datatype_of(array), "shape": array.shape}
        if binary.get(name, binary[""]) and "no-binary" not in on:
            parts.append(to_bytes(array, on))
            output["parameters"] = {"binary_data_size": len(parts[-1])}
        else:
            output["data"] = to_json(array, on)
        outputs.append(output)
    body = {"model_name": reply.model, "model_version": reply.version, "id": reply.id, "parameters": reply.parameters}
    text = json.dumps({key: value for key, value in body.items() if value} | {"outputs": outputs})
    return text.encode(), b"".join(parts) if parts else None
