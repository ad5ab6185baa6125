"""That `oipcheck conform` finds every fault of the mock, and nothing else."""

import unittest
from concurrent.futures import ThreadPoolExecutor

from ci.processes import conform_with_report, mock, oipcheck
from conformance.checks import rules_page

WIRES = {"REST": {"rest-json", "rest-binary"}, "gRPC": {"grpc-typed", "grpc-raw"}}
CLIENT_FAULTS = {"delay", "slow-body", "cut-off", "reset", "status", "not-ready"}
CLIENT_FAULTS |= {"late-first", "stall", "error-after", "cut-after", "split-event", "split-character"}
HAS_CUDA = "CUDA device: yes" in oipcheck("--version").stdout


def listed(flag):
    return oipcheck("list", flag).stdout.split()


def rule_faults():
    return [fault for fault in listed("--faults") if fault not in CLIENT_FAULTS]


def flags_for(switch, names):
    return [word for name in names for word in (switch, name)]


def wires_with(report, rule_id, *verdicts):
    (rule,) = (rule for rule in report["rules"] if rule["id"] == rule_id)
    return {wire for wire, verdict in rule["wires"].items() if verdict in verdicts}


def check_quirks(test, quirks):
    result, report = conform_with_report("--strict", *flags_for("--quirk", quirks))
    test.assertEqual(result.returncode, 0, result.stdout)
    test.assertGreaterEqual(wires_with(report, "echo.exact", "passed"), {"rest-json", *WIRES["gRPC"]})


class CatalogueTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.rules = {rule.id: rule for rule in rules_page.catalogue()}

    def assert_on_each_transport(self, rule, wires):
        for transport in WIRES if rule.scope == "both" else [rule.scope]:
            self.assertTrue(wires & WIRES[transport], f"{rule.id} on {transport}")
        self.assertLessEqual(wires, WIRES.get(rule.scope, wires), rule.id)

    def test_the_mock_keeps_every_rule(self):
        result, report = conform_with_report("--strict")
        self.assertEqual(result.returncode, 0, result.stdout)
        for rule in self.rules.values():
            self.assert_on_each_transport(rule, wires_with(report, rule.id, "passed"))

    def test_cuda_shared_memory_between_two_processes(self):
        for device in ["sim", "auto", *(["stand-in"] if HAS_CUDA else [])]:
            with self.subTest(device), mock("--shared-memory", "--device", device) as server:
                flags = ["--model", "add_sub", "--allow-shared-memory", "--filter", "conform/shm.cuda-*"]
                _, report = conform_with_report(*server.flags, *flags)
                for rule in "shm.cuda-lifecycle", "shm.cuda-tensors":
                    self.assert_on_each_transport(self.rules[rule], wires_with(report, rule, "passed"))

    def test_every_rule_has_a_fault(self):
        self.assertIn("infer.ok", self.rules)
        self.assertEqual({fault.split(":")[0] for fault in rule_faults()}, set(self.rules))

    def test_every_fault_trips_its_rule(self):
        def conform(fault):
            return conform_with_report("--fault", fault, "--filter", f"conform/{fault.split(':')[0]}/*")

        faults = rule_faults()
        # Some faults only make a probe wait.
        with ThreadPoolExecutor(4) as pool:
            runs = list(pool.map(conform, faults))
        for fault, (result, report) in zip(faults, runs, strict=True):
            rule = self.rules[fault.split(":")[0]]
            with self.subTest(fault):
                verdict = "warned" if rule.level == "SHOULD" else "failed"
                self.assert_on_each_transport(rule, wires_with(report, rule.id, verdict))
                if verdict == "failed":
                    self.assertEqual(result.returncode, 1)

    def test_a_fault_of_the_mock_command_shows_from_outside(self):
        with mock("--fault", "infer.id-echo") as server:
            result, report = conform_with_report(*server.flags, "--model", "add_sub")
        self.assertEqual(result.returncode, 1)
        broken = {finding["rule"] for case in report["cases"] for finding in case["findings"]}
        self.assertEqual(broken, {"infer.id-echo", "stream.infer", "generate.id"})
        self.assertEqual(result.stdout.count("FAIL "), 2, "each rule is one entry")

    def test_all_quirks_at_once_raise_nothing(self):
        quirks = listed("--quirks")
        self.assertIn("nested-replies", quirks)
        check_quirks(self, quirks)

    def test_an_unknown_switch_is_refused(self):
        for switch, slip, nearest in [("--fault", "infer.id-ecko", "infer.id-echo"), ("--quirk", "charst", "charset")]:
            result = oipcheck("conform", switch, slip)
            self.assertEqual(result.returncode, 2)
            self.assertIn(f"'{nearest}'", result.stderr)

    def test_the_manual_has_the_catalogue(self):
        self.assertEqual(rules_page.refresh_page(write=False), "", "run python3 -m conformance.checks.rules_page")
