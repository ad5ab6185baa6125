"""An echo model for MLServer, through the codecs that its guide to custom runtimes uses."""

from collections.abc import AsyncIterator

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

    async def predict_stream(self, payloads: AsyncIterator[InferenceRequest]) -> AsyncIterator[InferenceResponse]:
        """Sends each input back in a response of its own."""
        async for payload in payloads:
            for tensor in payload.inputs:
                yield InferenceResponse(model_name=self.name, outputs=[echo(tensor)])
