"""What the server says of itself and of its models, as JSON values for both protocols."""

from typing import Any

from conformance.servers.planted.batcher import DELAY_SECONDS
from conformance.servers.planted.engine import Engine
from conformance.servers.planted.messages import Refusal, Switches
from conformance.servers.planted.models import Signature

Json = dict[str, Any]
PROPERTIES = {"owner": "search"}


def of_server(on: Switches, grpc: bool = False) -> Json:
    offered = {
        "binary_tensor_data": "no-binary" not in on,
        "model_configuration": "no-configuration" not in on,
        "model_repository": "no-configuration" not in on and not (grpc and "grpc-extensions" in on),
        "sequence": True,
        "sequence(string_id)": not on & {"integer-ids-only", "state-from-id"},
    }
    return {"name": "planted", "version": "1.0", "extensions": [name for name, there in offered.items() if there]}


def of_model(engine: Engine, name: str, version: str, grpc: bool = False) -> Json:
    model, on = engine.model(name, version), engine.on
    inputs, outputs = (
        [Json(name=tensor, datatype=datatype, shape=list(shape)) for tensor, (datatype, shape) in side.items()]
        for side in (model.inputs, model.outputs)
    )
    versions = list(model.versions)
    if "listed-version-missing" in on:
        versions.insert(0, "0")
    if grpc and "grpc-one-version" in on:
        versions = versions[-1:]
    if grpc and "grpc-datatype" in on and name == "text":
        inputs[0]["datatype"] = "UINT8"
    if grpc and "grpc-batch-axis" in on:
        for each in inputs:
            each["shape"][0] = 1
    return {"name": name, "versions": versions, "platform": "numpy", "inputs": inputs, "outputs": outputs}


def configuration(engine: Engine, name: str, version: str) -> Json:
    if "no-configuration" in engine.on:
        raise Refusal("The server has no configuration extension.", 501)
    model = engine.model(name, version)

    def tensors(side: Signature) -> list[Json]:
        return [
            {
                "name": tensor,
                "data_type": "TYPE_" + datatype.replace("BYTES", "STRING"),
                "dims": shape[1 if model.max_batch else 0 :],
            }
            for tensor, (datatype, shape) in side.items()
        ]

    config = Json(name=name, platform="numpy", max_batch_size=model.max_batch, version_policy={"all": {}})
    config |= {"input": tensors(model.inputs), "output": tensors(model.outputs)}
    if name == "classifier" and "config-dims" in engine.on:
        config["input"][0]["dims"] = [8]
    if name == "ranker":
        config["dynamic_batching"] = {"max_queue_delay_microseconds": round(DELAY_SECONDS * 1e6)}
        config["input"][0]["allow_ragged_batch"] = True
    if name == "tokens":
        config["model_transaction_policy"] = {"decoupled": True}
    if name == "accumulator":
        idle = round(engine.sequences.idle_seconds * 1e6)
        config["sequence_batching"] = {"direct": {}, "max_sequence_idle_microseconds": idle}
        if "state-from-id" in engine.on:
            control = {"kind": "CONTROL_SEQUENCE_CORRID", "data_type": "TYPE_UINT64"}
            config["sequence_batching"]["control_input"] = [{"name": "CORRID", "control": [control]}]
    return config


def index(engine: Engine, only_ready: bool) -> list[Json]:
    if "no-configuration" in engine.on:
        raise Refusal("The server has no repository extension.", 501)
    hidden = "text" if "index-hides-model" in engine.on else None
    return [
        {"name": name, "version": version, "state": "UNAVAILABLE" if name == hidden else "READY", "reason": ""}
        for name, model in engine.models.items()
        for version in model.versions
        if not (only_ready and name == hidden)
    ]
