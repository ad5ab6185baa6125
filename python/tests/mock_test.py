"""oipcheck.Mock, as tritonclient sees it."""

import os
import queue
import select
import signal
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import oipcheck
import pytest
import tritonclient.grpc
import tritonclient.http
from conftest import ONE_NUMBER
from tritonclient.utils import InferenceServerException

DEADLINE_SECONDS = 60
COUNTER = """
import sys

class TritonPythonModel:
    count = 0

    def execute(self, requests):
        self.count += 1
        print("running on", sys.executable)
        return [pb_utils.InferenceResponse([pb_utils.Tensor("OUT", np.array([self.count], np.int32))])]
"""


def number(value):
    return np.array([value], np.int32)


def infer(mock, value=1, model="echo", **options):
    tensor = tritonclient.http.InferInput("IN", [1], "INT32").set_data_from_numpy(number(value))
    with tritonclient.http.InferenceServerClient(mock.rest) as client:
        result = client.infer(model, [tensor], **options)
    return result.as_numpy(result.get_response()["outputs"][0]["name"]).item()


def test_a_request_has_what_the_client_sent_and_got(oipcheck_mock):
    oipcheck_mock.stub("ranker", outputs={"OUT": number(5)}, name="five")
    infer(oipcheck_mock)
    wanted = [tritonclient.http.InferRequestedOutput("OUT")]
    infer(oipcheck_mock, 3, "ranker", request_id="r7", parameters={"k": 2}, headers={"X-Team": "a"}, outputs=wanted)
    (request,) = oipcheck_mock.requests(model="ranker")
    assert (request.number, request.wire, request.id, request.outputs) == (2, "rest-binary", "r7", ["OUT"])
    assert (request.parameters["k"], request.headers["x-team"], request.inputs["IN"].tolist()) == (2, "a", [3])
    assert (request.outcome.status, request.outcome.stub, request.outcome.error) == (200, "five", None)
    assert [each.model for each in oipcheck_mock.requests()] == ["echo", "ranker"]
    assert oipcheck_mock.rest_url == f"http://{oipcheck_mock.rest}"


def test_a_misspelt_model_does_not_look_like_an_idle_one(oipcheck_mock):
    assert oipcheck_mock.requests(model="echo") == []
    with pytest.raises(oipcheck.OipcheckError, match="no model 'ecko'"):
        oipcheck_mock.requests(model="ecko")
    with pytest.raises(InferenceServerException):
        infer(oipcheck_mock, model="ecko")
    assert oipcheck_mock.requests(model="ecko")[0].outcome.status == 404


def test_stubs_match_inputs_parameters_and_states(oipcheck_mock):
    oipcheck_mock.stub("echo", outputs={"OUT": number(10)}, inputs={"IN": number(1)})
    oipcheck_mock.stub("echo", outputs={"OUT": number(20)}, match={"parameters": {"k": np.int64(2)}}, next_state="b")
    assert infer(oipcheck_mock, 1) == 10
    with pytest.raises(InferenceServerException, match="no stub matches"):
        infer(oipcheck_mock, 2)
    assert infer(oipcheck_mock, 2, parameters={"k": 2}) == 20
    busy = oipcheck_mock.stub("echo", error={"class": "unavailable", "message": "busy"}, match={"state": "b"})
    with pytest.raises(InferenceServerException, match=r"503.*busy"):
        infer(oipcheck_mock, 1)
    oipcheck_mock.remove_stub(busy)
    assert infer(oipcheck_mock, 1) == 10


def test_a_stub_takes_its_time(oipcheck_mock):
    oipcheck_mock.stub("echo", outputs={"OUT": number(1)}, takes=0.1)
    start = time.monotonic()
    infer(oipcheck_mock)
    assert time.monotonic() - start >= 0.1


def test_a_slow_stub_does_not_hold_up_the_model_after_a_reset(oipcheck_mock):
    oipcheck_mock.stub("echo", outputs={"OUT": number(1)}, takes=3600)
    tensor = tritonclient.grpc.InferInput("IN", [1], "INT32").set_data_from_numpy(number(4))
    with tritonclient.grpc.InferenceServerClient(oipcheck_mock.grpc) as client:
        with pytest.raises(InferenceServerException, match="DEADLINE_EXCEEDED"):
            client.infer("echo", [tensor], client_timeout=0.3)
        oipcheck_mock.reset()
        assert client.infer("echo", [tensor], client_timeout=10).as_numpy("IN").tolist() == [4]


def test_a_stub_streams(oipcheck_mock):
    oipcheck_mock.stub("talker", stream=[{"WORD": [b"to"]}, {"WORD": [b"be"]}])
    results = queue.SimpleQueue()
    with tritonclient.grpc.InferenceServerClient(oipcheck_mock.grpc) as client:
        client.start_stream(lambda result, error: results.put(error or result.as_numpy("WORD").tolist()))
        client.async_stream_infer(
            "talker", [tritonclient.grpc.InferInput("IN", [1], "INT32").set_data_from_numpy(number(1))]
        )
        assert [results.get(timeout=DEADLINE_SECONDS) for _ in range(2)] == [[b"to"], [b"be"]]


def test_faults_strike_until_they_are_removed_or_reset(oipcheck_mock):
    oipcheck_mock.remove_fault(oipcheck_mock.fault("status=500"))
    oipcheck_mock.fault("status=429@2-")
    assert infer(oipcheck_mock, 4) == 4
    with pytest.raises(InferenceServerException, match="429"):
        infer(oipcheck_mock)
    oipcheck_mock.stub("echo", error="stubbed")
    oipcheck_mock.reset()
    assert oipcheck_mock.requests() == []
    assert [infer(oipcheck_mock, 4), infer(oipcheck_mock, 5)] == [4, 5]


