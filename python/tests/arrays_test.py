"""Arrays keep every bit, from a stub to tritonclient and from tritonclient to the journal."""

import json
import urllib.request

import numpy as np
import oipcheck
import pytest
import tritonclient.grpc
from tritonclient.utils import np_to_triton_dtype

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
ARRAYS = {
    **{kind.__name__: np.array([np.iinfo(kind).min, 1, np.iinfo(kind).max], kind) for kind in INTEGERS},
    "bool": np.array([[True], [False]]),
    "fp16": np.array([0.1, -0.0, 65504, 6e-8], np.float16),
    "fp32": np.array([0.1, -0.0, 1e-45, 3.4e38], np.float32),
    "fp64": np.array([0.1, -0.0, 5e-324, np.inf]),
    "nan-payloads": np.array([0x7FC00001, 0xFFC12345, 0x7F800001], np.uint32).view(np.float32),
    "bytes": np.array([[b"\xff\xfe", b""], [b"a\0\0", "é".encode()]], object),
    "empty": np.zeros((0, 3), np.float32),
    "empty-bytes": np.zeros((2, 0), object),
    "scalar": np.array(7, np.int64),
    "scalar-bytes": np.array(b"x\0", object),
}


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if expected.dtype == object:
        assert got.tolist() == expected.tolist()
    else:
        assert got.tobytes() == expected.tobytes()


def infer(mock, array, headers=None):
    tensor = tritonclient.grpc.InferInput("x", array.shape, np_to_triton_dtype(array.dtype))
    tensor.set_data_from_numpy(array)
    with tritonclient.grpc.InferenceServerClient(mock.grpc) as client:
        return client.infer("echo", [tensor], headers=headers)


def stubbed(mock, value):
    mock.stub("echo", outputs={"y": value})
    return infer(mock, np.zeros(1)).as_numpy("y")


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_a_stub_gives_its_array(oipcheck_mock, array):
    assert_same(stubbed(oipcheck_mock, array), array)


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_the_journal_gives_the_clients_array(oipcheck_mock, array):
    infer(oipcheck_mock, array)
    (request,) = oipcheck_mock.requests(model="echo")
    assert_same(request.inputs["x"], array)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([1, 258], ">i4"), np.array([1, 258], "<i4")),
        (np.array(1.5, ">f8"), np.array(1.5, "<f8")),
        (np.array([[1, 2], [3, 4]], np.int8).T, np.array([[1, 3], [2, 4]], np.int8)),
        (np.arange(6, dtype=np.uint16)[::-2], np.array([5, 3, 1], np.uint16)),
        (np.float32(2), np.array(2, np.float32)),
        (np.array(["é", "ab"]), np.array([b"\xc3\xa9", b"ab"], object)),
        (np.array([np.bytes_(b"a"), "b"], object), np.array([b"a", b"b"], object)),
        (np.array([[b"a", b"b"], [b"c", b"d"]]).T, np.array([[b"a", b"c"], [b"b", b"d"]], object)),
        ([b"a\0"], np.array([b"a\0"], object)),
    ],
)
def test_the_layout_in_memory_does_not_matter(oipcheck_mock, value, expected):
    assert_same(stubbed(oipcheck_mock, value), expected)


def test_an_array_of_40_mib(oipcheck_mock):
    array = np.arange(10 << 20, dtype=np.uint32)
    oipcheck_mock.stub("echo", outputs={"y": array})
    assert np.array_equal(infer(oipcheck_mock, array[::-1].copy()).as_numpy("y"), array)
    assert np.array_equal(oipcheck_mock.requests()[0].inputs["x"], array[::-1])


def test_bf16_is_read_as_float32(oipcheck_mock):
    tensor = {"name": "x", "datatype": "BF16", "shape": [2], "parameters": {"binary_data_size": 4}}
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    oipcheck_mock.stub("echo", outputs={"y": {"datatype": "BF16", "shape": [1], "data": [-2]}})
    url, headers = f"{oipcheck_mock.rest_url}/v2/models/echo/infer", {"Inference-Header-Content-Length": len(head)}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, head + bytes.fromhex("803f 4940"), headers)) as reply:
        assert reply.read().endswith(bytes.fromhex("00c0"))
    (request,) = oipcheck_mock.requests()
    assert request.datatypes == {"x": "BF16"}
    assert_same(request.inputs["x"], np.array([1, 3.140625], np.float32))


def test_an_array_that_repeats_a_credential_is_not_masked(oipcheck_mock):
    infer(oipcheck_mock, np.array([b"my sesame-1234"], object), headers={"api-key": "sesame-1234"})
    (request,) = oipcheck_mock.requests()
    assert (request.inputs["x"].tolist(), request.headers["api-key"]) == ([b"my sesame-1234"], "sesame-1234")


@pytest.mark.parametrize("value", [np.zeros(1, np.complex64), np.array([1, None], object), [b"a", 1], None])
def test_what_the_protocol_cannot_carry_is_refused(oipcheck_mock, value):
    with pytest.raises(TypeError, match="the array 'y'"):
        oipcheck_mock.stub("echo", outputs={"y": value})


def test_what_the_journal_has_not_kept_is_an_error():
    with oipcheck.Mock(journal_bytes=10_000) as mock:
        infer(mock, np.zeros(10_000, np.uint8))
        with pytest.raises(oipcheck.OipcheckError, match="has not kept input 'x' of request 1"):
            mock.requests()
        mock.reset()
        for _ in range(2):
            infer(mock, np.zeros(6000, np.uint8))
        with pytest.raises(oipcheck.OipcheckError, match="only 1 of 2 requests"):
            mock.requests(model="echo")


@pytest.mark.parametrize(("fault", "reason"), [("short", "malformed"), ("shared", "in shared memory")])
def test_a_request_with_no_whole_array_still_has_its_outcome(oipcheck_mock, fault, reason):
    tensor = tritonclient.grpc.InferInput("x", [2], "INT32")
    if fault == "short":
        tensor.set_data_from_numpy(np.zeros(2, np.int32)).set_shape([3])
    else:
        tensor.set_shared_memory("region", 8)
    client = tritonclient.grpc.InferenceServerClient(oipcheck_mock.grpc)
    with client, pytest.raises(tritonclient.grpc.InferenceServerException):
        client.infer("echo", [tensor])
    (request,) = oipcheck_mock.requests()
    assert request.outcome.error
    with pytest.raises(oipcheck.OipcheckError, match=f"{reason}|could not be decoded"):
        _ = request.inputs
