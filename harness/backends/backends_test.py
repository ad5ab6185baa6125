import json
import shutil

from ci.processes import EXAMPLE, TRITON_BACKENDS, conform_with_report, oipcheck, run_with_report
from mocks.base_test import MockCase, tensor

LIBRARY = TRITON_BACKENDS / "libtriton_example.so"
FIXTURE = EXAMPLE / "example.yaml"
FAULTY = {
    path.name.removeprefix("libtriton_faulty.")[:-3]: path for path in TRITON_BACKENDS.glob("libtriton_faulty.*.so")
}
# These show only with time, and the next ones only on a later probe than the first.
SLOW = {"no-hang", "answered.kept", "released"}
PROBES = {"errors-deleted": "survives-failures", "no-late-write": "batched-equals-alone", "repeatable": "no-history"}
MESSAGES = {
    "lifecycle.version": "the API has another version (this host offers version 1.19",
    "lifecycle.no-execute": "does not export TRITONBACKEND_ModelInstanceExecute",
    "lifecycle.symbol": "undefined symbol: TRITONBACKEND_Future; this host offers version 1.19",
    "no-crash": "SIGABRT (Aborted) in TRITONBACKEND_ModelInstanceExecute\nits last call was TRITONBACKEND_ResponseNew",
    "no-hang": "in TRITONBACKEND_ModelInstanceExecute\nits last call was TRITONBACKEND_RequestIsCancelled",
    "buffer-bounds": "a write went 4 bytes past the end of output 'DOUBLED'",
    "output-written.one-byte": "has 12 bytes, and not all were written: see offset 11",
}


def conform(library, *flags):
    return conform_with_report("--library", library, "--config", EXAMPLE / "config.pbtxt", *flags)