def test_slips_are_named(oipcheck_mock):
    with pytest.raises(oipcheck.OipcheckError, match="dealy"):
        oipcheck_mock.fault("dealy=1s")
    with pytest.raises(oipcheck.OipcheckError, match=r"output 'OUTPUT0' of model 'add_sub' is INT32 .*, not FP64"):
        oipcheck_mock.stub("add_sub", outputs={"OUTPUT0": np.zeros((1, 2))})
    with pytest.raises(TypeError, match="no 'input'"):
        oipcheck_mock.stub("echo", outputs={"y": [1]}, input={"x": [1]})
    with pytest.raises(TypeError, match="exactly one of"):
        oipcheck_mock.stub("echo", outputs={"y": [1]}, error="no")


@pytest.mark.parametrize(
    ("place", "message"),
    [({"binary_data_size": 3}, "tensor 'y'"), ({"binary_data_size": 4, "binary_data_offset": 1}, "from 0 to 3")],
)
def test_binary_data_must_fit_its_tensor_and_the_body(oipcheck_mock, place, message):
    with pytest.raises(oipcheck.OipcheckError, match=message):
        oipcheck_mock.stub("echo", outputs={"x": number(1), "y": {"datatype": "INT32", "shape": [1], **place}})


def test_python_models_run_in_this_environment(project):
    folder = project.write_model("counter", COUNTER)
    with oipcheck.Mock(folder.parent, python=True) as mock:
        assert [infer(mock, model="counter") for _ in range(2)] == [1, 2]
        assert f"running on {sys.executable}\n" in mock.log()
        mock.reset()
        assert "running on" not in mock.log()
        assert infer(mock, model="counter") == 1
    with oipcheck.Mock(folder.parent) as mock:
        infer(mock, model="counter")
        assert mock.requests()[0].made_up


def test_a_step_of_an_ensemble_has_its_requests(project):
    project.write_model("counter", COUNTER)
    project.write("models/net/config.pbtxt", f'platform: "tensorrt_plan" {ONE_NUMBER}')
    step = """{ model_name: "%s" model_version: -1
        input_map { key: "IN" value: "%s" } output_map { key: "OUT" value: "%s" } }"""
    steps = f"step {step % ('counter', 'IN', 'count')} step {step % ('net', 'count', 'OUT')}"
    project.write("models/both/config.pbtxt", f'platform: "ensemble" {ONE_NUMBER} ensemble_scheduling {{ {steps} }}')
    for name in ("net", "both"):
        (project.folder / "models" / name / "1").mkdir()
    with oipcheck.Mock(project.folder / "models", python=True) as mock:
        mock.stub("net", outputs={"OUT": number(70)}, inputs={"IN": number(1)})
        assert infer(mock, 5, "both") == 70
        with pytest.raises(InferenceServerException, match="no stub matches"):
            infer(mock, 5, "both")
        first, second = mock.requests(model="net")
        assert (first.wire, first.inputs["IN"].tolist(), first.outcome.responses) == ("direct", [1], 1)
        assert (second.inputs["IN"].tolist(), second.outcome.responses) == ([2], 0)
        assert "no stub matches" in second.outcome.error
        assert [request.model for request in mock.requests()] == ["both", "both"]


def test_a_failure_to_start_says_why(project):
    with pytest.raises(oipcheck.OipcheckError, match=r"(?s)status 2 at its start:.*stubs.yaml:1:1: .*'stub'"):
        oipcheck.Mock(project.write("stubs.yaml", "stub: []")).start()


def test_a_wrong_variable_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("OIPCHECK", str(tmp_path))
    with pytest.raises(oipcheck.OipcheckError, match="the variable OIPCHECK"):
        oipcheck.Mock().start()


def test_a_death_within_the_block_is_an_error():
    with pytest.raises(oipcheck.OipcheckError, match="died of signal 9"), oipcheck.Mock() as mock:
        os.kill(mock.pid, signal.SIGKILL)
        os.waitid(os.P_PID, mock.pid, os.WEXITED | os.WNOWAIT)


def test_it_outlives_the_thread_that_started_it_and_stops_despite_an_open_request():
    mock = oipcheck.Mock(profile="triton")
    thread = threading.Thread(target=mock.start)
    thread.start()
    thread.join()
    mock.stub("echo", outputs={"OUT": number(1)}, takes=60)
    tensor = tritonclient.grpc.InferInput("IN", [1], "INT32").set_data_from_numpy(number(1))
    with tritonclient.grpc.InferenceServerClient(mock.grpc) as client:
        client.async_infer("echo", [tensor], lambda result, error: None)
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not mock.requests():
            assert time.monotonic() < deadline
        pid, start = mock.pid, time.monotonic()
        mock.stop()
    assert time.monotonic() - start < 10
    assert not os.path.exists(f"/proc/{pid}")
    with pytest.raises(oipcheck.OipcheckError, match="not running"):
        mock.reset()


def test_it_ends_with_a_killed_owner_whose_forked_child_lives_on(project):
    script = """
        import os, sys, oipcheck
        mock = oipcheck.Mock().start()
        if os.fork() == 0:
            print(mock.rest, flush=True)
        sys.stdin.read()
    """
    command = [sys.executable, project.write("owner.py", script)]
    with subprocess.Popen(command, env=project.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        host, port = owner.stdout.readline().decode().split(":")
        with socket.create_connection((host, int(port))) as connection:
            owner.kill()
            closed, _, _ = select.select([connection], [], [], DEADLINE_SECONDS)
    assert closed == [connection]
