"""What the mock does with Python models beyond Triton: permission, isolation, and the report of a breach.

conformance/servers/triton/pipelines_test.py holds their answers to Triton's.
"""

import base64
import json
import os
import signal
import subprocess
import textwrap
import unittest
import unittest.mock
from pathlib import Path

from ci.processes import NUMPY_PYTHON, has_numpy, oipcheck, run_with_report
from mocks.base_test import MockCase, tensor

CONFIG = """
backend: "python"
input { name: "x" data_type: TYPE_INT32 dims: 1 }
output { name: "y" data_type: TYPE_INT32 dims: 1 }
"""
MODEL = """
import ctypes, os, subprocess, sys, threading
import numpy as np
import triton_python_backend_utils as pb_utils

calls = []

def answer(values, dtype=np.int32):
    return pb_utils.InferenceResponse([pb_utils.Tensor("y", np.array(values, dtype))])

class TritonPythonModel:
    def execute(self, requests):
        x = requests[0].inputs()[0].as_numpy().item()
        calls.append(x)
{body}
        return [answer([len(calls)])]
"""
INFER = "infer: {model: m, inputs: [{name: x, datatype: INT32, shape: [1], data: [1]}]}"
PYTHON = ("--python", NUMPY_PYTHON)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@unittest.skipUnless(has_numpy(), "this Python has no NumPy")
class PythonModels(MockCase):
    def write_model(self, body="", config=CONFIG):
        """The model returns how many requests its process has had, unless the body returns first."""
        self.write("models/m/config.pbtxt", config)
        self.write("models/m/1/model.py", MODEL.format(body=textwrap.indent(body, " " * 8)))
        return self.folder / "models"

    def write_fixture(self, *cases):
        listed = "".join(f"  - {{name: c{number}, {case}}}\n" for number, case in enumerate(cases))
        return self.write("case.yaml", f"repository: models\ncases:\n{listed}")

    def serve(self, body="", *flags):
        self.caller = self.start("--models", self.write_model(body), *flags, *PYTHON)

    def infer(self, x=1):
        status, reply = self.caller.infer("m", tensor([x]))
        return reply["outputs"][0]["data"] if status == 200 else (status, reply)

    def test_no_code_runs_without_the_flag(self):
        models = self.write_model()
        self.write("models/m/1/model.py", f"open({str(self.folder / 'ran')!r}, 'w')")
        self.assertEqual(oipcheck("lint", models).returncode, 0)
        self.assertIn("--python", self.refusal("run", self.write_fixture(INFER)))
        caller = self.start("--models", models)
        self.assertEqual(caller.infer("m", tensor([1]))[0], 200)
        self.assertIn("--python", self.server.diagnostics())
        self.assertTrue(caller.call("GET", "/oipcheck/requests")[1]["requests"][0]["made_up"])
        self.assertFalse((self.folder / "ran").exists())
        self.assertIn("TritonPythonModel", self.refusal("lint", models, *PYTHON))
        self.assertTrue((self.folder / "ran").exists())

    def test_code_that_a_client_sends_never_runs(self):
        self.serve()
        code = base64.b64encode(f"open({str(self.folder / 'ran')!r}, 'w')".encode()).decode()
        tensors = {key: [{"name": key, "data_type": "TYPE_INT32", "dims": [1]}] for key in ("input", "output")}
        parameters = {"config": json.dumps({"backend": "python", **tensors}), "file:1/model.py": code}
        for name in "m", "new":
            self.caller.call("POST", f"/v2/repository/models/{name}/load", {"parameters": parameters})
            self.caller.infer(name, tensor([1], "input"))
        self.assertFalse((self.folder / "ran").exists())

    def test_a_path_after_the_flag_is_not_the_interpreter(self):
        self.write_model()
        path = f"{Path(NUMPY_PYTHON).parent}:{os.environ['PATH']}"
        with unittest.mock.patch.dict(os.environ, PATH=path):
            result = oipcheck("run", "--python", self.write_fixture(INFER))
        self.assertEqual(result.stdout, "5 passed, 0 failed, 0 skipped\n", result.stderr)

    def test_the_module_hides_tritons_from_no_other_process(self):
        self.serve("return [answer([subprocess.call([sys.executable, '-c', 'import triton_python_backend_utils'])])]")
        self.assertEqual(self.infer(), [1])

    def test_an_exception_reaches_the_caller_and_its_traceback_the_log(self):
        self.serve("1 // x")
        self.assert_refused(self.infer(0), 500, "ZeroDivisionError")
        self.assertRegex(self.server.diagnostics(), r'model\.py", line 15, in execute')
        self.assertEqual(self.infer(), [2])

    def test_a_crash_or_a_hang_fails_one_request(self):
        for fault, text in (
            ("ctypes.string_at(0)", "SIGSEGV"),
            ("os._exit(3)", "status 3"),
            ("threading.Event().wait()", "execute has not returned"),
        ):
            with self.subTest(fault):
                self.serve(f"if x == 0: {fault}", "--timeout", "1")
                self.assert_refused(self.infer(0), 500, text)
                self.assertEqual(self.infer(), [1])

    def test_no_process_outlives_oipcheck(self):
        for ending in signal.SIGTERM, signal.SIGKILL:
            with self.subTest(ending.name):
                child = "subprocess.Popen(['sleep', '600']).pid"
                self.serve(f"return [answer([[os.getpid(), os.getppid(), {child}][x]])]")
                pids = [self.infer(x)[0] for x in range(3)]
                self.assertTrue(all(map(is_running, pids)))
                self.server.process.send_signal(ending)
                self.poll_until(lambda pids=pids: not any(map(is_running, pids)))

    def test_what_an_instance_starts_ends_with_it(self):
        self.serve("return [answer([subprocess.Popen(['sleep', '600']).pid])] if x else os._exit(1)")
        for end in lambda: self.infer(0), lambda: self.caller.call("POST", "/v2/repository/models/m/unload", {}):
            (child,) = self.infer()
            self.assertTrue(is_running(child))
            end()
            self.poll_until(lambda child=child: not is_running(child))

    def test_a_model_can_spawn_workers(self):
        body = "import multiprocessing\nwith multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        self.serve(body + "    return [answer(pool.map(abs, [-x]))]")
        self.assertEqual(self.infer(7), [7])

    def test_a_caller_cannot_hide_a_broken_model(self):
        self.write_model("pb_utils.InferenceRequest('', 0, requests[0].inputs(), ['y'], 'callee').exec()")
        self.write("models/callee/config.pbtxt", CONFIG)
        for source, text in (MODEL.format(body=" " * 8 + "os.abort()"), "SIGABRT"), ("1 / 0", "ZeroDivisionError"):
            self.write("models/callee/1/model.py", source)
            result = oipcheck("run", self.write_fixture(INFER), "--wire", "direct", *PYTHON)
            self.assertEqual(result.returncode, 1)
            self.assertIn(text, result.stdout)

    def test_a_case_sees_nothing_of_an_earlier_one(self):
        self.write_model()
        first = INFER + ", expect: {outputs: [{name: y, datatype: INT32, shape: [1], data: [1]}]}"
        result = oipcheck("run", self.write_fixture(first, first), *PYTHON)
        self.assertEqual(result.stdout, "10 passed, 0 failed, 0 skipped\n", result.stderr)

    def test_breaches_of_the_contract(self):
        decoupled = CONFIG + "model_transaction_policy { decoupled: true }"
        streamed = f"stream: [{{{INFER}}}]"
        for body, config, case, rule, status in (
            ("return []", CONFIG, INFER, "backend.answered", 1),
            ("return [answer([1], np.int64)]", CONFIG, INFER, "backend.output-config", 1),
            ("return [pb_utils.InferenceResponse([])]", CONFIG, INFER, "backend.all-outputs", 0),
            ("return [answer([1, 2])]", CONFIG, INFER, "backend.output-config", 0),
            ("return requests[0].get_response_sender().send(answer([1]))", decoupled, streamed, "backend.answered", 1),
        ):
            with self.subTest(body):
                self.write_model(body, config)
                wire = "direct" if case == INFER else "grpc-raw"
                result, report = run_with_report(self.write_fixture(case), "--wire", wire, *PYTHON)
                self.assertIn(f'"{rule}"', json.dumps(report["cases"]))
                self.assertEqual(result.returncode, status, result.stdout)

    def test_an_interpreter_that_cannot_run_is_named(self):
        self.write_model()
        fixture = self.write_fixture(INFER)
        self.assertIn("no-such-python", self.refusal("run", fixture, "--python", "no-such-python"))
        subprocess.run([NUMPY_PYTHON, "-m", "venv", "--without-pip", self.folder / "bare"], check=True)
        self.assertIn("NumPy", self.refusal("run", fixture, "--python", self.folder / "bare/bin/python"))
