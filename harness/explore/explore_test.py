"""`oipcheck explore` and `oipcheck diff`, against mocks with known faults."""

import re

from ci.processes import ROOT, mock, oipcheck, with_report
from mocks.base_test import MockCase

ECHO = ("--model", "echo", "--echo")
CONSTANT = """
models: [{name: m, backend: stub, input: [{name: x, data_type: TYPE_FP32, dims: [1]}],
          output: [{name: y, data_type: TYPE_FP32, dims: [1]}]}]
stubs: [{model: m, respond: {outputs: [{name: y, datatype: FP32, shape: [1], data: [%s]}]}}]
"""
REQUEST = "cases: [{name: one, infer: {model: m, inputs: [{name: x, datatype: FP32, shape: [1], data: [1]}]}}]"


class ExploreCase(MockCase):
    def explore(self, *arguments, command="explore"):
        result, report = with_report(command, *arguments, cwd=self.folder)
        self.assertIn(result.returncode, (0, 1), result.stdout + result.stderr)
        saved = [self.folder / path for case in report["cases"] for path in case.get("saved", [])]
        return result, saved

    def assert_shrunk(self, fault, seed, *flags):
        """Returns the shortest fixture, which must fail with the fault and pass without."""
        result, saved = self.explore(*ECHO, "--fault", fault, "--seed", str(seed), *flags)
        self.assertEqual(result.returncode, 1, result.stdout)
        texts = {path: path.read_text(encoding="utf-8") for path in saved}
        shortest = min(saved, key=lambda path: len(texts[path]))
        self.assertLessEqual(texts[shortest].count("\n"), 25, texts[shortest])
        self.assertEqual(oipcheck("run", shortest, "--fault", fault).returncode, 1, texts[shortest])
        self.assertEqual(oipcheck("run", *saved).returncode, 0, texts)
        return texts[shortest]


class Explore(ExploreCase):
    def test_our_own_engine_has_no_fault(self):
        result, _ = self.explore("--seed", "1", "--requests", "1000", "--strict", "--verbose")
        self.assertEqual(result.returncode, 0, result.stdout)
        for theme in ("values", "shapes", "together", "invalid", "sequences", "memory", "faults"):
            self.assertRegex(result.stdout, f"PASS explore/\\w+/{theme}/")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_fault_shrinks_to_the_least_request_that_shows_it(self):
        least = {
            "bool-outputs": r"datatype: BOOL, shape: \[1?\], data: \[false\]",
            "nan-outputs": r"datatype: (FP|BF)\d\d, shape: \[1?\], (data: \[-?.nan\]|hex)",
            "storage-order": r"datatype: INT32, shape: \[2, 2\], data: \[0, (0, 1|1, 0), 0\]",
        }
        for fault, tensor in least.items():
            with self.subTest(fault):
                text = self.assert_shrunk(fault, 1, "--filter", "*/values/rest-binary", "--requests", "200")
                self.assertRegex(text, rf"inputs: \[\{{name: x0, {tensor}[^}}]*\}}\]")

    def test_one_cause_is_reported_once(self):
        _, saved = self.explore(*ECHO, "--fault", "storage-order", "--seed", "1", "--requests", "400")
        self.assertEqual(len(saved), 1)

    def test_a_failure_that_needs_an_earlier_request_keeps_it(self):
        models = "models: [{name: echo, backend: echo, input: [%s], output: [%s]}]"
        self.start_with(models % (("{name: x, data_type: TYPE_INT8, dims: [-1]}",) * 2), "--fault", "stale-padding")
        _, (saved,) = self.explore(*ECHO, *self.server.flags, "--filter", "*/values/rest-json", "--seed", "1")
        self.assertEqual(re.findall(r"inputs: .*?shape: \[(\d+)\]", saved.read_text()), ["3", "4"])

    def test_the_printed_seed_repeats_the_run(self):
        flags = (*ECHO, "--fault", "trailing-axis", "--filter", "*/values/rest-json", "--requests", "100")
        first, (original,) = self.explore(*flags)
        _, (repeated,) = self.explore(*flags, "--seed", re.match(r"seed (\d+)", first.stdout)[1])
        self.assertNotEqual(original, repeated)
        self.assertEqual(original.read_text(), repeated.read_text())

    def test_the_budget_is_kept(self):
        client = self.start()

        def inferences(budget):
            before = client.call("GET", "/v2/models/echo/stats")[1]["model_stats"][0]["execution_count"]
            self.explore(*ECHO, *self.server.flags, "--seed", "1", "--requests", str(budget))
            return client.call("GET", "/v2/models/echo/stats")[1]["model_stats"][0]["execution_count"] - before

        self.assertIn(inferences(300) - inferences(100), range(100, 220))

    def test_a_model_with_no_echo_is_held_to_agreement_of_forms(self):
        self.start("--fault", "forms.agree")
        result, _ = self.explore("--model", "add_sub", *self.server.flags, "--seed", "1", "--requests", "100")
        self.assertIn("FAIL forms.agree", result.stdout)


class Diff(ExploreCase):
    def against(self, *arguments):
        other = self.enterContext(mock(*arguments))
        return "--against-rest", f"http://{other.rest}", "--against-grpc", other.grpc

    def diff(self, *arguments):
        return self.explore(*self.server.flags, *arguments, "--save-failures", "saved", command="diff")

    def test_generated_requests(self):
        flags = (*self.against(), *ECHO, "--seed", "1", "--requests", "200")
        self.start()
        self.assertEqual(self.diff(*flags)[0].returncode, 0)
        self.start("--fault", "storage-order")
        result, saved = self.diff(*flags)
        self.assertEqual(result.returncode, 1, result.stdout)
        self.assertEqual(oipcheck("run", *saved, *self.server.flags).returncode, 1)
        self.assertEqual(oipcheck("run", *saved).returncode, 0)

    def test_fixtures_within_a_tolerance(self):
        # 2 + 2^-21 is the second FP32 above 2.
        against = self.against("--models", self.write("old.yaml", CONSTANT % "2"))
        self.start_with(CONSTANT % "2.000000476837158")
        fixture = self.write("request.yaml", "models: [{name: m, backend: stub}]\n" + REQUEST)
        for tolerance, status in {"": 1, "--ulp 1": 1, "--ulp 2": 0, "--abs 4e-7": 1, "--rel 3e-7": 0}.items():
            with self.subTest(tolerance):
                self.assertEqual(self.diff(fixture, *against, *tolerance.split())[0].returncode, status)

    def test_a_local_model(self):
        model = ROOT / "fixtures/models/files/linear.onnx"
        if "ONNX Runtime" in oipcheck("lint", model).stderr:
            self.skipTest("built without ONNX Runtime")
        flags = ("--against-model", model, "--model", model.stem, "--seed", "1", "--requests", "100")
        for faults, status in (((), 0), (("--fault", "storage-order"), 1)):
            self.start("--models", model, *faults)
            self.assertEqual(self.diff(*flags)[0].returncode, status)

    def test_a_reference_is_required(self):
        self.assertIn("--against-rest", self.refusal("diff", "--model", "echo"))
