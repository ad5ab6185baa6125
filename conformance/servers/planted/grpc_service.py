"""The gRPC front end."""

import concurrent.futures
from collections.abc import Callable
from typing import Any

import grpc
from tritonclient.grpc import service_pb2

from conformance.servers.planted import grpc_messages, metadata
from conformance.servers.planted.engine import Engine
from conformance.servers.planted.messages import Refusal
from conformance.servers.planted.stream import Stream

CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    404: grpc.StatusCode.NOT_FOUND,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    501: grpc.StatusCode.UNIMPLEMENTED,
    503: grpc.StatusCode.UNAVAILABLE,
}


def delimited(number: int, data: bytes) -> bytes:
    """A protobuf field of under 128 bytes."""
    return bytes([number << 3 | 2, len(data)]) + data


class Service:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def model_ready(self, message: Any) -> Any:
        self.engine.model(message.name, message.version)
        return service_pb2.ModelReadyResponse(ready=True)

    def model_metadata(self, message: Any) -> Any:
        reply = service_pb2.ModelMetadataResponse(**metadata.of_model(self.engine, message.name, message.version, True))
        # The specification has `properties` as field 6, which Triton's message lacks.
        for key, value in metadata.PROPERTIES.items():
            encoded = value.encode("utf-16" if "properties-not-utf8" in self.engine.on else "utf-8")
            reply.MergeFromString(delimited(6, delimited(1, key.encode()) + delimited(2, encoded)))
        return reply

    def model_config(self, message: Any) -> Any:
        config = metadata.configuration(self.engine, message.name, message.version)
        return service_pb2.ModelConfigResponse(config=config)

    def index(self, message: Any) -> Any:
        return service_pb2.RepositoryIndexResponse(models=metadata.index(self.engine, message.ready))

    def control(self, _: Any) -> Any:
        raise Refusal("Explicit model control is disabled.", 503)

    def infer(self, message: Any) -> Any:
        try:
            request = grpc_messages.decode(message, self.engine)
            return grpc_messages.encode(self.engine.infer(request), request.form, self.engine)
        except Refusal:
            self.engine.refused(message.model_name)
            raise


def serialize(message: Any) -> Any:
    return message.SerializeToString()


def unary(name: str, method: Callable[[Any], Any]) -> Any:
    def call(message: Any, context: Any) -> Any:
        try:
            return method(message)
        except Refusal as refusal:
            return context.abort(CODES[refusal.status], str(refusal))

    return grpc.unary_unary_rpc_method_handler(call, getattr(service_pb2, f"{name}Request").FromString, serialize)


def start(engine: Engine) -> tuple[Any, int]:
    """The running server, and its port."""
    service = Service(engine)
    methods: dict[str, Callable[[Any], Any]] = {
        "ServerLive": lambda _: service_pb2.ServerLiveResponse(live=True),
        "ServerReady": lambda _: service_pb2.ServerReadyResponse(ready=True),
        "ServerMetadata": lambda _: service_pb2.ServerMetadataResponse(**metadata.of_server(engine.on, True)),
        "ModelReady": service.model_ready,
        "ModelMetadata": service.model_metadata,
        "ModelConfig": service.model_config,
        "ModelInfer": service.infer,
        "RepositoryIndex": service.index,
        "RepositoryModelLoad": service.control,
        "RepositoryModelUnload": service.control,
    }
    handlers = {name: unary(name, method) for name, method in methods.items()}
    handlers["ModelStreamInfer"] = grpc.stream_stream_rpc_method_handler(
        lambda messages, context: Stream(engine).responses(messages, context),
        service_pb2.ModelInferRequest.FromString,
        serialize,
    )
    server = grpc.server(
        concurrent.futures.ThreadPoolExecutor(128),
        [grpc.method_handlers_generic_handler("inference.GRPCInferenceService", handlers)],
        options=[("grpc.max_receive_message_length", 2**26), ("grpc.so_reuseport", 0)],
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    return server, port
