"""Inference requests and replies as protobuf messages, typed and raw."""

from typing import Any

import numpy as np
from tritonclient.grpc import service_pb2

from conformance.servers.planted.engine import Engine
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

FIELDS = {
    "FP32": "fp32_contents",
    "INT32": "int_contents",
    "INT64": "int64_contents",
    "UINT64": "uint64_contents",
    "BYTES": "bytes_contents",
}


def from_typed(tensor: Any, on: Switches) -> Array:
    dtype = dtype_of(tensor.datatype)
    if any(field.name != FIELDS[tensor.datatype] for field, _ in tensor.contents.ListFields()):
        raise Refusal("The contents are in the field of another datatype.")
    values = list(getattr(tensor.contents, FIELDS[tensor.datatype]))
    if tensor.datatype == "BYTES" and "nul-ends-string" in on:
        values = [each.partition(b"\0")[0] for each in values]
    return np.array(values, dtype)


def decode(message: Any, engine: Engine) -> Request:
    on, raw = engine.on, list(message.raw_input_contents)
    model = engine.model(message.model_name, message.model_version)
    if message.ByteSize() > engine.max_body:
        raise Refusal("The request is too large.", 413)
    if raw and (len(raw) != len(message.inputs) or any(each.contents.ListFields() for each in message.inputs)):
        raise Refusal("Raw contents need one entry for each input, and no typed contents.")
    names = [each.name for each in message.inputs]
    if raw and "raw-inputs-by-position" in on and sorted(names) == sorted(model.inputs):
        raw = [raw[list(model.inputs).index(name)] for name in names]
    inputs = []
    for position, each in enumerate(message.inputs):
        flat = from_bytes(each.datatype, raw[position], on) if raw else from_typed(each, on)
        inputs.append(Input(each.name, each.datatype, list(each.shape), flat))
    parameters = {}
    for name, parameter in message.parameters.items():
        kind = parameter.WhichOneof("parameter_choice")
        if kind == "uint64_param" and "uint64-parameter" in on:
            raise Refusal("A parameter has an unknown type.")
        if kind:
            parameters[name] = getattr(parameter, kind)
    outputs, form = [each.name for each in message.outputs], "raw" if raw else "typed"
    return Request(model.name, message.model_version, message.id, form, inputs, outputs, parameters)


def encode(reply: Reply, form: str, engine: Engine) -> Any:
    on = engine.on
    raw = form == "raw" or "always-raw" in on
    message = service_pb2.ModelInferResponse(model_name=reply.model, model_version=reply.version, id=reply.id)
    for name, flag in reply.parameters.items():
        message.parameters[name].bool_param = flag
    for name, array in reply.outputs.items():
        output = message.outputs.add(name=name, datatype=datatype_of(array), shape=array.shape)
        if not raw:
            getattr(output.contents, FIELDS[output.datatype]).extend(array.ravel().tolist())
    if raw:
        order = engine.models[reply.model].outputs if "raw-in-model-order" in on else reply.outputs
        message.raw_output_contents.extend(to_bytes(reply.outputs[name], on) for name in order if name in reply.outputs)
    return message
