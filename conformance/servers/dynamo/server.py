"""Serves an echo, add_sub and the decoupled unstack from NVIDIA Dynamo's gRPC front end.

The models run in this process, and discovery is in memory, so there is no etcd or NATS.
Dynamo's runtime may open listeners of its own, so this starts only where loopback is the sole network interface.
"""

import asyncio
import os
import socket
import sys
from collections.abc import AsyncIterator
from typing import Any

import numpy as np
from dynamo.llm import KserveGrpcService, PythonAsyncEngine
from dynamo.llm.exceptions import InvalidArgument
from dynamo.runtime import DistributedRuntime
from tritonclient.grpc import model_config_pb2

from ci.processes import LOOPBACK, announce_free_ports

Message = dict[str, Any]


def declared(name: str, shape: list[int]) -> Message:
    return {"name": name, "data_type": "Int32", "shape": shape}


def int32_tensor(name: str, shape: list[int], values: list[int]) -> Message:
    return {"metadata": declared(name, shape), "data": {"data_type": "Int32", "values": values}}


def response(request: Message, tensors: list[Message]) -> Message:
    return {"id": request.get("id"), "model": request["model"], "tensors": tensors}


async def echo(request: Message) -> AsyncIterator[Message]:
    yield response(request, request["tensors"])


async def add_sub(request: Message) -> AsyncIterator[Message]:
    """Dynamo does not hold a request against the declared tensors, so the model does."""
    inputs = {tensor["metadata"]["name"]: tensor for tensor in request["tensors"]}
    if len(request["tensors"]) != 2 or set(inputs) != {"INPUT0", "INPUT1"}:
        raise InvalidArgument("the inputs are INPUT0 and INPUT1")
    shape = inputs["INPUT0"]["metadata"]["shape"]
    for tensor in inputs.values():
        if len(shape) != 2 or (tensor["metadata"]["data_type"], tensor["metadata"]["shape"]) != ("Int32", shape):
            raise InvalidArgument("the inputs are INT32 matrices of one shape")
    first, second = (np.array(inputs[name]["data"]["values"], np.int32) for name in ("INPUT0", "INPUT1"))
    results = {"OUTPUT0": first + second, "OUTPUT1": first - second}
    yield response(request, [int32_tensor(name, shape, values.tolist()) for name, values in results.items()])


async def unstack(request: Message) -> AsyncIterator[Message]:
    given = [tensor["metadata"] for tensor in request["tensors"]]
    if [(each["name"], each["data_type"], len(each["shape"])) for each in given] != [("INPUT", "Int32", 1)]:
        raise InvalidArgument("the input is an INT32 vector named INPUT")
    for value in request["tensors"][0]["data"]["values"]:
        yield response(request, [int32_tensor("OUTPUT", [1], [value])])


def tensor_configs() -> dict[str, Message]:
    """Only a configuration in Triton's format can say that a model is decoupled."""
    decoupled = model_config_pb2.ModelConfig(
        name="unstack",
        input=[{"name": "INPUT", "data_type": "TYPE_INT32", "dims": [-1]}],
        output=[{"name": "OUTPUT", "data_type": "TYPE_INT32", "dims": [1]}],
        model_transaction_policy={"decoupled": True},
    )
    return {
        "echo": {"inputs": [], "outputs": []},
        "add_sub": {
            "inputs": [declared(name, [-1, -1]) for name in ("INPUT0", "INPUT1")],
            "outputs": [declared(name, [-1, -1]) for name in ("OUTPUT0", "OUTPUT1")],
        },
        "unstack": {"inputs": [], "outputs": [], "triton_model_config": decoupled.SerializeToString()},
    }


async def serve() -> None:
    loop = asyncio.get_running_loop()
    runtime = DistributedRuntime(loop, discovery_backend="mem", request_plane="tcp", event_plane="zmq")
    _, grpc_port = announce_free_ports()  # Dynamo has the protocol on gRPC only.
    service = KserveGrpcService(port=grpc_port, host=LOOPBACK)
    for model in (echo, add_sub, unstack):
        name = model.__name__
        config = {"name": name, **tensor_configs()[name]}
        service.add_tensor_model(name, "no-checksum", PythonAsyncEngine(model, loop), tensor_model_config=config)
    await service.run(runtime)


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Dynamo needs a network namespace of its own; see with_only_loopback in ci/server_setup.sh")
    os.environ.update(OTEL_EXPORT_ENABLED="0", DYN_SYSTEM_PORT="-1")
    asyncio.run(serve())
