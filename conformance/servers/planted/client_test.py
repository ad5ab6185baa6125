"""A small client for planted_test.py. It shares no code with the server, and holds no tests."""

import concurrent.futures
import http.client
import json
import queue
import time

import grpc
import numpy as np
from tritonclient import utils
from tritonclient.grpc import service_pb2, service_pb2_grpc

FORMS = ("json", "binary", "typed", "raw")
LENGTH = "Inference-Header-Content-Length"
FIELDS = {"FP32": "fp32", "INT32": "int", "INT64": "int64", "UINT64": "uint64", "BYTES": "bytes"}
KINDS = {bool: "bool_param", int: "int64_param", str: "string_param", float: "double_param"}


class Refused(Exception):
    pass


def packed(array):
    return b"".join(len(s).to_bytes(4, "little") + s for s in array.flat) if array.dtype == object else array.tobytes()


def unpacked(datatype, data):
    if datatype == "BYTES":
        return utils.deserialize_bytes_tensor(data)
    return np.frombuffer(data, utils.triton_to_np_dtype(datatype))


def described(name, array):
    return {"name": name, "datatype": utils.np_to_triton_dtype(array.dtype), "shape": array.shape}


def rest_request(inputs, binary=False, outputs=(), id="", **parameters):
    """The body and the headers."""
    tensors = [described(name, array) for name, array in inputs.items()]
    for tensor, array in zip(tensors, inputs.values(), strict=True):
        if binary:
            tensor["parameters"] = {"binary_data_size": len(packed(array))}
        else:
            tensor["data"] = [s.decode() for s in array.flat] if array.dtype == object else array.ravel().tolist()
    parameters["binary_data_output"] = binary
    named = [{"name": name} for name in outputs]
    text = json.dumps({"id": id, "inputs": tensors, "outputs": named, "parameters": parameters}).encode()
    return (text + b"".join(map(packed, inputs.values())), {LENGTH: str(len(text))}) if binary else (text, {})


def rest_outputs(body, headers):
    at = int(headers.get(LENGTH, len(body)))
    outputs = {}
    for each in json.loads(body[:at])["outputs"]:
        if "data" in each:
            flat = np.array(each["data"], object).ravel()
            flat = [s.encode() for s in flat] if each["datatype"] == "BYTES" else flat
        else:
            start, at = at, at + each["parameters"]["binary_data_size"]
            flat = unpacked(each["datatype"], body[start:at])
        outputs[each["name"]] = np.array(flat, object).reshape(each["shape"]).tolist()
    return outputs


def grpc_request(model, inputs, raw=True, outputs=(), id="", version="", **parameters):
    message = service_pb2.ModelInferRequest(model_name=model, model_version=version, id=id)
    for name, array in inputs.items():
        tensor = message.inputs.add(**described(name, array))
        if raw:
            message.raw_input_contents.append(packed(array))
        else:
            getattr(tensor.contents, FIELDS[tensor.datatype] + "_contents").extend(array.ravel().tolist())
    for name in outputs:
        message.outputs.add(name=name)
    for name, value in parameters.items():
        setattr(message.parameters[name], KINDS[type(value)], value)
    return message


def grpc_outputs(reply):
    outputs = {}
    for position, each in enumerate(reply.outputs):
        if reply.raw_output_contents:
            flat = unpacked(each.datatype, reply.raw_output_contents[position])
        else:
            flat = list(getattr(each.contents, FIELDS[each.datatype] + "_contents"))
        outputs[each.name] = np.array(flat, object).reshape(each.shape).tolist()
    return outputs


class Client:
    def __init__(self, rest, grpc_address):
        self.connection = http.client.HTTPConnection(rest, timeout=10)
        self.channel = grpc.insecure_channel(grpc_address)
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(self.channel)

    def close(self):
        self.connection.close()
        self.channel.close()

    def http(self, path, body=None, headers=None):
        self.connection.request("GET" if body is None else "POST", "/v2" + path, body, headers or {})
        reply = self.connection.getresponse()
        data = reply.read()
        if reply.status != 200:
            raise Refused(reply.status)
        return data, reply.headers

    def get(self, path, body=None):
        return json.loads(self.http(path, body)[0])

    def post(self, model, body, headers=None):
        return self.http(f"/models/{model}/infer", body, headers)

    def call(self, method, message=None, **fields):
        try:
            return getattr(self.stub, method)(message or getattr(service_pb2, method + "Request")(**fields), timeout=10)
        except grpc.RpcError as error:
            raise Refused(error.code()) from error

    def infer(self, model, inputs, form="raw", version="", **options):
        """The outputs, as nested lists."""
        if form in {"typed", "raw"}:
            message = grpc_request(model, inputs, form == "raw", version=version, **options)
            return grpc_outputs(self.call("ModelInfer", message))
        path = f"{model}/versions/{version}" if version else model
        return rest_outputs(*self.post(path, *rest_request(inputs, form == "binary", **options)))

    def together(self, messages):
        """Sends the messages at once. An error's reply is None."""
        calls = [self.stub.ModelInfer.future(message, timeout=10) for message in messages]
        return [None if call.exception() else call.result() for call in calls]

    def stream(self, messages, linger=0.0):
        """All the responses of a stream that is half-closed `linger` seconds after its last request."""

        def requests():
            yield from messages
            time.sleep(linger)

        return list(self.stub.ModelStreamInfer(requests(), timeout=10))

    def cancel_stream(self, messages):
        """Cancels a stream at its first response."""
        pending = queue.SimpleQueue()
        for message in messages:
            pending.put(message)
        call = self.stub.ModelStreamInfer(iter(pending.get, None), timeout=10)
        try:
            next(call)
        except (grpc.RpcError, concurrent.futures.CancelledError) as error:
            raise Refused from error
        finally:
            call.cancel()
            pending.put(None)
