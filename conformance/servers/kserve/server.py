"""Serves an echo model from KServe's Python model server, on free loopback ports.

With --scikit-learn, it serves a scikit-learn classifier too.

`kserve.ModelServer` listens on every interface and has no option to stop that, so this script
starts the same REST application and gRPC servicer itself. It prints the line that `oipcheck mock` does.
"""

import asyncio
import socket
import sys
import uuid

import grpc
import uvicorn
from kserve import InferOutput, InferRequest, InferResponse, Model, ModelRepository
from kserve.errors import InferenceError
from kserve.model_server import app
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.grpc.grpc_predict_v2_pb2_grpc import add_GRPCInferenceServiceServicer_to_server
from kserve.protocol.grpc.interceptors import ExceptionToStatusInterceptor
from kserve.protocol.grpc.servicer import InferenceServicer
from kserve.protocol.model_repository_extension import ModelRepositoryExtension
from kserve.protocol.rest.server import RESTServer
from kserve.utils.utils import get_predict_input, get_predict_response

HOST = "127.0.0.1"


class Echo(Model):  # type: ignore[misc]
    """Goes through NumPy, as KServe's own runtimes do."""

    def __init__(self) -> None:
        super().__init__("echo")
        self.ready = True

    async def predict(self, payload: InferRequest, headers: dict[str, str] | None = None) -> InferResponse:
        outputs = []
        for tensor in payload.inputs:
            output = InferOutput(tensor.name, tensor.shape, tensor.datatype)
            output.set_data_from_numpy(tensor.as_numpy(), binary_data=payload.use_binary_outputs)
            outputs.append(output)
        return InferResponse(
            response_id=payload.id or str(uuid.uuid4()),
            model_name=self.name,
            infer_outputs=outputs,
            use_binary_outputs=payload.use_binary_outputs,
            requested_outputs=payload.request_outputs,
        )


class Classifier(Model):  # type: ignore[misc]
    """Calls the helpers that KServe's scikit-learn runtime does, and like that runtime declares no tensors."""

    def __init__(self) -> None:
        # Imported here, so that the start of a server with only the echo can be timed.
        from conformance.servers import estimators

        super().__init__("classifier")
        self.estimator = estimators.classifier()
        self.ready = True

    def predict(self, payload: InferRequest, headers: dict[str, str] | None = None) -> InferResponse:
        try:
            return get_predict_response(payload, self.estimator.predict_proba(get_predict_input(payload)), self.name)
        except Exception as error:
            raise InferenceError(str(error)) from error


async def serve(flags: list[str]) -> None:
    models = ModelRepository()
    models.update(Echo())
    if "--scikit-learn" in flags:
        models.update(Classifier())
    data_plane = DataPlane(models)
    repository = ModelRepositoryExtension(models)

    grpc_server = grpc.aio.server(interceptors=[ExceptionToStatusInterceptor()])
    add_GRPCInferenceServiceServicer_to_server(InferenceServicer(data_plane, repository), grpc_server)
    grpc_port = grpc_server.add_insecure_port(f"{HOST}:0")
    await grpc_server.start()

    # Bound and listening, so a client that comes before uvicorn is up waits in the backlog.
    listener = socket.create_server((HOST, 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    rest = RESTServer(app, data_plane, repository, http_port=0)
    rest.create_application()
    print(f"ready rest=http://{HOST}:{listener.getsockname()[1]} grpc={HOST}:{grpc_port}", flush=True)
    await uvicorn.Server(rest.config).serve(sockets=[listener])
    await grpc_server.stop(grace=None)


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1:]))
