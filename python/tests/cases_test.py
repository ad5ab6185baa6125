"""YAML cases as pytest tests."""

import os
import socket
import subprocess

import numpy as np
import pytest
from oipcheck.program import find_program

SUMS = """
cases:
  - name: right
    wires: [direct, rest-json]
    infer: &add
      model: add_sub
      inputs:
        - {name: INPUT0, datatype: INT32, shape: [1, 1], data: [1]}
        - {name: INPUT1, datatype: INT32, shape: [1, 1], data: [10]}
      outputs: [OUTPUT0]
    expect: {outputs: [{name: OUTPUT0, data: [11], datatype: INT32, shape: [1, 1]}]}
  - name: wrong
    wires: [grpc-raw]
    infer: *add
    expect: {outputs: [{name: OUTPUT0, data: [12], datatype: INT32, shape: [1, 1]}]}
  - name: nan
    wires: [rest-json]
    infer: {model: echo, inputs: [{name: x, datatype: FP32, shape: [1], data: [.nan]}]}
"""
OUTCOMES = {
    "right/direct": "passed",
    "right/rest-json": "passed",
    "wrong/grpc-raw": "failure",
    "nan/rest-json": "skipped",
}
KNOWN = "known_failures: [{pattern: '%s', reason: an open bug}]"


@pytest.fixture
def project(project):
    project.write_ini(oipcheck_fixtures="cases")
    project.write("cases/sums.yaml", SUMS)
    project.write("cases/only_stubs.yml", "stubs: [{model: m, respond: {error: {message: no}}}]")
    return project


@pytest.mark.parametrize("flags", [[], ["-n2"]])
def test_each_form_of_each_case_is_a_test_even_outside_testpaths(project, flags):
    project.write_ini(oipcheck_fixtures="cases", testpaths="tests")
    project.write("tests/test_other.py", "def test_other(): pass")
    result = project.pytest("-rfs", *flags)
    assert (result.returncode, result.outcomes) == (1, {**OUTCOMES, "test_other": "passed"})
    assert "FAILED cases/sums.yaml::wrong/grpc-raw" in result.stdout
    assert "cases/sums.yaml:15:" in result.stdout
    assert "expected 12 (0c 00 00 00)  got 11 (0b 00 00 00)" in result.stdout


def test_a_failure_outside_the_root_is_run_again(project):
    project.write("root/pytest.ini", "[pytest]\noipcheck_fixtures = ../cases")
    project.write("root/test_other.py", "def test_other(): assert False")
    assert project.pytest(cwd="root").outcomes == {**OUTCOMES, "test_other": "failure"}
    assert project.pytest("--lf", cwd="root").outcomes == {"wrong/grpc-raw": "failure", "test_other": "failure"}


def test_only_selected_cases_go_to_another_server(project, oipcheck_mock):
    result = project.pytest("-k", "right", f"--oipcheck-rest={oipcheck_mock.rest_url}", cwd="cases")
    assert (result.returncode, result.outcomes) == (0, {"right/rest-json": "passed"})
    assert [request.inputs["INPUT1"].tolist() for request in oipcheck_mock.requests()] == [[[10]]]
    oipcheck_mock.stub("add_sub", outputs={"OUTPUT0": np.array([[12]], np.int32)})
    result = project.pytest(f"--oipcheck-grpc={oipcheck_mock.grpc}", "--oipcheck-flags=-H 'team: a b'")
    assert result.outcomes == {"wrong/grpc-raw": "passed"}
    assert oipcheck_mock.requests()[-1].headers["team"] == "a b"


def test_a_server_that_is_down_fails_every_case(project):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        result = project.pytest(f"--oipcheck-rest=http://127.0.0.1:{not_listening.getsockname()[1]}")
    assert result.outcomes == {"right/rest-json": "failure", "nan/rest-json": "failure"}
    assert "oipcheck exited with status 3" in result.stdout


