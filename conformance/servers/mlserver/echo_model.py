"""An echo model for MLServer, through the codecs that its guide to custom runtimes uses."""

from mlserver import MLModel
from mlserver.codecs import NumpyCodec, StringCodec
from mlserver.types import InferenceRequest, InferenceResponse, RequestInput, ResponseOutput


def echo(tensor: RequestInput) -> ResponseOutput:
    if tensor.datatype == "BYTES":
        output = StringCodec.encode_output(tensor.name, StringCodec.decode_input(tensor))
        output.shape = tensor.shape  # The codec keeps only a flat list.
        return output
    return NumpyCodec.encode_output(tensor.name, NumpyCodec.decode_input(tensor))


class Echo(MLModel):  # type: ignore[misc]
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        return InferenceResponse(model_name=self.name, outputs=[echo(tensor) for tensor in payload.inputs])