class Backends(MockCase):
    def test_the_example_keeps_every_rule(self):
        rules = oipcheck("list", "--backend-rules").stdout.split()
        rules = rules[: rules.index("backend.memory-routes")]  # The others are for backends that call CUDA.
        self.assertEqual({f"backend.{name.split('.')[0]}" for name in FAULTY}, set(rules))
        for flags in [], ["--in-process"]:
            result, report = conform(LIBRARY, *flags)
            self.assertEqual(result.stdout, "6 passed, 0 failed, 0 skipped\n")
            self.assertEqual([rule["id"] for rule in report["rules"] if "passed" in rule["wires"].values()], rules)

    def test_every_variant_trips_its_rule(self):
        probed = [case["id"].split("/")[1].removeprefix("backend.") for case in conform(LIBRARY)[1]["cases"]]
        for name, library in FAULTY.items():
            rule = name.split(".")[0]
            probe = rule if rule in probed else PROBES.get(rule, "lifecycle")
            with self.subTest(name):
                limit = "2" if name in SLOW else "60"
                result, report = conform(library, "--strict", "--filter", f"*.{probe}/*", "--timeout", limit)
                found = {finding["rule"]: finding["message"] for finding in report["cases"][0]["findings"]}
                self.assertIn(f"backend.{rule}", found, result.stdout)
                self.assertIn(MESSAGES.get(name, ""), found[f"backend.{rule}"])
                self.assertEqual(result.returncode, 1)

    def test_a_saved_failure_fails_until_the_backend_is_fixed(self):
        for fault in "no-crash", "buffer-bounds", "batched-equals-alone":
            with self.subTest(fault):
                library = shutil.copy(FAULTY[fault], self.folder / LIBRARY.name)
                conform(library, "--filter", "*.batched-equals-alone/*", "--save-failures", self.folder / fault)
                ends = [oipcheck("run", self.folder / fault, "--library", each) for each in (library, LIBRARY)]
                self.assertEqual([end.returncode for end in ends], [1, 0], ends)

    def test_a_noisy_output_does_not_hide_a_fault_in_another(self):
        library = shutil.copy(FAULTY["split-inputs.beside-noise"], self.folder / LIBRARY.name)
        saved = self.folder / "saved"
        result, report = conform(library, "--save-failures", saved)
        found = [{each["rule"]: each["message"] for each in case["findings"]} for case in report["cases"]]
        noise = ["backend.repeatable"]
        expected = [[], noise, noise, noise, [*noise, "backend.split-inputs"], noise]
        self.assertEqual([list(rules) for rules in found], expected, result.stdout)
        self.assertIn("DOUBLED", found[4]["backend.repeatable"])
        self.assertIn("NEGATED", found[4]["backend.split-inputs"])
        self.assertEqual(oipcheck("run", saved, "--library", library).returncode, 1)
        shutil.copy(FAULTY["repeatable.one-output"], library)
        self.assertEqual(oipcheck("run", saved, "--library", library).returncode, 0)

    def test_rounding_is_not_taken_for_noise(self):
        config = self.write("config.pbtxt", (EXAMPLE / "config.pbtxt").read_text().replace("INT32", "FP32"))
        library = TRITON_BACKENDS / "libtriton_wavering.so"
        result = oipcheck("conform", "--library", library, "--config", config, "--strict")
        self.assertEqual(result.stdout, "6 passed, 0 failed, 0 skipped\n")

    def test_an_unsupported_call_is_named_and_not_blamed(self):
        library = TRITON_BACKENDS / "libtriton_unsupported.so"
        result, report = conform(library, "--filter", "*.lifecycle/*", "--timeout", "2")
        self.assertEqual((result.returncode, report["cases"][0]["status"]), (2, "skipped"), result.stdout)
        self.assertIn("TRITONSERVER_ServerIsLive, which is unsupported", result.stderr)

    def test_the_run_goes_on_after_a_crash(self):
        crashing = shutil.copy(FAULTY["no-crash"], self.folder / LIBRARY.name)
        flags = ["--library", crashing, "--library", TRITON_BACKENDS / "libtriton_tour.so", "--wire", "direct"]
        _, report = run_with_report(FIXTURE, EXAMPLE / "tour.yaml", *flags)
        verdicts = {(case["id"].split("/")[1], case["status"]) for case in report["cases"]}
        self.assertEqual(verdicts, {("example", "failed"), ("tour", "passed")})
        self.assertEqual(oipcheck("run", FIXTURE, *flags, "--in-process").returncode, -6)

    def test_no_value_is_taken_for_the_poison(self):
        inputs = [tensor([value], "X", "INT8") for value in range(-128, 128)]
        steps = [{"infer": {"model": "completed", "inputs": [each]}} for each in inputs]
        text = "models: [{name: completed, library: libtriton_tour.so}]\n"
        fixture = self.write("f.yaml", text + f"cases: [{{name: a, wires: [direct], steps: {steps}}}]")
        result = oipcheck("run", fixture, "--library", TRITON_BACKENDS / "libtriton_tour.so")
        self.assertEqual(result.stdout, "1 passed, 0 failed, 0 skipped\n")

    def test_a_library_needs_permission(self):
        for name in "example.yaml", "config.pbtxt":
            shutil.copy(EXAMPLE / name, self.folder)
        fixture = self.folder / "example.yaml"
        self.assertIn("libtriton_example.so: No such file", self.refusal("run", fixture, "--allow-libraries"))
        shutil.copy(LIBRARY, self.folder)
        for command in ["run"], ["mock", "--models"]:
            for flags in [], ["--library", TRITON_BACKENDS / "libtriton_tour.so"]:
                self.assertIn("runs its code; allow that with", self.refusal(*command, fixture, *flags))
        self.assertEqual(oipcheck("lint", fixture).returncode, 0)
        self.assertEqual(oipcheck("run", fixture, "--allow-libraries", "--wire", "direct").returncode, 0)

    def test_the_mock_serves_it(self):
        client = self.start("--models", FIXTURE, "--library", LIBRARY)
        outputs = client.infer("example", tensor([3, -4], "INPUT", shape=[1, 2]))[1]["outputs"]
        self.assertEqual([output["data"] for output in outputs], [[6, -8], [-3, 4]])
        self.assertEqual(oipcheck("conform", *self.server.flags, "--model", "example", "--strict").returncode, 0)
        self.assertEqual(self.server.diagnostics(), "")

    def test_the_mock_shows_its_metrics(self):
        client = self.start("--models", EXAMPLE / "caller.yaml", "--library", TRITON_BACKENDS / "libtriton_caller.so")
        outputs = client.infer("calling", tensor([3], "X", "INT8"))[1]["outputs"]
        self.assertEqual(outputs[0]["data"], [106])
        client.send("GET", "/metrics")
        self.assertIn('caller_requests{backend="caller"} 2\n', client.connection.getresponse().read().decode())

    def test_simulated_time_passes_while_it_waits_for_another_model(self):
        one = {"name": "X", "datatype": "INT8", "shape": [1], "data": [1]}
        models = [{"name": "calling", "library": "libtriton_caller.so"}, {"name": "inner", "backend": "stub"}]
        stubs = [{"model": "inner", "takes": "3600s", "respond": {"outputs": [{**one, "name": "Y", "data": [7]}]}}]
        case = {"name": "a", "wires": ["direct"], "infer": {"model": "calling", "inputs": [one]}}
        case["expect"] = {"outputs": [{**one, "name": "Y", "data": [107]}]}
        fixture = self.write("f.yaml", json.dumps({"models": models, "stubs": stubs, "cases": [case]}))
        result = oipcheck("run", fixture, "--library", TRITON_BACKENDS / "libtriton_caller.so")
        self.assertEqual(result.stdout, "1 passed, 0 failed, 0 skipped\n", result.stderr)
