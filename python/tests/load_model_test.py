"""oipcheck.load_model."""

import gc
import os
import sys
import threading
import traceback
import types

import numpy as np
import oipcheck
import pytest
from arrays_test import ARRAYS, assert_same
from conftest import ONE_NUMBER
from oipcheck import loaded_model
from tritonclient.utils import np_to_triton_dtype

ONE = {"IN": np.array([1], np.int32)}
DECOUPLED = ONE_NUMBER + "model_transaction_policy { decoupled: true }"
RESPOND = """
def respond(value, dtype=np.int32):
    return pb_utils.InferenceResponse([pb_utils.Tensor("OUT", np.array(value, dtype).reshape(-1))])
"""
DIVIDER = """
import threading

class TritonPythonModel:
    def initialize(self, args):
        self.events = [args["model_name"]]

    def execute(self, requests):
        self.thread = threading.current_thread()
        return [respond(divide(int(request.inputs()[0].as_numpy()[0]))) for request in requests]

    def finalize(self):
        self.events.append("finalize")

def divide(divisor):
    if divisor < 0:
        return -1
    return 12 // divisor
"""
CALLER = """
class TritonPythonModel:
    def execute(self, requests):
        doubled = pb_utils.Tensor("IN", 2 * requests[0].inputs()[0].as_numpy())
        return [pb_utils.InferenceRequest(model_name="net", inputs=[doubled], requested_output_names=["OUT"]).exec()]
"""


@pytest.fixture
def write(project):
    return lambda code, config=ONE_NUMBER, name="model": project.write_model(name, RESPOND + code, config)


def executing(line):
    return f"class TritonPythonModel:\n    def execute(self, requests):\n        {line}\n"


def test_a_model_runs_on_the_calling_thread_from_initialize_to_finalize(write):
    with oipcheck.load_model(write(DIVIDER, ONE_NUMBER + "instance_group { count: 3 }")) as model:
        for _ in range(3):
            model.instance.thread = None
            assert model.infer({"IN": np.array([4], np.int32)})["OUT"].tolist() == [3]
            assert model.instance.thread is threading.current_thread()
    assert model.instance.events == ["model", "finalize"]
    with pytest.raises(oipcheck.OipcheckError, match="has been closed"):
        model(ONE)


def test_an_exception_comes_with_its_traceback_and_the_model_goes_on(write):
    model = oipcheck.load_model(write(DIVIDER))
    with pytest.raises(ZeroDivisionError) as raised:
        model({"IN": np.array([0], np.int32)})
    assert traceback.extract_tb(raised.tb)[-1].line == "return 12 // divisor"
    assert model(ONE)["OUT"].tolist() == [12]
    model.module.divide = lambda _: pytest.fail("from within")
    with pytest.raises(pytest.fail.Exception, match="from within"):
        model(ONE)


@pytest.mark.parametrize(
    "code",
    [
        "raise KeyError('planted')",
        "class TritonPythonModel:\n    def auto_complete_config(config): raise KeyError('planted')",
        "class TritonPythonModel:\n    def initialize(self, args): raise KeyError('planted')",
        "class TritonPythonModel:\n    def finalize(self): raise KeyError('planted')",
    ],
    ids=["import", "auto_complete_config", "initialize", "finalize"],
)
def test_the_exceptions_of_the_other_stages_reach_the_test(write, code):
    with pytest.raises(KeyError, match="planted"):
        oipcheck.load_model(write(code)).close()


def test_every_array_survives(write):
    arrays = {**ARRAYS, "large": np.arange(1 << 20, dtype=np.float32)}
    config = ""
    for name, array in arrays.items():
        datatype = np_to_triton_dtype(array.dtype).replace("BYTES", "STRING")
        tensor = f'{{ name: "{name}" data_type: TYPE_{datatype} dims: {[-1] * max(array.ndim, 1)} }}'
        config += f"input {tensor} output {tensor}\n"
    # Triton has no scalars.
    arrays = {name: np.atleast_1d(array) for name, array in arrays.items()}
    model = oipcheck.load_model(write(executing("return [pb_utils.InferenceResponse(requests[0].inputs())]"), config))
    outputs = model(arrays)
    for name, array in arrays.items():
        assert_same(outputs[name], array)
    assert list(model(arrays, outputs=["bool"])) == ["bool"]


