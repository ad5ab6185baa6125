"""Our backends in Triton, and Triton's Python backend in our host."""

import os
import shutil
import unittest.mock

from ci.processes import EXAMPLE, TRITON_BACKENDS, conform_with_report, run_with_report
from conformance.servers.real_servers import started
from conformance.servers.triton.server import HERE, environment_for, make_backends
from mocks.base_test import MockCase

TENSORS = 'input {name: "X" data_type: TYPE_INT8 dims: -1} output {name: "Y" data_type: TYPE_INT8 dims: -1} '
STATE = 'state {input_name: "BEFORE" output_name: "AFTER" data_type: TYPE_INT8 dims: 1 initial_state {%s}}'
ZERO = 'name: "zero" data_type: TYPE_INT8 dims: 1 zero_data: true'
TOUR = {
    "describing": TENSORS,
    "refusing": TENSORS,
    "streaming": TENSORS + "model_transaction_policy {decoupled: true}",
    "counting": TENSORS + f"sequence_batching {{{STATE % ZERO}}}",
    "completed": "",
}
CALLER = {
    "calling": TENSORS,
    "inner": TENSORS,
    "second": TENSORS,
    "meeting": TENSORS + "instance_group {count: 2}",
    "iterating": TOUR["streaming"] + f" sequence_batching {{iterative_sequence: true {STATE % ZERO}}}",
}


class Backends(MockCase):
    def deploy(self, model, backend, config):
        self.write(f"{model}/config.pbtxt", config)
        (self.folder / model / "1").mkdir()
        shutil.copy(TRITON_BACKENDS / f"libtriton_{backend}.so", self.folder / model)

    def test_triton_runs_our_backends_as_the_host_does(self):
        self.deploy("example", "example", (EXAMPLE / "config.pbtxt").read_text())
        for model, config in TOUR.items():
            self.deploy(model, "tour", f'backend: "tour" {config}')
        for model, config in CALLER.items():
            self.deploy(model, "caller", f'backend: "caller" {config}')
        flags = [f"--load-model={model}" for model in ["example", *TOUR, *CALLER]]
        fixtures = [EXAMPLE / f"{name}.yaml" for name in ("example", "tour", "caller")]
        with started("triton", flags=[f"--model-repository={self.folder}", *flags], models=["example"]) as server:
            result, report = run_with_report(*fixtures, *server.flags)
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertEqual(len({case["id"].split("/")[2] for case in report["cases"] if case["status"] == "passed"}), 10)
        for case in report["cases"]:
            self.assertRegex(case.get("reason", "needs the mock's"), "needs the mock's")

    def test_the_host_runs_tritons_python_backend(self):
        library = make_backends(self.folder) / "python/libtriton_python.so"
        self.enterContext(unittest.mock.patch.dict(os.environ, environment_for(self.folder)))
        config = HERE / "model_repository/adder/config.pbtxt"
        # As a CPU instance it must pass every case that gives it no input on a GPU.
        result, report = conform_with_report("--library", library, "--config", config)
        from_a_gpu = ("memory-routes/gpu", "memory-routes/mixed")
        others = [case["status"] for case in report["cases"] if not any(name in case["id"] for name in from_a_gpu)]
        self.assertEqual(others, ["passed"] * 15, result.stdout + result.stderr)
        self.assertEqual(report["summary"]["failed"], 9)
        on_a_gpu = self.write("adder/config.pbtxt", config.read_text().replace("KIND_CPU", "KIND_GPU"))
        source = (config.parent / "1/model.py").read_text()
        check = 'assert arguments["model_instance_kind"] == "GPU"; config = json'
        self.write("adder/1/model.py", source.replace("config = json", check))
        # Each case starts a Python, so only some routes are tried.
        probes = ["lifecycle/*", "batched-equals-alone/*", "split-inputs/*", "survives-failures/*", "current-gpu/*"]
        probes += ["memory-routes/pinned-to-gpu[*", "memory-routes/gpu-to-cpu[*"]
        filters = [f"--filter=conform/backend.{probe}" for probe in probes]
        result, report = conform_with_report("--library", library, "--config", on_a_gpu, *filters)
        # It fetches an input from a GPU with cudaMemcpyAsync, and does not wait.
        failed = {case["id"].split("/")[2]: case["findings"][0]["rule"] for case in report["cases"] if case["findings"]}
        expected = (6, {"gpu-to-cpu[adder]": "backend.cuda-finished"})
        self.assertEqual((report["summary"]["passed"], failed), expected, result.stdout + result.stderr)
        row = "{datatype: INT32, shape: [1, 2], name: %s, data: %s}"
        fixture = f"""
            models: [{{library: {library.name}, config: "{config}"}}]
            cases:
              - name: sums
                wires: [direct]
                infer: {{model: adder, inputs: [{row % ("A", [1, 2])}, {row % ("B", [10, 20])}], outputs: [SUM]}}
                expect: {{outputs: [{row % ("SUM", [11, 22])}]}}"""
        flags = ("--library", library, "--allow-files", config.parent)
        result, report = run_with_report(self.write("f.yaml", fixture), *flags)
        self.assertEqual((result.returncode, len(report["cases"])), (0, 1), result.stdout + result.stderr)