def test_the_program_runs_only_cases_that_it_has(project):
    for ids, message in (("", "names no case"), ("cases/sums/right/direct\ncases/sums/gone/direct\n", "gone")):
        command = [find_program(), "run", project.folder / "cases", "--only-cases", project.write("ids", ids)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (result.returncode, result.stdout) == (2, "")
        assert message in result.stderr


def test_the_list_of_cases_may_have_blank_lines_and_the_line_ends_of_windows(project):
    ids = project.write("ids", "cases/sums/right/direct \r\n\r\n")
    command = [find_program(), "run", project.folder / "cases", "--only-cases", ids]
    assert subprocess.check_output(command, text=True) == "1 passed, 0 failed, 0 skipped\n"


def test_a_run_of_only_skips_fails(project):
    result = project.pytest("cases/sums.yaml::nan/rest-json")
    assert (result.returncode, result.outcomes) == (1, {"nan/rest-json": "skipped"})
    assert "every case was skipped" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"oipcheck_fixtures": "cases bad"}, "bad/typo.yaml:1:1: error: unknown key 'case'"),
        ({"oipcheck_fixtures": "cases absent"}, "absent, which does not exist"),
        ({"oipcheck_fixtures": "empty"}, "the folder has no .yaml"),
        ({"oipcheck_fixtures": "cases/only_stubs.yml"}, "no case matches"),
        ({"oipcheck_fixtures": "cases", "oipcheck_run_flags": "--filter *rihgt*"}, "no case matches --filter"),
        ({"addopts": "--oipcheck-update"}, "oipcheck_fixtures, which is not set"),
    ],
)
def test_slips_stop_the_run(project, options, message):
    project.write_ini(**options)
    project.write("bad/typo.yaml", "case: []")
    project.write("empty/test_other.py", "def test_other(): pass")
    result = project.pytest()
    assert result.returncode in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.USAGE_ERROR)
    assert message in result.stdout


@pytest.mark.parametrize("ending", ["kill -SEGV $$", "exit 0", '"$program" "$@"; kill -SEGV $$'])
def test_a_program_that_ends_badly_passes_nothing(project, ending):
    script = f"#!/bin/sh\nprogram='{find_program()}'\n" + 'case "$*" in *--dry-run*) exec "$program" "$@";; esac\n'
    project.environment["OIPCHECK"] = str(project.write("wrapper", f"{script}ulimit -c 0\n{ending}\n"))
    os.chmod(project.environment["OIPCHECK"], 0o755)
    assert project.pytest("-k", "right").outcomes == {"right/direct": "failure", "right/rest-json": "failure"}


def test_a_known_failure_is_an_xfail_and_a_stale_one_fails(project):
    project.write_ini(oipcheck_fixtures="cases", oipcheck_run_flags="--known-failures cases/known.yaml")
    project.write("cases/known.yaml", KNOWN % "*/wrong/*")
    result = project.pytest()
    assert result.returncode == 0
    assert "2 passed, 1 skipped, 1 xfailed" in result.stdout
    project.write("cases/known.yaml", KNOWN % "*/gone/*")
    result = project.pytest("-k", "right")
    assert result.returncode == 1
    assert "the known failure is stale" in result.stdout


def test_update_records_the_snapshot_of_a_python_model(project):
    project.write_ini(oipcheck_fixtures="snap.yaml", oipcheck_python="true")
    code = """
        class TritonPythonModel:
            def execute(self, requests):
                return [pb_utils.InferenceResponse([pb_utils.Tensor("OUT", np.array([6, 7], np.int32))])]
    """
    project.write_model("pair", code)
    fixture = """
        repository: models
        cases:
          - name: pair
            wires: [direct, grpc-raw]
            infer: {model: pair, inputs: [{name: IN, datatype: INT32, shape: [1], data: [1]}]}
            expect: {snapshot: true}
    """
    project.write("snap.yaml", fixture)
    assert list(project.pytest().outcomes.values()) == ["failure"] * 2
    result = project.pytest("--oipcheck-update", "-n2")
    assert list(result.outcomes.values()) == ["passed"] * 2
    assert result.stdout.count("NEW snapshots/snap.pair.npz") == 1
    assert "OipcheckWarning" in result.stdout  # The output has another shape than the model declares.
    with np.load(project.folder / "snapshots/snap.pair.npz") as snapshot:
        assert snapshot["OUT"].tolist() == [6, 7]