def test_a_request_that_triton_would_refuse_is_refused(write):
    with pytest.raises(oipcheck.ModelError, match=r"input 'IN' is INT64 \[1\], but the model takes INT32") as raised:
        oipcheck.load_model(write(DIVIDER))({"IN": np.array([1], np.int64)})
    assert raised.value.code == "INVALID_ARG"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("return [pb_utils.InferenceResponse(error=pb_utils.TritonError('no luck'))]", "no luck"),
        ("return []", "returned 0 for 1"),
        ("return None", "dropped a request"),
        ("return [respond(1, np.int64)]", "produced 'OUT' as INT64"),
    ],
)
def test_an_error_or_a_breach_of_the_contract_is_raised(write, line, message):
    model = oipcheck.load_model(write(executing(line)))
    for _ in range(2):
        with pytest.raises(oipcheck.ModelError, match=message):
            model(ONE)


def test_a_shape_that_triton_lets_pass_warns(write):
    with pytest.warns(oipcheck.OipcheckWarning, match=r"produced 'OUT' as INT32 \[2\]"):
        assert oipcheck.load_model(write(executing("return [respond([1, 2])]")))(ONE)["OUT"].tolist() == [1, 2]


def test_a_completed_configuration_and_a_sequence(write):
    code = """
class TritonPythonModel:
    @staticmethod
    def auto_complete_config(config):
        config.add_input({"name": "IN", "data_type": "TYPE_INT32", "dims": [1]})
        config.add_output({"name": "OUT", "data_type": "TYPE_INT32", "dims": [2]})
        return config

    def execute(self, requests):
        return [respond([requests[0].correlation_id(), requests[0].flags()])]
"""
    model = oipcheck.load_model(write(code, "sequence_batching { max_sequence_idle_microseconds: 99000000 }"))
    assert model.config["output"][0]["dims"] == [2]
    assert model(ONE, parameters={"sequence_id": 7, "sequence_start": True})["OUT"].tolist() == [7, 1]
    assert model(ONE, parameters={"sequence_id": 7, "sequence_end": True})["OUT"].tolist() == [7, 2]


def test_other_models_answer_only_from_stubs_that_fit_them(write):
    write("raise SystemExit('the other model must not be imported')", name="net")
    folder = write(CALLER)
    with pytest.raises(oipcheck.ModelError, match="unknown model 'net'"):
        oipcheck.load_model(folder)(ONE)
    model = oipcheck.load_model(folder, stubs={"net": {"OUT": np.array([9], np.int32)}})
    assert model.requests(model="net") == []
    assert model(ONE)["OUT"].tolist() == [9]
    (call,) = model.requests(model="net")
    assert (call.inputs["IN"].tolist(), call.outputs) == ([2], ["OUT"])
    with pytest.raises(oipcheck.OipcheckError, match="'nett' has neither"):
        model.requests(model="nett")
    with pytest.raises(oipcheck.OipcheckError, match="output 'OUT' of model 'net' is INT32"):
        model.stub("net", outputs={"OUT": np.array([9.0])})
    model.stub("net", error="net is down")
    with pytest.raises(oipcheck.ModelError, match="net is down"):
        model(ONE)
    model.reset()
    assert model.requests() == []
    with pytest.raises(oipcheck.ModelError, match="unknown model 'net'"):
        model(ONE)


def test_an_async_model(write):
    code = """
class TritonPythonModel:
    async def execute(self, requests):
        call = pb_utils.InferenceRequest(model_name="net", inputs=requests[0].inputs(), requested_output_names=[])
        return [respond(12 // int((await call.async_exec()).output_tensors()[0].as_numpy()[0]))]
"""
    model = oipcheck.load_model(write(code), stubs={"net": {"OUT": [4]}})
    assert model(ONE)["OUT"].tolist() == [3]
    model.stub("net", outputs={"OUT": [0]})
    with pytest.raises(ZeroDivisionError):
        model(ONE)


def test_a_decoupled_model_with_a_thread(write):
    code = """
import threading

def send(sender, last):
    for divisor in (3, 2, last):
        sender.send(respond(12 // divisor))
    sender.send(flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)

class TritonPythonModel:
    def execute(self, requests):
        last = int(requests[0].inputs()[0].as_numpy()[0])
        threading.Thread(target=send, args=(requests[0].get_response_sender(), last)).start()
"""
    model = oipcheck.load_model(write(code, DECOUPLED))
    with pytest.raises(ZeroDivisionError):
        model.stream({"IN": np.array([0], np.int32)})
    assert [response["OUT"].item() for response in model.stream(ONE)] == [4, 6, 12]
    with pytest.raises(TypeError, match="is decoupled"):
        model.infer(ONE)


