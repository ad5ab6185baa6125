"""The fixture oipcheck_mock, in projects of their own."""

import pytest

STUBS = "stubs: [{model: ranker, respond: {outputs: [{name: OUT, datatype: INT32, shape: [1], data: [5]}]}}]"
CLIENT = """
import json, os, signal, urllib.request, pytest

def infer(mock, model="ranker"):
    body = json.dumps({"inputs": [{"name": "IN", "datatype": "INT32", "shape": [1], "data": [4321]}]}).encode()
    request = urllib.request.Request(f"{mock.rest_url}/v2/models/{model}/infer", body, {"Api-Key": "sesame" + "-1"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return json.load(reply)["outputs"][0]["data"]
"""
ISOLATED = """
@pytest.mark.parametrize("turn", range(6))
def test_starts_afresh(oipcheck_mock, turn):
    assert infer(oipcheck_mock) == [5]
    assert len(oipcheck_mock.requests()) == 1
    oipcheck_mock.stub("ranker", error="left behind")
    oipcheck_mock.fault("status=500")
    open(f"mock-{oipcheck_mock.pid}", "w").close()
"""


@pytest.mark.parametrize(("flags", "mock_count"), [([], 1), (["-n2"], 2)])
def test_each_process_has_one_mock_that_is_reset(project, flags, mock_count):
    project.write_ini(oipcheck_models="'my stubs.yaml'")
    project.write("my stubs.yaml", STUBS)
    project.write("tests/test_client.py", CLIENT + ISOLATED)
    assert list(project.pytest(*flags, cwd="tests").outcomes.values()) == ["passed"] * 6
    assert len(list(project.folder.glob("tests/mock-*"))) == mock_count


def test_failures_show_the_journal_and_the_log_and_a_dead_mock_is_replaced(project):
    project.write_ini(oipcheck_models="models", oipcheck_python="true", oipcheck_mock_flags="--profile triton")
    project.write_model("broken", "class TritonPythonModel:\n    def execute(self, requests): return {}['planted']")
    tests = """
def test_fails(oipcheck_mock):
    infer(oipcheck_mock, "broken")

def test_expects_any_error(oipcheck_mock):
    os.kill(oipcheck_mock.pid, signal.SIGKILL)
    os.waitid(os.P_PID, oipcheck_mock.pid, os.WEXITED | os.WNOWAIT)
    with pytest.raises(OSError):
        infer(oipcheck_mock)

def test_later(oipcheck_mock):
    assert oipcheck_mock.requests(model="broken") == []
"""
    project.write("test_client.py", CLIENT + tests)
    result = project.pytest("--tb=short")
    assert result.outcomes == {"test_fails": "failure", "test_expects_any_error": "error", "test_later": "passed"}
    assert "infer broken (rest-json): 500, execute raised KeyError" in result.stdout
    assert "IN INT32 [1] = [4321]" in result.stdout
    assert "return {}['planted']" in result.stdout
    assert "the mock died of signal 9" in result.stdout
    assert "sesame-1" not in result.stdout


def test_a_mock_that_cannot_start_is_an_error(project):
    project.write_ini(oipcheck_models="absent")
    project.write("test_client.py", "def test_client(oipcheck_mock): pass")
    result = project.pytest()
    assert result.outcomes == {"test_client": "error"}
    assert "absent: error: No such file" in result.stdout


def test_a_project_that_does_not_use_it_imports_nothing_more(project):
    project.environment["OIPCHECK"] = "absent"
    test = """
        import sys
        def test_modules():
            ours = {name for name in sys.modules if name.startswith(("oipcheck", "numpy"))}
            assert ours == {"oipcheck", "oipcheck.errors", "oipcheck.pytest_plugin"}
    """
    project.write("test_other.py", test)
    project.write("settings.yaml", "not: [a fixture")
    result = project.pytest()
    assert (result.returncode, result.outcomes) == (0, {"test_modules": "passed"})
