"""`explore` at its default budget, over faults and seeds. Only ci/full runs it."""

from ci.processes import mock, oipcheck
from harness.explore.explore_test import ECHO, ExploreCase

# Each shows only on some inputs.
FAULTS = (
    "base64-strings",
    "binary-offsets",
    "bool-outputs",
    "bytewise-text",
    "empty-scalars",
    "fp16-json",
    "infer.id-echo:cut-at-nul",
    "joined-strings",
    "lone-output",
    "nan-outputs",
    "storage-order",
    "tensor.int64-exact",
    "trailing-axis",
)


class Sweep(ExploreCase):
    def test_each_fault_is_found_and_shrunk(self):
        for fault in FAULTS:
            for seed in (1, 2, 3):
                with self.subTest(fault, seed=seed):
                    self.assert_shrunk(fault, seed, "--requests", "2000")

    def test_no_quirk_raises_an_alarm(self):
        for quirk in oipcheck("list", "--quirks").stdout.split():
            with self.subTest(quirk), mock("--quirk", quirk) as server:
                result, _ = self.explore(*server.flags, *ECHO, "--seed", "1", "--requests", "1000")
                self.assertEqual(result.returncode, 0, result.stdout)