def test_a_final_response_that_never_comes(write):
    model = oipcheck.load_model(write(executing("self.kept = requests[0]"), DECOUPLED), timeout=0.1)
    with pytest.raises(TimeoutError, match=r"no final response for 0\.1 s"):
        model.stream(ONE)


def test_two_models_and_the_tests_each_keep_their_own_modules(write, project, monkeypatch):
    code = """
import sys
sys.path.append(pb_utils.get_model_dir() + "/lib")
import vendored
from . import relative

class TritonPythonModel:
    def execute(self, requests):
        import helpers, late
        folder_length = len(pb_utils.get_model_dir().split("/")[-2])
        return [respond([helpers.N, vendored.N, relative.N, late.N, folder_length])]
"""
    ours = types.ModuleType("helpers")
    monkeypatch.setitem(sys.modules, "helpers", ours)
    monkeypatch.syspath_prepend(project.write("tests/late.py", "N = 0").parent)
    path_before = list(sys.path)
    models = []
    for name in ("a", "bb"):
        for file in ("helpers.py", "1/lib/vendored.py", "1/relative.py", "1/late.py"):
            project.write(f"models/{name}/{file}", f"N = {len(name)}")
        config = ONE_NUMBER.replace('"OUT" data_type: TYPE_INT32 dims: 1', '"OUT" data_type: TYPE_INT32 dims: 5')
        models.append(oipcheck.load_model(write(code, config, name)))
    assert [model(ONE)["OUT"].tolist() for model in models * 2] == [[1] * 5, [2] * 5] * 2
    assert (sys.modules["helpers"], sys.path) == (ours, path_before)
    assert not {"late", "vendored", "1", "triton_python_backend_utils"} & set(sys.modules)


def test_a_dropped_model_leaves_no_descriptor_open(write, monkeypatch):
    folder = write(DIVIDER)
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    released, release = threading.Event(), loaded_model._release
    monkeypatch.setattr(
        loaded_model, "_release", lambda *parts: (release(*parts), parts[0].pid == pid and released.set())
    )
    model = oipcheck.load_model(folder)
    model(ONE)
    pid = model._process.pid
    # A collection can start within threading.enumerate(), which holds the lock that a thread needs to end.
    with threading._active_limbo_lock:
        del model
        gc.collect()
    assert released.wait(60)
    assert len(os.listdir("/proc/self/fd")) <= before


def test_what_is_no_python_model_is_named(write, project):
    with pytest.raises(FileNotFoundError, match="absent"):
        oipcheck.load_model(project.folder / "absent")
    with pytest.raises(oipcheck.OipcheckError, match=r"config\.pbtxt:2:.*max_batch"):
        oipcheck.load_model(write(DIVIDER, "max_batch: 1"))
    folder = write(DIVIDER)
    with pytest.raises(oipcheck.OipcheckError, match="no version folder"):
        oipcheck.load_model(folder.parent)
    assert oipcheck.load_model(folder / "1/model.py").name == "model"
    (folder / "1/model.py").unlink()
    with pytest.raises(oipcheck.OipcheckError, match="is no Python model"):
        oipcheck.load_model(folder)


def test_coverage_and_breakpoints(write, project):
    write(DIVIDER.replace("    if divisor < 0", "    if divisor == 6: breakpoint()\n    if divisor < 0"))
    script = "import numpy, oipcheck\nprint(oipcheck.load_model('models/model')({'IN': numpy.int32([%d])})['OUT'])"
    assert (
        project.python("-m", "coverage", "run", "--source=models", project.write("a.py", script % 4)).stdout == "[3]\n"
    )
    lines = (project.folder / "models/model/1/model.py").read_text().splitlines()
    missed = [str(number) for number, line in enumerate(lines, 1) if '"finalize"' in line or "return -1" in line]
    assert f"%   {', '.join(missed)}\n" in project.python("-m", "coverage", "report", "-m").stdout
    assert "42\n(Pdb) [2]\n" in project.python("-c", script % 6, stdin="p divisor * 7\nc\n").stdout
